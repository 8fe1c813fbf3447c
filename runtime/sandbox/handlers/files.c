/* The files and sockets that a handler serves, as the program has them. */
#include "sandbox/handlers/internal.h"
#include "sandbox/sockets/outlets.h"

struct opening {
    struct handler *handler;

    /* The handler's progress when each direction last gave EAGAIN. */
    uint64_t read_refused_at, write_refused_at;
};

/* Held until their handlers run. */
static struct file *streams[STANDARD_STREAM_COUNT];

static int64_t transfer_once(struct file *file, struct transfer *transfer, bool writes)
{
    struct opening *opening = file->object;
    struct handler_call call = {
        .header = {.operation = writes ? HANDLER_WRITE : HANDLER_READ,
                   .file = file->handle,
                   .size = (uint32_t)smaller(transfer->size, HANDLER_TRANSFER_LIMIT),
                   .value = transfer->offset},
        .transfer = transfer,
    };

    while (transfer->size > 0) {
        uint64_t before = opening->handler->progress;
        int64_t result = handler_ask(opening->handler, &call);

        if (result != -EAGAIN) {
            return result;
        }
        *(writes ? &opening->write_refused_at : &opening->read_refused_at) = before;
        if (!transfer->may_wait) {
            return result;
        }
        if (opening->handler->progress == before && wait_on(file->changes, NO_DEADLINE) != 0) {
            return -EINTR;
        }
    }
    return 0;
}

static int64_t receive_handled(struct file *file, struct transfer *transfer)
{
    return transfer_once(file, transfer, false);
}

static int64_t send_handled(struct file *file, struct transfer *transfer)
{
    int64_t done = 0;
    int64_t result;

    while ((result = transfer_once(file, transfer, true)) > 0) {
        done += result;
    }
    return done > 0 ? done : result;
}

static int64_t seek_handled(struct file *file, int64_t offset, int whence)
{
    const struct opening *opening = file->object;
    struct handler_header header = {
        .operation = HANDLER_SEEK, .file = file->handle, .option = whence, .value = offset};

    /* Another thread may close it meanwhile. */
    file_hold(file);

    int64_t result = handler_ask(opening->handler, &(struct handler_call){.header = header});

    file_drop(file);
    return result;
}

/* The table cannot be asked, so a file counts as ready until it has said otherwise. */
static unsigned poll_handled(struct file *file)
{
    const struct opening *opening = file->object;
    uint64_t progress = opening->handler->progress;

    return (opening->read_refused_at != progress ? READ_EVENTS : 0) |
           (opening->write_refused_at != progress ? WRITE_EVENTS : 0);
}

static void release_handled(struct file *file)
{
    struct opening *opening = file->object;

    handler_note_closed(opening->handler, file->handle);
    runtime_free(opening);
}

static const struct file_operations handled_operations = {
    .name = "handled",
    .receive = receive_handled,
    .send = send_handled,
    .seek = seek_handled,
    .poll = poll_handled,
    .release = release_handled,
};

bool file_is_handled(const struct file *file)
{
    return file->operations == &handled_operations;
}

static int ask_to_open(const struct file *file, enum handler_operation operation, const char *name)
{
    const struct opening *opening = file->object;
    struct handler_call call = {
        .header = {.operation = operation,
                   .file = file->handle,
                   .option = file->flags & (O_ACCMODE | O_APPEND | O_TRUNC)},
        .name = name,
    };

    return (int)handler_ask(opening->handler, &call);
}

/* The server ignores the closing of a file that it has refused to open. */
int handler_open(struct file *file, struct node *node, const struct routed *rule)
{
    struct handler *handler = handler_of(rule);
    struct opening *opening = runtime_allocate(sizeof *opening);
    size_t stream = 0;

    if (opening == NULL) {
        return -ENOMEM;
    }
    opening->handler = handler;
    file->object = opening;
    file->changes = &handler->progress_changes;
    file_open_inside(file, node, &handled_operations);
    if (rule->kind != RULE_STREAM) {
        return ask_to_open(file, HANDLER_OPEN_PATH, rule->name);
    }
    while (strcmp(stream_names[stream], rule->name) != 0) {
        stream++;
    }
    streams[stream] = file_hold(file);
    return 0;
}

void handlers_open_streams(void)
{
    for (unsigned stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        if (streams[stream] == NULL) {
            continue;
        }
        if (ask_to_open(streams[stream], HANDLER_OPEN_STREAM, stream_names[stream]) != 0) {
            sandbox_end(ENDING_STREAM_FAILED, (int)stream);
        }
        file_drop(streams[stream]);
    }
}

/* The server gets the other end, and carries its bytes. So the program has an ordinary socket. */
int handler_connect(struct socket *socket, const struct routed *rule)
{
    struct handler *handler = handler_of(rule);
    struct socket *served = socket_create(socket->family, socket->type, socket->protocol);

    if (served == NULL) {
        return -ENOBUFS;
    }
    served->local = socket->remote;
    served->remote = socket->local;
    served->local_name = socket->remote_name;
    served->credentials = (struct ucred){handler->id, identity.user, identity.group};
    socket->credentials = current_credentials();
    outlets_close(socket);
    sockets_join(socket, served);

    struct handler_call call = {
        .header = {.operation = HANDLER_CONNECT, .file = served->file->handle},
        .passed = served->file,
    };
    int error = (int)handler_ask(handler, &call);

    if (error != 0) {
        socket->state = STATE_UNCONNECTED;
        socket->peer = NULL;
        served->peer = NULL;

        /* If the caller was killed, the server may have its end already. */
        served->is_shut_for_receiving = true;
        served->is_shut_for_sending = true;
        socket_wake(served);
    }
    file_drop(served->file);
    return error;
}
