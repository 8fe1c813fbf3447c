/* Uses up a sandbox's threads and memory. Linux has other limits, so run it only in a sandbox. */
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>

#include "thread_check.h"

#define THREAD_LIMIT 1024
#define SMALL_STACK (1 << 16)

static struct sysinfo figures(void)
{
    struct sysinfo system;

    CHECK(sysinfo(&system) == 0);
    return system;
}

static void fill_with_threads(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    int count = 2;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    while (pthread_create(&thread, &attributes, pause_for_ever, NULL) == 0) {
        count++;
    }
    CHECK(count == THREAD_LIMIT);
    CHECK_ERROR(fork(), EAGAIN);
}

static void thread_limit(void)
{
    CHECK(next_status(IN_CHILD(fill_with_threads())) == 0 && figures().procs == 1);
}

/* Each process forks until it is refused, and tells the first one why. */
static void explode(volatile int *refusal)
{
    while (fork() >= 0) {
    }
    *refusal = errno;
    pause_for_ever(NULL);
}

static void bomb(void)
{
    volatile int *refusal = shared_page();

    *refusal = 0;

    pid_t group = IN_CHILD(setpgid(0, 0); explode(refusal));

    while (*refusal == 0) {
        usleep(10000);
    }
    CHECK(kill(-group, SIGKILL) == 0);
    while (wait(NULL) > 0) {
    }
    CHECK(*refusal == ENOMEM || *refusal == EAGAIN);
    CHECK(figures().procs == 1 && munmap((void *)refusal, PAGE) == 0);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void come_and_go(void)
{
    pid_t child;

    join(start(do_nothing, NULL));
    CHECK(next_status(IN_CHILD(start(pause_for_ever, NULL); IN_CHILD())) == 0 && wait(NULL) > 0);
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){"crowds", NULL}, NULL) == 0);
    CHECK(close((int)syscall(SYS_pidfd_open, child, 0)) == 0);
    CHECK(next_status(child) == W_EXITCODE(EXIT_FAILURE, 0));
}

/* The first rounds may leave caches behind. A leak would grow with each later one. */
static void expect_no_leak(void (*round)(void), int count)
{
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    round();
    round();

    unsigned long before = figures().freeram;

    for (int index = 0; index < count; index++) {
        round();
    }
    long lost = (long)(before - figures().freeram) / (long)PAGE;

    if (lost > 1) {
        printf("%ld pages were lost\n", lost);
    }
    CHECK(lost <= 1);
}

static void bombs(void)
{
    expect_no_leak(bomb, 3);
}

static void short_lives(void)
{
    expect_no_leak(come_and_go, 100);
}

static void *tell_id(void *unused)
{
    (void)unused;
    return (void *)(long)gettid();
}

/* Ids come round again, but pass over one that a process which awaits its parent still has. */
static void reused_ids(void)
{
    expect_no_leak(come_and_go, 500);

    pid_t ended = IN_CHILD();
    bool has_fallen = false;

    for (long id = ended; !has_fallen || id < ended;) {
        id = join(start(tell_id, NULL));
        has_fallen |= id < ended;
        CHECK(id != ended && id != getpid());
    }
    CHECK(next_status(ended) == 0);
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"thread_limit", thread_limit},
        {"bombs", bombs},
        {"short_lives", short_lives},
        {"reused_ids", reused_ids},
    };

    return run_scenario(count, words, scenarios, COUNT_OF(scenarios));
}
