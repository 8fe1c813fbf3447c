/* Runs a vCPU under SVM, and turns its exits into the kinds of backend.h. */
#include "backend.h"
#include "memory.h"
#include "svm/svm.h"

#define HLT_LENGTH 1
#define VMMCALL_LENGTH 3
#define DEBUG_MOVE_LENGTH 3
#define TWO_BYTE_OPCODE_LENGTH 2 /* CPUID, RDMSR, WRMSR, INVD and WBINVD */

static void flush_at_entry(struct vmcb *vmcb)
{
    vmcb->tlb_control = svm_features.flushes_by_asid ? TLB_FLUSH_GUEST : TLB_FLUSH_ALL;
}

/* On a CPU with too few ASIDs the higher spaces share the last, so each visit there starts afresh.
 */
static void set_space(struct vcpu *vcpu, uint64_t space, uint64_t root)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    vmcb->asid = (uint32_t)space;
    vmcb->nested_root = root;
    if (space >= svm_features.asid_count - 1) {
        vmcb->asid = svm_features.asid_count - 1;
        flush_at_entry(vmcb);
    }
}

/* APM vol. 2, 15.5.2: FS, GS, TR, LDTR, KernelGSBase and the SYSCALL and SYSENTER MSRs. */
static void save(struct vcpu *vcpu)
{
    svm_save(vmcb_of(vcpu));
}

static void load(struct vcpu *vcpu)
{
    vmcb_of(vcpu)->tsc_offset = vcpu->tsc_offset;
    svm_load(vmcb_of(vcpu));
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

static void raise_exception(struct vcpu *vcpu, unsigned vector)
{
    const bool has_error_code =
        vector == VECTOR_GENERAL_PROTECTION || vector == VECTOR_ALIGNMENT_CHECK;

    vmcb_of(vcpu)->injected_event =
        EVENT_VALID | EVENT_TYPE_EXCEPTION | (has_error_code ? EVENT_HAS_ERROR_CODE : 0) | vector;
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
    raise_exception(vcpu, VECTOR_DEBUG);
    return EXIT_EXCEPTION;
}

static bool moves_debug_register(const struct vmcb *vmcb)
{
    return vmcb->exit_code >= SVM_EXIT_DEBUG_REGISTER && vmcb->exit_code < SVM_EXIT_EXCEPTION;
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
    case SVM_EXIT_IOIO:
        return EXIT_PORT;
    case SVM_EXIT_INTR:
        return EXIT_INTERRUPT;
    case SVM_EXIT_NMI:
        return EXIT_NMI;
    case SVM_EXIT_EXCEPTION + VECTOR_DEBUG:
        return classify_debug_exception(vcpu);
    case SVM_EXIT_EXCEPTION + VECTOR_ALIGNMENT_CHECK:
        raise_exception(vcpu, VECTOR_ALIGNMENT_CHECK);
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
    case SVM_EXIT_WBINVD:
        return EXIT_DISPENSABLE;
    default:
        return moves_debug_register(vmcb) ? EXIT_DISPENSABLE : EXIT_FORBIDDEN;
    }
}

static enum exit_kind run(struct cpu *cpu, bool must_flush)
{
    struct vcpu *vcpu = cpu->current;
    struct vmcb *vmcb = vmcb_of(vcpu);

    if (must_flush) {
        flush_at_entry(vmcb);
    }
    svm_inject_nmi(cpu);
    vmcb->rax = vcpu->registers.rax;
    svm_enter(vmcb, &vcpu->registers);
    vcpu->registers.rax = vmcb->rax;
    vmcb->injected_event = event_to_repeat(vmcb->interrupted_event);
    vmcb->tlb_control = TLB_KEEP;
    if (vmcb->exit_code == SVM_EXIT_NMI) {
        /* The intercept leaves the NMI pending. */
        svm_wait_for_nmi(cpu);
    }
    return svm_track_nmi_blocking(vmcb) ? EXIT_SETTLED : classify_exit(vcpu);
}

static void skip_instruction(struct vcpu *vcpu, unsigned length)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    vmcb->rip += length;
    vmcb->rflags &= ~RFLAGS_RF;
    vmcb->interrupt_state &= ~INTERRUPT_SHADOW;
    if (vmcb->rflags & RFLAGS_TF) {
        vmcb->dr6 |= DR6_SINGLE_STEP;
        raise_exception(vcpu, VECTOR_DEBUG);
    }
}

/*
 * APM vol. 2, 15.7.1: next_rip is valid only where CPUID says so. Elsewhere the instruction is
 * taken to have no prefix. A guest that gives it one misleads only itself.
 */
static unsigned instruction_length(const struct vmcb *vmcb)
{
    if (vmcb->exit_code == SVM_EXIT_IOIO) {
        return (unsigned)(vmcb->exit_information[1] - vmcb->rip);
    }
    if (svm_features.saves_next_rip) {
        return (unsigned)(vmcb->next_rip - vmcb->rip);
    }
    switch (vmcb->exit_code) {
    case SVM_EXIT_VMMCALL:
        return VMMCALL_LENGTH;
    case SVM_EXIT_HLT:
        return HLT_LENGTH;
    default:
        return moves_debug_register(vmcb) ? DEBUG_MOVE_LENGTH : TWO_BYTE_OPCODE_LENGTH;
    }
}

static void complete_instruction(struct vcpu *vcpu)
{
    skip_instruction(vcpu, instruction_length(vmcb_of(vcpu)));
}

/* APM vol. 2, 15.21.4. As with a real APIC, a vector that is raised twice arrives once. */
static bool offer_interrupt(struct vcpu *vcpu, unsigned vector)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    if (vmcb->virtual_interrupt & VIRTUAL_INTERRUPT_PENDING) {
        return vmcb->virtual_vector == vector;
    }
    vmcb->virtual_interrupt |= VIRTUAL_INTERRUPT_PENDING | VIRTUAL_INTERRUPT_IGNORE_TPR;
    vmcb->virtual_vector = vector;
    return true;
}

static bool interrupt_is_due(const struct vcpu *vcpu)
{
    const struct vmcb *vmcb = read_only_vmcb_of(vcpu);

    return (vmcb->virtual_interrupt & VIRTUAL_INTERRUPT_PENDING) && (vmcb->rflags & RFLAGS_IF);
}

static struct attempt attempt(const struct vcpu *vcpu)
{
    const struct vmcb *vmcb = read_only_vmcb_of(vcpu);
    const uint64_t flags = vmcb->exit_information[0];
    struct attempt tried = {0};

    if (vmcb->exit_code == SVM_EXIT_IOIO) {
        tried.address = (uint16_t)(flags >> PORT_NUMBER_SHIFT);
        tried.width = (flags >> PORT_WIDTH_SHIFT) & PORT_WIDTH_MASK;
        tried.is_write = !(flags & PORT_IS_READ);
        tried.is_string = flags & PORT_IS_STRING;
    } else {
        tried.address = vmcb->exit_information[1];
        tried.is_write = flags & NESTED_FAULT_WRITE;
        tried.is_operand = !(flags & (NESTED_FAULT_FETCH | NESTED_FAULT_IN_WALK)) &&
                           !(vmcb->interrupted_event & EVENT_VALID);
    }
    return tried;
}

static struct guest_view view(const struct vcpu *vcpu)
{
    const struct vmcb *vmcb = read_only_vmcb_of(vcpu);
    const struct guest_view seen = {
        .rip = vmcb->rip,
        .rsp = vmcb->rsp,
        .rflags = vmcb->rflags,
        .cr0 = vmcb->cr0,
        .cr3 = vmcb->cr3,
        .cr4 = vmcb->cr4,
        .efer = vmcb->efer & ~EFER_SVME,
        .code_bits = code_bits_of(vmcb->efer, vmcb->cs.attributes),
        .privilege = vmcb->privilege,
    };

    return seen;
}

/* Cached translations depend on NXE, and an emulated write does not drop them. */
static void set_efer(struct vcpu *vcpu, uint64_t efer)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    vmcb->efer = efer | EFER_SVME;
    flush_at_entry(vmcb);
}

const struct backend svm_backend = {
    .nested_format = AMPHIBOX_FORMAT_NPT,
    .xsave_components = UINT64_MAX, /* XSETBV is not intercepted */
    .start = svm_start,
    .start_cpu = svm_start_cpu,
    .intercept_port = svm_intercept_port,
    .prepare_os = svm_prepare_os,
    .prepare_domain = svm_prepare_domain,
    .set_space = set_space,
    .offer_interrupt = offer_interrupt,
    .wait_for_nmi = svm_wait_for_nmi,
    .load = load,
    .save = save,
    .run = run,
    .offer_nmi = svm_offer_nmi,
    .attempt = attempt,
    .view = view,
    .interrupt_is_due = interrupt_is_due,
    .set_efer = set_efer,
    .complete_instruction = complete_instruction,
    .skip_instruction = skip_instruction,
    .raise_exception = raise_exception,
};
