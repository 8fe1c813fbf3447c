/* The monotonic clock, which is the TSC, and the time of day, which is Linux's. */
#include "sandbox/clock.h"

#include <cpuid.h>
#include <errno.h>

#include "../hypervisor-glue/signature.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"

#define OFFSET_LIFETIME NANOSECONDS_PER_SECOND

/* A step back of the time of day that is shorter than this is drift, and is waited out. */
#define LONGEST_DRIFT (10 * (uint64_t)NANOSECONDS_PER_MILLISECOND)

/* Both have FRACTION_BITS bits after the point. */
uint64_t nanoseconds_per_cycle;
static uint64_t cycles_per_nanosecond;

uint64_t most_cycles; /* they make no more than LONGEST_TIME */
uint64_t latest_reading;

static int64_t day_offset;
static uint64_t day_offset_expires;
static uint64_t latest_time_of_day;

static uint64_t scale(uint64_t value, uint64_t factor)
{
    unsigned __int128 product = (unsigned __int128)value * factor >> FRACTION_BITS;

    return product < LONGEST_TIME ? (uint64_t)product : LONGEST_TIME;
}

void clock_start(void)
{
    uint32_t unused;
    uint32_t kilohertz;

    __cpuid(AMPHIBOX_CPUID_INTERFACE, unused, unused, unused, kilohertz);
    if (kilohertz == 0) {
        finish(ENDING_UNSUITABLE_CPU, 0);
    }
    nanoseconds_per_cycle = ((uint64_t)NANOSECONDS_PER_MILLISECOND << FRACTION_BITS) / kilohertz;
    cycles_per_nanosecond = UINT64_MAX / nanoseconds_per_cycle + 1;
    most_cycles = scale(LONGEST_TIME, cycles_per_nanosecond - 1);
}

uint64_t clock_to_cycles(uint64_t deadline)
{
    return scale(deadline, cycles_per_nanosecond) + 1;
}

uint64_t clock_after(uint64_t duration)
{
    return smaller(clock_now() + smaller(duration, LONGEST_TIME), LONGEST_TIME);
}

uint64_t clock_until(uint64_t deadline)
{
    return deadline - smaller(deadline, clock_now());
}

/* Linux read its clock at some time during the call. The offset moves only as far as it must. */
static void refresh_day_offset(void)
{
    uint64_t before = clock_now();
    struct timespec reply;
    uint64_t time;

    if (FORWARD(FORM_CLOCK_GETTIME, CLOCK_REALTIME, POINTER(&reply)) != 0 ||
        from_timespec(&time, reply) != 0) {
        finish(ENDING_IMPOSSIBLE_REPLY, FORM_CLOCK_GETTIME);
    }
    uint64_t after = clock_now();

    if (day_offset < (int64_t)(time - after)) {
        day_offset = (int64_t)(time - after);
    } else if (day_offset > (int64_t)(time - before)) {
        day_offset = (int64_t)(time - before);
    }
    day_offset_expires = after + OFFSET_LIFETIME;
}

uint64_t clock_time_of_day(void)
{
    if (clock_now() >= day_offset_expires) {
        refresh_day_offset();
    }
    uint64_t time = smaller(clock_now() + (uint64_t)day_offset, LONGEST_TIME);

    if (latest_time_of_day - time >= LONGEST_DRIFT) {
        latest_time_of_day = time;
    }
    return latest_time_of_day;
}

uint64_t clock_at_time_of_day(uint64_t time)
{
    uint64_t today = clock_time_of_day();
    uint64_t now = clock_now();

    return time >= today ? clock_after(time - today) : now - smaller(now, today - time);
}

struct timespec as_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / NANOSECONDS_PER_SECOND),
                             (long)(time % NANOSECONDS_PER_SECOND)};
}

struct timeval as_timeval(uint64_t time)
{
    struct timespec exact = as_timespec(time);

    return (struct timeval){exact.tv_sec, exact.tv_nsec / NANOSECONDS_PER_MICROSECOND};
}

int from_timespec(uint64_t *time, struct timespec given)
{
    if (given.tv_sec < 0 || (uint64_t)given.tv_nsec >= NANOSECONDS_PER_SECOND) {
        return -EINVAL;
    }
    *time = (uint64_t)given.tv_sec < LONGEST_TIME / NANOSECONDS_PER_SECOND
                ? (uint64_t)(given.tv_sec * NANOSECONDS_PER_SECOND + given.tv_nsec)
                : LONGEST_TIME;
    return 0;
}

int from_timeval(uint64_t *time, struct timeval given)
{
    if ((uint64_t)given.tv_usec >= MICROSECONDS_PER_SECOND) {
        return -EINVAL;
    }
    return from_timespec(
        time, (struct timespec){given.tv_sec, given.tv_usec * NANOSECONDS_PER_MICROSECOND});
}

int timespec_read(uint64_t *time, uint64_t address)
{
    struct timespec given;

    return user_read(&given, address, sizeof given) != 0 ? -EFAULT : from_timespec(time, given);
}
