/*
 * A replacement runtime that sends the requests which a test appends to it, and exits with the
 * error number of the last. Each is a length, a capacity and a stride (32 bits each, then 4 bytes
 * unused) and then its bytes; a stride of zero ends the list.
 */
#include "hypercalls.h"

#define LENGTH 0
#define CAPACITY 4
#define STRIDE 8
#define BYTES 16
#define RESULT (BYTES + 8)

    .code32
    mov $requests, %ebp
next:
    mov $AMPHIBOX_CALL_REQUEST, %eax
    xor %edi, %edi
    lea BYTES(%ebp), %esi
    mov LENGTH(%ebp), %edx
    mov CAPACITY(%ebp), %ecx
    vmmcall
    mov RESULT(%ebp), %esi
    add STRIDE(%ebp), %ebp
    cmpl $0, STRIDE(%ebp)
    jne next

    neg %esi
    mov $AMPHIBOX_CALL_YIELD, %eax
    mov $AMPHIBOX_YIELD_FINISHED, %edi
    vmmcall
requests:

    .section .note.GNU-stack, "", @progbits
