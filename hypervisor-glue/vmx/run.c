/* Runs a vCPU under VMX, and changes its state as the rest of the glue asks. */
#include "memory.h"
#include "vmx/vmx.h"

/* SDM vol. 3, "Extended-Page-Table Pointer": write-back tables of four levels. */
#define EPT_POINTER_FLAGS 0x1E

/* Guests write these without an exit, and the VMCS has no place for them. */
static const uint32_t switched_msrs[SWITCHED_MSR_COUNT] = {
    MSR_STAR, MSR_LSTAR, MSR_CSTAR, MSR_SFMASK, MSR_KERNEL_GS_BASE,
};

/* The space's number, which is the VPID, is in the vCPU already. */
static void set_space(struct vcpu *vcpu, uint64_t space, uint64_t root)
{
    (void)space;
    state_of(vcpu)->ept_pointer = root | EPT_POINTER_FLAGS;
}

/* As with a real APIC, a vector that is raised twice arrives once. */
static bool offer_interrupt(struct vcpu *vcpu, unsigned vector)
{
    struct vmx_state *state = state_of(vcpu);

    if (state->has_offer) {
        return state->offered_vector == vector;
    }
    state->has_offer = true;
    state->offered_vector = (uint8_t)vector;
    return true;
}

static bool interrupt_is_due(const struct vcpu *vcpu)
{
    return state_of(vcpu)->has_offer && (vmcs_read(VMCS_RFLAGS) & RFLAGS_IF);
}

/* The CPU exits as soon as the guest can take one. */
static void offer_nmi(struct vcpu *vcpu)
{
    (void)vcpu;
    vmcs_set_bits(VMCS_PRIMARY_CONTROLS, PRIMARY_NMI_WINDOW, true);
}

static void load(struct vcpu *vcpu)
{
    struct vmx_state *state = state_of(vcpu);

    vmcs_select(physical_address(vcpu->control_block));
    vmx_bind_vmcs();
    vmcs_write(VMCS_VPID, vcpu->space);
    vmcs_write(VMCS_EPT_POINTER, state->ept_pointer);
    vmcs_write(VMCS_TSC_OFFSET, vcpu->tsc_offset);
    vmcs_set_bits(VMCS_PRIMARY_CONTROLS, PRIMARY_INTERRUPT_WINDOW, state->has_offer);
    for (size_t index = 0; index < SWITCHED_MSR_COUNT; index++) {
        write_msr(switched_msrs[index], state->msrs[index]);
    }
    write_dr6(state->dr6);
    state->is_launched = false;
}

/* SDM vol. 3, "Software Use of Virtual-Machine Control Structures": a VMCS is active on one CPU. */
static void save(struct vcpu *vcpu)
{
    struct vmx_state *state = state_of(vcpu);

    for (size_t index = 0; index < SWITCHED_MSR_COUNT; index++) {
        state->msrs[index] = read_msr(switched_msrs[index]);
    }
    state->dr6 = read_dr6();
    vmcs_release(physical_address(vcpu->control_block));
}

/*
 * SDM vol. 3, "Operations that Invalidate Cached Mappings": INVEPT drops all that was cached
 * through the space's tables, whatever the guest's own tables and VPID were.
 */
static enum exit_kind run(struct cpu *cpu, bool must_flush)
{
    struct vcpu *vcpu = cpu->current;
    struct vmx_state *state = state_of(vcpu);

    if (must_flush) {
        invalidate_ept(state->ept_pointer);
    }
    switch (vmx_enter(&vcpu->registers, state->is_launched)) {
    case ENTRY_EXITED:
        state->is_launched = true;
        return vmx_classify_exit(vcpu);
    case ENTRY_FOUND_NMI:
        return EXIT_NMI;
    default:
        return EXIT_SHUTDOWN;
    }
}

static uint64_t read_shadowed(enum vmcs_field real, enum vmcs_field mask, enum vmcs_field shadow)
{
    const uint64_t hidden = vmcs_read(mask);

    return (vmcs_read(real) & ~hidden) | (vmcs_read(shadow) & hidden);
}

static enum code_bits code_bits(void)
{
    return code_bits_of(vmcs_read(VMCS_EFER),
                        (unsigned)vmcs_read(VMCS_RIGHTS + CS) >> RIGHTS_GAP_BITS);
}

struct guest_view vmx_view(const struct vcpu *vcpu)
{
    const struct guest_view seen = {
        .rip = vmcs_read(VMCS_RIP),
        .rsp = vmcs_read(VMCS_RSP),
        .rflags = vmcs_read(VMCS_RFLAGS),
        .cr0 = read_shadowed(VMCS_CR0, VMCS_CR0_MASK, VMCS_CR0_SHADOW),
        .cr3 = vmcs_read(VMCS_CR3),
        .cr4 = read_shadowed(VMCS_CR4, VMCS_CR4_MASK, VMCS_CR4_SHADOW),
        .efer = vmcs_read(VMCS_EFER),
        .code_bits = code_bits(),
        .privilege =
            (vmcs_read(VMCS_RIGHTS + SS) >> RIGHTS_PRIVILEGE_SHIFT) & RIGHTS_PRIVILEGE_MASK,
    };

    (void)vcpu;
    return seen;
}

/* Cached translations depend on NXE, and an emulated write does not drop them. */
static void set_efer(struct vcpu *vcpu, uint64_t efer)
{
    vmcs_write(VMCS_EFER, efer);
    invalidate_vpid(vcpu->space);
}

/* An entry fails if RIP has more than 32 bits outside 64-bit mode. */
static void skip_instruction(struct vcpu *vcpu, unsigned length)
{
    const uint64_t rip = vmcs_read(VMCS_RIP) + length;

    vmcs_write(VMCS_RIP, code_bits() == CODE_64 ? rip : (uint32_t)rip);
    vmcs_set_bits(VMCS_RFLAGS, RFLAGS_RF, false);
    vmcs_set_bits(VMCS_BLOCKING, BLOCKED_BY_INSTRUCTION, false);
    if (vmcs_read(VMCS_RFLAGS) & RFLAGS_TF) {
        write_dr6(read_dr6() | DR6_SINGLE_STEP);
        vmx_raise_exception(vcpu, VECTOR_DEBUG);
    }
}

void vmx_complete_instruction(struct vcpu *vcpu)
{
    skip_instruction(vcpu, (unsigned)vmcs_read(VMCS_INSTRUCTION_LENGTH));
}

const struct backend vmx_backend = {
    .nested_format = AMPHIBOX_FORMAT_EPT,
    .xsave_components = XCR0_KNOWN,
    .start = vmx_start,
    .start_cpu = vmx_start_cpu,
    .intercept_port = vmx_intercept_port,
    .prepare_os = vmx_prepare_os,
    .prepare_domain = vmx_prepare_domain,
    .set_space = set_space,
    .offer_interrupt = offer_interrupt,
    .wait_for_nmi = vmx_wait_for_nmi,
    .load = load,
    .save = save,
    .run = run,
    .offer_nmi = offer_nmi,
    .attempt = vmx_attempt,
    .view = vmx_view,
    .interrupt_is_due = interrupt_is_due,
    .set_efer = set_efer,
    .complete_instruction = vmx_complete_instruction,
    .skip_instruction = skip_instruction,
    .raise_exception = vmx_raise_exception,
};
