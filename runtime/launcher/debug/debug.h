/* The launcher's side of --trace and --gdb. All that it hears of the sandbox may be a lie. */
#ifndef AMPHIBOX_LAUNCHER_DEBUG_H
#define AMPHIBOX_LAUNCHER_DEBUG_H

#include "common/debug.h"
#include "launcher/launcher.h"

/* conversation.c: only the code that handles an event can give orders. */

struct answer {
    int64_t result;
    size_t size;
    const char *bytes; /* until the next order */
};

/* `bytes` is null, or has `size` bytes for the order. */
struct answer debug_order(enum order_kind kind, uint32_t thread, uint64_t address, size_t size,
                          const void *bytes);

/* Returns how many bytes could be read, at most DEBUG_BYTES_LIMIT. */
size_t debug_read(uint32_t thread, void *destination, uint64_t address, size_t size);

/* gdb.c */

void gdb_start(uint16_t chosen_port);
void gdb_event(const struct debug_event *event);

/* learn.c */

void learn_start(const char *path);
void learn_event(const struct debug_event *event);

/* trace.c */

void trace_event(const struct debug_event *event);

#endif
