/* What a sandbox tells an observer. These functions send nothing unless its manifest asks. */
#ifndef AMPHIBOX_DEBUG_H
#define AMPHIBOX_DEBUG_H

#include "common/debug.h"
#include "sandbox/machine.h"

/* Ends the sandbox if its manifest asks for debugging and the hypervisor's flag is not set. */
void debug_start(void);

/* While it is false, the hooks for calls, traps and pauses do nothing and can be passed over. */
extern bool is_observed;

/* For --stats. */
extern uint64_t call_counts[FIRST_SERVICE];

/* None of these sleeps. */
void debug_call(uint32_t number, const uint64_t *argument);
void debug_return(uint32_t number, const uint64_t *argument, int64_t result);
void debug_denial(enum denial denial, const char *subject);
void debug_use(enum path_use use, const char *path);
void debug_process_end(enum ending ending, int code);

/* The current thread is about to act on a signal. False if it is to discard it instead. */
bool debug_signal(const siginfo_t *information);

/* On each entry. True if it was a breakpoint or a step of gdb's, which the program does not see. */
bool debug_takes_trap(struct registers *registers);

/* Before signals are delivered. Sleeps while gdb lets only another thread run. */
void debug_hold(void);

/* After that. True if gdb has had the thread, which must then prepare its return anew. */
bool debug_pause(void);

#endif
