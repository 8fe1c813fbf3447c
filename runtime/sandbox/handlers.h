/* The processes of the user's handlers. The code is in handlers/, and routing.h has its files. */
#ifndef AMPHIBOX_HANDLERS_H
#define AMPHIBOX_HANDLERS_H

#include "sandbox/tasks.h"

/* Once the program is loaded. Returns when every library is, so none fails after the start. */
void handlers_start(void);

/* In each new thread. That of a handler's process executes the server here. */
void handlers_begin_thread(void);

/*
 * In the last thread of any process that ends. The first process waits for the handlers to close
 * their files, and a handler's that ends any sooner ends the sandbox.
 */
void handlers_end_process(const struct process *process);

#endif
