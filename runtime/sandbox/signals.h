/* Signals: from the program's faults, from itself, and the few that Linux may send. */
#ifndef AMPHIBOX_SIGNALS_H
#define AMPHIBOX_SIGNALS_H

#include "sandbox/machine.h"

#define NO_CALL INT64_C(-1)

/* The kernel's layout, which is not the C library's. */
struct action {
    uint64_t handler;
    uint64_t flags;
    uint64_t restorer;
    uint64_t mask;
};

/* signals.c */

/* `code` is siginfo's. */
void signal_send(int number, int code);

/* A fault cannot be blocked or ignored: without a handler to run it ends the program. */
void signal_fault(int number, int code, uint64_t address);

void signals_arrive(uint64_t from_linux);
void signals_on_timer(void);

/* Whether a call that would block should give EINTR instead. */
bool signal_is_ready(void);

/* Until the current call returns, as ppoll does. A null `address` changes nothing. */
int signals_block_for_call(uint64_t address, uint64_t size);

/* Blocks until a signal is ready, and gives -EINTR. */
int64_t signal_await(void);

/* Acts on ready signals. `interrupted_call` is the number of one that gave EINTR, or NO_CALL. */
void signals_deliver(struct registers *registers, int64_t interrupted_call);

/* signal_frame.c: both return false if the program's stack is unusable. */

bool signal_frame_push(struct registers *registers, const struct action *action,
                       const siginfo_t *information, uint64_t old_mask);
bool signal_frame_pop(struct registers *registers, uint64_t *mask);

#endif
