/*
 * The host's side of a component. A thread that calls takes a lane, and runs that lane's vCPU
 * itself. A confined launcher serves the runtime's system calls, so all that this process reads of
 * a hostile domain is the words of an exit, and outcomes that the extracted marshaler accepts.
 */
#ifndef AMPHIBOX_HOST_INTERNAL_H
#define AMPHIBOX_HOST_INTERNAL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#pragma GCC visibility push(default)
#include "amphibox/component.h"
#pragma GCC visibility pop

#include "common/component.h"
#include "linux-side/backend.h"

#define CAUSE_SIZE 1024
#define NO_DEADLINE UINT64_MAX
#define MILLISECOND UINT64_C(1000000)

typedef enum amphibox_status status;

struct lane {
    struct amphibox_component *component;
    struct amphibox_run run;
    uint8_t *buffer;
    uint64_t sequence;
    uint64_t deadline;
    uint64_t paused_at; /* while the host is in a callback */
    uint64_t patience;  /* how long its vCPU may next be idle */

    /* These are under the component's lock. */
    pthread_t user; /* now, or last */
    unsigned depth; /* of that thread's uses, one within another; 0 while it is free */
    bool is_woken;
};

struct symbol {
    struct symbol *next;
    amphibox_address address;
    char name[];
};

struct launcher {
    int process, link, reports; /* descriptors, or -1 */
    pthread_mutex_t turn;       /* for the link */
};

struct amphibox_component {
    /* Fixed by amphibox_open. */
    char **command; /* the launcher's */
    char **names;   /* the end of that: the library and its shims */
    int folder;     /* where relative paths start */
    bool uses_kvm, shares_streams, may_write;
    unsigned lane_count;
    uint64_t time_limit; /* nanoseconds, or 0 */
    unsigned fork_count;

    /* These change only while no thread has a lane. */
    struct backend backend;
    struct launcher launcher;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic status failure; /* it is set under the lock */
    char cause[CAUSE_SIZE];
    bool is_resetting;
    uint64_t instance; /* how often it has been reset */
    unsigned busy_count;
    struct lane lanes[AMPHIBOX_THREAD_LIMIT];
    struct symbol *_Atomic symbols; /* those that were found; it grows at its head */
    struct {
        amphibox_callback *function;
        void *context;
    } callbacks[CALLBACK_LIMIT];
    unsigned callback_count;
};

/* errors.c. Each gives the status, and leaves the cause for amphibox_error. */

__attribute__((format(printf, 2, 3))) status refuse(status kind, const char *format, ...);

/* Stops the component, and its other callers. If it had stopped, that cause stands. */
__attribute__((format(printf, 3, 4))) status stop(struct amphibox_component *component, status kind,
                                                  const char *format, ...);

/* That which stopped it. Neither of these two may be called with the lock. */
status recall_failure(struct amphibox_component *component);

/* lanes.c */

uint64_t now(void);
void lanes_watch_forks(struct amphibox_component *component);
bool is_inherited(const struct amphibox_component *component);

/* The lane that this thread has already, or null. It needs the lock. */
struct lane *lane_held(struct amphibox_component *component);

/* These bracket each use. */
status lane_take(struct amphibox_component *component, struct lane **taken);
void lane_return(struct lane *lane);

/* The time in between is the host's, and does not count. */
void lane_pause(struct lane *lane);
void lane_resume(struct lane *lane);

/* Fails once the component has stopped or the lane's time is up. */
status lane_check(struct lane *lane);

/* vcpu.c: runs the lane's vCPU until it makes the request of its slot. */

status vcpu_run(struct lane *lane);

/* orders.c */

status order_call(struct lane *lane, uint64_t function, const uint64_t *words, size_t count,
                  uint64_t *result);
status order_store(struct lane *lane, amphibox_address address, const void *bytes, size_t size);
status order_fetch(struct lane *lane, amphibox_address address, void *bytes, size_t size);

/* command.c: fills in all that is fixed. */

status command_build(struct amphibox_component *component, const char *library,
                     const struct amphibox_options *options);
void command_free(struct amphibox_component *component);

/* launcher.c */

status launcher_start(struct amphibox_component *component);
void launcher_end(struct launcher *launcher);

/* Stops the component with the launcher's last words. */
status launcher_explain(struct amphibox_component *component);

/* link.c. The first builds the domain as the launcher says. */

status link_build(struct lane *lane);

/* Has the launcher serve the lane's latest exit. */
status link_serve(struct lane *lane);

/* life.c: frees the domain and the launcher. No thread may have a lane. */

void component_dismantle(struct amphibox_component *component);

#endif
