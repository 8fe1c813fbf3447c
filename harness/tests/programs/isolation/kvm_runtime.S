/* Runtimes for the KVM back end, one for each macro. If it gets through, it exits with 42. */
#include "hypercall.inc"
#include "hypercalls.h"

#define PAGE 100
#define MSR_PAT 0x277

        .macro ask number, first, second=0
        mov $\number, %eax
        mov $\first, %edi
        mov $\second, %esi
        hypercall %ebx
        .endm

        .macro attempt_own_page
        ask AMPHIBOX_CALL_YIELD, AMPHIBOX_YIELD_NEED_FRAME, PAGE
        incl PAGE * AMPHIBOX_FRAME_SIZE
        .endm

        .macro attempt_other_page
        attempt_own_page
        incl (PAGE + 1) * AMPHIBOX_FRAME_SIZE
        .endm

        .macro attempt_released_page
        attempt_own_page
        ask AMPHIBOX_CALL_RELEASE, PAGE
        incl PAGE * AMPHIBOX_FRAME_SIZE
        .endm

        .macro attempt_port
        out %al, $0x80
        .endm

        .macro attempt_msr
        mov $MSR_PAT, %ecx
        rdmsr
        .endm

        .macro attempt_fault
        ud2
        .endm

        .text
        .code32
        identify_vendor
        ATTEMPT
        ask AMPHIBOX_CALL_YIELD, AMPHIBOX_YIELD_FINISHED, 42

        .section .note.GNU-stack, "", @progbits
