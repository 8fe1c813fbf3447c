/* How a call reaches a handler's server, and its answer comes back. Neither is believed. */
#include <errno.h>
#include <string.h>

#include "sandbox/handlers/internal.h"
#include "sandbox/memory.h"

/* Linux's MAX_ERRNO. */
#define LAST_ERROR_NUMBER 4095

#define NO_CLOSING (-1)

static void note_progress(struct handler *handler)
{
    handler->progress++;
    wake_all(&handler->progress_changes);
}

void handler_note_closed(struct handler *handler, uint32_t handle)
{
    handler->closed[handle / CLOSED_WORD_BITS] |= UINT64_C(1) << handle % CLOSED_WORD_BITS;
    wake_all(&handler->changes);
}

static int first_closed(const struct handler *handler)
{
    for (size_t index = 0; index < COUNT_OF(handler->closed); index++) {
        if (handler->closed[index] != 0) {
            return (int)index * CLOSED_WORD_BITS + __builtin_ctzll(handler->closed[index]);
        }
    }
    return NO_CLOSING;
}

static int64_t give_closing(struct handler *handler, void *buffer, uint32_t handle)
{
    struct handler_header header = {.operation = HANDLER_CLOSE, .file = handle};

    handler->closed[handle / CLOSED_WORD_BITS] &= ~(UINT64_C(1) << handle % CLOSED_WORD_BITS);
    memcpy(buffer, &header, sizeof header);
    note_progress(handler);
    return sizeof header;
}

static int64_t read_channel(struct file *file, void *buffer, size_t size, int64_t offset)
{
    struct handler *handler = file->object;
    int closing = first_closed(handler);

    (void)offset;
    if (size < sizeof handler->message) {
        return -EINVAL;
    }
    if (closing != NO_CLOSING) {
        return give_closing(handler, buffer, (uint32_t)closing);
    }
    if (handler->state != SERVER_ASKED) {
        return handler->is_dismissed ? 0 : -EAGAIN;
    }
    if (handler->passed != NULL) {
        handler->message.header.option = descriptor_add(file_hold(handler->passed), true);
    }
    size = sizeof handler->message.header + handler->payload_size;
    memcpy(buffer, &handler->message, size);
    handler->state = SERVER_SERVING;
    return (int64_t)size;
}

static bool is_possible(const struct handler_header *asked, int64_t result, size_t payload_size)
{
    bool has_bytes = asked->operation == HANDLER_READ && result > 0;
    int64_t most = asked->operation == HANDLER_SEEK ? INT64_MAX : asked->size;

    return result >= -LAST_ERROR_NUMBER && result <= most &&
           payload_size == (has_bytes ? (size_t)result : 0);
}

static int64_t write_channel(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    struct handler *handler = file->object;
    struct handler_header answer;

    (void)offset;
    if (size < sizeof answer) {
        return -EINVAL;
    }
    memcpy(&answer, buffer, sizeof answer);
    if (handler->state == SERVER_LOADING) {
        if (answer.value != 0) {
            handler_fail(handler, (uint64_t)answer.value % HANDLER_CAUSE_COUNT);
        }
        handler_set_state(handler, SERVER_IDLE);
        return (int64_t)size;
    }
    if ((handler->state != SERVER_SERVING && handler->state != SERVER_ABANDONED) ||
        !is_possible(&handler->message.header, answer.value, size - sizeof answer)) {
        handler_fail(handler, HANDLER_IMPOSSIBLE_RESULT);
    }
    handler->message.header.value = answer.value;
    memcpy(handler->message.bytes, (const char *)buffer + sizeof answer, size - sizeof answer);
    if (answer.value != -EAGAIN) {
        note_progress(handler);
    }
    handler_set_state(handler, handler->state == SERVER_SERVING ? SERVER_ANSWERED : SERVER_IDLE);
    return (int64_t)size;
}

static unsigned poll_channel(struct file *file)
{
    const struct handler *handler = file->object;
    bool has_news = handler->state == SERVER_ASKED || handler->is_dismissed ||
                    first_closed(handler) != NO_CLOSING;

    return WRITE_EVENTS | (has_news ? READ_EVENTS : 0);
}

/* The server has served a socket by itself. */
static int64_t control_channel(struct file *file, uint32_t command, uint64_t argument)
{
    (void)argument;
    if (command != HANDLER_NOTE_PROGRESS) {
        return -ENOTTY;
    }
    note_progress(file->object);
    return 0;
}

static const struct file_operations channel_operations = {
    .name = "[handler]",
    .read = read_channel,
    .write = write_channel,
    .poll = poll_channel,
    .control = control_channel,
};

struct file *channel_create(struct handler *handler)
{
    struct file *file = file_create_unnamed(O_RDWR, 0, &channel_operations);

    if (file != NULL) {
        file->object = handler;
        file->changes = &handler->changes;
    }
    return file;
}

static int await_turn(struct handler *handler)
{
    int error = current_process()->session == handler->id ? -EDEADLK : 0;

    while (error == 0 && handler->state != SERVER_IDLE && !handler->is_dismissed) {
        error = wait_on(&handler->changes, NO_DEADLINE);
    }
    return error == 0 && handler->is_dismissed ? -EIO : error;
}

static int fill_message(struct handler *handler, const struct handler_call *call)
{
    handler->message.header = call->header;
    handler->passed = call->passed;
    handler->payload_size = 0;
    if (call->name != NULL) {
        handler->payload_size = strlen(call->name) + 1;
        memcpy(handler->message.bytes, call->name, handler->payload_size);
    } else if (call->header.operation == HANDLER_WRITE) {
        handler->payload_size = call->header.size;
        return transfer_peek(call->transfer, handler->message.bytes, handler->payload_size);
    }
    return 0;
}

int64_t handler_ask(struct handler *handler, const struct handler_call *call)
{
    int error = await_turn(handler);

    if (error != 0 || (error = fill_message(handler, call)) != 0) {
        return error;
    }
    handler_set_state(handler, SERVER_ASKED);
    while (handler->state != SERVER_ANSWERED) {
        if (handler->state == SERVER_ENDED) {
            return -EIO;
        }
        if (signal_is_fatal()) {
            handler_set_state(handler,
                              handler->state == SERVER_ASKED ? SERVER_IDLE : SERVER_ABANDONED);
            return -EINTR;
        }
        wait_uninterrupted(&handler->changes);
    }
    int64_t result = handler->message.header.value;

    if (result > 0 && call->header.operation == HANDLER_READ) {
        error = transfer_put(call->transfer, handler->message.bytes, (size_t)result);
    } else if (result > 0 && call->header.operation == HANDLER_WRITE) {
        transfer_advance(call->transfer, (size_t)result);
    }
    handler_set_state(handler, SERVER_IDLE);
    return error != 0 ? error : result;
}
