/*
 * The guest's first instructions: from a domain's start state to that of Linux's 64-bit boot
 * protocol (Documentation/x86/boot.rst). loader.rs copies them, and has the same addresses.
 */
#include "../hypervisor-glue/x86.h"

#define TRAMPOLINE 0x1000
#define KERNEL_ENTRY 0x2000 /* a word */
#define PARAMETERS 0x7000
#define ROOT_TABLE 0x9000
#define BOOT_CODE 0x10
#define BOOT_DATA 0x18
#define PLACED(label) (TRAMPOLINE + (label) - trampoline)

    .section .rodata
    .code32
    .globl trampoline
trampoline:
    lgdt PLACED(segments_pointer)
    mov $CR4_PAE, %eax
    mov %eax, %cr4
    mov $ROOT_TABLE, %eax
    mov %eax, %cr3
    mov $MSR_EFER, %ecx
    mov $EFER_LME, %eax
    xor %edx, %edx
    wrmsr
    mov $(CR0_PE | CR0_ET | CR0_PG), %eax
    mov %eax, %cr0
    ljmp $BOOT_CODE, $PLACED(in_long_mode)

    .code64
in_long_mode:
    mov $BOOT_DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $PARAMETERS, %esi
    mov $PARAMETERS, %esp
    jmp *KERNEL_ENTRY

segments:
    .quad 0, 0, DESCRIPTOR_CODE_64, DESCRIPTOR_DATA
segments_pointer:
    .word segments_pointer - segments - 1
    .long PLACED(segments)

    .org trampoline + 256

    .section .note.GNU-stack, "", @progbits
