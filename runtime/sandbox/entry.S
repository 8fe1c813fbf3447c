/*
 * Every way between the program and the runtime. Each entry leaves a struct registers at the top
 * of the thread's stack, and each return loads one. Interrupts are off in between.
 */
#include "sandbox/layout.h"

/* APM vol. 2, 8.2: vectors 8, 10 to 14, 17, 21, 29 and 30 push an error code. */
#define VECTORS_WITH_ERROR_CODE 0x60227d00

    .text
    .globl begin_program
begin_program:
    mov $start_stack_top, %rsp
    call runtime_main
    mov %rax, %rsp
    jmp resume_program

    /* RBX holds the vCPU's number. */
    .globl begin_further_cpu
begin_further_cpu:
    mov first_stacks(, %rbx, 8), %rsp
    call further_cpu_main

    .globl thread_entry
thread_entry:
    call thread_begin
    jmp resume_program

    .globl stack_switch
stack_switch:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret

    .balign VECTOR_STUB_SIZE
    .globl vector_stubs
vector_stubs:
    vector = 0
    .rept VECTOR_COUNT
    .if ((VECTORS_WITH_ERROR_CODE >> vector) & 1) == 0
    push $0
    .endif
    push $vector
    jmp save_event
    .balign VECTOR_STUB_SIZE
    vector = vector + 1
    .endr

    /* GS is the program's, so it is by its own stub that a vCPU finds its struct entry_words. */
    .balign SYSTEM_CALL_STUB_SIZE
    .globl system_call_stubs
system_call_stubs:
    words = 0
    .rept AMPHIBOX_VCPU_COUNT
    mov %rsp, entry_words + words(%rip)
    mov entry_words + words + 8(%rip), %rsp
    push $SELECTOR_PROGRAM_DATA
    push entry_words + words(%rip)
    jmp save_system_call
    .balign SYSTEM_CALL_STUB_SIZE
    words = words + CACHE_LINE_SIZE
    .endr

    .macro push_registers
    .irp register, rcx, rax, rdx, rbx, rbp, rsi, rdi, r15, r14, r13, r12, r11, r10, r9, r8
    push %\register
    .endr
    mov %rsp, %rdi
    .endm

save_event:
    push_registers
    cld
    call handle_event
    jmp resume_program

    /* SYSCALL has cleared the direction flag. */
save_system_call:
    push %r11
    push $SELECTOR_PROGRAM_CODE
    push %rcx
    push $0
    push $VECTOR_SYSTEM_CALL
    push_registers
    call handle_system_call

    /* IRET rather than SYSRET, as a signal's return must restore RCX and R11 too. */
resume_program:
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    pop %\register
    .endr
    add $16, %rsp
    iretq

    .section .stack, "aw", @nobits
    .balign 16
    .skip RUNTIME_STACK_SIZE
    .globl start_stack_top
start_stack_top:

    .section .note.GNU-stack, "", @progbits
