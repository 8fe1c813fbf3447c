/* What C cannot say about memory, and what compilers and BearSSL expect of a C library. */

#define CACHE_LINE_SIZE 64

        .text

/* void *memcpy(void *destination, const void *source, size_t length)
 * By whole words where possible: an emulator steps through each repetition. */
        .globl memcpy
memcpy:
        mov %rdi, %rax
        mov %rdx, %rcx
        shr $3, %rcx
        rep movsq
        mov %edx, %ecx
        and $7, %ecx
        rep movsb
        ret

/* void write_back(const void *start, size_t length)
 * APM vol. 3, CLFLUSH: only MFENCE orders it on every CPU. CLFLUSHOPT does not wait for the line
 * before, which makes it many times faster. */
        .globl write_back
write_back:
        add %rdi, %rsi
        and $-CACHE_LINE_SIZE, %rdi
        mfence
1:      cmpb $0, has_clflushopt(%rip)
        je 2f
        clflushopt (%rdi)
        jmp 3f
2:      clflush (%rdi)
3:      add $CACHE_LINE_SIZE, %rdi
        cmp %rsi, %rdi
        jb 1b
        mfence
        ret

/* void *memset(void *destination, int byte, size_t length), for the compiler */
        .globl memset
memset:
        mov %rdi, %r8
        mov %esi, %eax
        mov %rdx, %rcx
        rep stosb
        mov %r8, %rax
        ret

/* void *__memcpy_chk(void *destination, const void *source, size_t length, size_t room), and
 * the end of a function whose canary has changed. Debian builds BearSSL with both checks. */
        .globl __memcpy_chk, __stack_chk_fail
__memcpy_chk:
        cmp %rcx, %rdx
        jbe memcpy
__stack_chk_fail:
        ud2

        .bss
        .globl has_clflushopt
has_clflushopt:
        .skip 1

        .section .note.GNU-stack, "", @progbits
