/* Calls the monitor, and performs the effects that it asks for. It has checked every argument of
 * an effect, so nothing here decides anything. Others are in memory.c, measurement.c and tpm/. */
#include "hypercall.h"

#include "backend.h"
#include "console.h"
#include "cpus.h"
#include "exits.h"
#include "iommu/iommu.h"
#include "measurement.h"
#include "memory.h"
#include "monitor.h"
#include "tsc.h"

#define DOMAIN_CODE_SELECTOR 0x08
#define DOMAIN_DATA_SELECTOR 0x10

SECRET static struct vcpu vcpus[AMPHIBOX_DOMAIN_COUNT][AMPHIBOX_VCPU_COUNT];

struct call {
    uint64_t number;
    uint64_t first;
    uint64_t second;
    uint64_t third;
    uint64_t fourth;
};

static uint64_t call_monitor(struct cpu *cpu, uint64_t privilege, struct call call)
{
    const uint64_t now = tsc_common_time(cpu, read_tsc());

    return monitor_hypercall(cpu->number, privilege, now, call.number, call.first, call.second,
                             call.third, call.fourth);
}

/*@ requires \valid_read(from);
    assigns \nothing;
    ensures \result.number == from->rax && \result.first == from->rdi &&
        \result.second == from->rsi && \result.third == from->rdx && \result.fourth == from->rcx; */
static struct call first_call(const struct general_registers *from)
{
    return (struct call){from->rax, from->rdi, from->rsi, from->rdx, from->rcx};
}

/* The OS may pair a second call with the first, so that a reply and a run take one exit. Its number
 * is 0 if there is none. */
/*@ requires \valid(cpu);
    assigns cpu->os.registers.rbx;
    behavior paired:
        assumes status == AMPHIBOX_OK && cpu->current == cpu->next == &cpu->os;
        ensures \let from = \old(cpu->os.registers); \result.number == from.rbx &&
            \result.first == from.r8 && \result.second == from.r9 && \result.third == from.r10 &&
            \result.fourth == from.r11 && cpu->os.registers.rbx == 0;
    behavior alone:
        assumes !(status == AMPHIBOX_OK && cpu->current == cpu->next == &cpu->os);
        assigns \nothing;
        ensures \result.number == 0; */
static struct call take_second_call(struct cpu *cpu, uint64_t status)
{
    struct general_registers *from = &cpu->os.registers;
    struct call call = {0};

    if (status == AMPHIBOX_OK && cpu->current == &cpu->os && cpu->next == &cpu->os) {
        call = (struct call){from->rbx, from->r8, from->r9, from->r10, from->r11};
        from->rbx = 0;
    }
    return call;
}

static void serve(struct cpu *cpu)
{
    struct vcpu *vcpu = cpu->current;
    const unsigned privilege = backend->view(vcpu).privilege;
    uint64_t status = call_monitor(cpu, privilege, first_call(&vcpu->registers));

    if (status == AMPHIBOX_ERROR_NOT_PRIVILEGED) {
        backend->raise_exception(vcpu, VECTOR_INVALID_OPCODE);
        return;
    }

    const struct call second = take_second_call(cpu, status);

    if (second.number != 0) {
        status = call_monitor(cpu, privilege, second);
    }
    vcpu->registers.rax = status;
    backend->complete_instruction(vcpu);
}

/* The monitor has marked a vCPU that leaves as free, so the lock is held until that is saved. */
static void finish_call(struct cpu *cpu)
{
    if (cpu->next != cpu->current) {
        save_current(cpu);
        load_next(cpu);
    }
    cpus_unlock();
}

void hypercall_serve(struct cpu *cpu)
{
    cpus_lock();
    serve(cpu);
    finish_call(cpu);
}

void hypercall_yield(struct cpu *cpu, uint64_t code, uint64_t detail)
{
    cpus_lock();

    const struct call call = {.number = AMPHIBOX_CALL_YIELD, .first = code, .second = detail};
    const uint64_t status = call_monitor(cpu, 0, call);

    if (status != AMPHIBOX_OK) {
        stop_machine("the monitor refused to leave a domain, with status", status);
    }
    finish_call(cpu);
}

void effect_flush(uint64_t space)
{
    if (space == AMPHIBOX_SPACE_DMA) {
        iommu_flush();
    } else {
        cpus_flush(space);
    }
}

void effect_wipe_vcpu(uint64_t domain, uint64_t vcpu)
{
    zero_bytes(&vcpus[domain][vcpu], sizeof(struct vcpu));
}

void effect_start_vcpu(uint64_t domain, uint64_t vcpu, uint64_t entry)
{
    struct vcpu *started = &vcpus[domain][vcpu];
    const struct start_state start = {
        .entry = entry,
        .code_selector = DOMAIN_CODE_SELECTOR,
        .data_selector = DOMAIN_DATA_SELECTOR,
    };

    zero_bytes(started, sizeof(*started));
    started->registers.rbx = vcpu;
    started->is_jail = measurement_is_jail(domain);
    started->is_debug = measurement_is_debug(domain);
    extended_state_prepare(&started->extended, vcpu);
    backend->prepare_domain(started, &start);
}

void effect_inject(uint64_t domain, uint64_t vcpu, uint64_t vector)
{
    vcpus[domain][vcpu].pending_interrupts[vector / VECTORS_PER_WORD] |=
        BIT(vector % VECTORS_PER_WORD);
}

void effect_answer(uint64_t domain, uint64_t vcpu, uint64_t word)
{
    vcpus[domain][vcpu].jail.answer = word;
    vcpus[domain][vcpu].jail.is_answered = true;
}

/* One interrupt is offered on each entry, lowest vector first. The others wait for their turn. */
static void offer_pending_interrupt(struct vcpu *vcpu)
{
    for (unsigned word = 0; word < COUNT_OF(vcpu->pending_interrupts); word++) {
        const uint64_t pending = vcpu->pending_interrupts[word];

        if (pending != 0) {
            const unsigned position = (unsigned)__builtin_ctzll(pending);

            if (backend->offer_interrupt(vcpu, word * VECTORS_PER_WORD + position)) {
                vcpu->pending_interrupts[word] = pending & ~BIT(position);
            }
            return;
        }
    }
}

void effect_enter(uint64_t domain, uint64_t vcpu, uint64_t space, uint64_t root)
{
    struct cpu *caller = this_cpu();
    struct vcpu *entered = &vcpus[domain][vcpu];

    entered->space = space;
    entered->tsc_offset = caller->tsc_offset;
    backend->set_space(entered, space, root);
    offer_pending_interrupt(entered);
    caller->next = entered;
}

void effect_leave(uint64_t reason, uint64_t first, uint64_t second, uint64_t third)
{
    struct cpu *caller = this_cpu();
    struct general_registers *registers = &caller->os.registers;

    registers->rdi = reason;
    registers->rsi = first;
    registers->rdx = second;
    registers->rcx = third;
    caller->next = &caller->os;
}
