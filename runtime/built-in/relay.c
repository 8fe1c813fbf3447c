/*
 * What runs inside, in ring 3, in the place of a host process. It carries the standard streams and
 * signals across, and ends as the process outside does. It has no C library, and believes nothing
 * that Linux says beyond bytes and a status.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/host_process.h"

#define CONTROL (HOST_FIRST_DESCRIPTOR + HOST_CONTROL)
#define CLOSED (-1)
#define CURRENT_OFFSET (-1)
#define HAS_RESTORER 0x04000000
#define LAST_SIGNAL 64
#define SIGNAL_STATUS_BASE 128

/* What a pipe of Linux's usually holds, so that one read empties it. */
#define BUFFER_SIZE 65536
#define LARGEST_PIPE_SIZE (1 << 20)

#define TEXT(number) #number
#define NUMBER_TEXT(macro) TEXT(macro)

/* The kernel's layout. */
struct action {
    void (*handler)(int);
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
};

struct pump {
    int source, target; /* both CLOSED once it is done */
    size_t start, end;
    char bytes[BUFFER_SIZE];
};

static struct pump pumps[STANDARD_STREAM_COUNT];

_Noreturn void start(void);
void return_from_handler(void);

__asm__(".text\nreturn_from_handler: mov $" NUMBER_TEXT(SYS_rt_sigreturn) ", %eax; syscall");

#define CALL(number, ...) call(number, (const uint64_t[ARGUMENT_COUNT]){__VA_ARGS__})

static int64_t call(int64_t number, const uint64_t *words)
{
    register uint64_t fourth __asm__("r10") = words[3];
    register uint64_t fifth __asm__("r8") = words[4];
    register uint64_t sixth __asm__("r9") = words[5];

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(fourth), "r"(fifth),
                       "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

static _Noreturn void leave(int status)
{
    CALL(SYS_exit_group, status);
    __builtin_unreachable();
}

static void set_handler(int number, void (*handler)(int))
{
    struct action action = {handler, HAS_RESTORER, return_from_handler, 0};

    CALL(SYS_rt_sigaction, number, (uintptr_t)&action, 0, sizeof action.mask);
}

static void pass_on(int number)
{
    uint8_t byte = (uint8_t)number;

    CALL(SYS_write, CONTROL, (uintptr_t)&byte, sizeof byte);
}

/* One that was ignored stays so, as after any execve. None stays blocked: the command could not
 * unblock it. */
static void catch_signals(void)
{
    const uint64_t none = 0;

    for (int number = 1; number <= SIGSYS; number++) {
        struct action old = {0};

        if (host_signal_is_listed(number) &&
            CALL(SYS_rt_sigaction, number, 0, (uintptr_t)&old, sizeof old.mask) == 0 &&
            old.handler != SIG_IGN) {
            set_handler(number, pass_on);
        }
    }
    set_handler(SIGPIPE, SIG_IGN);
    CALL(SYS_rt_sigprocmask, SIG_SETMASK, (uintptr_t)&none, 0, sizeof none);
}

/* Closing both passes an end of file forwards, and a broken pipe backwards. */
static void stop(struct pump *pump)
{
    if (pump->source != CLOSED) {
        CALL(SYS_close, pump->source);
        CALL(SYS_close, pump->target);
    }
    pump->source = CLOSED;
    pump->target = CLOSED;
    pump->start = pump->end;
}

static bool is_empty(const struct pump *pump)
{
    return pump->start == pump->end;
}

/* Others may share a standard stream, so O_NONBLOCK is not the relay's to set. */
static size_t transfer(struct pump *pump, int64_t number, int descriptor, struct iovec part)
{
    int64_t count = CALL(number, descriptor, (uintptr_t)&part, 1, CURRENT_OFFSET, 0, RWF_NOWAIT);

    if (count <= 0 && count != -EAGAIN && count != -EINTR) {
        stop(pump);
    }
    return count > 0 ? (size_t)count : 0;
}

static void advance(struct pump *pump)
{
    if (pump->source != CLOSED && is_empty(pump)) {
        pump->end =
            transfer(pump, SYS_preadv2, pump->source, (struct iovec){pump->bytes, BUFFER_SIZE});
        pump->start = 0;
    }
    if (!is_empty(pump)) {
        size_t count = transfer(pump, SYS_pwritev2, pump->target,
                                (struct iovec){pump->bytes + pump->start, pump->end - pump->start});

        pump->start += count;
    }
}

static struct pollfd need_of(const struct pump *pump)
{
    return is_empty(pump) ? (struct pollfd){pump->source, POLLIN, 0}
                          : (struct pollfd){pump->target, POLLOUT, 0};
}

/* Waits for something to do, and does it. True if `control` has something to say. */
static bool work(int control)
{
    struct pollfd records[HOST_END_COUNT];

    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        records[stream] = need_of(&pumps[stream]);
    }
    records[HOST_CONTROL] = (struct pollfd){control, POLLIN, 0};
    CALL(SYS_poll, (uintptr_t)records, HOST_END_COUNT, -1);
    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        if (records[stream].revents != 0) {
            advance(&pumps[stream]);
        }
    }
    return records[HOST_CONTROL].revents != 0;
}

/* A keeper that ends without a word has killed the command. */
static struct host_ending await_ending(void)
{
    struct host_ending ending = {0};
    int64_t count = -EAGAIN;

    while (count == -EAGAIN || count == -EINTR) {
        if (work(CONTROL)) {
            count = CALL(SYS_read, CONTROL, (uintptr_t)&ending, sizeof ending);
        }
    }
    return count == sizeof ending ? ending : (struct host_ending){.signal = SIGKILL};
}

/* All that the command wrote comes before its status: what is held, its pipes, and their ends. */
static void drain(void)
{
    for (int round = 0; round < 1 + LARGEST_PIPE_SIZE / BUFFER_SIZE + 1; round++) {
        for (struct pump *pump = &pumps[STDOUT_FILENO]; pump <= &pumps[STDERR_FILENO]; pump++) {
            advance(pump);
            while (!is_empty(pump)) {
                struct pollfd record = need_of(pump);

                CALL(SYS_poll, (uintptr_t)&record, 1, -1);
                advance(pump);
            }
        }
    }
}

static bool has_output(void)
{
    return pumps[STDOUT_FILENO].source != CLOSED || pumps[STDERR_FILENO].source != CLOSED;
}

/* With nothing left to pass them to, signals act on the relay itself. */
static void release_signals(void)
{
    for (int number = 1; number <= SIGSYS; number++) {
        struct action old = {0};

        if (CALL(SYS_rt_sigaction, number, 0, (uintptr_t)&old, sizeof old.mask) == 0 &&
            old.handler == pass_on) {
            set_handler(number, SIG_DFL);
        }
    }
}

static _Noreturn void imitate(struct host_ending ending)
{
    bool would_stop = ending.signal >= SIGSTOP && ending.signal <= SIGTTOU;

    if (ending.signal != 0 && ending.signal <= LAST_SIGNAL && !would_stop) {
        set_handler(ending.signal, SIG_DFL);
        CALL(SYS_kill, CALL(SYS_getpid, 0), ending.signal);
    }
    leave(ending.signal != 0 ? SIGNAL_STATUS_BASE | ending.signal : ending.status);
}

__attribute__((force_align_arg_pointer)) void start(void)
{
    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        int outside = HOST_FIRST_DESCRIPTOR + stream;

        pumps[stream].source = stream == STDIN_FILENO ? stream : outside;
        pumps[stream].target = stream == STDIN_FILENO ? outside : stream;
    }
    catch_signals();

    struct host_ending ending = await_ending();

    release_signals();
    stop(&pumps[STDIN_FILENO]);
    drain();

    /* What the command has left in the background may write on, without holding up the status. */
    if (has_output() && CALL(SYS_fork, 0) == 0) {
        while (has_output()) {
            work(CLOSED);
        }
        leave(EXIT_SUCCESS);
    }
    imitate(ending);
}
