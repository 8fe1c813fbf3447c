/*
 * A runtime that takes the two events which pass through the hypervisor on their way to it: a
 * single-step trap and its timer. Its exit status has a digit for each, in the order of arrival.
 */
#include "long_mode.inc"

#define INTERRUPT_GATE 0x8E00
#define GATE_SIZE 16
#define SAVED_RFLAGS 16

        .macro set_gate vector, handler
        movw $\handler, idt + GATE_SIZE * \vector
        movw $CODE_SELECTOR, idt + GATE_SIZE * \vector + 2
        movw $INTERRUPT_GATE, idt + GATE_SIZE * \vector + 4
        .endm

        .macro record digit
        imul $10, %ebx
        add $\digit, %ebx
        .endm

        .text
        .code32
        enter_long_mode
        set_gate VECTOR_DEBUG, single_step
        set_gate AMPHIBOX_TIMER_VECTOR, timer
        lidt idt_pointer

        /* The deadline has passed, so the next run raises the interrupt. It has to wait for STI. */
        mov $AMPHIBOX_CALL_SET_TIMER, %eax
        xor %edi, %edi
        mov $1, %esi
        hypercall VENDOR
        mov $AMPHIBOX_CALL_YIELD, %eax
        mov $AMPHIBOX_YIELD_INTERRUPTED, %edi
        hypercall VENDOR

        pushq $(RFLAGS_FIXED | RFLAGS_TF)
        popfq
        nop

        sti
        hlt
woken:
        mov $AMPHIBOX_CALL_YIELD, %eax
        mov $AMPHIBOX_YIELD_FINISHED, %edi
        mov %ebx, %esi
        hypercall VENDOR

single_step:
        record 1
        andq $~RFLAGS_TF, SAVED_RFLAGS(%rsp)
        iretq

        /* In QEMU it may come between STI and HLT, which must then not run: see docs/untested.md. */
timer:
        record 2
        movq $woken, (%rsp)
        iretq

idt:
        .skip GATE_SIZE * (AMPHIBOX_TIMER_VECTOR + 1)
idt_pointer:
        .word idt_pointer - idt - 1
        .quad idt

        .section .note.GNU-stack, "", @progbits
