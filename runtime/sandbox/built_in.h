/* The programs of runtime/built-in/. They are part of the runtime's image, and run in ring 3. */
#ifndef AMPHIBOX_BUILT_IN_H
#define AMPHIBOX_BUILT_IN_H

#include "sandbox/memory.h"
#include "sandbox/nodes.h"

/* built_in.S. Each has whole pages to itself. */
extern const char relay_start[], relay_end[];
extern const char handler_server_start[], handler_server_end[];

/* Makes an empty node the file of one. A program maps its pages by way of the direct map. */
static inline void built_in_fill(struct node *node, const char *start, const char *end)
{
    node->status.st_mode = S_IFREG | (ACCESSPERMS & ~(S_IWUSR | S_IWGRP | S_IWOTH));
    node->status.st_size = end - start;
    node->fixed_bytes = direct_pointer((uintptr_t)start - RUNTIME_BASE);
    node->fixed = true;
    node->measured = true;
}

#endif
