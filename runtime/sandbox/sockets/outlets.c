/* A socket's way out. Linux's socket never blocks: the scheduler's poll says when it is ready. */
#include "sandbox/sockets/outlets.h"

#define WATCHED_EVENTS (READ_EVENTS | WRITE_EVENTS | POLLRDHUP)

/* The outlet's own file has no descriptor, so nothing is ever done to it but closing. */
static const struct file_operations outlet_operations = {.name = "socket"};

/* Linux reports an error or a hang-up whether asked or not, so after one it is not asked. */
static void watch(struct outlet *outlet)
{
    const struct socket *socket = outlet->socket;
    bool is_connection = socket->type == SOCK_STREAM && !outlet->is_bound;
    unsigned events = (is_connection ? WATCHED_EVENTS : READ_EVENTS) & ~outlet->ready;

    if (events == 0 || (outlet->ready & FINAL_EVENTS) != 0) {
        outside_unwatch(&outlet->watch);
    } else {
        outside_watch(&outlet->watch, file_handle(outlet->file), (int)events, &outlet->answers);
    }
}

static void note_events(struct outlet *outlet, unsigned ready)
{
    bool has_news = (ready & ~outlet->ready) != 0;

    outlet->ready = ready;
    watch(outlet);
    if (has_news) {
        socket_wake(outlet->socket);
    }
}

static void take_answer(struct watcher *watcher)
{
    struct outlet *outlet = CONTAINER_OF(watcher, struct outlet, watcher);

    note_events(outlet, outlet->ready | (uint16_t)outlet->watch.ready);
}

void outlet_forget(struct outlet *outlet, unsigned events, bool is_certain)
{
    outlet->ready &= ~events;
    outlet->is_unknown |= !is_certain;
    watch(outlet);
}

/* Takes over a file whose handle a form has just created. */
static void attach(struct socket *socket, struct outlet *outlet, struct file *file, int family)
{
    file_open_forwarded(file, &outlet_operations);
    *outlet = (struct outlet){
        .next = socket->outlets,
        .socket = socket,
        .file = file,
        .family = family,
        .watcher.notify = take_answer,
    };
    watcher_add(&outlet->answers, &outlet->watcher);
    socket->outlets = outlet;
}

static void close_first(struct socket *socket)
{
    struct outlet *outlet = socket->outlets;

    socket->outlets = outlet->next;
    outside_unwatch(&outlet->watch);
    file_drop(outlet->file);
    runtime_free(outlet);
}

void outlets_close(struct socket *socket)
{
    const struct linger *linger = &socket->options.linger;

    /* Any other lingering would make the whole sandbox wait. */
    if (socket->outlets != NULL && socket_is_tcp(socket) && linger->l_onoff != 0 &&
        linger->l_linger == 0) {
        FORWARD(FORM_SET_LINGER, file_handle(socket->outlets->file), 0, SO_LINGER, POINTER(linger));
    }
    while (socket->outlets != NULL) {
        close_first(socket);
    }
}

static void abandon(struct outlet *outlet, struct file *file)
{
    runtime_free(outlet);
    if (file != NULL) {
        file_drop(file);
    }
}

static enum form_name socket_form(int family, int type)
{
    if (family == AF_INET) {
        return type == SOCK_STREAM ? FORM_SOCKET_TCP : FORM_SOCKET_UDP;
    }
    if (family == AF_INET6) {
        return type == SOCK_STREAM ? FORM_SOCKET_TCP6 : FORM_SOCKET_UDP6;
    }
    return FORM_SOCKET_UNIX;
}

int outlet_open(struct socket *socket, enum form_name form, const struct name *name)
{
    struct outlet *outlet = runtime_allocate(sizeof *outlet);
    struct file *file = outlet != NULL ? file_create(O_RDWR, S_IFSOCK, NULL) : NULL;
    int family = name->address.any.sa_family;
    int error = file == NULL ? -ENOBUFS : -EACCES;

    if (file != NULL && outlet_route(file, name, form == FORM_BIND)) {
        error = (int)FORWARD(socket_form(family, socket->type),
                             (uint64_t)family, [NEW_HANDLE_WORD] = file_handle(file));
    }
    if (error != 0) {
        abandon(outlet, file);
        return error;
    }
    attach(socket, outlet, file, family);
    options_forward(socket, file);
    outlet->is_bound = form == FORM_BIND;
    outlet->is_unknown = form == FORM_CONNECT;
    error = (int)FORWARD(form, file_handle(file), POINTER(&name->address), name->length);
    if (error != 0 && (error != -EINPROGRESS || form == FORM_BIND || !socket_is_tcp(socket))) {
        close_first(socket);
        return error == -EINPROGRESS ? -EIO : error;
    }
    if (form != FORM_BIND || socket->type == SOCK_DGRAM) {
        watch(outlet);
    }
    return error;
}

int outlet_listen(struct socket *socket, int backlog)
{
    int error = (int)FORWARD(FORM_LISTEN, file_handle(socket->outlets->file), (uint64_t)backlog);

    if (error == 0) {
        watch(socket->outlets);
    }
    return error;
}

int outlet_connect(struct socket *socket, const struct name *name)
{
    int error = socket->outlets != NULL ? -EINVAL : outlet_open(socket, FORM_CONNECT, name);

    if (error == 0 || error == -EINPROGRESS) {
        socket->state = error == 0 ? STATE_CONNECTED : STATE_CONNECTING;
    }
    return error;
}

void outlet_shut_down(struct socket *socket, int how)
{
    if (socket->outlets != NULL && socket->state == STATE_CONNECTED) {
        FORWARD(FORM_SHUTDOWN, file_handle(socket->outlets->file), (uint64_t)how);
    }
}

static int take_error(struct outlet *outlet)
{
    uint32_t length = sizeof(int);
    int error = 0;

    if (FORWARD(FORM_GET_ERROR, file_handle(outlet->file), 0, SO_ERROR, POINTER(&error),
                POINTER(&length)) != 0) {
        error = EIO;
    }
    outlet_forget(outlet, POLLERR, true);
    return (unsigned)error <= LAST_ERROR ? error : EIO;
}

static void settle_connection(struct socket *socket)
{
    int error = (socket->outlets->ready & FINAL_EVENTS) != 0 ? take_error(socket->outlets) : 0;

    socket->state = STATE_CONNECTED;
    if (error == ECONNRESET || error == EPIPE) {
        /* It was made, and what came before the reset can still be read. */
        socket->error = error;
    } else if (error != 0) {
        outlets_close(socket);
        stream_break(socket, error);
    }
}

unsigned outlets_poll(struct socket *socket)
{
    unsigned events = 0;

    for (struct outlet *outlet = socket->outlets; outlet != NULL; outlet = outlet->next) {
        if (outlet->is_unknown) {
            outlet->is_unknown = false;
            note_events(outlet, file_poll(outlet->file, WATCHED_EVENTS));
        }
        events |= outlet->ready;
    }
    if (socket->state == STATE_CONNECTING && events != 0) {
        settle_connection(socket);
    }
    return socket->outlets != NULL ? events : 0;
}

void outlets_collect_error(struct socket *socket)
{
    outlets_poll(socket);
    for (struct outlet *outlet = socket->outlets; outlet != NULL; outlet = outlet->next) {
        if (socket->error == 0 && (outlet->ready & POLLERR) != 0) {
            socket->error = take_error(outlet);
        }
    }
}

/* The address is rebuilt from its host and port, so nothing else of Linux's reaches the program. */
struct endpoint outlet_endpoint(const struct outlet *outlet, const struct name *name,
                                enum form_name form)
{
    struct endpoint endpoint;

    if (name->address.any.sa_family != outlet->family ||
        !endpoint_of(&name->address, name->length, &endpoint)) {
        finish(ENDING_IMPOSSIBLE_REPLY, form);
    }
    return endpoint;
}

void outlet_learn_name(struct socket *socket)
{
    struct name name = {.length = sizeof name.address.inet6};

    if (FORWARD(FORM_GETSOCKNAME, file_handle(socket->outlets->file), POINTER(&name.address),
                POINTER(&name.length)) == 0) {
        socket->local = outlet_endpoint(socket->outlets, &name, FORM_GETSOCKNAME);
    }
}

int outlet_accept(struct socket *listener)
{
    struct outlet *listening = listener->outlets;
    struct outlet *outlet = runtime_allocate(sizeof *outlet);
    struct file *file = outlet != NULL ? file_create(O_RDWR, S_IFSOCK, NULL) : NULL;
    struct name name = {.length = sizeof name.address.inet6};
    int error =
        file == NULL
            ? -ENFILE
            : (int)FORWARD(FORM_ACCEPT4, file_handle(listening->file), POINTER(&name.address),
                           POINTER(&name.length), [NEW_HANDLE_WORD] = file_handle(file));

    outlet_forget(listening, READ_EVENTS, error == -EAGAIN);
    if (error != 0) {
        abandon(outlet, file);
        return error == -EAGAIN ? 0 : error;
    }
    file_route_like(file, listening->file);

    struct endpoint peer = socket_is_tcp(listener) ? outlet_endpoint(listening, &name, FORM_ACCEPT4)
                                                   : (struct endpoint){0};
    bool is_feigned = socket_is_tcp(listener) && endpoint_is_kept_in(&peer);
    struct socket *socket = is_feigned ? NULL : backlog_add(listener);

    if (socket == NULL) {
        file_open_forwarded(file, &outlet_operations);
        abandon(outlet, file);
        return is_feigned ? 0 : -ENFILE;
    }
    attach(socket, outlet, file, listening->family);
    outlet->ready = WRITE_EVENTS;
    watch(outlet);
    socket->remote_name = NO_NAME;
    socket->remote = peer;
    return 0;
}
