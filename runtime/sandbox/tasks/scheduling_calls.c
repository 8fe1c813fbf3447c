/* What a program may ask of the scheduler. As without privilege in Linux, it can only give way. */
#include <errno.h>
#include <linux/membarrier.h>
#include <linux/sched.h>

#include "sandbox/component.h"
#include "sandbox/tasks/internal.h"

#define HIGHEST_NICENESS 19
#define LOWEST_REAL_TIME_PRIORITY 1
#define HIGHEST_REAL_TIME_PRIORITY 99

#define BARRIER_COMMANDS                                                                           \
    (MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED |                                     \
     MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED |                 \
     MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE |      \
     MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)

/* The first two arguments of getpriority and setpriority. */
static bool is_chosen(const struct thread *thread, const uint64_t *argument)
{
    int who = (int)argument[1];

    switch ((int)argument[0]) {
    case PRIO_PROCESS:
        return thread->id == (who != 0 ? who : current_thread()->id);
    case PRIO_PGRP:
        return thread->process->group == (who != 0 ? who : current_process()->group);
    default:
        return who == 0 || (uint32_t)who == identity.user;
    }
}

/* The call gives 20 minus the niceness, so that no result looks like an error. */
int64_t call_getpriority(const uint64_t *argument)
{
    int result = -ESRCH;

    if ((unsigned)argument[0] > PRIO_USER) {
        return -EINVAL;
    }
    FOR_EACH_PROCESS (process) {
        FOR_EACH_THREAD (thread, process) {
            if (is_chosen(thread, argument) && PRIO_MAX - thread->niceness > result) {
                result = PRIO_MAX - thread->niceness;
            }
        }
    }
    return result;
}

int64_t call_setpriority(const uint64_t *argument)
{
    int niceness = (int)argument[2] < HIGHEST_NICENESS ? (int)argument[2] : HIGHEST_NICENESS;
    int result = -ESRCH;

    if ((unsigned)argument[0] > PRIO_USER) {
        return -EINVAL;
    }
    FOR_EACH_PROCESS (process) {
        FOR_EACH_THREAD (thread, process) {
            if (!is_chosen(thread, argument)) {
                continue;
            }
            if (niceness < thread->niceness) {
                result = -EACCES;
                continue;
            }
            thread_set_niceness(thread, niceness);
            result = result == -ESRCH ? 0 : result;
        }
    }
    return result;
}

static bool is_real_time(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

static int priority_bound(int policy, int real_time_bound)
{
    if (policy < 0 || policy > SCHED_DEADLINE || policy == SCHED_BATCH + 1) {
        return -EINVAL;
    }
    return is_real_time(policy) ? real_time_bound : 0;
}

int64_t call_sched_get_priority_min(const uint64_t *argument)
{
    return priority_bound((int)argument[0], LOWEST_REAL_TIME_PRIORITY);
}

int64_t call_sched_get_priority_max(const uint64_t *argument)
{
    return priority_bound((int)argument[0], HIGHEST_REAL_TIME_PRIORITY);
}

/* For an id that names no thread. */
static int absence(uint64_t id)
{
    return (int)id < 0 ? -EINVAL : -ESRCH;
}

static int64_t set_policy(struct thread *thread, int policy, uint64_t parameter)
{
    int plain = policy & ~SCHED_RESET_ON_FORK;
    int priority;

    if (parameter == 0 || user_read(&priority, parameter, sizeof priority) != 0) {
        return parameter == 0 ? -EINVAL : -EFAULT;
    }
    if (plain == SCHED_DEADLINE || priority < priority_bound(plain, LOWEST_REAL_TIME_PRIORITY) ||
        priority > priority_bound(plain, HIGHEST_REAL_TIME_PRIORITY) || priority < 0) {
        return -EINVAL;
    }
    if (is_real_time(plain) || (thread->policy & ~policy & SCHED_RESET_ON_FORK) != 0 ||
        ((thread->policy & ~SCHED_RESET_ON_FORK) == SCHED_IDLE && plain != SCHED_IDLE)) {
        return -EPERM;
    }
    thread->policy = policy;
    return 0;
}

int64_t call_sched_setscheduler(const uint64_t *argument)
{
    struct thread *thread = thread_named(argument[0]);

    return thread != NULL ? set_policy(thread, (int)argument[1], argument[2])
                          : absence(argument[0]);
}

int64_t call_sched_setparam(const uint64_t *argument)
{
    struct thread *thread = thread_named(argument[0]);

    return thread != NULL ? set_policy(thread, thread->policy, argument[1]) : absence(argument[0]);
}

int64_t call_sched_getscheduler(const uint64_t *argument)
{
    const struct thread *thread = thread_named(argument[0]);

    return thread != NULL ? thread->policy : absence(argument[0]);
}

int64_t call_sched_getparam(const uint64_t *argument)
{
    const int priority = 0;

    if (thread_named(argument[0]) == NULL) {
        return absence(argument[0]);
    }
    return argument[1] == 0 ? -EINVAL : user_write(argument[1], &priority, sizeof priority);
}

int64_t call_sched_rr_get_interval(const uint64_t *argument)
{
    struct timespec slice = as_timespec(TIME_SLICE);

    return thread_named(argument[0]) != NULL ? user_write(argument[1], &slice, sizeof slice)
                                             : absence(argument[0]);
}

/* A process whose first thread has ended is stood for by its oldest. */
static struct thread *affinity_holder(uint64_t id)
{
    struct thread *thread = thread_named(id);
    const struct process *process = process_named(id);

    return thread == NULL && process != NULL ? process->threads : thread;
}

int64_t call_sched_getaffinity(const uint64_t *argument)
{
    const struct thread *thread = affinity_holder(argument[0]);
    const uint64_t set = thread != NULL ? thread->affinity : all_cpus();

    if ((uint32_t)argument[1] == 0 || argument[1] % sizeof set != 0) {
        return -EINVAL;
    }
    if (process_named(argument[0]) == NULL) {
        return -ESRCH;
    }
    return user_write(argument[2], &set, sizeof set) != 0 ? -EFAULT : (int64_t)sizeof set;
}

int64_t call_sched_setaffinity(const uint64_t *argument)
{
    struct thread *thread = affinity_holder(argument[0]);
    uint64_t set = 0;

    if (user_read(&set, argument[2], smaller((uint32_t)argument[1], sizeof set)) != 0) {
        return -EFAULT;
    }
    if (process_named(argument[0]) == NULL) {
        return -ESRCH;
    }
    if ((set & all_cpus()) == 0) {
        return -EINVAL;
    }
    if (thread != NULL) {
        /* In a component, a thread that left its lane would leave the host waiting. */
        thread_set_affinity(thread, is_component ? thread->affinity : set & all_cpus());
    }
    return 0;
}

int64_t call_getcpu(const uint64_t *argument)
{
    const unsigned node = 0;

    return user_write_optional(argument[0], &this_cpu->number, sizeof this_cpu->number) != 0
               ? -EFAULT
               : user_write_optional(argument[1], &node, sizeof node);
}

/* A thread that has no vCPU now will pass the lock and return by IRET, and both are barriers. */
static int impose_barrier(bool is_allowed)
{
    if (!is_allowed) {
        return -EPERM;
    }
    FOR_EACH_CPU (cpu) {
        if (cpu != this_cpu && !cpu->is_idle) {
            cpus_flush();
            break;
        }
    }
    return 0;
}

int64_t call_membarrier(const uint64_t *argument)
{
    unsigned command = (unsigned)argument[0];
    unsigned *registered = &current_process()->barriers_registered;

    if ((unsigned)argument[1] != 0 || (command & ~BARRIER_COMMANDS) != 0 ||
        (command & (command - 1)) != 0) {
        return -EINVAL;
    }
    switch (command) {
    case MEMBARRIER_CMD_QUERY:
        return BARRIER_COMMANDS;
    case MEMBARRIER_CMD_GLOBAL:
    case MEMBARRIER_CMD_GLOBAL_EXPEDITED:
        return impose_barrier(true);
    case MEMBARRIER_CMD_PRIVATE_EXPEDITED:
        return impose_barrier((*registered & MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0);
    case MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE:
        return impose_barrier((*registered & MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) !=
                              0);
    default:
        *registered |= command;
        return 0;
    }
}
