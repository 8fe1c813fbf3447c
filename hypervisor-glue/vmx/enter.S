/*
 * The world switch proper, and NMIs. Entries and exits exchange no general register but RSP.
 *
 * Nothing holds an NMI back while the hypervisor runs. Its handler counts it, and no guest is
 * entered while the count is above zero. If it strikes between the test and the entry or the HLT,
 * the handler sends the CPU back to the test.
 */
#include "vmx/vmcs.h"
#include "x86.h"

#define NMI_COUNT %gs:0 /* the first word of struct host */

/* In the orders of struct general_registers, whose first word is RAX, and enum entry_result. */
#define GUEST_REGISTERS rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
#define ENTRY_EXITED 0
#define ENTRY_FOUND_NMI 1
#define ENTRY_FAILED 2

        .text

/* enum entry_result vmx_enter(struct general_registers *registers, bool is_launched) */
        .globl vmx_enter, vmx_exit_point
vmx_enter:
        .irp register, rbx, rbp, r12, r13, r14, r15, rdi, rsi
        push %\register
        .endr
        mov $VMCS_HOST_RSP, %eax
        vmwrite %rsp, %rax

        mov %rdi, %rax
        offset = 8
        .irp register, GUEST_REGISTERS
        mov offset(%rax), %\register
        offset = offset + 8
        .endr
        mov (%rax), %rax

.Lentry_test:
        cmpq $0, NMI_COUNT
        jne 2f
        cmpb $0, (%rsp)
        je 1f
        vmresume
        jmp .Lentry_end
1:      vmlaunch
.Lentry_end:
        mov $ENTRY_FAILED, %eax
        jmp 3f
2:      decq NMI_COUNT
        mov $ENTRY_FOUND_NMI, %eax
        jmp 3f

vmx_exit_point:
        mov %rax, (%rsp)
        mov 8(%rsp), %rax
        offset = 8
        .irp register, GUEST_REGISTERS
        mov %\register, offset(%rax)
        offset = offset + 8
        .endr
        mov (%rsp), %rdx
        mov %rdx, (%rax)
        mov $ENTRY_EXITED, %eax

3:      .irp register, rsi, rdi, r15, r14, r13, r12, rbp, rbx
        pop %\register
        .endr
        ret

/* void vmx_wait_for_nmi(struct cpu *cpu) */
        .globl vmx_wait_for_nmi
vmx_wait_for_nmi:
        cmpq $0, NMI_COUNT
        jne .Lwait_end
        hlt
        jmp vmx_wait_for_nmi
.Lwait_end:
        decq NMI_COUNT
        ret

        .macro restart_between start, end
        cmpq $\start, (%rsp)
        jb 1f
        cmpq $\end, (%rsp)
        jae 1f
        movq $\start, (%rsp)
1:
        .endm

        .globl vmx_count_nmi
vmx_count_nmi:
        incq NMI_COUNT
        restart_between .Lentry_test, .Lentry_end
        restart_between vmx_wait_for_nmi, .Lwait_end
        iretq

        .globl take_nmi
take_nmi:
        int $VECTOR_NMI
        ret

/* bool vmx_on(uint64_t region) */
        .globl vmx_on
vmx_on:
        push %rdi
        xor %eax, %eax
        vmxon (%rsp)
        seta %al
        pop %rdi
        ret

/* Stops the machine, as any exception does. */
        .globl vmx_instruction_failed
vmx_instruction_failed:
        ud2

        .section .note.GNU-stack, "", @progbits
