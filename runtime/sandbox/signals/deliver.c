/* Acting on signals on the way back to the program, and restarting the calls that they cut short.
 */
#include <sys/syscall.h>

#include "sandbox/debug.h"
#include "sandbox/signals/internal.h"

static uint64_t deliverable(const struct thread *thread)
{
    return (thread->signals.is_chosen ? pending_for(thread) : thread->signals.pending.set) &
           ~thread->signals.blocked;
}

bool signal_is_ready(void)
{
    return thread_is_recalled() || deliverable(current_thread()) != 0;
}

bool signal_is_fatal(void)
{
    const struct process *process = current_process();
    uint64_t survived = process->signals.handled | without_effect(process) | STOPPING;

    return current_thread()->must_end || (deliverable(current_thread()) & ~survived) != 0;
}

uint64_t call_deadline(uint64_t duration)
{
    struct thread_signals *signals = &current_thread()->signals;

    if (!signals->call_resumes) {
        signals->call_deadline = clock_after(duration);
    }
    signals->call_resumes = false;
    signals->call_is_timed = true;
    return signals->call_deadline;
}

/* signal(7): the others give EINTR after a handler, whatever SA_RESTART says. */
static bool restarts_after_handler(const struct registers *registers, int64_t call)
{
    switch (call) {
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_clock_nanosleep:
        return false;
    case SYS_futex:
        return registers->r10 == 0; /* it has no time limit */
    default:
        return !current_thread()->signals.call_is_timed;
    }
}

static void restart(struct registers *registers, int64_t call)
{
    registers->rax = (uint64_t)call;
    registers->rip -= SYSCALL_INSTRUCTION_SIZE;
}

static void run_handler(struct registers *registers, const siginfo_t *information, int64_t call)
{
    struct thread_signals *signals = &current_thread()->signals;
    int number = information->si_signo;
    struct action action = current_process()->signals.actions[number - 1];

    if (call != NO_CALL && (action.flags & SA_RESTART) != 0 &&
        restarts_after_handler(registers, call)) {
        restart(registers, call);
    }
    if (!signal_frame_push(registers, &action, information,
                           signals->mask_is_temporary ? signals->lasting_mask : signals->blocked)) {
        if (number == SIGSEGV) {
            process_end(ENDING_SIGNAL, SIGSEGV);
        }
        signal_fault(SIGSEGV, SI_KERNEL, 0);
        return;
    }
    signals->mask_is_temporary = false;
    signals->call_resumes = false;
    signals_set_blocked(signals->blocked | action.mask |
                        ((action.flags & SA_NODEFER) != 0 ? 0 : SIGNAL_BIT(number)));
    if ((action.flags & SA_RESETHAND) != 0) {
        action.handler = HANDLER_DEFAULT;
        signals_set_action(number, action);
    }
}

/* A process that nobody could continue is stopped only by SIGSTOP, and not if it is the only one.
 */
static void stop(struct process *process, int number)
{
    if (process == first_process && (number != SIGSTOP || process->next == NULL)) {
        signals_suspend_sandbox();
    } else if (number == SIGSTOP || !group_is_orphaned(process->group)) {
        process_stop(number);
    }
}

/* Gives `call`, or NO_CALL if a handler has dealt with it. */
static int64_t act_on_all(struct registers *registers, int64_t call)
{
    struct thread *thread = current_thread();
    struct process *process = thread->process;
    siginfo_t information;

    while (signal_take(deliverable(thread), &information)) {
        uint64_t bit = SIGNAL_BIT(information.si_signo);

        if (!debug_signal(&information)) {
            continue;
        }
        if ((bit & process->signals.handled) != 0) {
            run_handler(registers, &information, call);
            call = NO_CALL;
        } else if ((bit & STOPPING & ~process->signals.ignored) != 0) {
            stop(process, information.si_signo);
        } else if ((bit & without_effect(process)) == 0) {
            process_end(ENDING_SIGNAL, information.si_signo);
        }
    }
    thread->signals.is_chosen = false;
    return call;
}

void signals_deliver(struct registers *registers, int64_t interrupted_call)
{
    struct thread_signals *signals = &current_thread()->signals;

    if (registers->vector == VECTOR_SYSTEM_CALL) {
        signals->call_resumes = false;
    }
    /* Neither of these is ever made twice: in the first, EINTR is only a restored register. */
    if (interrupted_call != NO_CALL && interrupted_call != SYS_rt_sigreturn &&
        interrupted_call != SYS_close && act_on_all(registers, interrupted_call) != NO_CALL) {
        restart(registers, interrupted_call);
        signals->call_resumes = signals->call_is_timed;
    }
    signals->call_is_timed = false;
    if (signals->mask_is_temporary) {
        signals->mask_is_temporary = false;
        signals_set_blocked(signals->lasting_mask);
    }
    act_on_all(registers, NO_CALL);
}

int64_t call_rt_sigreturn(const uint64_t *argument)
{
    uint64_t mask;

    (void)argument;
    if (!signal_frame_pop(program_registers(), &mask)) {
        signal_fault(SIGSEGV, SI_KERNEL, 0);
        return 0;
    }
    signals_set_blocked(mask);
    return (int64_t)program_registers()->rax;
}
