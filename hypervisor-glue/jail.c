/* Nothing here touches memory, or any register but the jail's own. */
#include "jail.h"

#include "jail_exits.h"

static uint64_t access_of_kind(uint64_t kind)
{
    return kind << AMPHIBOX_ACCESS_KIND_SHIFT;
}

static uint64_t low_bytes(uint64_t word, unsigned width)
{
    return word & (BIT(width * BYTE_BITS) - 1);
}

static uint64_t describe_port(const struct vcpu *vcpu)
{
    const struct attempt tried = backend->attempt(vcpu);
    const uint64_t place = tried.address << AMPHIBOX_ACCESS_PORT_SHIFT |
                           (uint64_t)tried.width << AMPHIBOX_ACCESS_WIDTH_SHIFT;

    if (tried.is_string) {
        return 0;
    }
    if (tried.is_write) {
        return access_of_kind(AMPHIBOX_ACCESS_WRITE_PORT) | place |
               low_bytes(vcpu->registers.rax, tried.width);
    }
    return access_of_kind(AMPHIBOX_ACCESS_READ_PORT) | place;
}

static uint64_t describe_access(const struct vcpu *vcpu, enum exit_kind kind)
{
    switch (kind) {
    case EXIT_PORT:
        return describe_port(vcpu);
    case EXIT_READ_MSR:
        return access_of_kind(AMPHIBOX_ACCESS_READ_MSR) | (uint32_t)vcpu->registers.rcx;
    case EXIT_WRITE_MSR:
        return access_of_kind(AMPHIBOX_ACCESS_WRITE_MSR) | (uint32_t)vcpu->registers.rcx;
    case EXIT_INVALIDATE_CACHE:
    case EXIT_DISPENSABLE:
        return access_of_kind(AMPHIBOX_ACCESS_OTHER);
    default:
        return 0;
    }
}

uint64_t jail_describe(struct vcpu *vcpu, enum exit_kind kind)
{
    if (kind == EXIT_HALT) {
        return (backend->view(vcpu).rflags & RFLAGS_IF) != 0;
    }
    vcpu->jail.access = describe_access(vcpu, kind);
    return vcpu->jail.access;
}

/* SDM vol. 1, 3.4.1.1: a result of 32 bits clears the upper half, and a narrower one does not. */
static uint64_t with_result(uint64_t before, uint64_t result, unsigned width)
{
    const uint64_t kept = width == sizeof(uint32_t) ? 0 : before - low_bytes(before, width);

    return kept | low_bytes(result, width);
}

void jail_take_answer(struct vcpu *vcpu)
{
    const struct jail_state asked = vcpu->jail;
    const uint64_t kind = asked.access >> AMPHIBOX_ACCESS_KIND_SHIFT;
    struct general_registers *registers = &vcpu->registers;

    vcpu->jail.access = 0;
    vcpu->jail.is_answered = false;
    if (asked.access == 0 || !asked.is_answered) {
        return;
    }
    if (kind == AMPHIBOX_ACCESS_READ_PORT) {
        registers->rax = with_result(registers->rax, asked.answer,
                                     (uint8_t)(asked.access >> AMPHIBOX_ACCESS_WIDTH_SHIFT));
    } else if (kind == AMPHIBOX_ACCESS_READ_MSR) {
        registers->rax = (uint32_t)asked.answer;
        registers->rdx = high_half(asked.answer);
    }
    backend->complete_instruction(vcpu);
}
