/* The functions that stand for the host's callbacks. Each passes its number and its arguments on. */
#include "component/server/callbacks.h"

    .text
    .balign CALLBACK_STUB_SIZE
    .globl callback_stubs
callback_stubs:
    number = 0
    .rept CALLBACK_STUB_COUNT
    mov $number, %eax
    jmp enter_callback
    .balign CALLBACK_STUB_SIZE
    number = number + 1
    .endr

    /* With the return address, these make a multiple of 16 bytes. */
enter_callback:
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    push %\register
    .endr
    mov %rax, %rdi
    mov %rsp, %rsi
    call call_back
    add $56, %rsp
    ret

    .section .note.GNU-stack, "", @progbits
