/* Kernels for `amphibox vm`, one for each macro. Each first writes "!" to the console. */
#include "hypercall.inc"
#include "hypercalls.h"

#define CONSOLE 0x3f8
#define KEYBOARD 0x64
#define MEMORY_SIZE 0x1000000
#define OWN_END 0x400000
#define INITRD_START (MEMORY_SIZE - 0x10000)

        .macro say character
        mov $CONSOLE, %edx
        mov \character, %al
        out %al, %dx
        .endm

        .macro guest_halts
        .endm

        .macro guest_faults
        ud2
        .endm

        /* Bochs needs the CLI on each lap: see docs/untested.md. */
        .macro guest_spins
1:      cli
        jmp 1b
        .endm

        .macro guest_writes_past_its_memory
        movb $1, MEMORY_SIZE - 1
        say $'1'
        movb $1, MEMORY_SIZE
        .endm

        .macro guest_uses_string_ports
        mov $2, %ecx
        rep outsb
        .endm

        /* Says "0" if all the memory that it was lent is zero, and then fills it. */
        .macro guest_inspects
        mov $OWN_END, %edi
        mov $(INITRD_START - OWN_END) / 8, %ecx
        xor %eax, %eax
        repe scasq
        setne %bl
        add $'0', %bl
        say %bl
        mov $OWN_END, %edi
        mov $(INITRD_START - OWN_END) / 8, %ecx
        dec %rax
        rep stosq
        .endm

        .macro guest_inspects_twice
        guest_inspects
        guest_inspects
        .endm

        /* On the real machine these would power it off, reset it, and move the hypervisor's area. */
        .macro guest_meddles
        mov $0x604, %edx
        mov $0x2000, %eax
        out %ax, %dx
        mov $0xcf9, %edx
        mov $6, %al
        out %al, %dx
        mov $0xc0010117, %ecx
        xor %edx, %edx
        wrmsr
        rdmsr
        or %edx, %eax
        lea '0'(%rax), %ebx
        say %bl
        mov %rax, %dr7
        wbinvd
        invd
        mov $-1, %rax
        mov $0x12345600, %eax
        in $0x80, %al
        cmp $0x123456ff, %rax
        setne %bl
        add $'0', %bl
        say %bl
        .endm

        /* Says each status, as a letter from "a" on. */
        .macro guest_calls_the_monitor
        identify_vendor
        mov %ebx, %ebp
        .irp call, AMPHIBOX_CALL_LEND, AMPHIBOX_CALL_ANSWER, AMPHIBOX_CALL_EXCHANGE
        mov $\call, %eax
        xor %edi, %edi
        hypercall %ebp
        lea 'a'(%rax), %ebx
        say %bl
        .endr
        .endm

        .text
        .globl _start
_start:
        say $'!'
        GUEST
        hlt

        .section .note.GNU-stack, "", @progbits
