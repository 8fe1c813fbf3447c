/*
 * A signal acts on the launcher as it would have on the program, so by default Ctrl-C ends both.
 * Only those that the program handles, blocks or ignores are treated otherwise. Linux picks the
 * vCPU's thread that runs a handler, and the handler passes the news to the one that has the turn.
 */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "launcher/launcher.h"

#define TIMEOUT_SIGNAL SIGRTMIN
#define REMINDER_SIGNAL (SIGRTMIN + 1)
#define REMINDER_NANOSECONDS 10000000
#define COMMIT_GRACE_SECONDS 10

static _Atomic uint64_t arrived;
static uint64_t passed_in;
static uint64_t ignored_by_caller;
static int fatal_signal;
static timer_t time_limit;
static atomic_bool is_heard; /* the runtime has asked for signals */
static atomic_bool is_in_grace;

/*
 * A signal may come just before a call that then blocks. This timer is set again and again to
 * interrupt calls, until a reply has carried the signal in.
 */
static timer_t reminder;

static void set_reminder(long nanoseconds)
{
    struct itimerspec setting = {.it_value.tv_nsec = nanoseconds};

    timer_settime(reminder, 0, &setting, NULL);
}

static void on_reminder(int number)
{
    int saved = errno;

    if (atomic_load(&arrived) != 0) {
        set_reminder(REMINDER_NANOSECONDS);
        turn_interrupt(number);
    }
    errno = saved;
}

static void on_watched(int number)
{
    atomic_fetch_or(&arrived, SIGNAL_BIT(number));
    on_reminder(REMINDER_SIGNAL);
}

/* SIGTERM makes the runtime commit its secure folders, whatever the program does with it. */
static void on_timeout(int number)
{
    if (secure_is_used() && atomic_load(&is_heard) && !atomic_exchange(&is_in_grace, true)) {
        struct itimerspec grace = {.it_value.tv_sec = COMMIT_GRACE_SECONDS};

        timer_settime(time_limit, 0, &grace, NULL);
        on_watched(SIGTERM);
    } else if (turn_seize(number)) {
        report_timeout();
    }
}

bool signals_timed_out(void)
{
    return atomic_load(&is_in_grace);
}

static void set_handler(int number, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler};

    sigaction(number, &action, NULL);
}

static timer_t create_timer(int number, sighandler_t handler)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    sigset_t only;
    timer_t timer;

    set_handler(number, handler);
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) {
        fail(STATUS_OWN_FAILURE, "cannot create a timer: %s", strerror(errno));
    }
    return timer;
}

/* They still end the launcher, but by way of leave, which writes the file of --stats. */
static void on_fatal(int number)
{
    if (turn_seize(number)) {
        fatal_signal = number;
        leave(STATUS_SIGNAL_BASE + number);
    }
}

void signals_start(struct timespec timeout)
{
    struct itimerspec setting = {.it_value = timeout};

    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) {
            ignored_by_caller |= SIGNAL_BIT(number);
        } else if ((SIGNAL_BIT(number) & ENDING_SIGNALS) != 0) {
            set_handler(number, on_fatal);
        }
    }
    /* The runtime raises SIGPIPE itself when it sees EPIPE. */
    set_handler(SIGPIPE, SIG_IGN);
    reminder = create_timer(REMINDER_SIGNAL, on_reminder);
    time_limit = create_timer(TIMEOUT_SIGNAL, on_timeout);
    timer_settime(time_limit, 0, &setting, NULL);
}

void signals_watch(uint64_t watched, uint64_t wanted)
{
    uint64_t caught = watched & (wanted | ~ignored_by_caller) & OUTSIDE_SIGNALS;

    atomic_store(&is_heard, true);
    for (int number = 1; number <= SIGSYS; number++) {
        if ((caught & SIGNAL_BIT(number)) != 0) {
            set_handler(number, on_watched);
        }
    }
}

uint64_t signals_collect(void)
{
    if (atomic_load(&arrived) == 0) {
        return 0;
    }
    set_reminder(0);

    uint64_t collected = atomic_exchange(&arrived, 0);

    passed_in |= collected;
    return collected;
}

static void take_default_action(int number)
{
    set_handler(number, SIG_DFL);
    tgkill(getpid(), own_thread(), number);
}

/* A program that could stop its launcher at will would escape --timeout. */
void signals_suspend(void)
{
    if ((passed_in & SIGNAL_BIT(SIGTSTP)) != 0) {
        passed_in &= ~SIGNAL_BIT(SIGTSTP);
        take_default_action(SIGTSTP);
        set_handler(SIGTSTP, on_watched);
    }
}

/* A shell ends a script at Ctrl-C only if the command that it waited for died of it. */
bool signals_share_fate(int number)
{
    if (number != SIGTSTP && (passed_in & SIGNAL_BIT(number)) != 0) {
        fatal_signal = number;
    }
    return fatal_signal != 0;
}

void signals_exit(int status)
{
    sigset_t none;

    if (fatal_signal != 0) {
        take_default_action(fatal_signal);
        /* Within its own handler it is blocked. */
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
    }
    _exit(status);
}
