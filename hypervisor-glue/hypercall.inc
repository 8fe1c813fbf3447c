/* The hypercall instruction, for guests that are written in assembly. It differs by vendor, and
 * KVM keeps both vendors' to itself. */
#include "signature.h"

/* Leaves in EBX what the macro below needs. Changes EAX, ECX and EDX too. */
        .macro identify_vendor
        mov $AMPHIBOX_CPUID_PLATFORM, %eax
        cpuid
        mov $AMPHIBOX_VENDOR_KVM, %ebx
        test $AMPHIBOX_PLATFORM_KVM, %eax
        jnz .Lknown\@
        xor %eax, %eax
        cpuid
.Lknown\@:
        .endm

/* `vendor` is a register or a place in memory with that value. Changes the flags. */
        .macro hypercall vendor
        cmpl $AMPHIBOX_VENDOR_INTEL, \vendor
        je .Lintel\@
        cmpl $AMPHIBOX_VENDOR_KVM, \vendor
        je .Lkvm\@
        vmmcall
        jmp .Lcalled\@
.Lkvm\@:
        out %al, $AMPHIBOX_HYPERCALL_PORT
        jmp .Lcalled\@
.Lintel\@:
        vmcall
.Lcalled\@:
        .endm
