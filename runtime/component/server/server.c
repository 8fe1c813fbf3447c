/*
 * amphibox-component LANES LIBRARY [SHIM...]
 *
 * The program of a component. It has a thread for each lane, which calls what the host names. It
 * shares its process with the library, so the host trusts it no more than that.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/component.h"
#include "component/server/callbacks.h"

_Static_assert(CALLBACK_STUB_COUNT == CALLBACK_LIMIT, "each callback has a stub");
_Static_assert(ORDER_WORD_LIMIT == 16, "call_function passes them all");

#define RETURNED 0

/* The System V ABI lets a function be given more integers than it takes, be it variadic or not. */
typedef uint64_t any_function(uint64_t first, ...);

static char **names;
static void **libraries;
static size_t loaded_count;

/* It leaves errno alone, which a library may expect to last from one call to the next. */
static long ask_runtime(long number, uint64_t first, const void *second)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    if (number < 0) {
        abort();
    }
    return number;
}

static uint64_t load(uint64_t index)
{
    static char complaint[SERVER_COMPLAINT_SIZE];

    libraries[index] = dlopen(names[index], RTLD_NOW | RTLD_GLOBAL);
    if (libraries[index] == NULL) {
        snprintf(complaint, sizeof complaint, "%s", dlerror());
        return (uintptr_t)complaint;
    }
    loaded_count = index + 1;
    return 0;
}

static uint64_t find(const char *name)
{
    void *found = NULL;

    for (size_t index = loaded_count; found == NULL && index-- > 0;) {
        found = dlsym(libraries[index], name);
    }
    return (uintptr_t)found;
}

static uint64_t call_function(uint64_t target, const uint64_t *word)
{
    switch (target) {
    case SERVER_LOAD:
        return load(word[0]);
    case SERVER_FIND:
        return find((const char *)word[0]);
    case SERVER_ALLOCATE:
        return (uintptr_t)calloc(1, word[0]);
    case SERVER_FREE:
        free((void *)word[0]);
        return 0;
    case SERVER_CALLBACK:
        return (uintptr_t)callback_stubs[word[0]];
    case SERVER_EXIT:
        exit(EXIT_SUCCESS);
    case 0:
        abort();
    default:
        return ((any_function *)target)(word[0], word[1], word[2], word[3], word[4], word[5],
                                        word[6], word[7], word[8], word[9], word[10], word[11],
                                        word[12], word[13], word[14], word[15]);
    }
}

/* Serves calls until the host returns from a callback, which on the outermost level is never. */
static uint64_t serve(uint64_t event, struct server_order *order)
{
    while (ask_runtime(COMPONENT_EXCHANGE, event, order) == ORDER_CALL) {
        order->words[0] = call_function(order->target, order->words);
        event = RETURNED;
    }
    return order->target;
}

uint64_t call_back(uint64_t number, const uint64_t *arguments)
{
    struct server_order order = {0};

    memcpy(order.words, arguments, OUTCOME_WORDS * sizeof *arguments);
    return serve(number + 1, &order);
}

static void *serve_lane(void *lane)
{
    ask_runtime(COMPONENT_JOIN, (uintptr_t)lane, NULL);
    serve(RETURNED, &(struct server_order){0});
    abort();
}

int main(int count, char **words)
{
    names = words + 2;
    libraries = calloc((size_t)count, sizeof *libraries);
    if (count < 3 || libraries == NULL) {
        return EXIT_FAILURE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (uintptr_t lane = 1; lane < strtoul(words[1], NULL, 0); lane++) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, serve_lane, (void *)lane) != 0) {
            return EXIT_FAILURE;
        }
    }
    serve_lane(0);
}
