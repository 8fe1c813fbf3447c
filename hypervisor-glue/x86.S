/* The instructions of x86.h whose operands are in fixed registers, or are both read and written. */
#include "x86.h"

        .macro function name
        .globl \name
\name:
        .endm

        .macro join_into_rax
        shl $32, %rdx
        or %rdx, %rax
        .endm

        .macro split_into_edx_eax register
        mov \register, %rax
        mov \register, %rdx
        shr $32, %rdx
        .endm

        .macro align_sse_state
        add $(FXSAVE_ALIGNMENT - 1), %rdi
        and $-FXSAVE_ALIGNMENT, %rdi
        .endm

        .text

function query_cpuid
        push %rbx
        mov %edi, %eax
        mov %esi, %ecx
        mov %rdx, %rdi
        cpuid
        mov %eax, (%rdi)
        mov %ebx, 4(%rdi)
        mov %ecx, 8(%rdi)
        mov %edx, 12(%rdi)
        pop %rbx
        ret

function read_msr
        mov %edi, %ecx
        rdmsr
        join_into_rax
        ret

function write_msr
        mov %edi, %ecx
        split_into_edx_eax %rsi
        wrmsr
        ret

function read_tsc
        rdtscp
        join_into_rax
        ret

function read_xcr0
        xor %ecx, %ecx
        xgetbv
        join_into_rax
        ret

function write_xcr0
        xor %ecx, %ecx
        split_into_edx_eax %rdi
        xsetbv
        ret

function save_components
        mov $-1, %eax
        mov %eax, %edx
        xsave64 (%rdi)
        ret

function load_components
        mov $-1, %eax
        mov %eax, %edx
        xrstor64 (%rdi)
        ret

function save_sse
        align_sse_state
        fxsave64 (%rdi)
        ret

function load_sse
        align_sse_state
        fxrstor64 (%rdi)
        ret

function exchange_word
        mov %rsi, %rax
        xchg %rax, (%rdi)
        ret

function fetch_and_add
        mov %rsi, %rax
        lock xadd %rax, (%rdi)
        ret

function read_port
        mov %edi, %edx
        xor %eax, %eax
        in %dx, %al
        ret

function read_wide_port
        mov %edi, %edx
        in %dx, %eax
        ret

function write_port
        mov %edi, %edx
        mov %esi, %eax
        out %al, %dx
        ret

        .section .note.GNU-stack, "", @progbits
