/*
 * The sandbox's vCPUs. Programs run on all of them at once, and the runtime on one at a time: every
 * variable of the runtime belongs to the vCPU that holds its one lock. A thread that sleeps passes
 * the lock to the next, with the vCPU.
 *
 * Linux decides when each vCPU runs, so a wake-up or a kick may come late or never. Only progress
 * may depend on one.
 */
#ifndef AMPHIBOX_CPUS_H
#define AMPHIBOX_CPUS_H

#include "sandbox/machine.h"

struct cpu {
    struct thread *thread;
    struct thread *idle_thread; /* it has no program, and runs when no other thread can */
    struct thread *ended;       /* its stack is freed once the vCPU has left it */
    uint64_t charged_until;
    uint64_t unbilled_user, unbilled_system; /* its thread's time, not yet in any usage */
    uint64_t next_tick;
    uint64_t timer_deadline;
    unsigned number;
    bool is_idle;

    /* Of memory/translations.c. */
    bool has_stale_heap; /* it must drop its translations before it uses the runtime's heap */
    struct space *space; /* the only one whose translations it may have cached, or null */
};

extern struct cpu cpus[AMPHIBOX_VCPU_COUNT];
extern unsigned cpu_count;

/* The one that holds the lock. */
extern struct cpu *this_cpu;

#define FOR_EACH_CPU(name) for (struct cpu * (name) = cpus; (name) < cpus + cpu_count; (name)++)

static inline uint64_t all_cpus(void)
{
    return VCPU_BIT(cpu_count) - 1;
}

/* On the first vCPU, which then holds the lock. The others count as asleep. */
void cpus_start(unsigned count);

/* Lets a further vCPU begin, whenever it is woken. */
void cpu_admit(const struct cpu *cpu, void *stack);

/* Whether a further vCPU has begun. */
bool cpus_have_company(void);

void cpus_take_lock(void);
void cpus_give_lock(void);

/* Until it has the lock, a vCPU touches nothing in the heap but the stack that it is on. */
static inline void runtime_lock(void)
{
    if (cpu_count > 1) {
        cpus_take_lock();
    }
}

/* Also sends the wake-ups and kicks that are due, so that no vCPU comes only to find it held. */
static inline void runtime_unlock(void)
{
    if (cpu_count > 1) {
        cpus_give_lock();
    }
}

/* Lets go of the lock until a wake-up, the deadline or an event outside. It may return sooner. */
void cpu_sleep(uint64_t deadline);

/* Has one vCPU of a set that is not empty come, by choice one that is awake. Gives its bit. */
uint64_t cpus_wake_one(uint64_t set);

/* Has another vCPU enter the runtime. */
void cpu_kick(struct cpu *cpu);

/* Has this vCPU enter the runtime no later than the deadline, or as soon after as Linux runs it. */
void cpu_set_timer(uint64_t deadline);
void cpu_timer_fired(void);

/*
 * When it returns, no vCPU has a cached translation from before the call, and each has passed a
 * serialising event or will before it goes on. Linux has no part in it.
 */
void cpus_flush(void);

#endif
