/*
 * A hypervisor for the tests of several CPUs. It records, in one order for all CPUs, the monitor's
 * effects and each entry and exit, and it has faults of its own. The linker's --wrap sends the
 * calls here. harness/tests/isolation/cpus_support.py has the same numbers.
 */
#include "backend.h"
#include "cpus.h"
#include "guards/guards.h"
#include "memory.h"
#include "monitor.h"
#include "tsc.h"

#define CALL_SET_FAULT 1000 /* (fault) */
#define CALL_RECORD 1100    /* (frame, or 0 to stop) -> how many events there were */
#define CALL_MEET 1101      /* (milliseconds) -> OK if another CPU was in the monitor meanwhile */

#define LOG_CAPACITY (AMPHIBOX_FRAME_SIZE / sizeof(struct event))
#define LAGGING_CPU 1

enum fault {
    FAULT_NONE,
    FAULT_NO_SHOOTDOWN,
    FAULT_TAGS_KEPT,
    FAULT_NO_LOCK,
    FAULT_UNFILTERED,
    FAULT_NMI_TO_DOMAIN,
    FAULT_TSC_LAGS, /* of the machine: one CPU's TSC starts again from zero */
    FAULT_TSC_LAGS_UNNOTICED,
};

/* The monitor's effects keep their MONITOR_TRACE_ numbers. */
enum event_kind {
    EVENT_ENTERED = 32,
    EVENT_ENTERED_FLUSHED,
    EVENT_EXITED,
    EVENT_SAVED,
    EVENT_RETURNED, /* the monitor has */
    EVENT_UNLOCKED,
};

struct event {
    uint8_t kind;
    uint8_t cpu;
    uint16_t space; /* or an effect's first argument */
    uint32_t vcpu;
};

static volatile uint64_t fault;
static uint64_t lag;
static struct event *volatile log;
static volatile uint64_t event_count;
static volatile uint64_t visitors;
static bool has_skipped_lock[AMPHIBOX_CPU_COUNT];
static const struct backend *real_backend;
static struct backend recording_backend;

__typeof__(monitor_hypercall) __real_monitor_hypercall, __wrap_monitor_hypercall;
__typeof__(backend_start) __real_backend_start, __wrap_backend_start;
__typeof__(cpus_flush) __real_cpus_flush, __wrap_cpus_flush;
__typeof__(cpus_lock) __real_cpus_lock, __wrap_cpus_lock;
__typeof__(cpus_unlock) __real_cpus_unlock, __wrap_cpus_unlock;
__typeof__(guard_registers) __real_guard_registers, __wrap_guard_registers;
__typeof__(tsc_common_time) __real_tsc_common_time, __wrap_tsc_common_time;

static void record(unsigned kind, uint64_t space, const struct vcpu *vcpu)
{
    struct event *events = log;

    if (events != NULL) {
        events[fetch_and_add(&event_count, 1) % LOG_CAPACITY] =
            (struct event){kind, this_cpu()->number, space, physical_address(vcpu)};
    }
}

void monitor_trace(uint64_t kind, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    (void)second;
    (void)third;
    (void)fourth;
    record(kind, first, NULL);
}

/* The flush lets the other CPUs finish any event that they are writing. */
static uint64_t switch_log(uint64_t frame)
{
    log = NULL;
    __real_cpus_flush(AMPHIBOX_SPACE_OS);

    const uint64_t count = exchange_word(&event_count, 0);

    log = at_physical(frame * AMPHIBOX_FRAME_SIZE);
    return count;
}

static uint64_t meet(uint64_t milliseconds)
{
    const uint64_t deadline = tsc_after(milliseconds);

    fetch_and_add(&visitors, 1);
    while (visitors < 2) {
        if (read_tsc() > deadline) {
            visitors = 0;
            return AMPHIBOX_ERROR_UNAVAILABLE;
        }
        relax();
    }
    return AMPHIBOX_OK;
}

/* Undoes what the last fault may have left: a lost kick, or a clock that has caught up. */
static void set_fault(uint64_t chosen)
{
    if (fault == FAULT_UNFILTERED) {
        cpus[1].is_kicked = false;
    }
    cpus[LAGGING_CPU].tsc_offset = 0;
    lag = chosen == FAULT_TSC_LAGS || chosen == FAULT_TSC_LAGS_UNNOTICED ? read_tsc() : 0;
    visitors = 0;
    fault = chosen;
}

uint64_t __wrap_monitor_hypercall(uint64_t cpu, uint64_t privilege, uint64_t now, uint64_t number,
                                  uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    if (number == CALL_SET_FAULT) {
        set_fault(first);
        return AMPHIBOX_OK;
    }
    if (number == CALL_RECORD) {
        return switch_log(first);
    }
    if (number == CALL_MEET) {
        return meet(first);
    }

    const uint64_t status =
        __real_monitor_hypercall(cpu, privilege, now, number, first, second, third, fourth);

    record(EVENT_RETURNED, 0, NULL);
    return status;
}

void __wrap_cpus_flush(uint64_t space)
{
    if (fault == FAULT_NO_SHOOTDOWN) {
        this_cpu()->space_users[space] = 0;
    } else {
        __real_cpus_flush(space);
    }
}

void __wrap_cpus_lock(void)
{
    const struct cpu *cpu = this_cpu();

    has_skipped_lock[cpu->number] =
        fault == FAULT_NO_LOCK && cpu->current->registers.rax == CALL_MEET;
    if (!has_skipped_lock[cpu->number]) {
        __real_cpus_lock();
    }
}

void __wrap_cpus_unlock(void)
{
    record(EVENT_UNLOCKED, 0, NULL);
    if (!has_skipped_lock[this_cpu()->number]) {
        __real_cpus_unlock();
    }
}

static uint64_t lag_of(const struct cpu *cpu)
{
    return cpu->number == LAGGING_CPU ? lag : 0;
}

uint64_t __wrap_tsc_common_time(struct cpu *cpu, uint64_t reading)
{
    return __real_tsc_common_time(cpu, fault == FAULT_TSC_LAGS ? reading - lag_of(cpu) : reading);
}

static void load(struct vcpu *vcpu)
{
    if (vcpu->space != AMPHIBOX_SPACE_OS) {
        vcpu->tsc_offset -= lag_of(this_cpu());
    }
    real_backend->load(vcpu);
}

static void save(struct vcpu *vcpu)
{
    real_backend->save(vcpu);
    record(EVENT_SAVED, vcpu->space, vcpu);
}

static enum exit_kind run(struct cpu *cpu, bool must_flush)
{
    struct vcpu *vcpu = cpu->current;
    const bool flushes = must_flush && (in_os(cpu) || fault != FAULT_TAGS_KEPT);

    record(flushes ? EVENT_ENTERED_FLUSHED : EVENT_ENTERED, vcpu->space, vcpu);

    const enum exit_kind kind = real_backend->run(cpu, flushes);

    record(EVENT_EXITED, vcpu->space, vcpu);
    if (in_os(cpu) || fault != FAULT_NMI_TO_DOMAIN) {
        return kind;
    }
    if (kind == EXIT_NMI) {
        cpus_take_nmi(cpu);
    }
    if (exchange_word(&cpu->os_has_nmi, false)) {
        real_backend->offer_nmi(vcpu);
    }
    return kind == EXIT_NMI ? EXIT_SETTLED : kind;
}

void __wrap_backend_start(void)
{
    __real_backend_start();
    real_backend = backend;
    recording_backend = *backend;
    recording_backend.load = load;
    recording_backend.save = save;
    recording_backend.run = run;
    backend = &recording_backend;
}

static struct {
    uint64_t start;
    uint64_t length;
    access_handler *handler;
} filters[AMPHIBOX_REGION_COUNT];
static size_t filter_count;

static void filter(struct cpu *cpu, struct access *access)
{
    size_t index = 0;

    while (access->address - filters[index].start >= filters[index].length) {
        index++;
    }
    if (fault == FAULT_UNFILTERED) {
        access_perform(access);
    } else if (filters[index].handler != NULL) {
        filters[index].handler(cpu, access);
    }
}

void __wrap_guard_registers(uint64_t start, uint64_t length, access_handler *handler)
{
    filters[filter_count].start = start;
    filters[filter_count].length = length;
    filters[filter_count].handler = handler;
    filter_count++;
    __real_guard_registers(start, length, filter);
}
