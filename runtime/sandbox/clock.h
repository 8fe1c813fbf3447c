/* Time. Every instant and duration is a count of nanoseconds. */
#ifndef AMPHIBOX_CLOCK_H
#define AMPHIBOX_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "sandbox/machine.h"

#define NANOSECONDS_PER_SECOND 1000000000L
#define NANOSECONDS_PER_MILLISECOND 1000000
#define NANOSECONDS_PER_MICROSECOND 1000
#define MICROSECONDS_PER_SECOND 1000000

#define NO_DEADLINE UINT64_MAX

/* As in Linux, longer times are cut to this, which is 292 years. */
#define LONGEST_TIME ((uint64_t)INT64_MAX)

/* time/clock.c */

void clock_start(void);

#define FRACTION_BITS 32

/*
 * Monotonic, from the TSC. It makes no exit, and Linux has no say in it. The counters of two CPUs
 * may differ a little, and RDTSC may run ahead of the taking of the lock.
 */
static inline uint64_t clock_now(void)
{
    extern uint64_t nanoseconds_per_cycle;
    extern uint64_t most_cycles;
    extern uint64_t latest_reading;

    const unsigned __int128 cycles = smaller(cpu_cycles(), most_cycles);

    latest_reading =
        larger(latest_reading, (uint64_t)(cycles * nanoseconds_per_cycle >> FRACTION_BITS));
    return latest_reading;
}

/* A value of the TSC at which the deadline has passed. */
uint64_t clock_to_cycles(uint64_t deadline);

uint64_t clock_after(uint64_t duration);

/* Zero once the deadline has passed. */
uint64_t clock_until(uint64_t deadline);

/* Linux's word, as an offset from clock_now. At most one reading a second makes an exit. */
uint64_t clock_time_of_day(void);

/* When the time of day will be `time`, unless Linux sets its clock meanwhile. */
uint64_t clock_at_time_of_day(uint64_t time);

struct timespec as_timespec(uint64_t time);
struct timeval as_timeval(uint64_t time);

/* Each gives -EINVAL for a time that is negative or not normalised. */
int from_timespec(uint64_t *time, struct timespec given);
int from_timeval(uint64_t *time, struct timeval given);

/* From the program's memory, so also -EFAULT. */
int timespec_read(uint64_t *time, uint64_t address);

/* time/clock_calls.c */

struct usage;

clock_t as_ticks(uint64_t time);
struct rusage as_rusage(const struct usage *usage);

/* time/alarms.c */

/* Zero is an alarm that is not set. `ring` runs in any thread's context, and must not sleep. */
struct alarm {
    uint64_t deadline;
    void (*ring)(struct alarm *alarm);
    struct alarm *next;
    struct alarm **link;
};

/* Also moves an alarm that is set. */
void alarm_set(struct alarm *alarm, uint64_t deadline);
void alarm_cancel(struct alarm *alarm);

static inline bool alarm_is_set(const struct alarm *alarm)
{
    return alarm->link != NULL;
}

/* Rings those that are due, each once it is no longer set. */
void alarms_run(void);

/* The earliest deadline, or NO_DEADLINE. Each entry from the program asks for it. */
static inline uint64_t alarms_next(void)
{
    extern struct alarm *earliest_alarm;

    return earliest_alarm != NULL ? earliest_alarm->deadline : NO_DEADLINE;
}

#endif
