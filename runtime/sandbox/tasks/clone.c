/* New threads and processes. */
#include <errno.h>
#include <linux/sched.h>
#include <string.h>

#include "sandbox/component.h"
#include "sandbox/tasks/internal.h"

#define NAMESPACE_FLAGS                                                                            \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET | CLONE_NEWTIME)

/* What the threads of a process always share. */
#define THREAD_FLAGS (CLONE_THREAD | CLONE_SIGHAND | CLONE_VM | CLONE_FS | CLONE_FILES)

#define OLD_FLAGS UINT64_C(0xffffffff)

/* What fork leaves free, in all and for each task. */
#define HEADROOM (64 * PAGE_SIZE)
#define HEADROOM_PER_TASK (8 * PAGE_SIZE)

static bool has(const struct clone_args *request, uint64_t flags)
{
    return (request->flags & flags) != 0;
}

static int check_request(const struct clone_args *request)
{
    if (has(request, CLONE_THREAD | CLONE_SIGHAND) &&
        (request->flags & THREAD_FLAGS) != THREAD_FLAGS) {
        return -EINVAL;
    }
    if (has(request, CLONE_PIDFD) && has(request, CLONE_THREAD | CLONE_DETACHED)) {
        return -EINVAL;
    }
    if (has(request, NAMESPACE_FLAGS | CLONE_INTO_CGROUP) || request->set_tid != 0 ||
        (has(request, CLONE_SETTLS) && request->tls >= USER_END)) {
        return -EPERM;
    }
    return task_count < current_process()->limits[RLIMIT_NPROC].rlim_cur ? 0 : -EAGAIN;
}

static void inherit(struct process *child, struct process *parent, const struct clone_args *request)
{
    bool is_sibling = has(request, CLONE_PARENT);

    child->parent = is_sibling ? parent->parent : parent;
    child->exit_signal = is_sibling ? parent->exit_signal : (int)request->exit_signal;
    child->group = parent->group;
    child->session = parent->session;
    child->is_dumpable = parent->is_dumpable;
    child->gains_no_privileges = parent->gains_no_privileges;
    child->barriers_registered = parent->barriers_registered;
    child->personality = parent->personality;
    memcpy(child->limits, parent->limits, sizeof child->limits);
    child->executable = executable_share(parent->executable);
    child->space = has(request, CLONE_VM) ? space_share(parent->space) : space_fork(parent->space);
    child->folder =
        has(request, CLONE_FS) ? folder_share(parent->folder) : folder_fork(parent->folder);
    child->descriptors = has(request, CLONE_FILES) ? descriptors_share(parent->descriptors)
                                                   : descriptors_fork(parent->descriptors);
}

static int give_pidfd(struct process *process, uint64_t address)
{
    int descriptor = pidfd_add(process, 0);

    if (descriptor >= 0 && user_write(address, &descriptor, sizeof descriptor) != 0) {
        descriptor_close((uint64_t)descriptor);
        return -EFAULT;
    }
    return descriptor < 0 ? descriptor : 0;
}

/*
 * After a fork both sides must copy a few pages to do anything at all, even to report an error. A
 * refusal now is kinder than a kill then. Asking for the memory makes caches give way.
 */
static bool has_headroom(void)
{
    uint64_t wanted = HEADROOM + task_count * HEADROOM_PER_TASK;

    if (memory_limit() - memory_used() >= wanted) {
        return true;
    }
    void *trial = runtime_allocate(wanted);

    runtime_free(trial);
    return trial != NULL;
}

static int start_process(struct thread *thread, const struct clone_args *request)
{
    struct process *process = runtime_allocate(sizeof *process);
    int error = 0;

    if (process == NULL) {
        return -ENOMEM;
    }
    process->id = thread->id;
    process_enlist(process);
    inherit(process, current_process(), request);
    if (process->space == NULL || process->folder == NULL || process->descriptors == NULL ||
        !has_headroom()) {
        error = -ENOMEM;
    } else if (has(request, CLONE_PIDFD)) {
        error = give_pidfd(process, request->pidfd);
    }
    if (error != 0) {
        process_drop_resources(process);
        process_unlist(process);
        return error;
    }
    signals_fork(process, current_process());
    thread_enlist(thread, process);
    timers_limit_processor(process);
    return 0;
}

/* `request->stack` is the new stack pointer by now. */
static void copy_thread(struct thread *thread, const struct clone_args *request)
{
    const struct thread *creator = current_thread();

    *thread->registers = *creator->registers;
    thread->registers->rax = 0;
    if (request->stack != 0) {
        thread->registers->rsp = request->stack;
    }
    cpu_context_save(&thread->context);
    if (has(request, CLONE_SETTLS)) {
        thread->context.fs_base = request->tls;
    }
    memcpy(thread->name, creator->name, sizeof thread->name);
    thread_set_niceness(thread, creator->niceness);
    thread->policy = creator->policy & ~SCHED_RESET_ON_FORK;
    thread->affinity = is_component ? all_cpus() : creator->affinity;
    thread->virtual_time = creator->virtual_time;
    thread->id_to_set = has(request, CLONE_CHILD_SETTID) ? request->child_tid : 0;
    thread->id_to_clear = has(request, CLONE_CHILD_CLEARTID) ? request->child_tid : 0;
    thread->clears_handlers = has(request, CLONE_CLEAR_SIGHAND);
    signals_thread_start(thread, creator, has(request, CLONE_VM) && !has(request, CLONE_VFORK));
}

void clone_finish(void)
{
    const struct thread *thread = current_thread();

    user_write_optional(thread->id_to_set, &thread->id, sizeof thread->id);
    if (thread->clears_handlers) {
        signals_execute(thread->process);
    }
}

/* The two may share a stack, so no handler can run meanwhile. */
static void lend_space(struct thread *borrower)
{
    struct thread *thread = current_thread();

    thread->borrower = borrower;
    borrower->lender = thread;
    while (thread->borrower != NULL && !thread->must_end) {
        thread_block();
    }
    if (thread->borrower != NULL) {
        thread->borrower->lender = NULL;
    }
}

static int64_t clone_thread(const struct clone_args *request)
{
    int error = check_request(request);

    if (error != 0) {
        return error;
    }
    struct thread *thread = thread_allocate();

    if (thread == NULL) {
        return -ENOMEM;
    }
    int id = thread->id;

    if (has(request, CLONE_THREAD)) {
        thread->must_end = current_thread()->must_end;
        thread_enlist(thread, current_process());
    } else {
        error = start_process(thread, request);
    }
    if (error != 0) {
        thread_free(thread);
        return error;
    }
    copy_thread(thread, request);
    if (has(request, CLONE_PARENT_SETTID)) {
        user_write(request->parent_tid, &id, sizeof id);
    }
    thread_wake(thread);
    if (has(request, CLONE_VFORK)) {
        lend_space(thread);
    }
    return id;
}

int64_t call_fork(const uint64_t *argument)
{
    (void)argument;
    return clone_thread(&(struct clone_args){.exit_signal = SIGCHLD});
}

int64_t call_vfork(const uint64_t *argument)
{
    (void)argument;
    return clone_thread(
        &(struct clone_args){.flags = CLONE_VM | CLONE_VFORK, .exit_signal = SIGCHLD});
}

int64_t call_clone(const uint64_t *argument)
{
    uint64_t signal = argument[0] & CSIGNAL;
    struct clone_args request = {
        .flags = argument[0] & OLD_FLAGS & ~(uint64_t)CSIGNAL,
        .exit_signal = signal <= SIGNAL_COUNT ? signal : 0,
        .stack = argument[1],
        .parent_tid = argument[2],
        .pidfd = argument[2],
        .child_tid = argument[3],
        .tls = argument[4],
    };

    if (has(&request, CLONE_PIDFD) && has(&request, CLONE_PARENT_SETTID)) {
        return -EINVAL;
    }
    return clone_thread(&request);
}

/* A longer structure is from a later Linux, and will do if it uses nothing new. */
static int read_request(struct clone_args *request, uint64_t address, uint64_t size)
{
    if (size < CLONE_ARGS_SIZE_VER0 || size > PAGE_SIZE) {
        return size > PAGE_SIZE ? -E2BIG : -EINVAL;
    }
    for (uint64_t offset = sizeof *request; offset < size; offset++) {
        char byte;
        int error = user_read(&byte, address + offset, sizeof byte);

        if (error != 0 || byte != 0) {
            return error != 0 ? error : -E2BIG;
        }
    }
    return user_read(request, address, smaller(size, sizeof *request));
}

int64_t call_clone3(const uint64_t *argument)
{
    const uint64_t known = (OLD_FLAGS & ~(uint64_t)(CSIGNAL | CLONE_DETACHED)) | CLONE_NEWTIME |
                           CLONE_CLEAR_SIGHAND | CLONE_INTO_CGROUP;
    struct clone_args request = {0};
    int error = read_request(&request, argument[0], argument[1]);

    if (error != 0) {
        return error;
    }
    if (has(&request, ~known) || request.exit_signal > SIGNAL_COUNT ||
        (has(&request, CLONE_SIGHAND) && has(&request, CLONE_CLEAR_SIGHAND)) ||
        (has(&request, CLONE_THREAD | CLONE_PARENT) && request.exit_signal != 0) ||
        (request.set_tid == 0) != (request.set_tid_size == 0) ||
        (request.stack == 0) != (request.stack_size == 0) ||
        !in_user_space(request.stack, request.stack_size)) {
        return -EINVAL;
    }
    request.stack += request.stack_size;
    return clone_thread(&request);
}
