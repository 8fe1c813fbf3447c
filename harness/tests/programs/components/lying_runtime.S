/*
 * A component's runtime that has been taken over. It answers a fetch as its address says: with that
 * result, and with as many bytes as the next 16 bits give. Any other order succeeds, and gives zero.
 */
#include "hypercall.inc"
#include "hypercalls.h"

#define MESSAGE 0x100000
#define CAPACITY 0x20000
#define HEADER_SIZE 16
#define OUTCOME_SIZE 48
#define ORDER_NAME (MESSAGE + 8)
#define FIRST_VALUE (MESSAGE + 32)
#define ORDER_FETCH 3

        .text
        .code32
        identify_vendor
        mov $HEADER_SIZE, %edx
send:
        mov $AMPHIBOX_CALL_REQUEST, %eax
        mov $AMPHIBOX_SLOT_COUNT - 1, %edi
        mov $MESSAGE, %esi
        mov $CAPACITY, %ecx
        hypercall %ebx

        notl MESSAGE
        notl MESSAGE + 4
        xor %eax, %eax
        xor %ebp, %ebp
        mov $OUTCOME_SIZE, %edx
        cmpl $ORDER_FETCH, ORDER_NAME
        jne 1f
        movzwl FIRST_VALUE, %ebp
        movzwl FIRST_VALUE + 2, %edx
        mov $'x', %al
1:      mov %ebp, MESSAGE + 8
        mov $MESSAGE + HEADER_SIZE, %edi
        mov %edx, %ecx
        rep stosb
        add $HEADER_SIZE, %edx
        jmp send

        .section .note.GNU-stack, "", @progbits
