/* A piece of work that can be timed. It runs in a folder of its own, and ends the process if
 * anything is not as it should be. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stddef.h>

#include "common.h"

/* Only `perform` is timed, and only it is needed. `prepare` makes the same calls for any count, so
 * that a run with a count of 0 shows which exits are not the work's. */
struct workload {
    const char *name;
    unsigned warm_up; /* operations that come first, untimed */
    void (*prepare)(void);
    void (*perform)(unsigned count);
    void (*check)(unsigned count);
    uint64_t (*own_ticks)(unsigned count); /* if the work is only a part of `perform` */
};

/* Each program has its own list, which ends with null. */
extern const struct workload *const workloads[];

#endif
