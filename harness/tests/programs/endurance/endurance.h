/* Shared by the programs of the endurance tests, whose scenarios take further arguments. */
#ifndef ENDURANCE_H
#define ENDURANCE_H

#include "thread_check.h"

/* A sandbox writes this once it has started. */
#define READY "ready\n"

static char **arguments;

static inline const char *next_argument(void)
{
    CHECK(*arguments != NULL);
    return *arguments++;
}

static inline uint64_t next_number(void)
{
    char *end;
    uint64_t number = strtoull(next_argument(), &end, 10);

    CHECK(*end == '\0');
    return number;
}

static inline int run_with_arguments(int count, char **words, const struct scenario *scenarios,
                                     size_t scenario_count)
{
    arguments = words + (count > 1 ? 2 : count);
    setlinebuf(stdout);
    return run_scenario(count, words, scenarios, scenario_count);
}

/* Gives less than `size` only at the end of the input. */
static inline size_t read_whole(int descriptor, void *bytes, size_t size)
{
    size_t done = 0;

    for (ssize_t count = 1; done < size && count > 0; done += (size_t)count) {
        count = read(descriptor, (char *)bytes + done, size - done);
        CHECK(count >= 0);
    }
    return done;
}

static inline void sleep_for(int64_t nanoseconds)
{
    struct timespec duration = as_timespec(nanoseconds);

    CHECK(nanosleep(&duration, NULL) == 0);
}

#endif
