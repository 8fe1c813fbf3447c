/*
 * Signals from Linux. Until a process handles, blocks or ignores one, it acts on the launcher,
 * which is what it would have done to the first process. From then on it is passed in.
 */
#include "sandbox/forward.h"
#include "sandbox/secure_folders.h"
#include "sandbox/signals/internal.h"
#include "sandbox/terminals.h"

#define COLLECTION_INTERVAL (UINT64_C(40) * NANOSECONDS_PER_MILLISECOND)

/* Neither ever shrinks, so a program that keeps changing its mask makes no exits by it. */
static uint64_t watched;
static uint64_t wanted;

static uint64_t collected_at;

bool signals_want_ticks;

void signals_watch_outside(uint64_t survived, uint64_t caught)
{
    survived = (survived | caught) & OUTSIDE_SIGNALS;
    caught &= OUTSIDE_SIGNALS;
    if ((survived & ~watched) != 0 || (caught & ~wanted) != 0) {
        watched |= survived;
        wanted |= caught;
        signals_want_ticks = true;
        FORWARD(FORM_WATCH_SIGNALS, watched, wanted);
    }
}

void signals_arrive(uint64_t from_linux)
{
    collected_at = clock_now();
    for (from_linux &= watched; from_linux != 0; from_linux &= from_linux - 1) {
        int number = lowest_signal(from_linux);

        /* Whoever sent it may kill the launcher next, as --timeout does. */
        secure_folders_hurry();
        if ((SIGNAL_BIT(number) & TERMINAL_SIGNALS) != 0) {
            signal_send_group(terminal_outside_foreground(), number);
        } else {
            siginfo_t information = signal_blank(number, SI_KERNEL);

            signal_send_process(first_process, &information);
        }
    }
}

/* Signals come in with replies, so a program that only computes must ask now and then. */
void signals_on_timer(void)
{
    if (watched != 0 && clock_now() - collected_at >= COLLECTION_INTERVAL) {
        FORWARD(FORM_COLLECT_SIGNALS, 0);
    }
}

void signals_suspend_sandbox(void)
{
    FORWARD(FORM_SUSPEND, 0);
    signal_send_group(first_process->group, SIGCONT);
}
