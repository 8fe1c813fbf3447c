/* What the files of this folder, and start-up, need of each other. */
#ifndef AMPHIBOX_TASKS_INTERNAL_H
#define AMPHIBOX_TASKS_INTERNAL_H

#include "common/program.h"
#include "common/script.h"
#include "sandbox/files.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"

/* scheduler.c */

/* The timer fires only when Linux next runs the domain, so a slice ends at one of Linux's ticks. */
#define TIME_SLICE (UINT64_C(3) * NANOSECONDS_PER_MILLISECOND)

/* From 0 to 19. */
void thread_set_niceness(struct thread *thread, int niceness);

/* Makes the first thread the current one, and readies the other vCPUs. */
void scheduler_start(struct thread *thread);

/* `affinity` is a set of vCPUs that is not empty. A running thread moves before it next returns. */
void thread_set_affinity(struct thread *thread, uint64_t affinity);

/* Whether a vCPU other than this one has a thread of the process. */
bool process_runs_elsewhere(const struct process *process);

/* Until thread_wake. */
void thread_block(void);

/* The thread is in no list any more. It is freed once the CPU has left its stack. */
_Noreturn void thread_retire(void);

/* Called from entry.S, the first time that a thread gets the CPU. */
void thread_begin(void);

/* main.c */

/* Whatever is due before the program goes on. `interrupted_call` is as for signals_deliver. */
void prepare_return(int64_t interrupted_call);

/* Passes a result on, but for -EINTR has the call made again whatever a handler's flags say. */
int64_t call_persist(int64_t result);

/* identity.c, process_calls.c */

void identity_start(void);
void limits_start(struct process *process);

/* table.c */

/* What counts towards THREAD_LIMIT. */
extern unsigned task_count;

/* The first process and its thread, which become the current ones. They have no program yet. */
void tasks_start(void);

/* It is asleep, and has neither id nor process. Null at the memory limit. */
struct thread *thread_allocate_nameless(void);

/* The same, with an id. */
struct thread *thread_allocate(void);
void thread_free(struct thread *thread);
void thread_enlist(struct thread *thread, struct process *process);
void thread_unlist(struct thread *thread);

/* The list holds the first reference to a process, and each thread and pidfd another. */
void process_enlist(struct process *process);
void process_unlist(struct process *process);
void process_drop(struct process *process);

/* The thread or process with the id that a program passed, where 0 is the caller. Or null. */
struct thread *thread_named(uint64_t id);
struct process *process_named(uint64_t id);

/* clone.c */

/* What clone has left for a new thread to do in its own address space. */
void clone_finish(void);

/* ending.c */

/* Ends the current thread if it is to end, and otherwise sleeps while its process is stopped. */
void thread_obey_recall(void);

/* When a thread leaves its vCPU. A parent hears of a stop only once no thread can be running. */
void process_complete_stop(struct process *process);

/* Returns when the current thread is the only one of its process. */
void process_end_other_threads(void);

/* Tells those who wait that the current thread is done with its address space. */
void thread_leave_space(void);

/* Drops whichever of its space, descriptors, folder and executable it has. */
void process_drop_resources(struct process *process);

/* children.c */

/* The state that wait would now report. */
void process_notify_parent(struct process *process);

/* For a process whose last thread has ended. It may be gone from the list afterwards. */
void process_bury(struct process *process);

/* pidfd.c */

/* A descriptor or an error. */
int pidfd_add(struct process *process, int flags);

/* Null for any other kind of file, or none. */
struct process *pidfd_process(const struct file *file);

/* futex.c */

struct futex_waiter {
    struct memory_key key;
    uint32_t bitset;
    int owner;        /* of the lock that it wants, or 0 for a plain wait */
    uint64_t destiny; /* the lock that FUTEX_WAIT_REQUEUE_PI names */
    bool owner_died;
    struct thread *thread; /* null once it has been woken */
    struct futex_waiter *next;
};

int futex_key(uint64_t address, bool is_private, struct memory_key *key);

/* Gives 0 only if it was woken, and else -EINTR or -ETIMEDOUT. */
int futex_sleep(struct futex_waiter *waiter, uint64_t deadline);
void futex_wake_waiter(struct futex_waiter *waiter);

/* Oldest first: the next waiter on a futex after `previous`, or the first after null. */
struct futex_waiter *futex_next_waiter(struct memory_key key, const struct futex_waiter *previous);

/* One waiter, on a futex that may be shared. */
void futex_wake_one(uint64_t address);

/* Those who wait for a lock of this thread's. */
void futex_wake_heirs(int owner);

/* futex_locks.c */

int64_t futex_lock(uint64_t address, bool is_private, bool may_wait, uint64_t deadline);
int64_t futex_unlock(uint64_t address, bool is_private);

/* Marks the robust locks that the current thread holds, and passes all its locks on. */
void futex_abandon_locks(void);

/* exec.c */

/* Runs the manifest's program, with the manifest's arguments, in the first process. */
void execute_first(struct node *file);

/* Runs a file of built_in.h in the current process, with the manifest's environment. */
int execute_built_in(struct node *file, const char *name, const char *argument);

struct executable *executable_share(struct executable *executable);
void executable_drop(struct executable *executable);

/* arguments.c */

/* Terminated strings, one after another: the arguments, and then the environment. */
struct arguments {
    char *block; /* has room before `start` for what scripts add */
    char *start, *environment, *end;
    uint64_t argument_count, variable_count;
};

#define RUN_NAME_SIZE (sizeof "/dev/fd/2147483647/" + PATH_MAX)

/* The lists are execve's. Free `block` whatever the result. */
int arguments_of_program(struct arguments *arguments, uint64_t words, uint64_t variables);
int arguments_of_manifest(struct arguments *arguments);

void arguments_remove_first(struct arguments *arguments);
void arguments_prepend(struct arguments *arguments, const char *word);

/* loader.c */

/* An ELF file that has been checked. The copy of its headers cannot change, as the file might. */
struct elf_image {
    struct node *file;
    bool is_trusted;
    Elf64_Ehdr header;
    Elf64_Phdr segments[SEGMENT_COUNT_LIMIT];
    char path[PATH_MAX];
};

/* Fills in the headers from `file`, or gives -ENOEXEC. */
int elf_read(struct elf_image *image);

/* The path that PT_INTERP names, or an empty one. `path` holds PATH_MAX. */
int elf_interpreter(const struct elf_image *image, char *path);

struct loading {
    struct elf_image program;
    struct elf_image interpreter; /* its file is null for a static program */
    struct arguments arguments;
    char name[RUN_NAME_SIZE]; /* what it was run by */
};

/* Into the current space, which is empty. Says in `executable` where the strings are. */
int program_load(const struct loading *loading, struct executable *executable,
                 struct registers *registers);

#endif
