/* Shared by the files of signals/. */
#ifndef AMPHIBOX_SIGNALS_INTERNAL_H
#define AMPHIBOX_SIGNALS_INTERNAL_H

#include "sandbox/tasks.h"

#define ALL_SIGNALS UINT64_MAX
#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1

#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define STOPPING                                                                                   \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define HARMLESS                                                                                   \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))

static inline int lowest_signal(uint64_t set)
{
    return __builtin_ctzll(set) + 1;
}

static inline uint64_t without_effect(const struct process *process)
{
    return process->signals.ignored | (HARMLESS & ~process->signals.handled);
}

static inline uint64_t pending_for(const struct thread *thread)
{
    return thread->signals.pending.set | thread->process->signals.pending.set;
}

/* pending.c */

/* Gives 0 or -EAGAIN. `limit` is the receiver's RLIMIT_SIGPENDING. */
int pending_add(struct pending *pending, const siginfo_t *information, uint64_t limit);

/* Takes the first of `wanted`, or gives false. */
bool pending_take(struct pending *pending, uint64_t wanted, siginfo_t *information);
void pending_discard(struct pending *pending, uint64_t set);

/* The record that a timer has queued, or null. */
siginfo_t *pending_of_timer(struct pending *pending, int timer);

/* send.c */

/* Woken whenever any signal becomes pending. */
extern struct wait_queue signal_arrivals;

/* As from the current process. */
siginfo_t signal_describe(int number, int code);

/* In the process and all its threads. */
void signals_discard(struct process *process, uint64_t set);

/* Finds other threads for those of the process's signals in `set` that `thread` was to take. */
void signals_pass_on(struct thread *thread, uint64_t set);

/* masks.c: all act on the current thread. */

void signals_set_blocked(uint64_t mask);
void signals_set_action(int number, struct action action);
int signal_set_read(uint64_t *set, uint64_t address, uint64_t size);

/* Takes the first pending signal of `wanted`, or gives false. */
bool signal_take(uint64_t wanted, siginfo_t *information);

/* outside.c */

/* The first process stops by stopping the launcher, whose parent can continue it. */
void signals_suspend_sandbox(void);

/* frame.c: both return false if the program's stack is unusable. */

bool signal_frame_push(struct registers *registers, const struct action *action,
                       const siginfo_t *information, uint64_t old_mask);
bool signal_frame_pop(struct registers *registers, uint64_t *mask);

#endif
