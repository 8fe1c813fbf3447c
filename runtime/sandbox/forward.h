/* Calls that leave the sandbox. */
#ifndef AMPHIBOX_FORWARD_H
#define AMPHIBOX_FORWARD_H

#include "sandbox/machine.h"

/*
 * `words` are the call's arguments in Linux's order, but with a handle for each descriptor, a
 * canonical path for each path, and pointers into the runtime's own memory. Those that the launcher
 * supplies are ignored. A form that creates a descriptor takes its handle as the last word.
 *
 * Returns only a result that the form allows, with its outputs checked; any other reply ends the
 * sandbox. Gives -EINTR only when the program has a signal to act on.
 */
#define NEW_HANDLE_WORD ARGUMENT_COUNT

int64_t forward(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1]);

#define FORWARD(name, ...) forward(name, (const uint64_t[ARGUMENT_COUNT + 1]){__VA_ARGS__})
#define POINTER(pointer) ((uintptr_t)(pointer))

/*
 * Forwards a call as the program made it, choosing among the forms of its row. Those may take only
 * scalars, descriptors and structures.
 */
int64_t forward_as_made(uint32_t number, const uint64_t *argument, int64_t private_result);

#endif
