/* What the scheduler does at each entry and return. It is inline, as most calls do little else. */
#ifndef AMPHIBOX_TASKS_TURNS_H
#define AMPHIBOX_TASKS_TURNS_H

#include "sandbox/tasks/internal.h"

/* Runs the alarms that are due, and gives the vCPU to another thread if it is that one's turn. */
void scheduler_reconsider(void);

/* Before the lock is let go: each ready thread gets an idle vCPU, as far as they reach. */
void enlist_idle_cpus(void);

/* The sums are passed on only when something reads them. */
static inline void tally(struct cpu *cpu, uint64_t *unbilled)
{
    uint64_t now = clock_now();

    *unbilled += now - cpu->charged_until;
    cpu->charged_until = now;
}

static inline bool may_run_here(const struct thread *thread)
{
    return (thread->affinity & VCPU_BIT(this_cpu->number)) != 0;
}

static inline uint64_t next_tick(void)
{
    return task_count > 1 || signals_want_ticks ? this_cpu->next_tick : NO_DEADLINE;
}

static inline uint64_t next_duty(void)
{
    return smaller(alarms_next(), next_tick());
}

/* The first thing on entering the runtime. It takes the lock. */
static inline void scheduler_enter(void)
{
    runtime_lock();
    tally(this_cpu, &this_cpu->unbilled_user);
}

/* Gives next_duty, which it has had to find anyway. */
static inline uint64_t scheduler_preempt(void)
{
    const uint64_t duty = next_duty();

    if (this_cpu->charged_until < duty && (cpu_count <= 1 || may_run_here(current_thread()))) {
        return duty;
    }
    scheduler_reconsider();
    return next_duty();
}

/* The last thing before leaving it. It takes next_duty. */
static inline void scheduler_leave(uint64_t duty)
{
    if (duty < this_cpu->timer_deadline) {
        cpu_set_timer(duty);
    }
    tally(this_cpu, &this_cpu->unbilled_system);
    if (cpu_count > 1) {
        enlist_idle_cpus();
        runtime_unlock();
    }
}

#endif
