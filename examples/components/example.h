/* What the examples share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <amphibox/component.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define STATUS_BAD_INPUT 1
#define STATUS_COMPONENT_FAILED 2

static inline void check(enum amphibox_status status)
{
    if (status != AMPHIBOX_SUCCESS) {
        errx(STATUS_COMPONENT_FAILED, "%s", amphibox_error());
    }
}

/* `shim` may be null. */
static inline struct amphibox_component *open_library(const char *name, const char *shim)
{
    const char *const shims[] = {shim, NULL};
    struct amphibox_options options = AMPHIBOX_OPTIONS;
    struct amphibox_component *component = NULL;

    options.memory_limit = 256 << 20;
    options.time_limit = 60000;
    options.threads = 1;
    options.shims = shims;
    check(amphibox_open(name, &options, &component));
    return component;
}

static inline void write_out(const void *bytes, size_t size)
{
    if (fwrite(bytes, 1, size, stdout) != size || fflush(stdout) != 0) {
        err(STATUS_BAD_INPUT, "standard output");
    }
}

#endif
