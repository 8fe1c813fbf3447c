/*
 * Sleeping and waking. The runtime holds its lock and is not preempted, so no call can come between
 * the test of a condition and the sleep that follows it. A deadline is an instant of clock_now, or
 * NO_DEADLINE.
 */
#ifndef AMPHIBOX_WAIT_H
#define AMPHIBOX_WAIT_H

#include "sandbox/clock.h"

struct thread;

/* `notify` runs in the waker's context. It must not sleep, and may remove only its own watcher. */
struct watcher {
    void (*notify)(struct watcher *watcher);
    struct watcher *next;
    struct watcher **link; /* null while it is in no queue */
};

/* Zero is an empty queue. */
struct wait_queue {
    struct watcher *first;
};

/* tasks/wait.c */

/* A watcher stays in its queue until it is removed. Removing it again does nothing. */
void watcher_add(struct wait_queue *queue, struct watcher *watcher);
void watcher_remove(struct watcher *watcher);

void wake_all(struct wait_queue *queue);

/* Gives 0, -EINTR or -ETIMEDOUT. A wake-up is a hint: the caller tests its condition again. */
int wait_on(struct wait_queue *queue, uint64_t deadline);

/* Neither a signal nor the end of the process cuts this short. */
void wait_uninterrupted(struct wait_queue *queue);

/* As wait_on, but until thread_wake. */
int thread_sleep(uint64_t deadline);

/* tasks/scheduler.c */

/* Never switches threads. One that is running on another vCPU is asked to enter the runtime. */
void thread_wake(struct thread *thread);

/* Whether there is another thread, an alarm or a host. If not, a call may block the sandbox. */
bool others_may_run(void);

#endif
