/* Calls that leave the sandbox. docs/boundary.md describes how they cross. */
#ifndef AMPHIBOX_FORWARD_H
#define AMPHIBOX_FORWARD_H

#include "sandbox/machine.h"

struct wait_queue;

/*
 * `words` are the call's arguments in Linux's order, but with a handle for each descriptor and a
 * canonical path for each path. The words of a Constant and of a Base are ignored. A form that
 * creates a descriptor takes its handle as the last word.
 *
 * Each function returns only a result that the form allows, with its outputs checked; any other
 * reply ends the sandbox. Each gives -EINTR only when the thread has a signal to act on.
 */
#define NEW_HANDLE_WORD ARGUMENT_COUNT
#define WORDS(...) ((const uint64_t[ARGUMENT_COUNT + 1]){__VA_ARGS__})
#define POINTER(pointer) ((uintptr_t)(pointer))

/* It keeps the runtime's lock, so the call must not block. Pointers are the runtime's. */
int64_t forward(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1]);

/*
 * May sleep while other threads run, so the caller holds the files whose handles it passes, and no
 * buffer is shared with another thread. A signal cancels the call, unless Linux has already done
 * some of it: then its result is returned, and nothing is lost. Pointers are the runtime's.
 */
int64_t forward_waiting(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1]);

/* The same, but every pointer is the program's, and a bad one gives -EFAULT. */
int64_t forward_program(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1]);

/* The program's pointers, but as with `forward` it keeps the runtime's lock. */
int64_t forward_program_promptly(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1]);

/*
 * For a call that has only numbers and handles, does not block, and whose result nobody needs. It
 * shares the switch of the next request, and is made before that. It goes alone after 10 ms.
 */
void forward_later(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1]);

/* Sends all that is held back. Call it before anything but a request leaves the sandbox. */
void forward_settle(void);

/* Call it before a fault in a copy can need a forwarded call. False at the memory limit. */
bool forward_prepare_nesting(void);

#define FORWARD(name, ...) forward(name, WORDS(__VA_ARGS__))
#define FORWARD_WAITING(name, ...) forward_waiting(name, WORDS(__VA_ARGS__))
#define FORWARD_LATER(name, ...) forward_later(name, WORDS(__VA_ARGS__))
#define FORWARD_PROGRAM(name, ...) forward_program(name, WORDS(__VA_ARGS__))

/* Forwards a call as the program made it, choosing among the forms of its row. May sleep. */
int64_t forward_as_made(uint32_t number, const uint64_t *argument, int64_t private_result);

/* Zero is a watch that is not set. Only `ready` is for its owner to read. */
struct outside_watch {
    short ready; /* what Linux reported, or 0 while the watch is set */
    short events;
    uint32_t handle;
    struct wait_queue *queue;
    struct outside_watch *next;
    struct outside_watch **link;
};

/*
 * Wakes `queue` once, when Linux says that the handle has one of poll's `events`, an error or a
 * hang-up. The watch is then no longer set, so a handle that stays ready costs nothing. Setting a
 * watch that is set replaces it. A handle may have any number of watches, and must have none when
 * it is closed. Neither function exits.
 */
void outside_watch(struct outside_watch *watch, uint64_t handle, int events,
                   struct wait_queue *queue);
void outside_unwatch(struct outside_watch *watch);

/*
 * For the scheduler, when no thread can run. Returns at the deadline, or sooner if a watched handle
 * is ready, a waiting call has its reply or a signal has come, having woken whom that concerns. It
 * may also return for no reason. Neither function sleeps, and neither needs a current thread.
 */
void outside_wait(uint64_t deadline);

/* The same without waiting, for the end of a time slice and for a vCPU that is about to sleep. */
void outside_check(void);

#endif
