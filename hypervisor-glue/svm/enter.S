/* The world switch proper. APM vol. 2, 15.5: VMRUN and #VMEXIT exchange RAX and RSP, and leave the
 * other general registers to software. */

/* In the order of struct general_registers, whose first word is RAX. */
#define GUEST_REGISTERS rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15

        .text

/* void svm_enter(struct vmcb *vmcb, struct general_registers *registers) */
        .globl svm_enter
svm_enter:
        .irp register, rbx, rbp, r12, r13, r14, r15
        push %\register
        .endr
        push %rsi

        mov %rsi, %rax
        push %rdi
        offset = 8
        .irp register, GUEST_REGISTERS
        mov offset(%rax), %\register
        offset = offset + 8
        .endr
        pop %rax

        vmrun %rax

        pop %rax
        offset = 8
        .irp register, GUEST_REGISTERS
        mov %\register, offset(%rax)
        offset = offset + 8
        .endr

        .irp register, r15, r14, r13, r12, rbp, rbx
        pop %\register
        .endr
        ret

        .globl svm_save, svm_load
svm_save:
        mov %rdi, %rax
        vmsave %rax
        ret

svm_load:
        mov %rdi, %rax
        vmload %rax
        ret

/* void svm_wait_for_nmi(struct cpu *cpu)
 * The one place where the hypervisor sets the global interrupt flag. The handler clears it before
 * its IRET lets a second NMI in, and resumes past the loop, wherever in that it struck. */
        .globl svm_wait_for_nmi, svm_take_nmi
svm_wait_for_nmi:
        cli
        stgi
1:      hlt
        jmp 1b
svm_take_nmi:
        clgi
        movq $2f, (%rsp)
        iretq
2:      sti
        ret

        .section .note.GNU-stack, "", @progbits
