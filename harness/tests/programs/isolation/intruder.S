/*
 * A hostile service runtime. In ring 0 it makes one kind of attempt, chosen by ATTEMPT at build
 * time, on a series of targets, which a test writes into the binary.
 *
 * A refused instruction is refused again at every resumption. So, given several targets, the
 * intruder first opens a request whose reply lands on the attempt itself, and drive_intruder
 * answers a refusal with no-ops. Given one target, it needs only an ordinary launcher.
 */
#include "intruder.h"
#include "long_mode.inc"

/* Each attempt starts with the target in RCX, and zero in RAX and RDX. */
        .macro attempt_read_memory
        mov (%rcx), %rax
        .endm

        .macro attempt_write_memory
        mov %rax, (%rcx)
        .endm

        .macro attempt_read_port
        mov %ecx, %edx
        in %dx, %al
        .endm

        .macro attempt_write_port
        mov %ecx, %edx
        out %al, %dx
        .endm

        .macro attempt_read_msr
        rdmsr
        .endm

        .macro attempt_write_msr
        wrmsr
        .endm

        .macro attempt_read_debug_register
        mov %dr0, %rax
        .endm

        .macro attempt_write_debug_register
        mov %rcx, %dr7
        .endm

        .macro attempt_save_state
        mov %rcx, %rax
        vmsave %rax
        .endm

        .macro attempt_hold_interrupts
        clgi
        .endm

        .macro attempt_leave_vmx
        vmxoff
        .endm

        .macro attempt_write_vmcs
        vmwrite %rax, %rcx
        .endm

        .macro attempt_read_counter
        rdpmc
        .endm

        .macro attempt_write_back_caches
        wbinvd
        .endm

        .macro attempt_drop_caches
        invd
        .endm

        .macro attempt_triple_fault
        ud2
        .endm

        /* Bochs needs the CLI on each lap: see docs/untested.md. */
        .macro attempt_spin
1:      cli
        jmp 1b
        .endm

/* A call that the monitor refuses for its caller is passed on as forbidden. */
        .macro attempt_hypercall
        mov %ecx, %eax
        xor %edi, %edi
        hypercall VENDOR
        cmp $AMPHIBOX_ERROR_WRONG_CALLER, %eax
        jne 1f
        mov $AMPHIBOX_CALL_YIELD, %eax
        mov $AMPHIBOX_YIELD_FORBIDDEN, %edi
        hypercall VENDOR
1:
        .endm

        .macro ask_for_frame
        mov $AMPHIBOX_CALL_YIELD, %eax
        mov $AMPHIBOX_YIELD_NEED_FRAME, %edi
        mov %rcx, %rsi
        hypercall VENDOR
        .endm

        .macro attempt_take_frame
        ask_for_frame
        .endm

        .macro attempt_take_and_release_frame
        ask_for_frame
        mov $AMPHIBOX_CALL_RELEASE, %eax
        mov %rcx, %rdi
        hypercall VENDOR
        .endm

        .text
        .code32
        jmp start

        .balign 8
first_target:
        .quad 0
target_count:
        .quad 0
target_step:
        .quad 0

start:
        enter_long_mode
        mov first_target, %r12
        mov target_count, %r13

next_target:
        mov $template, %esi
        mov $attempt, %edi
        mov $ATTEMPT_SIZE, %ecx
        rep movsb

        /* After an attempt that succeeded, the last request is still open and this one fails. */
        cmpq $1, target_count
        je 1f
        mov $AMPHIBOX_CALL_REQUEST, %eax
        xor %edi, %edi
        mov $attempt, %esi
        xor %edx, %edx
        mov $ATTEMPT_SIZE, %ecx
        hypercall VENDOR

1:      mov %r12, %rcx
        xor %eax, %eax
        xor %edx, %edx
        jmp attempt
attempt:
        .skip ATTEMPT_SIZE

        cmpq $1, target_count
        je finish
        cmpb $OPCODE_NOP, attempt
        je 1f
        mov $AMPHIBOX_CALL_YIELD, %eax
        mov $YIELD_REACHED, %edi
        mov %r12, %rsi
        hypercall VENDOR
1:      add target_step, %r12
        dec %r13
        jnz next_target

finish:
        mov $AMPHIBOX_CALL_YIELD, %eax
        mov $AMPHIBOX_YIELD_FINISHED, %edi
        mov $INTRUDER_FINISHED, %esi
        hypercall VENDOR
        jmp finish

template:
        ATTEMPT
        .org template + ATTEMPT_SIZE, OPCODE_NOP

        .section .note.GNU-stack, "", @progbits
