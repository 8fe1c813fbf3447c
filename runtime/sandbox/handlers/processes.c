/* How the handlers' processes start and end. */
#include <errno.h>
#include <string.h>

#include "sandbox/built_in.h"
#include "sandbox/files/internal.h"
#include "sandbox/handlers/internal.h"
#include "sandbox/tasks/internal.h"

static struct handler *handlers[HANDLER_LIMIT];
static unsigned handler_count;

static bool is_out_of_grace;

#define FOR_EACH_HANDLER(name)                                                                     \
    for (struct handler * (name), **place = handlers;                                              \
         place < handlers + handler_count && ((name) = *place) != NULL; place++)

/* A stream needs its handler before the processes are started, so the first use lists them. */
static void list_handlers(void)
{
    const char *libraries[HANDLER_LIMIT];
    unsigned count = handler_count == 0 ? handlers_list(libraries) : 0;

    if (count > HANDLER_LIMIT) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    for (unsigned number = 0; number < count; number++) {
        struct handler *handler = runtime_allocate(sizeof *handler);

        if (handler == NULL) {
            finish(ENDING_OUT_OF_MEMORY, 0);
        }
        handler->library = libraries[number];
        handler->number = number;
        handler->progress = 1;
        handlers[handler_count++] = handler;
    }
}

struct handler *handler_of(const struct routed *rule)
{
    list_handlers();
    FOR_EACH_HANDLER (handler) {
        if (strcmp(handler->library, rule->detail) == 0) {
            return handler;
        }
    }
    finish(ENDING_BAD_MANIFEST, 0);
}

static struct handler *handler_with_id(int id)
{
    FOR_EACH_HANDLER (handler) {
        if (handler->id == id && handler->state != SERVER_ENDED) {
            return handler;
        }
    }
    return NULL;
}

void handler_fail(const struct handler *handler, enum handler_failure cause)
{
    sandbox_end(ENDING_HANDLER_FAILED, (int)(handler->number * HANDLER_CAUSE_COUNT + cause));
}

/* It is nobody's child and has its own session, so the program's waits and jobs pass it by. */
static void fork_server(struct handler *handler)
{
    handler->id = (int)call_fork(NULL);
    if (handler->id < 0) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    struct process *process = process_find(handler->id);

    process->parent = NULL;
    process->group = process->id;
    process->session = process->id;
}

void handlers_start(void)
{
    list_handlers();
    FOR_EACH_HANDLER (handler) {
        /* A signal that ended the launcher at once would leave its files unclosed. */
        signals_watch_outside(OUTSIDE_SIGNALS, 0);
        fork_server(handler);
    }
    FOR_EACH_HANDLER (handler) {
        while (handler->state == SERVER_FORKED || handler->state == SERVER_LOADING) {
            wait_uninterrupted(&handler->changes);
        }
    }
    handlers_open_streams();
}

/* The server puts /dev/null in the place of each stream that is closed. */
static bool arrange_descriptors(struct handler *handler)
{
    struct file *channel = channel_create(handler);

    for (uint64_t stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        const struct file *file = descriptor_file(stream);

        if (stream == 0 || file == NULL || file_is_handled(file)) {
            descriptor_close(stream);
        }
    }
    call_close_range(WORDS(HANDLER_CHANNEL, UINT32_MAX, 0));
    if (channel == NULL) {
        return false;
    }
    descriptor_duplicate(channel, HANDLER_CHANNEL, false);
    file_drop(channel);
    return true;
}

void handlers_begin_thread(void)
{
    struct handler *handler = handler_with_id(current_process()->id);

    if (handler == NULL || handler->state != SERVER_FORKED) {
        return;
    }
    struct node *server = node_create(S_IFREG);
    int error = -ENOMEM;

    handler->state = SERVER_LOADING;
    if (server != NULL && arrange_descriptors(handler)) {
        built_in_fill(server, handler_server_start, handler_server_end);
        error = execute_built_in(server, "/amphibox-handler", handler->library);
    }
    if (error != 0) {
        handler_fail(handler, error == -ENOMEM ? HANDLER_OUT_OF_MEMORY : HANDLER_NOT_STARTED);
    }
}

static void end_grace(struct alarm *alarm)
{
    (void)alarm;
    is_out_of_grace = true;
    thread_wake(first_process->threads);
}

/* The sandbox has ended for all but the handlers and what they have started. */
static void dismiss_handlers(void)
{
    struct alarm grace = {.ring = end_grace};

    FOR_EACH_PROCESS (process) {
        if (process->threads != NULL && handler_with_id(process->session) == NULL) {
            process_kill(process, ENDING_SIGNAL, SIGKILL);
        }
    }
    alarm_set(&grace, clock_after(HANDLER_GRACE_SECONDS * (uint64_t)NANOSECONDS_PER_SECOND));
    FOR_EACH_HANDLER (handler) {
        handler->is_dismissed = true;
        wake_all(&handler->changes);
        while (handler->state != SERVER_ENDED) {
            if (is_out_of_grace) {
                handler_fail(handler, HANDLER_STUCK);
            }
            wait_uninterrupted(&handler->changes);
        }
    }
    alarm_cancel(&grace);
}

void handlers_end_process(const struct process *process)
{
    struct handler *handler = handler_with_id(process->id);

    if (process == first_process && handler_count > 0) {
        dismiss_handlers();
    }
    if (handler == NULL) {
        return;
    }
    if (process->ending == ENDING_SIGNAL) {
        int number = process->code < HANDLER_CAUSE_COUNT ? process->code : 0;

        sandbox_end(ENDING_HANDLER_KILLED, (int)handler->number * HANDLER_CAUSE_COUNT + number);
    }
    if (process->ending != ENDING_EXIT) {
        handler_fail(handler, HANDLER_OUT_OF_MEMORY);
    }
    if (!handler->is_dismissed || process->code != 0) {
        handler_fail(handler, HANDLER_EXITED);
    }
    handler_set_state(handler, SERVER_ENDED);
}
