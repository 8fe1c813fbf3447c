/* Signals: from faults, processes, timers and terminals, and the few that Linux may send. */
#ifndef AMPHIBOX_SIGNALS_H
#define AMPHIBOX_SIGNALS_H

#include "sandbox/machine.h"
#include "sandbox/timers.h"

#define SIGNAL_COUNT 64
#define NO_CALL INT64_C(-1)

/* In the whole sandbox. RLIMIT_SIGPENDING can lower it. */
#define QUEUED_SIGNAL_LIMIT 4096

/* Those of Linux's signals that go to a process group, as a terminal's do. */
#define TERMINAL_SIGNALS                                                                           \
    (SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGWINCH))

struct process;
struct thread;

/* The kernel's layout, which is not the C library's. */
struct action {
    uint64_t handler;
    uint64_t flags;
    uint64_t restorer;
    uint64_t mask;
};

/* A signal in `set` has records in the queue, oldest first, unless there was no room for one. */
struct pending {
    uint64_t set;
    struct queued_signal *queue;
};

/* Zero is a valid start for this and the next. */
struct thread_signals {
    struct pending pending;
    uint64_t blocked;
    uint64_t awaited; /* by rt_sigtimedwait */
    uint64_t lasting_mask;
    bool is_chosen; /* to take the signals that are pending for its process */
    bool mask_is_temporary;
    bool call_is_timed;
    bool call_resumes;
    bool is_parked; /* in a component: it runs only when the host next uses its vCPU */
    uint64_t call_deadline;
    stack_t alternate_stack;
};

/* If so, signals_deliver has nothing to do after a call that was not interrupted. */
static inline bool signals_are_quiet(const struct thread_signals *signals)
{
    return (signals->is_chosen | signals->mask_is_temporary | signals->call_is_timed |
            signals->call_resumes) == 0 &&
           (signals->pending.set & ~signals->blocked) == 0;
}

struct process_signals {
    struct pending pending;
    uint64_t handled;
    uint64_t ignored;
    struct action actions[SIGNAL_COUNT];
    int detached_in_session; /* by TIOCNOTTY, from its controlling terminal */
};

/* Sending. None of these sleeps or ends the current thread: it acts in signals_deliver. */

/* With every other byte zero. */
siginfo_t signal_blank(int number, int code);

/* A program's own, which may pose as the kernel's only if `receiver` is the current thread's id. */
int signal_information_read(siginfo_t *information, uint64_t address, int receiver);

/* Each gives 0, or -EAGAIN if too many real-time signals are queued. */
int signal_send_process(struct process *process, const siginfo_t *information);
int signal_send_thread(struct thread *thread, const siginfo_t *information);

/* As from the kernel. */
void signal_send_group(int group, int number);

/* Adds to the overrun if the timer's last signal is still pending. `thread` may be null. */
void signal_send_timer(struct process *process, struct thread *thread,
                       const siginfo_t *information);

/* To the current thread, as from its own process. `code` is siginfo's. */
void signal_send(int number, int code);

/* A fault cannot be blocked or ignored: without a handler to run it ends the process. */
void signal_fault(int number, int code, uint64_t address);

/* Waiting. */

/* Whether a call that would block should give EINTR instead. */
bool signal_is_ready(void);

/* While the current thread is parked, its process's signals go to other threads, or wait. */
void signals_park(bool is_parked);

/* Whether the thread is to end, or would be ended by a signal on its way back. */
bool signal_is_fatal(void);

/* Until the current call returns, as ppoll does. A null `address` changes nothing. */
int signals_block_for_call(uint64_t address, uint64_t size);

/*
 * The deadline of the current call, which has a relative time limit. Such a call keeps its deadline
 * when it resumes after a stop, and gives EINTR after a handler whatever SA_RESTART says.
 */
uint64_t call_deadline(uint64_t duration);

/*
 * Before each return to the program. `interrupted_call` is the number of one that gave EINTR, or
 * NO_CALL. It may stop or end the process.
 */
void signals_deliver(struct registers *registers, int64_t interrupted_call);

/* From Linux. */

/* Has both sets passed in from now on, but only `caught` if the launcher's caller ignores them. */
void signals_watch_outside(uint64_t survived, uint64_t caught);

/* With each reply. */
void signals_arrive(uint64_t from_linux);

/* While the first holds, even a lone thread needs ticks, and each calls the second. */
extern bool signals_want_ticks;
void signals_on_timer(void);

/* The lives of threads and processes. */

/* `creator` is the current thread. `shares_stacks` is CLONE_VM without CLONE_VFORK. */
void signals_thread_start(struct thread *thread, const struct thread *creator, bool shares_stacks);
void signals_thread_end(struct thread *thread);
void signals_fork(struct process *child, const struct process *parent);

/* In the current thread, once it is the only one. */
void signals_execute(struct process *process);

/* When the last thread has ended, and before the children get a new parent. */
void signals_end(struct process *process);

/* SIGCHLD is ignored or has SA_NOCLDWAIT. signal_send_process itself heeds SA_NOCLDSTOP. */
bool signals_discard_children(const struct process *parent);

#endif
