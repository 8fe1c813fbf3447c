/* What happens when a signal is sent, and which thread is to take it. */
#include <string.h>

#include "sandbox/process.h"
#include "sandbox/signals/internal.h"

struct wait_queue signal_arrivals;

/* An initialiser would leave most of the union undefined, and the program gets to see all of it. */
siginfo_t signal_blank(int number, int code)
{
    siginfo_t information;

    memset(&information, 0, sizeof information);
    information.si_signo = number;
    information.si_code = code;
    return information;
}

siginfo_t signal_describe(int number, int code)
{
    siginfo_t information = signal_blank(number, code);

    information.si_pid = current_process()->id;
    information.si_uid = identity.user;
    return information;
}

void signals_discard(struct process *process, uint64_t set)
{
    pending_discard(&process->signals.pending, set);
    FOR_EACH_THREAD (thread, process) {
        pending_discard(&thread->signals.pending, set);
    }
}

static bool takes(const struct thread *thread, uint64_t bit)
{
    return ((~thread->signals.blocked | thread->signals.awaited) & bit) != 0;
}

/* As in Linux, the oldest thread is preferred: Python runs its handlers in no other. */
static struct thread *choose_thread(struct process *process, uint64_t bit)
{
    FOR_EACH_THREAD (thread, process) {
        if (takes(thread, bit) && !thread->signals.is_parked) {
            thread->signals.is_chosen = true;
            return thread;
        }
    }
    return NULL;
}

void signals_park(bool is_parked)
{
    struct thread *thread = current_thread();

    thread->signals.is_parked = is_parked;
    thread->signals.is_chosen = !is_parked;
    if (is_parked) {
        signals_pass_on(thread, ALL_SIGNALS);
    }
}

void signals_pass_on(struct thread *thread, uint64_t set)
{
    for (set &= thread->process->signals.pending.set; set != 0; set &= set - 1) {
        struct thread *other = choose_thread(thread->process, SIGNAL_BIT(lowest_signal(set)));

        if (other != NULL) {
            thread_wake(other);
        }
    }
}

static bool is_unwanted_notice(const struct process *process, const siginfo_t *information)
{
    const struct action *action = &process->signals.actions[SIGCHLD - 1];
    int code = information->si_code;

    if (information->si_signo != SIGCHLD || code < CLD_EXITED || code > CLD_CONTINUED) {
        return false;
    }
    return action->handler == HANDLER_IGNORE ||
           ((action->flags & SA_NOCLDSTOP) != 0 && (code == CLD_STOPPED || code == CLD_CONTINUED));
}

/* `thread` is null for a signal to the whole process. */
static int send(struct process *process, struct thread *thread, const siginfo_t *information)
{
    int number = information->si_signo;
    uint64_t bit = SIGNAL_BIT(number);

    if (process->threads == NULL || is_unwanted_notice(process, information)) {
        return 0;
    }
    if (number == SIGKILL) {
        process_kill(process, ENDING_SIGNAL, number);
        return 0;
    }
    if (number == SIGCONT) {
        signals_discard(process, STOPPING);
        process_continue(process);
    } else if ((bit & STOPPING) != 0) {
        signals_discard(process, SIGNAL_BIT(SIGCONT));
    }
    const struct thread *addressee = thread != NULL ? thread : process->threads;

    if ((bit & without_effect(process) & ~addressee->signals.blocked) != 0) {
        return 0;
    }
    int error = pending_add(thread != NULL ? &thread->signals.pending : &process->signals.pending,
                            information, process->limits[RLIMIT_SIGPENDING].rlim_cur);

    if (error != 0) {
        return error;
    }
    wake_all(&signal_arrivals);
    thread = thread != NULL ? thread : choose_thread(process, bit);
    if (thread != NULL && takes(thread, bit)) {
        thread_wake(thread);
    }
    return 0;
}

int signal_send_process(struct process *process, const siginfo_t *information)
{
    return send(process, NULL, information);
}

int signal_send_thread(struct thread *thread, const siginfo_t *information)
{
    return send(thread->process, thread, information);
}

void signal_send_group(int group, int number)
{
    siginfo_t information = signal_blank(number, SI_KERNEL);

    FOR_EACH_PROCESS (process) {
        if (process->group == group) {
            signal_send_process(process, &information);
        }
    }
}

void signal_send_timer(struct process *process, struct thread *thread, const siginfo_t *information)
{
    siginfo_t *queued =
        pending_of_timer(thread != NULL ? &thread->signals.pending : &process->signals.pending,
                         information->si_timerid);

    if (queued == NULL) {
        send(process, thread, information);
    } else {
        queued->si_overrun = (int)smaller((uint64_t)(uint32_t)queued->si_overrun +
                                              (uint32_t)information->si_overrun + 1,
                                          INT32_MAX);
    }
}

void signal_send(int number, int code)
{
    siginfo_t information = signal_describe(number, code);

    signal_send_thread(current_thread(), &information);
}

void signal_fault(int number, int code, uint64_t address)
{
    struct thread *thread = current_thread();
    siginfo_t information = signal_blank(number, code);

    if ((SIGNAL_BIT(number) & thread->process->signals.handled & ~thread->signals.blocked) == 0) {
        signals_set_action(number, (struct action){.handler = HANDLER_DEFAULT});
        thread->signals.blocked &= ~SIGNAL_BIT(number);
    }
    information.si_addr = (void *)address;
    signal_send_thread(thread, &information);
}
