/* What the programs of `amphibox bench` share. */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <x86intrin.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)
#define DECIMAL 10

/* A broken run must give no figure. */
static inline void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "failed: %s (last error: %s)\n", what, strerror(errno));
        exit(EXIT_FAILURE);
    }
}

static inline uint64_t read_ticks(void)
{
    _mm_lfence();
    return __rdtsc();
}

static inline uint64_t read_nanoseconds(void)
{
    struct timespec now;

    require(clock_gettime(CLOCK_MONOTONIC, &now) == 0, "reading the clock");
    return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline unsigned parse_number(const char *text)
{
    char *end = NULL;
    const unsigned long number = strtoul(text, &end, DECIMAL);

    require(end != text && *end == '\0' && number <= UINT32_MAX, "parsing a number");
    return (unsigned)number;
}

#endif
