/* Runs a vCPU under SVM, and turns its exits into the kinds of backend.h. */
#include "backend.h"
#include "memory.h"
#include "svm/svm.h"

#define HLT_LENGTH 1
#define VMMCALL_LENGTH 3
#define TWO_BYTE_OPCODE_LENGTH 2 /* CPUID, RDMSR, WRMSR and INVD */

/*
 * The vCPU whose translations this CPU may hold under each ASID. Any other vCPU flushes before it
 * runs. That one rule covers the monitor's flushes, the vCPUs of one domain, which have page
 * tables of their own, and the spaces that share the last ASID of a CPU that has too few.
 */
static const struct vcpu *asid_users[AMPHIBOX_SPACE_COUNT];

static uint32_t asid_of(uint64_t space)
{
    return space < svm_features.asid_count ? (uint32_t)space : svm_features.asid_count - 1;
}

void backend_set_space(struct vcpu *vcpu, uint64_t space, uint64_t root)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    vmcb->asid = asid_of(space);
    vmcb->nested_root = root;
}

/* The only CPU is in the hypervisor now, so the flush can wait for its next entry. */
void backend_flush(uint64_t space)
{
    asid_users[asid_of(space)] = NULL;
}

/* APM vol. 2, 15.5.2: FS, GS, TR, LDTR, KernelGSBase and the SYSCALL and SYSENTER MSRs. */
void backend_save(struct vcpu *vcpu)
{
    __asm__ volatile("vmsave %0" : : "a"(vmcb_of(vcpu)) : "memory");
}

void backend_load(const struct vcpu *vcpu)
{
    __asm__ volatile("vmload %0" : : "a"(read_only_vmcb_of(vcpu)) : "memory");
}

/*
 * APM vol. 2, 15.7.2: an event whose delivery an exit cut short is lost unless it is injected.
 * INT, INT3 and INTO are not, since their instruction runs again.
 */
static uint64_t event_to_repeat(uint64_t event)
{
    const uint64_t type = event & EVENT_TYPE_MASK;
    const uint64_t vector = event & EVENT_VECTOR_MASK;

    if (!(event & EVENT_VALID) || type == EVENT_TYPE_SOFTWARE) {
        return 0;
    }
    if (type == EVENT_TYPE_EXCEPTION &&
        (vector == VECTOR_BREAKPOINT || vector == VECTOR_OVERFLOW)) {
        return 0;
    }
    return event;
}

/*
 * A domain can set no breakpoint, and a CPU disarms the OS's when it loads the domain's DR7. QEMU
 * leaves them armed. Passing over one keeps the OS from raising a fault at a place that it chose.
 */
static enum exit_kind classify_debug_exception(struct vcpu *vcpu)
{
    struct vmcb *vmcb = vmcb_of(vcpu);
    const bool is_breakpoint = (vmcb->dr6 & DR6_BREAKPOINTS) && !(vmcb->dr6 & DR6_SINGLE_STEP);

    vmcb->dr6 = DR6_RESET;
    if (is_breakpoint) {
        vmcb->rflags |= RFLAGS_RF;
        return EXIT_SETTLED;
    }
    backend_raise_exception(vcpu, VECTOR_DEBUG);
    return EXIT_EXCEPTION;
}

static enum exit_kind classify_exit(struct vcpu *vcpu)
{
    const struct vmcb *vmcb = vmcb_of(vcpu);

    switch (vmcb->exit_code) {
    case SVM_EXIT_VMMCALL:
        return EXIT_HYPERCALL;
    case SVM_EXIT_CPUID:
        return EXIT_CPUID;
    case SVM_EXIT_MSR:
        return vmcb->exit_information[0] == 0 ? EXIT_READ_MSR : EXIT_WRITE_MSR;
    case SVM_EXIT_INTR:
    case SVM_EXIT_NMI:
        return EXIT_INTERRUPT;
    case SVM_EXIT_EXCEPTION + VECTOR_DEBUG:
        return classify_debug_exception(vcpu);
    case SVM_EXIT_EXCEPTION + VECTOR_ALIGNMENT_CHECK:
        backend_raise_exception(vcpu, VECTOR_ALIGNMENT_CHECK);
        return EXIT_EXCEPTION;
    case SVM_EXIT_HLT:
        return EXIT_HALT;
    case SVM_EXIT_INVD:
        return EXIT_INVALIDATE_CACHE;
    case SVM_EXIT_NPF:
        return EXIT_NESTED_FAULT;
    case SVM_EXIT_SHUTDOWN:
    case SVM_EXIT_INVALID:
        return EXIT_SHUTDOWN;
    case SVM_EXIT_INIT:
        return EXIT_INIT;
    default:
        return EXIT_FORBIDDEN;
    }
}

enum exit_kind backend_run(struct vcpu *vcpu)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    vmcb->tlb_control = TLB_KEEP;
    if (asid_users[vmcb->asid] != vcpu) {
        asid_users[vmcb->asid] = vcpu;
        vmcb->tlb_control = svm_features.flushes_by_asid ? TLB_FLUSH_GUEST : TLB_FLUSH_ALL;
    }
    vmcb->rax = vcpu->registers.rax;
    svm_enter(vmcb, &vcpu->registers);
    vcpu->registers.rax = vmcb->rax;
    vmcb->injected_event = event_to_repeat(vmcb->interrupted_event);
    return classify_exit(vcpu);
}

/*
 * APM vol. 2, 15.7.1: next_rip is valid only where CPUID says so. Elsewhere the instruction is
 * taken to have no prefix. A guest that gives it one misleads only itself.
 */
static uint64_t next_instruction(const struct vmcb *vmcb)
{
    if (svm_features.saves_next_rip) {
        return vmcb->next_rip;
    }
    switch (vmcb->exit_code) {
    case SVM_EXIT_VMMCALL:
        return vmcb->rip + VMMCALL_LENGTH;
    case SVM_EXIT_HLT:
        return vmcb->rip + HLT_LENGTH;
    default:
        return vmcb->rip + TWO_BYTE_OPCODE_LENGTH;
    }
}

void backend_complete_instruction(struct vcpu *vcpu)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    vmcb->rip = next_instruction(vmcb);
    vmcb->rflags &= ~RFLAGS_RF;
    vmcb->interrupt_state &= ~INTERRUPT_SHADOW;
    if (vmcb->rflags & RFLAGS_TF) {
        vmcb->dr6 |= DR6_SINGLE_STEP;
        backend_raise_exception(vcpu, VECTOR_DEBUG);
    }
}

void backend_raise_exception(struct vcpu *vcpu, unsigned vector)
{
    const bool has_error_code =
        vector == VECTOR_GENERAL_PROTECTION || vector == VECTOR_ALIGNMENT_CHECK;

    vmcb_of(vcpu)->injected_event =
        EVENT_VALID | EVENT_TYPE_EXCEPTION | (has_error_code ? EVENT_HAS_ERROR_CODE : 0) | vector;
}

/* APM vol. 2, 15.21.4. As with a real APIC, a vector that is raised twice arrives once. */
bool backend_offer_interrupt(struct vcpu *vcpu, unsigned vector)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    if (vmcb->virtual_interrupt & VIRTUAL_INTERRUPT_PENDING) {
        return vmcb->virtual_vector == vector;
    }
    vmcb->virtual_interrupt |= VIRTUAL_INTERRUPT_PENDING | VIRTUAL_INTERRUPT_IGNORE_TPR;
    vmcb->virtual_vector = vector;
    return true;
}

bool backend_interrupt_is_due(const struct vcpu *vcpu)
{
    const struct vmcb *vmcb = read_only_vmcb_of(vcpu);

    return (vmcb->virtual_interrupt & VIRTUAL_INTERRUPT_PENDING) && (vmcb->rflags & RFLAGS_IF);
}

unsigned backend_privilege(const struct vcpu *vcpu)
{
    return read_only_vmcb_of(vcpu)->privilege;
}

struct control_registers backend_control_registers(const struct vcpu *vcpu)
{
    const struct vmcb *vmcb = read_only_vmcb_of(vcpu);
    const struct control_registers control = {vmcb->cr0, vmcb->cr4, vmcb->efer & ~EFER_SVME};

    return control;
}

/* Cached translations depend on NXE, and an emulated write does not drop them. */
void backend_set_efer(struct vcpu *vcpu, uint64_t efer)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    vmcb->efer = efer | EFER_SVME;
    asid_users[vmcb->asid] = NULL;
}
