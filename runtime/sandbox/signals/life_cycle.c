/* What becomes of signals when threads and processes start, execute programs and end. */
#include "sandbox/signals/internal.h"
#include "sandbox/terminals.h"

void signals_thread_start(struct thread *thread, const struct thread *creator, bool shares_stacks)
{
    thread->signals = (struct thread_signals){.blocked = creator->signals.blocked};
    if (!shares_stacks) {
        thread->signals.alternate_stack = creator->signals.alternate_stack;
    }
}

void signals_thread_end(struct thread *thread)
{
    thread->signals.blocked = ALL_SIGNALS;
    pending_discard(&thread->signals.pending, ALL_SIGNALS);
    signals_pass_on(thread, ALL_SIGNALS);
}

void signals_fork(struct process *child, const struct process *parent)
{
    child->signals = parent->signals;
    child->signals.pending = (struct pending){0};
}

void signals_execute(struct process *process)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        bool is_ignored = (SIGNAL_BIT(number) & process->signals.ignored) != 0;

        process->signals.actions[number - 1] =
            (struct action){.handler = is_ignored ? HANDLER_IGNORE : HANDLER_DEFAULT};
    }
    process->signals.handled = 0;
    current_thread()->signals.alternate_stack = (stack_t){0};
    current_thread()->signals.is_chosen = true;
}

void signals_end(struct process *process)
{
    terminal_end_process(process);
    pending_discard(&process->signals.pending, ALL_SIGNALS);
}

bool signals_discard_children(const struct process *parent)
{
    const struct action *action = &parent->signals.actions[SIGCHLD - 1];

    return action->handler == HANDLER_IGNORE || (action->flags & SA_NOCLDWAIT) != 0;
}
