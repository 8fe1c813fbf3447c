/* A test program is a list of scenarios. Its first argument names the one to run. */
#ifndef CHECK_H
#define CHECK_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define MEBIBYTE ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline void check(bool holds, int line, const char *text)
{
    if (!holds) {
        printf("line %d: %s (errno %d)\n", line, text, errno);
        exit(EXIT_FAILURE);
    }
}

static inline void check_error(long result, int error, int line, const char *text)
{
    check(result == -1 && errno == error, line, text);
}

#define CHECK(condition) check(condition, __LINE__, #condition)
#define CHECK_ERROR(call, error) check_error((long)(call), error, __LINE__, #call " gives " #error)

static inline int run_scenario(int count, char **words, const struct scenario *scenarios,
                               size_t scenario_count)
{
    for (size_t index = 0; count > 1 && index < scenario_count; index++) {
        if (strcmp(words[1], scenarios[index].name) == 0) {
            scenarios[index].run();
            puts("passed");
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}

/* SplitMix64, so that a seed means the same everywhere. */
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;

    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

#endif
