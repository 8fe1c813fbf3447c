/* How threads end, and how processes stop, continue and end. */
#include "sandbox/component.h"
#include "sandbox/debug.h"
#include "sandbox/handlers.h"
#include "sandbox/ipc/ipc.h"
#include "sandbox/routing.h"
#include "sandbox/secure_folders.h"
#include "sandbox/tasks/internal.h"
#include "sandbox/terminals.h"

void sandbox_end(enum ending ending, int code)
{
    bool was_told_to_stop = ending == ENDING_SIGNAL && (code == SIGPIPE || code == SIGINT);

    console_end();
    mirrors_finish();
    secure_folders_end();

    int error = write_behind_finish();

    if (error != 0) {
        finish(ENDING_WRITE_LOST, (uint64_t)-error);
    }
    if (code != 0 && !was_told_to_stop && target_for(RULE_STREAM, "stderr") == TO_LINUX &&
        !routes_use(TO_CONSOLE)) {
        denials_report();
    }
    finish(ending, (uint64_t)code);
}

void thread_leave_space(void)
{
    struct thread *thread = current_thread();
    const uint32_t zero = 0;

    futex_abandon_locks();
    if (thread->id_to_clear != 0 && user_write(thread->id_to_clear, &zero, sizeof zero) == 0) {
        futex_wake_one(thread->id_to_clear);
    }
    thread->id_to_clear = 0;
    if (thread->lender != NULL) {
        thread->lender->borrower = NULL;
        thread_wake(thread->lender);
        thread->lender = NULL;
    }
}

void process_drop_resources(struct process *process)
{
    if (process->space != NULL) {
        space_drop(process->space);
        process->space = NULL;
    }
    if (process->descriptors != NULL) {
        descriptors_drop(process->descriptors);
        process->descriptors = NULL;
    }
    if (process->folder != NULL) {
        folder_drop(process->folder);
        process->folder = NULL;
    }
    executable_drop(process->executable);
    process->executable = NULL;
}

static bool is_only_thread(const struct thread *thread)
{
    return thread->process->threads == thread && thread->next == NULL;
}

/* The process's last thread has been told to end, so its status is known. */
static _Noreturn void thread_end(void)
{
    struct thread *thread = current_thread();
    struct process *process = thread->process;
    bool is_last = is_only_thread(thread);

    component_end_thread(thread);
    if (is_last) {
        handlers_end_process(process);
        debug_process_end(process->ending, process->code);
    }
    if (is_last && process == first_process) {
        sandbox_end(process->ending, process->code);
    }
    thread_leave_space();
    if (is_last) {
        timers_end(process);
        semaphores_exit(process);
        process_drop_resources(process);
    }
    usage_update();
    thread_unlist(thread);
    signals_thread_end(thread);
    wake_all(&process->changes);
    if (is_last) {
        signals_end(process);
        process_bury(process);
    }
    thread_retire();
}

static void doom(struct thread *thread)
{
    thread->must_end = true;
    thread_wake(thread);
}

void process_kill(struct process *process, enum ending ending, int code)
{
    if (process->is_ending) {
        return;
    }
    process->is_ending = true;
    process->ending = ending;
    process->code = code;
    process->is_stopped = false;
    process->stopping_signal = 0;
    process->unreported_signal = 0;
    FOR_EACH_THREAD (thread, process) {
        doom(thread);
    }
}

void process_end(enum ending ending, int code)
{
    process_kill(current_process(), ending, code);
    thread_end();
}

void process_end_other_threads(void)
{
    FOR_EACH_THREAD (thread, current_process()) {
        if (thread != current_thread()) {
            doom(thread);
        }
    }
    while (!is_only_thread(current_thread())) {
        wait_uninterrupted(&current_process()->changes);
    }
}

void thread_obey_recall(void)
{
    while (thread_is_recalled()) {
        if (current_thread()->must_end) {
            thread_end();
        }
        thread_block();
    }
}

static bool set_stopped(struct process *process, bool is_stopped)
{
    if (process->is_ending || process->is_stopped == is_stopped) {
        return false;
    }
    process->is_stopped = is_stopped;
    FOR_EACH_THREAD (thread, process) {
        thread_wake(thread);
    }
    return true;
}

static void report_change(struct process *process, int signal)
{
    process->stopping_signal = 0;
    process->unreported_signal = signal;
    process_notify_parent(process);
}

void process_stop(int signal)
{
    struct process *process = current_process();

    if (set_stopped(process, true)) {
        process->stopping_signal = signal;
        process->unreported_signal = 0;
    }
    thread_obey_recall();
}

void process_complete_stop(struct process *process)
{
    if (process->stopping_signal != 0 && !process_runs_elsewhere(process)) {
        report_change(process, process->stopping_signal);
    }
}

void process_continue(struct process *process)
{
    if (set_stopped(process, false)) {
        report_change(process, SIGCONT);
    }
}

int64_t call_exit_group(const uint64_t *argument)
{
    process_end(ENDING_EXIT, (uint8_t)argument[0]);
}

int64_t call_exit(const uint64_t *argument)
{
    if (is_only_thread(current_thread())) {
        return call_exit_group(argument);
    }
    thread_end();
}

int64_t call_set_tid_address(const uint64_t *argument)
{
    current_thread()->id_to_clear = argument[0];
    return current_thread()->id;
}
