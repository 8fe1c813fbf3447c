/* The runtime's lock, and how vCPUs get each other's attention. */
#include "sandbox/cpus.h"

#include <stdatomic.h>

#include "driver/amphibox_hints.h"
#include "sandbox/clock.h"
#include "sandbox/memory.h"

/* Longer than most calls hold the lock. After that, Linux may well have descheduled the holder. */
#define SPIN_LIMIT 1000

/* A deadline that has passed. */
#define AT_ONCE 0

struct cpu cpus[AMPHIBOX_VCPU_COUNT];
unsigned cpu_count;
struct cpu *this_cpu;

/* start.S waits for these. */
void *_Atomic first_stacks[AMPHIBOX_VCPU_COUNT];

static struct {
    _Alignas(CACHE_LINE_SIZE) atomic_bool is_held;
    _Atomic uint64_t sleepers;
} lock;

/* Sets of vCPUs. The first are in cpu_sleep or have not begun, and have not been woken since. */
static uint64_t asleep;
static uint64_t to_wake;
static uint64_t to_kick;

/* Those that have ever taken the lock after start-up. */
static uint64_t begun;

static void hint(uint64_t code, uint64_t detail)
{
    hypercall(AMPHIBOX_CALL_YIELD, code, detail, 0, 0);
}

static uint64_t lowest_bit(uint64_t set)
{
    return set & -set;
}

void cpus_start(unsigned count)
{
    cpu_count = count;
    this_cpu = &cpus[0];
    FOR_EACH_CPU (cpu) {
        cpu->number = (unsigned)(cpu - cpus);
        cpu->timer_deadline = NO_DEADLINE;
    }
    asleep = all_cpus() & ~VCPU_BIT(0);
    atomic_store(&lock.is_held, true);
}

void cpu_admit(const struct cpu *cpu, void *stack)
{
    atomic_store(&first_stacks[cpu->number], stack);
}

bool cpus_have_company(void)
{
    return (begun & ~VCPU_BIT(0)) != 0;
}

static bool try_lock(void)
{
    return !atomic_load(&lock.is_held) && !atomic_exchange(&lock.is_held, true);
}

static bool spin_for_lock(void)
{
    for (unsigned spins = 0; spins < SPIN_LIMIT; spins++) {
        if (try_lock()) {
            return true;
        }
        __builtin_ia32_pause();
    }
    return false;
}

/* Either the last try finds the lock free, or its holder finds this vCPU among the sleepers. */
static bool sleep_for_lock(uint64_t own_bit)
{
    atomic_fetch_or(&lock.sleepers, own_bit);

    bool has_lock = try_lock();

    if (!has_lock) {
        hint(AMPHIBOX_HINT_SLEEP, 0);
    }
    atomic_fetch_and(&lock.sleepers, ~own_bit);
    return has_lock;
}

void cpus_take_lock(void)
{
    unsigned number = cpu_number();

    while (!spin_for_lock() && !sleep_for_lock(VCPU_BIT(number))) {
    }
    this_cpu = &cpus[number];
    asleep &= ~VCPU_BIT(number);
    begun |= VCPU_BIT(number);
    translations_catch_up();
}

/* They take turns: the next is the first after the vCPU that lets go. */
static uint64_t take_sleeper(unsigned number)
{
    uint64_t sleepers = atomic_load(&lock.sleepers);
    uint64_t later = sleepers & -VCPU_BIT(number);
    uint64_t chosen = lowest_bit(later != 0 ? later : sleepers);

    if (chosen != 0) {
        atomic_fetch_and(&lock.sleepers, ~chosen);
    }
    return chosen;
}

void cpus_give_lock(void)
{
    unsigned number = this_cpu->number;
    uint64_t woken = to_wake;
    uint64_t kicked = to_kick;

    to_wake = 0;
    to_kick = 0;
    atomic_store(&lock.is_held, false);
    woken |= take_sleeper(number);
    if (kicked != 0) {
        hint(AMPHIBOX_HINT_KICK, kicked);
    }
    if (woken != 0) {
        hint(AMPHIBOX_HINT_WAKE, woken);
    }
}

void cpu_sleep(uint64_t deadline)
{
    uint64_t duration = clock_until(deadline);

    asleep |= VCPU_BIT(this_cpu->number);
    runtime_unlock();
    hint(AMPHIBOX_HINT_IDLE, duration);
    runtime_lock();
}

uint64_t cpus_wake_one(uint64_t set)
{
    uint64_t chosen = lowest_bit((set & ~asleep) != 0 ? set & ~asleep : set);

    to_wake |= chosen & asleep;
    asleep &= ~chosen;
    return chosen;
}

/* A timer that is set too early is left alone: one needless interrupt costs no more than a move. */
static bool advance_timer(struct cpu *cpu, uint64_t deadline)
{
    if (deadline >= cpu->timer_deadline) {
        return false;
    }
    cpu->timer_deadline = deadline;
    hypercall(AMPHIBOX_CALL_SET_TIMER, cpu->number, clock_to_cycles(deadline), 0, 0);
    return true;
}

/* The timer fires when the vCPU is next run, and the hint only makes that sooner. */
void cpu_kick(struct cpu *cpu)
{
    if (advance_timer(cpu, AT_ONCE)) {
        to_kick |= VCPU_BIT(cpu->number);
    }
}

void cpu_set_timer(uint64_t deadline)
{
    advance_timer(this_cpu, deadline);
}

void cpu_timer_fired(void)
{
    this_cpu->timer_deadline = NO_DEADLINE;
}

void cpus_flush(void)
{
    hypercall(AMPHIBOX_CALL_FLUSH, 0, 0, 0, 0);
}
