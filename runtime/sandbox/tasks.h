/* Threads and processes, all of which live in the one domain. */
#ifndef AMPHIBOX_TASKS_H
#define AMPHIBOX_TASKS_H

#include <sys/resource.h>

#include "sandbox/cpus.h"
#include "sandbox/signals.h"
#include "sandbox/wait.h"

/* No process has the first id, as programs behave differently when they take themselves for init.
 * It stands for the parent of the first process and of orphans, and for their first session. */
#define INIT_ID 1
#define FIRST_PROCESS_ID 2

/* Threads, and processes that have ended and await their parent, in the whole sandbox. */
#define THREAD_LIMIT 1024

#define THREAD_NAME_SIZE 16

struct usage {
    uint64_t user, system; /* nanoseconds */
    uint64_t sleeps, preemptions;
};

struct thread {
    struct cpu_context context; /* while it has no vCPU */
    struct process *process;
    struct thread *next;         /* in its process, oldest first */
    struct registers *registers; /* the program's, at the top of the thread's ring-0 stack */
    char name[THREAD_NAME_SIZE];
    struct usage usage;
    struct thread_signals signals;
    int id;
    uint64_t affinity;   /* the vCPUs that may run it */
    unsigned latest_cpu; /* the one that does, or last did */

    /* The rest is private to tasks/. */
    bool must_end;
    bool is_asleep;
    bool clears_handlers;
    void *stack;
    uintptr_t stack_pointer;
    struct thread *next_ready;
    uint64_t virtual_time;
    uint64_t cost;
    int niceness;
    int policy;
    uint64_t id_to_set, id_to_clear; /* addresses */
    uint64_t robust_list;
    struct thread *lender; /* sleeps in vfork until this one executes a program or ends */
    struct thread *borrower;
};

struct process {
    int id, group, session;
    struct process *parent; /* null for the first process and for orphans */
    struct process *next;   /* in the sandbox, oldest first */
    struct thread *threads; /* null once it has ended; then so are the next four */
    struct space *space;
    struct descriptors *descriptors;
    struct folder *folder;
    struct executable *executable;
    struct process_signals signals;
    struct process_timers timers;
    struct rlimit limits[RLIM_NLIMITS];
    struct usage usage;          /* of all its threads, past and present */
    struct usage children_usage; /* of the descendants that were waited for */
    uint64_t started;
    bool is_stopped;

    /* The rest is private to tasks/. */
    unsigned references;
    bool is_ending;
    enum ending ending;
    int code;
    int unreported_signal; /* that which stopped it, or SIGCONT, until the parent has waited */
    int stopping_signal;   /* while a vCPU may still run one of its threads */
    int exit_signal;
    int parent_death_signal;
    bool has_executed;
    bool adopts_orphans;
    bool is_dumpable;
    bool gains_no_privileges;
    uint32_t personality;
    unsigned barriers_registered;
    struct wait_queue changes; /* a child's state, its own, or the number of its threads */
};

/* What a process runs, for /proc. */
struct executable {
    unsigned references;
    struct node *file;
    uint64_t arguments_start, arguments_end, environment_end; /* the strings on its first stack */
    char path[];                                              /* canonical */
};

static inline struct thread *current_thread(void)
{
    return this_cpu->thread;
}

static inline struct process *current_process(void)
{
    return this_cpu->thread->process;
}

static inline struct registers *program_registers(void)
{
    return this_cpu->thread->registers;
}

/* tasks/table.c. Processes that have ended and await their parent are found too. */

extern struct process *first_process;

#define FOR_EACH_PROCESS(name)                                                                     \
    for (struct process * (name) = first_process; (name) != NULL; (name) = (name)->next)
#define FOR_EACH_THREAD(name, owner)                                                               \
    for (struct thread * (name) = (owner)->threads; (name) != NULL; (name) = (name)->next)

struct process *process_find(int id);
struct thread *thread_find(int id);

/* Any member of a process group, or null. */
struct process *group_find(int group);

/* Whether no member has a parent in another group of the same session. */
bool group_is_orphaned(int group);

static inline int process_parent_id(const struct process *process)
{
    return process->parent != NULL ? process->parent->id : INIT_ID;
}

/* tasks/scheduler.c */

/* Brings the usage of the threads that have a vCPU up to now. That of the others always is. */
void usage_update(void);

/* tasks/ending.c. `ending` is ENDING_EXIT, ENDING_SIGNAL or ENDING_OUT_OF_MEMORY. */

/* As `finish`, with any ending, but what has been written is stored first. */
_Noreturn void sandbox_end(enum ending ending, int code);

/* Ends the current process, and the sandbox with its first. The caller must hold nothing. */
_Noreturn void process_end(enum ending ending, int code);

/* Dooms any process, even a stopped one, and returns: each thread unwinds before it ends. */
void process_kill(struct process *process, enum ending ending, int code);

/* Stops the current process, and returns once it has been continued. */
void process_stop(int signal);

/* Does nothing to a process that is not stopped. */
void process_continue(struct process *process);

/*
 * Whether the current thread is to end or its process is stopped. Sleeps then give -EINTR. Both
 * happen before signals_deliver, which must restart a call that was interrupted for no handler.
 */
static inline bool thread_is_recalled(void)
{
    return current_thread()->must_end || current_process()->is_stopped;
}

#endif
