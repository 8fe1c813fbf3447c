/* Turns VMX's exits into the kinds of backend.h, and settles those that SVM does not have. */
#include "vmx/vmx.h"

/* SDM vol. 3, "Basic VM-Exit Information": the qualifications of three exits. */
#define PORT_WIDTH_MASK 7 /* one less than the width */
#define PORT_IS_READ BIT(3)
#define PORT_IS_STRING BIT(4)
#define PORT_NUMBER_SHIFT 16
#define VIOLATION_WRITE BIT(1)
#define VIOLATION_FETCH BIT(2)
#define VIOLATION_AFTER_WALK (BIT(7) | BIT(8))
#define MOVE_NUMBER_MASK 0xF
#define MOVE_IS_READ BIT(4)
#define MOVE_OPERAND_SHIFT 8

#define CR8_LIMIT 15

enum {
    NUMBER_CR0 = 0,
    NUMBER_CR4 = 4,
    NUMBER_CR8 = 8
};

/*
 * SDM vol. 3, "Checks on Guest Non-Register State": an entry may fail if it injects an event into
 * the shadow of STI or MOV SS, which the delivery would end anyway.
 */
static enum exit_kind inject(uint64_t event, uint64_t error_code)
{
    vmcs_write(VMCS_INJECTED_EVENT, EVENT_VALID | event);
    vmcs_write(VMCS_INJECTED_ERROR_CODE, error_code);
    vmcs_set_bits(VMCS_BLOCKING, BLOCKED_BY_INSTRUCTION, false);
    return EXIT_SETTLED;
}

/* An entry fails, too, if it has an error code for real mode. */
static enum exit_kind inject_exception(unsigned vector)
{
    const bool has_error_code =
        (vector == VECTOR_GENERAL_PROTECTION || vector == VECTOR_ALIGNMENT_CHECK) &&
        (vmcs_read(VMCS_CR0) & CR0_PE);

    return inject(EVENT_TYPE_EXCEPTION | (has_error_code ? EVENT_HAS_ERROR_CODE : 0) | vector, 0);
}

void vmx_raise_exception(struct vcpu *vcpu, unsigned vector)
{
    (void)vcpu;
    inject_exception(vector);
}

/*
 * SDM vol. 3, "Information for VM Exits That Occur During Event Delivery": such an event is lost
 * unless it is injected. Those of the types from INT up are not, since their instruction runs
 * again. An NMI has already begun its blocking, into which it could not be injected.
 */
static void repeat_interrupted_event(void)
{
    const uint64_t event = vmcs_read(VMCS_INTERRUPTED_EVENT);
    const uint64_t type = event & EVENT_TYPE_MASK;

    if (!(event & EVENT_VALID) || type >= EVENT_TYPE_SOFTWARE) {
        return;
    }
    if (type == EVENT_TYPE_NMI) {
        vmcs_set_bits(VMCS_BLOCKING, BLOCKED_BY_NMI, false);
    }
    inject(event & (EVENT_VECTOR_MASK | EVENT_TYPE_MASK | EVENT_HAS_ERROR_CODE),
           event & EVENT_HAS_ERROR_CODE ? vmcs_read(VMCS_INTERRUPTED_ERROR_CODE) : 0);
}

/* The next run reports an NMI. INT1, unlike the other causes of #DB, exits with RIP still on it. */
static enum exit_kind classify_event(struct vcpu *vcpu)
{
    const uint64_t event = vmcs_read(VMCS_EXIT_EVENT);

    if ((event & EVENT_TYPE_MASK) == EVENT_TYPE_NMI) {
        take_nmi();
        return EXIT_SETTLED;
    }
    if ((event & EVENT_TYPE_MASK) != EVENT_TYPE_EXCEPTION) {
        vmx_complete_instruction(vcpu);
    }
    inject_exception(event & EVENT_VECTOR_MASK);
    return EXIT_EXCEPTION;
}

/*
 * A move to CR0 or CR4 exits if it differs from the shadow in a masked bit. With the shadow changed
 * it runs again and does not, so the CPU itself checks it, changes modes and loads the PDPTEs.
 */
static enum exit_kind serve_control_register(struct vcpu *vcpu)
{
    const uint64_t move = vmcs_read(VMCS_QUALIFICATION);
    const uint64_t number = move & MOVE_NUMBER_MASK;
    const struct guest_view view = vmx_view(vcpu);
    uint64_t *operand =
        register_numbered(&vcpu->registers, (move >> MOVE_OPERAND_SHIFT) & MOVE_NUMBER_MASK);
    const uint64_t whole = operand == NULL ? view.rsp : *operand;
    const uint64_t value = view.code_bits == CODE_64 ? whole : (uint32_t)whole;

    if (number == NUMBER_CR0 && ((value & CR0_CD) || !(value & CR0_NW))) {
        vmcs_write(VMCS_CR0_SHADOW, value);
    } else if (number == NUMBER_CR4 && !(value & ~CR4_GUEST_BITS)) {
        vmcs_write(VMCS_CR4_SHADOW, value);
    } else if (number == NUMBER_CR8 && (move & MOVE_IS_READ)) {
        if (operand == NULL) {
            vmcs_write(VMCS_RSP, state_of(vcpu)->cr8);
        } else {
            *operand = state_of(vcpu)->cr8;
        }
        vmx_complete_instruction(vcpu);
    } else if (number == NUMBER_CR8 && value <= CR8_LIMIT) {
        state_of(vcpu)->cr8 = (uint8_t)value;
        vmx_complete_instruction(vcpu);
    } else {
        inject_exception(VECTOR_GENERAL_PROTECTION);
    }
    return EXIT_SETTLED;
}

static enum exit_kind serve_xsetbv(struct vcpu *vcpu)
{
    const struct general_registers *registers = &vcpu->registers;
    const uint64_t value = join_halves((uint32_t)registers->rdx, (uint32_t)registers->rax);

    if (vmx_view(vcpu).privilege != 0 || (uint32_t)registers->rcx != 0 ||
        !extended_state_enable(value)) {
        return inject_exception(VECTOR_GENERAL_PROTECTION);
    }
    vmx_complete_instruction(vcpu);
    return EXIT_SETTLED;
}

/* VMX's instructions and moves of debug registers exit before the CPU checks the privilege. */
static enum exit_kind in_ring_0(const struct vcpu *vcpu, enum exit_kind kind, unsigned other_vector)
{
    return vmx_view(vcpu).privilege == 0 ? kind : inject_exception(other_vector);
}

enum exit_kind vmx_classify_exit(struct vcpu *vcpu)
{
    const uint64_t reason = vmcs_read(VMCS_EXIT_REASON);

    if (reason & REASON_FAILED_ENTRY) {
        return EXIT_SHUTDOWN;
    }
    repeat_interrupted_event();
    switch ((uint16_t)reason) {
    case VMX_EXIT_VMCALL:
        return EXIT_HYPERCALL;
    case VMX_EXIT_CPUID:
        return EXIT_CPUID;
    case VMX_EXIT_RDMSR:
        return EXIT_READ_MSR;
    case VMX_EXIT_WRMSR:
        return EXIT_WRITE_MSR;
    case VMX_EXIT_PORT:
        return EXIT_PORT;
    case VMX_EXIT_INTERRUPT:
        return EXIT_INTERRUPT;
    case VMX_EXIT_HLT:
        return EXIT_HALT;
    case VMX_EXIT_INVD:
        return EXIT_INVALIDATE_CACHE;
    case VMX_EXIT_EPT_VIOLATION:
        return EXIT_NESTED_FAULT;
    case VMX_EXIT_TRIPLE_FAULT:
        return EXIT_SHUTDOWN;
    case VMX_EXIT_INIT:
        return EXIT_INIT;
    case VMX_EXIT_EXCEPTION_OR_NMI:
        return classify_event(vcpu);
    case VMX_EXIT_INTERRUPT_WINDOW:
        state_of(vcpu)->has_offer = false;
        vmcs_set_bits(VMCS_PRIMARY_CONTROLS, PRIMARY_INTERRUPT_WINDOW, false);
        return inject(state_of(vcpu)->offered_vector, 0);
    case VMX_EXIT_NMI_WINDOW:
        vmcs_set_bits(VMCS_PRIMARY_CONTROLS, PRIMARY_NMI_WINDOW, false);
        return inject(EVENT_TYPE_NMI | VECTOR_NMI, 0);
    case VMX_EXIT_CONTROL_REGISTER:
        return serve_control_register(vcpu);
    case VMX_EXIT_XSETBV:
        return serve_xsetbv(vcpu);
    case VMX_EXIT_TASK_SWITCH:
        /* An exception in its place could lead to a task gate again, with no interrupt between. */
        return EXIT_FORBIDDEN;
    case VMX_EXIT_DEBUG_REGISTER:
    case VMX_EXIT_WBINVD:
        return in_ring_0(vcpu, EXIT_DISPENSABLE, VECTOR_GENERAL_PROTECTION);
    default:
        return in_ring_0(vcpu, EXIT_FORBIDDEN, VECTOR_INVALID_OPCODE);
    }
}

struct attempt vmx_attempt(const struct vcpu *vcpu)
{
    const uint64_t flags = vmcs_read(VMCS_QUALIFICATION);
    struct attempt tried = {0};

    (void)vcpu;
    if ((uint16_t)vmcs_read(VMCS_EXIT_REASON) == VMX_EXIT_PORT) {
        tried.address = (uint16_t)(flags >> PORT_NUMBER_SHIFT);
        tried.width = (flags & PORT_WIDTH_MASK) + 1;
        tried.is_write = !(flags & PORT_IS_READ);
        tried.is_string = flags & PORT_IS_STRING;
    } else {
        tried.address = vmcs_read(VMCS_PHYSICAL_ADDRESS);
        tried.is_write = flags & VIOLATION_WRITE;
        tried.is_operand =
            (flags & (VIOLATION_AFTER_WALK | VIOLATION_FETCH)) == VIOLATION_AFTER_WALK &&
            !(vmcs_read(VMCS_INTERRUPTED_EVENT) & EVENT_VALID);
    }
    return tried;
}
