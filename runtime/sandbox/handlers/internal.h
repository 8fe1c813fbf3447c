/*
 * A handler's library never runs in ring 0. Its server, runtime/built-in/handler_server.c, is a
 * process that has a channel to the runtime. One call at a time passes through `message`.
 */
#ifndef AMPHIBOX_HANDLERS_INTERNAL_H
#define AMPHIBOX_HANDLERS_INTERNAL_H

#include "common/handlers.h"
#include "sandbox/files.h"
#include "sandbox/handlers.h"
#include "sandbox/routing.h"

#define CLOSED_WORD_BITS 64

enum handler_state {
    SERVER_FORKED,
    SERVER_LOADING,
    SERVER_IDLE,
    SERVER_ASKED,
    SERVER_SERVING,
    SERVER_ABANDONED, /* it is serving a caller that was killed */
    SERVER_ANSWERED,
    SERVER_ENDED,
};

struct handler {
    const char *library;
    unsigned number;
    int id; /* of its process, and of that one's session */
    enum handler_state state;
    bool is_dismissed;
    struct wait_queue changes;

    /* It counts the calls that did not give EAGAIN. Any of them may have made a file ready. */
    uint64_t progress;
    struct wait_queue progress_changes;

    /*
     * Closing cannot sleep or fail, so it only sets the handle's bit. The server hears of these
     * before the next call, which may be for another file with that handle.
     */
    uint64_t closed[HANDLE_LIMIT / CLOSED_WORD_BITS];

    struct file *passed; /* for HANDLER_CONNECT; the caller holds it */
    size_t payload_size;
    struct handler_message message;
};

struct handler_call {
    struct handler_header header;
    const char *name;          /* to open */
    struct transfer *transfer; /* to read or write; it is advanced by the result */
    struct file *passed;
};

/* processes.c */

struct handler *handler_of(const struct routed *rule);
_Noreturn void handler_fail(const struct handler *handler, enum handler_failure cause);

/* channel.c */

/* Null at the memory limit. */
struct file *channel_create(struct handler *handler);

/* Once the server has the call, only a signal that kills the caller ends the wait. */
int64_t handler_ask(struct handler *handler, const struct handler_call *call);
void handler_note_closed(struct handler *handler, uint32_t handle);

static inline void handler_set_state(struct handler *handler, enum handler_state state)
{
    handler->state = state;
    wake_all(&handler->changes);
}

/* files.c */

bool file_is_handled(const struct file *file);

/* Tells the handlers of the standard streams, which were opened before they ran. */
void handlers_open_streams(void);

#endif
