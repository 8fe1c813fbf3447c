/*
 * Which thread runs, where and for how long. Each has a virtual time, which is its CPU time
 * weighted by its niceness, and the one that is furthest behind goes next. All vCPUs share one
 * queue.
 */
#include "sandbox/component.h"
#include "sandbox/forward.h"
#include "sandbox/handlers.h"
#include "sandbox/tasks/turns.h"

/* The cost of a nanosecond at niceness 0. Each step makes it a quarter dearer, as in Linux. */
#define USUAL_COST 1024

/* In the order of their virtual times. */
static struct thread *first_ready;

/* No thread wakes further behind than this, so sleep earns no credit. It never falls. */
static uint64_t virtual_floor;

/* The vCPUs whose current thread is their idle one. */
static uint64_t idle_cpus;

void thread_set_niceness(struct thread *thread, int niceness)
{
    thread->niceness = niceness;
    thread->cost = USUAL_COST;
    for (; niceness > 0; niceness--) {
        thread->cost += thread->cost / 4;
    }
}

/* The least of a virtual time and those of all threads that run or are ready. */
static uint64_t furthest_behind(uint64_t time)
{
    FOR_EACH_CPU (cpu) {
        if (!cpu->is_idle) {
            time = smaller(time, cpu->thread->virtual_time);
        }
    }
    return first_ready != NULL ? smaller(time, first_ready->virtual_time) : time;
}

static void bill(struct cpu *cpu)
{
    struct thread *thread = cpu->thread;

    thread->usage.user += cpu->unbilled_user;
    thread->process->usage.user += cpu->unbilled_user;
    thread->usage.system += cpu->unbilled_system;
    thread->process->usage.system += cpu->unbilled_system;
    thread->virtual_time += (cpu->unbilled_user + cpu->unbilled_system) * thread->cost / USUAL_COST;
    cpu->unbilled_user = 0;
    cpu->unbilled_system = 0;
    virtual_floor = larger(virtual_floor, furthest_behind(thread->virtual_time));
}

static void charge(struct cpu *cpu, bool to_program)
{
    tally(cpu, to_program ? &cpu->unbilled_user : &cpu->unbilled_system);
    bill(cpu);
}

void usage_update(void)
{
    FOR_EACH_CPU (cpu) {
        if (!cpu->is_idle) {
            charge(cpu, cpu != this_cpu);
        }
    }
}

static void make_ready(struct thread *thread)
{
    struct thread **link = &first_ready;

    while (*link != NULL && (*link)->virtual_time <= thread->virtual_time) {
        link = &(*link)->next_ready;
    }
    thread->next_ready = *link;
    *link = thread;
}

/* The link to the first ready thread that this vCPU may run. It holds null if there is none. */
static struct thread **find_ready(void)
{
    struct thread **link = &first_ready;

    while (*link != NULL && !may_run_here(*link)) {
        link = &(*link)->next_ready;
    }
    return link;
}

static void kick_if_elsewhere(const struct thread *thread)
{
    struct cpu *cpu = &cpus[thread->latest_cpu];

    if (cpu != this_cpu && cpu->thread == thread) {
        cpu_kick(cpu);
    }
}

void thread_wake(struct thread *thread)
{
    if (thread->is_asleep) {
        if (!this_cpu->is_idle) {
            bill(this_cpu); /* for the floor */
        }
        thread->is_asleep = false;
        thread->virtual_time = larger(thread->virtual_time, virtual_floor);
        make_ready(thread);
    } else {
        kick_if_elsewhere(thread);
    }
}

void thread_set_affinity(struct thread *thread, uint64_t affinity)
{
    thread->affinity = affinity;
    kick_if_elsewhere(thread);
}

bool process_runs_elsewhere(const struct process *process)
{
    FOR_EACH_CPU (cpu) {
        if (cpu != this_cpu && !cpu->is_idle && cpu->thread->process == process) {
            return true;
        }
    }
    return false;
}

bool others_may_run(void)
{
    return task_count > 1 || alarms_next() != NO_DEADLINE || is_component;
}

void enlist_idle_cpus(void)
{
    uint64_t unclaimed = idle_cpus;

    for (const struct thread *thread = first_ready; thread != NULL && unclaimed != 0;
         thread = thread->next_ready) {
        if ((thread->affinity & unclaimed) != 0) {
            unclaimed &= ~cpus_wake_one(thread->affinity & unclaimed);
        }
    }
}

/* No vCPU has anything to run, so this one keeps the lock and the stack that it is on. */
static void await_any_thread(void)
{
    this_cpu->is_idle = true;
    alarms_run();
    while (first_ready == NULL) {
        outside_wait(alarms_next());
        alarms_run();
    }
}

/* On the stack of the thread that has just got the vCPU. */
static void take_over(void)
{
    struct thread *thread = current_thread();

    cpu_set_entry_stack(this_cpu->number, thread->stack);
    if (this_cpu->is_idle) {
        space_activate(NULL);
    } else {
        cpu_context_load(&thread->context);
        space_activate(thread->process->space);
    }
    if (this_cpu->ended != NULL) {
        thread_free(this_cpu->ended);
        this_cpu->ended = NULL;
    }
}

static void assign(struct cpu *cpu, struct thread *thread)
{
    uint64_t bit = VCPU_BIT(cpu->number);

    if (cpu->is_idle) {
        cpu->charged_until = clock_now();
    }
    cpu->thread = thread;
    cpu->is_idle = thread == cpu->idle_thread;
    thread->latest_cpu = cpu->number;
    idle_cpus = cpu->is_idle ? idle_cpus | bit : idle_cpus & ~bit;
}

static struct thread *take_next(void)
{
    if (first_ready == NULL && (idle_cpus | VCPU_BIT(this_cpu->number)) == all_cpus() &&
        !is_component) {
        await_any_thread();
    }
    struct thread **link = find_ready();
    struct thread *next = *link;

    if (next == NULL) {
        return this_cpu->idle_thread;
    }
    *link = next->next_ready;
    return next;
}

/* The current thread has been charged, and is asleep, among the ready ones or the idle one. */
static void switch_threads(void)
{
    struct thread *previous = current_thread();

    process_complete_stop(previous->process);

    struct thread *next = take_next();

    assign(this_cpu, next);
    if (next != previous) {
        if (previous != this_cpu->idle_thread) {
            cpu_context_save(&previous->context);
        }
        stack_switch(&previous->stack_pointer, next->stack_pointer);
        take_over();
    }
}

static _Noreturn void idle(void)
{
    for (;;) {
        alarms_run();
        if (*find_ready() == NULL) {
            outside_check();
        }
        if (*find_ready() == NULL) {
            enlist_idle_cpus();
            cpu_sleep(alarms_next());
        }
        switch_threads();
    }
}

/* Alarms and replies need some current process, and the first outlasts all. */
static void add_idle_thread(struct cpu *cpu)
{
    cpu->idle_thread = thread_allocate_nameless();
    if (cpu->idle_thread == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    cpu->idle_thread->process = first_process;
    if (cpu != this_cpu) {
        assign(cpu, cpu->idle_thread);
        cpu_admit(cpu, cpu->idle_thread->stack);
    }
}

void scheduler_start(struct thread *thread)
{
    thread->is_asleep = false;
    thread->affinity = all_cpus();
    assign(this_cpu, thread);
    this_cpu->charged_until = clock_now();
    cpu_set_entry_stack(this_cpu->number, thread->stack);
    if (cpu_count > 1 || is_component) {
        FOR_EACH_CPU (cpu) {
            add_idle_thread(cpu);
        }
    }
}

void thread_begin(void)
{
    take_over();
    if (this_cpu->is_idle) {
        idle();
    }
    clone_finish();
    handlers_begin_thread();
    prepare_return(NO_CALL);
}

void thread_block(void)
{
    charge(this_cpu, false);
    current_thread()->usage.sleeps++;
    current_process()->usage.sleeps++;
    current_thread()->is_asleep = true;
    switch_threads();
}

void thread_retire(void)
{
    this_cpu->ended = current_thread();
    switch_threads();
    __builtin_unreachable();
}

static void give_way(void)
{
    current_thread()->usage.preemptions++;
    current_process()->usage.preemptions++;
    make_ready(current_thread());
    switch_threads();
}

/* The caller goes behind all who are ready: it may be spinning for any of them. */
int64_t call_sched_yield(const uint64_t *argument)
{
    struct thread *thread = current_thread();

    (void)argument;
    if (*find_ready() != NULL) {
        charge(this_cpu, false);
        for (const struct thread *other = first_ready; other != NULL; other = other->next_ready) {
            thread->virtual_time = larger(thread->virtual_time, other->virtual_time);
        }
        give_way();
    }
    return 0;
}

void scheduler_reconsider(void)
{
    if (!may_run_here(current_thread())) {
        charge(this_cpu, false);
        give_way();
        return;
    }
    if (this_cpu->charged_until >= next_tick()) {
        signals_on_timer();
        outside_check();
        this_cpu->next_tick = clock_now() + TIME_SLICE;
    }
    alarms_run();
    charge(this_cpu, false);

    const struct thread *rival = *find_ready();

    if (rival != NULL && rival->virtual_time <= current_thread()->virtual_time) {
        give_way();
    }
}
