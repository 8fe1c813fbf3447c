/*
 * A handler serves a path, a socket or a standard stream of an Amphibox sandbox. It is a shared
 * library that defines `amphibox_handler`:
 *
 *     cc -shared -fPIC handler.c -o handler.so
 *
 * It runs in a process of its own inside the sandbox, one function at a time, and may use the C
 * library. Each function gives a negated error number, such as -EACCES, if it fails. Any of them
 * may be null. docs/handlers.md has the rest.
 */
#ifndef AMPHIBOX_HANDLER_H
#define AMPHIBOX_HANDLER_H

#include <sys/types.h>

/* The most bytes that one call of `read` or `write` is given. */
#define AMPHIBOX_HANDLER_TRANSFER_LIMIT 65536

struct amphibox_handler_table {
    /*
     * `name` is a path, "unix:PATH", "tcp:ADDRESS:PORT" or "stream:stdout" and its kin, and lasts
     * only for the call. `flags` has the access mode, O_APPEND and O_TRUNC. `*state` starts as
     * null, and the other functions get what is left there. Gives 0.
     */
    int (*open)(const char *name, int flags, void **state);

    /*
     * Each gives a number of bytes, at most `size`. A read of 0 is the end. After -EAGAIN the
     * program waits, and the function is tried again when any other call has been served.
     */
    ssize_t (*read)(void *state, void *buffer, size_t size);
    ssize_t (*write)(void *state, const void *buffer, size_t size);

    /* Once for each `open` that succeeded, when no process has the file any more. */
    void (*close)(void *state);

    /* As lseek, it gives the new offset. It also serves pread and pwrite. */
    off_t (*seek)(void *state, off_t offset, int whence);
};

#ifdef __cplusplus
extern "C" {
#endif

extern __attribute__((visibility("default"))) const struct amphibox_handler_table amphibox_handler;

#ifdef __cplusplus
}
#endif

#endif
