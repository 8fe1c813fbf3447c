/* The hypervisor's main loop: run a vCPU, serve its exit, heed what other CPUs have asked. */
#include "exits.h"

#include "apic.h"
#include "console.h"
#include "cpuid.h"
#include "cpus.h"
#include "guards/guards.h"
#include "hypercall.h"
#include "jail.h"
#include "memory.h"
#include "monitor.h"
#include "msr.h"

static void serve_os_exit(struct cpu *cpu, enum exit_kind kind)
{
    struct vcpu *vcpu = cpu->current;

    switch (kind) {
    case EXIT_SETTLED:
        break;
    case EXIT_HYPERCALL:
        hypercall_serve(cpu);
        break;
    case EXIT_CPUID:
        cpuid_serve(vcpu, true);
        break;
    case EXIT_READ_MSR:
    case EXIT_WRITE_MSR:
        if (!msr_serve(vcpu, true, kind == EXIT_WRITE_MSR)) {
            backend->raise_exception(vcpu, VECTOR_GENERAL_PROTECTION);
        }
        break;
    case EXIT_NMI:
        cpus_take_nmi(cpu);
        break;
    case EXIT_INVALIDATE_CACHE:
        /* Dropping dirty lines would undo a scrub or a change of page tables. */
        write_back_caches();
        backend->complete_instruction(vcpu);
        break;
    case EXIT_NESTED_FAULT:
        guards_serve_nested_fault(cpu);
        break;
    case EXIT_PORT:
        guards_serve_port(cpu);
        break;
    case EXIT_FORBIDDEN:
        backend->raise_exception(vcpu, VECTOR_INVALID_OPCODE);
        break;
    case EXIT_SHUTDOWN:
        console_text("\namphibox: Linux had a triple fault\n");
        machine_reset();
    case EXIT_INIT:
        stop_machine("INIT reached CPU", cpu->number);
    default:
        stop_machine("Linux caused an unexpected exit of kind", kind);
    }
}

/* Of a sandbox the OS learns which class an exit fell into, and no address or register. */
static void leave_for(struct cpu *cpu, uint64_t code, enum exit_kind kind)
{
    hypercall_yield(cpu, code, cpu->current->is_jail ? jail_describe(cpu->current, kind) : 0);
}

static void serve_domain_exit(struct cpu *cpu, enum exit_kind kind)
{
    struct vcpu *vcpu = cpu->current;

    switch (kind) {
    case EXIT_SETTLED:
        break;
    case EXIT_HYPERCALL:
        hypercall_serve(cpu);
        break;
    case EXIT_CPUID:
        cpuid_serve(vcpu, false);
        break;
    case EXIT_READ_MSR:
    case EXIT_WRITE_MSR:
        if (!msr_serve(vcpu, false, kind == EXIT_WRITE_MSR)) {
            leave_for(cpu, AMPHIBOX_YIELD_FORBIDDEN, kind);
        }
        break;
    case EXIT_NMI:
        cpus_take_nmi(cpu);
        break;
    case EXIT_INTERRUPT:
    case EXIT_EXCEPTION:
        /* Delivering an exception can raise it again, and no interrupt breaks into such a chain. */
        hypercall_yield(cpu, AMPHIBOX_YIELD_INTERRUPTED, 0);
        break;
    case EXIT_HALT:
        backend->complete_instruction(vcpu);
        if (!backend->interrupt_is_due(vcpu)) {
            leave_for(cpu, AMPHIBOX_YIELD_HALTED, kind);
        }
        break;
    case EXIT_NESTED_FAULT:
        leave_for(cpu, AMPHIBOX_YIELD_BAD_ACCESS, kind);
        break;
    case EXIT_SHUTDOWN:
        vcpu->shut_down = true;
        hypercall_yield(cpu, AMPHIBOX_YIELD_SHUTDOWN, 0);
        break;
    case EXIT_INIT:
        stop_machine("INIT reached CPU", cpu->number);
    default:
        leave_for(cpu, AMPHIBOX_YIELD_FORBIDDEN, kind);
        break;
    }
}

void save_current(struct cpu *cpu)
{
    backend->save(cpu->current);
    extended_state_save(&cpu->current->extended);
}

void load_next(struct cpu *cpu)
{
    cpu->current = cpu->next;
    backend->load(cpu->current);
    extended_state_load(&cpu->current->extended);
}

static void step_domain(struct cpu *cpu)
{
    if (cpu->current->shut_down) {
        serve_domain_exit(cpu, EXIT_SHUTDOWN);
    } else if (cpu->os_has_nmi || cpu->os_state != OS_RUNS) {
        hypercall_yield(cpu, AMPHIBOX_YIELD_INTERRUPTED, 0);
    } else {
        if (cpu->current->is_jail) {
            jail_take_answer(cpu->current);
        }
        serve_domain_exit(cpu, backend->run(cpu, cpus_enter_space(cpu)));
    }
}

static void step_os(struct cpu *cpu)
{
    if (exchange_word(&cpu->os_has_nmi, false)) {
        backend->offer_nmi(&cpu->os);
    }
    serve_os_exit(cpu, backend->run(cpu, cpus_enter_space(cpu)));
    cpu->os_exit_count++;
}

/* Takes the OS's vCPU zeroed but for its general registers, and leaves it all zero. */
static void run_until_init(struct cpu *cpu, const struct start_state *start)
{
    const uint64_t root = physical_address(page_tables) + (uint64_t)AMPHIBOX_SPACE_OS * PAGE_SIZE;

    cpu->os.space = AMPHIBOX_SPACE_OS;
    extended_state_prepare(&cpu->os.extended, 0);
    backend->prepare_os(&cpu->os, start);
    backend->set_space(&cpu->os, AMPHIBOX_SPACE_OS, root);
    cpu->next = &cpu->os;
    load_next(cpu);
    while (!in_os(cpu) || cpu->os_state == OS_RUNS) {
        if (in_os(cpu)) {
            step_os(cpu);
        } else {
            step_domain(cpu);
        }
    }
    save_current(cpu);
    zero_bytes(&cpu->os, sizeof(cpu->os));
    apic_reset(cpu);
}

void run_guests(struct cpu *cpu, const struct start_state *start)
{
    if (start != NULL) {
        cpu->os_state = OS_RUNS;
        run_until_init(cpu, start);
    }
    for (;;) {
        const struct start_state restart = {.entry = cpus_await_startup(cpu), .real_mode = true};

        run_until_init(cpu, &restart);
    }
}
