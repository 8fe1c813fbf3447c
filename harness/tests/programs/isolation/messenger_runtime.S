/* A hostile runtime that sends the hypervisor's channels whatever Linux tells it to. */
#include "long_mode.inc"
#include "messenger.h"

#define BLOCK 0x10000
#define KEPT_MESSAGE 0x20000

        .text
        .code32
        jmp start

/* A test changes this word to get another measurement. */
        .balign 8
        .quad 0

start:
        enter_long_mode
        mov %cr4, %rax
        or $CR4_OSFXSR, %rax
        mov %rax, %cr4

next_block:
        mov $AMPHIBOX_CALL_REQUEST, %eax
        xor %edi, %edi
        mov $BLOCK, %esi
        mov $BLOCK_SIZE, %edx
        mov $BLOCK_SIZE, %ecx
        hypercall VENDOR

        mov $(BLOCK + BLOCK_MESSAGE), %esi
        cmpq $0, BLOCK + BLOCK_IS_KEPT
        je 1f
        mov $KEPT_MESSAGE, %edi
        mov BLOCK + BLOCK_LENGTH, %rcx
        rep movsb
        mov $KEPT_MESSAGE, %esi

1:      mov $AMPHIBOX_CALL_EXCHANGE, %eax
        mov BLOCK + BLOCK_CHANNEL, %rdi
        mov BLOCK + BLOCK_LENGTH, %rdx
        mov BLOCK + BLOCK_CAPACITY, %rcx
        hypercall VENDOR
        mov %rax, BLOCK + BLOCK_CHANNEL
        fxsave64 BLOCK + BLOCK_VECTORS
        jmp next_block

        .section .note.GNU-stack, "", @progbits
