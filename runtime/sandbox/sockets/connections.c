/* Making and shutting connections. */
#include "sandbox/sockets/outlets.h"

/* Linux's own default for net.core.somaxconn. */
#define BACKLOG_LIMIT 4096

/* Nothing says when a Unix server outside has room again in its backlog. */
#define RETRY_NANOSECONDS (UINT64_C(10) * NANOSECONDS_PER_MILLISECOND)

void sockets_join(struct socket *first, struct socket *second)
{
    first->state = STATE_CONNECTED;
    first->peer = second;
    first->remote_name = second->local_name;
    first->peer_credentials = second->credentials;
    second->state = STATE_CONNECTED;
    second->peer = first;
    second->remote_name = first->local_name;
    second->peer_credentials = first->credentials;
}

struct socket *backlog_add(struct socket *listener)
{
    struct socket *socket = socket_create(listener->family, listener->type, listener->protocol);

    if (socket == NULL) {
        return NULL;
    }
    socket->state = STATE_CONNECTED;
    socket->options = listener->options;
    socket->local = listener->local;
    socket->local_name = listener->local_name;
    socket->credentials = listener->credentials;
    *(listener->waiting_count++ > 0 ? &listener->last_waiting->next_waiting
                                    : &listener->first_waiting) = socket;
    listener->last_waiting = socket;
    socket_wake(listener);
    return socket;
}

static struct socket *backlog_take(struct socket *listener)
{
    struct socket *socket = listener->first_waiting;

    listener->first_waiting = socket->next_waiting;
    listener->waiting_count--;
    relieve_congestion(listener);
    return socket;
}

void backlog_clear(struct socket *listener)
{
    while (listener->waiting_count > 0) {
        struct socket *socket = backlog_take(listener);

        if (socket->peer != NULL) {
            socket->peer->error = ECONNRESET;
        }
        socket->options.linger = (struct linger){.l_onoff = 1};
        file_drop(socket->file);
    }
}

static int64_t start_listening(struct socket *socket, const uint64_t *argument)
{
    unsigned backlog = (unsigned)smaller((uint32_t)argument[1], BACKLOG_LIMIT);
    int error = 0;

    if (socket->type == SOCK_DGRAM) {
        return -EOPNOTSUPP;
    }
    if (socket->state != STATE_UNCONNECTED && socket->state != STATE_LISTENING) {
        return -EINVAL;
    }
    if (socket->family != AF_UNIX) {
        error = port_prepare_listening(socket);
    } else if (socket->local_name.length == LOCAL_PATH_OFFSET) {
        error = -EINVAL;
    }
    if (error == 0 && socket->outlets != NULL) {
        error = outlet_listen(socket, (int)backlog);
    }
    if (error == 0) {
        socket->state = STATE_LISTENING;
        socket->backlog = backlog;
        socket->credentials = current_credentials();
        relieve_congestion(socket);
    }
    return error;
}

int64_t call_listen(const uint64_t *argument)
{
    return with_socket(argument, start_listening);
}

static int await_client(struct socket *listener)
{
    struct message waiting = {0};
    int error = 0;

    while (error == 0 && listener->waiting_count == 0) {
        if (listener->state != STATE_LISTENING) {
            return listener->type == SOCK_DGRAM ? -EOPNOTSUPP : -EINVAL;
        }
        error = listener->outlets != NULL ? outlet_accept(listener) : 0;
        if (error == 0 && listener->waiting_count == 0) {
            error = socket_await(listener, &waiting, listener->options.receive_timeout);
        }
    }
    return error;
}

static void remote_name_of(const struct socket *socket, struct name *name)
{
    if (socket->family == AF_UNIX) {
        *name = socket->remote_name;
    } else {
        name_of_endpoint(name, &socket->remote, socket->family);
    }
}

static int64_t accept_client(struct socket *listener, const uint64_t *argument)
{
    int flags = (int)argument[3];
    int error = descriptor_find(0) < 0 ? -EMFILE : await_client(listener);

    if (error != 0) {
        return error;
    }
    struct socket *socket = backlog_take(listener);
    struct name name;

    remote_name_of(socket, &name);
    error = argument[1] != 0 ? name_write(&name, argument[1], argument[2]) : 0;
    if (error != 0) {
        file_drop(socket->file);
        return error;
    }
    socket->file->flags |= flags & SOCK_NONBLOCK;
    return descriptor_add(socket->file, (flags & SOCK_CLOEXEC) != 0);
}

int64_t call_accept4(const uint64_t *argument)
{
    if (((int)argument[3] & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) != 0) {
        return -EINVAL;
    }
    return with_socket(argument, accept_client);
}

int64_t call_accept(const uint64_t *argument)
{
    return call_accept4(WORDS(argument[0], argument[1], argument[2], 0));
}

static int connect_to_listener(struct socket *socket, struct socket *listener)
{
    struct socket *server = backlog_add(listener);

    if (server == NULL) {
        return -ENOBUFS;
    }
    outlets_close(socket);
    socket->credentials = current_credentials();
    server->local = socket->remote;
    server->remote = socket->local;
    sockets_join(socket, server);
    return 0;
}

static int connect_by_rule(struct socket *socket, const struct name *name)
{
    struct routed rule;

    return routed_of(route_find(RULE_UNIX, name->address.local.sun_path), &rule)
               ? handler_connect(socket, &rule)
               : outlet_connect(socket, name);
}

static int try_local(struct socket *socket, const struct name *name, bool *is_outside)
{
    struct socket *listener = NULL;
    struct name outside;
    int error = local_find(socket, name, &listener, &outside);

    if (error != 0 || socket->state != STATE_UNCONNECTED) {
        if (error == 0) {
            error = socket->state == STATE_LISTENING ? -EINVAL : -EISCONN;
        }
        return error;
    }
    *is_outside = listener == NULL;
    if (*is_outside) {
        socket->remote_name = outside;
        return socket->type == SOCK_STREAM ? connect_by_rule(socket, &outside) : -EPROTOTYPE;
    }
    if (listener->state != STATE_LISTENING || listener->is_shut_for_receiving) {
        return -ECONNREFUSED;
    }
    if (listener->waiting_count > listener->backlog) {
        note_congestion(socket, listener);
        return -EAGAIN;
    }
    return connect_to_listener(socket, listener);
}

static int connect_local(struct socket *socket, const struct name *name)
{
    struct message waiting = {0};

    for (;;) {
        bool is_outside = false;
        int error = try_local(socket, name, &is_outside);

        if (error != -EAGAIN || (socket->file->flags & O_NONBLOCK) != 0) {
            return error;
        }
        if (is_outside) {
            error = thread_sleep(clock_after(RETRY_NANOSECONDS)) == -EINTR ? -EINTR : 0;
        } else {
            error = socket_await(socket, &waiting, socket->options.send_timeout);
        }
        if (error != 0) {
            return error;
        }
    }
}

/* After 0 the socket's state says how it went. */
static int start_tcp(struct socket *socket, const struct name *name)
{
    struct endpoint destination;
    int error = port_destination(socket, name, &destination);

    if (error == 0) {
        error = port_choose(socket);
    }
    if (error != 0) {
        return error;
    }
    struct endpoint source = port_source(socket, &destination);
    struct socket *listener = port_receiver(IPPROTO_TCP, &source, &destination);
    uint64_t route = server_route(&destination);
    struct routed rule;

    socket->remote = destination;
    if (route_target(route) == TO_HANDLER && routed_of(route, &rule)) {
        socket->local = source;
        return handler_connect(socket, &rule);
    }
    if (listener != NULL) {
        socket->local = source;
        return connect_to_listener(socket, listener);
    }
    if (route_target(route) == TO_LINUX) {
        struct name outside;

        outlets_close(socket);
        name_of_endpoint(&outside, &destination,
                         endpoint_is_inet(&destination) ? AF_INET : AF_INET6);
        error = outlet_connect(socket, &outside);
        return error == -EINPROGRESS ? 0 : error;
    }
    deny_endpoint(DENIAL_CONNECT, &destination);
    if (!endpoint_is_loopback(&destination) && route == TO_NOTHING) {
        return -ENETUNREACH;
    }
    stream_break(socket, ECONNREFUSED);
    return 0;
}

static void disconnect(struct socket *socket)
{
    socket->state = STATE_UNCONNECTED;
    socket->is_shut_for_receiving = false;
    socket->is_shut_for_sending = false;
    socket->has_received_end = false;
    socket_wake(socket);
}

static int finish_tcp(struct socket *socket, int if_unfinished)
{
    struct message waiting = {0};

    outlets_poll(socket);
    while (socket->state == STATE_CONNECTING) {
        int error = socket_await(socket, &waiting, socket->options.send_timeout);

        if (error != 0) {
            return error == -EAGAIN ? if_unfinished : error;
        }
        outlets_poll(socket);
    }
    socket->is_connection_unreported = false;
    if (socket->state != STATE_BROKEN) {
        return 0;
    }
    outlets_close(socket);
    disconnect(socket);
    return socket->error != 0 ? socket_take_error(socket) : -ECONNABORTED;
}

static int connect_tcp(struct socket *socket, const struct name *name)
{
    if (socket->is_connection_unreported) {
        return finish_tcp(socket, -EALREADY);
    }
    int error = socket->state == STATE_UNCONNECTED ? start_tcp(socket, name) : -EISCONN;

    if (error != 0) {
        return error;
    }
    socket->is_connection_unreported = true;
    return (socket->file->flags & O_NONBLOCK) != 0 ? -EINPROGRESS
                                                   : finish_tcp(socket, -EINPROGRESS);
}

static int64_t connect_socket(struct socket *socket, const uint64_t *argument)
{
    struct name name;
    int error = name_read(&name, argument[1], (int)argument[2]);

    if (error != 0) {
        return error;
    }
    if (socket->type == SOCK_DGRAM) {
        error = datagram_connect(socket, &name);
    } else {
        error = (socket_is_tcp(socket) ? connect_tcp : connect_local)(socket, &name);
    }
    socket_wake(socket);
    return error;
}

int64_t call_connect(const uint64_t *argument)
{
    return with_socket(argument, connect_socket);
}

/* As Linux has it once both sides of a TCP connection have ended. */
static bool is_connected(struct socket *socket)
{
    if (socket->state == STATE_CONNECTING) {
        outlets_poll(socket);
    }
    return socket->state == STATE_CONNECTED &&
           !(socket_is_tcp(socket) && socket->has_received_end && socket->is_shut_for_sending);
}

static int64_t shut_down(struct socket *socket, const uint64_t *argument)
{
    int how = (int)argument[1];
    int error = socket->family == AF_UNIX || is_connected(socket) ? 0 : -ENOTCONN;

    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR) {
        return -EINVAL;
    }
    if (socket->state == STATE_LISTENING) {
        if (how != SHUT_WR) {
            outlets_close(socket);
            backlog_clear(socket);
            disconnect(socket);
        }
        return 0;
    }
    if (error != 0 && socket_is_tcp(socket)) {
        return error;
    }
    socket->is_shut_for_receiving |= how != SHUT_WR;
    socket->is_shut_for_sending |= how != SHUT_RD;
    if (socket->type != SOCK_DGRAM) {
        stream_tell_shutdown(socket);
        outlet_shut_down(socket, how);
    }
    socket_wake(socket);
    return error;
}

int64_t call_shutdown(const uint64_t *argument)
{
    return with_socket(argument, shut_down);
}

static int64_t tell_remote_name(struct socket *socket, const uint64_t *argument)
{
    struct name name;

    if (!is_connected(socket)) {
        return -ENOTCONN;
    }
    remote_name_of(socket, &name);
    return name_write(&name, argument[1], argument[2]);
}

int64_t call_getpeername(const uint64_t *argument)
{
    return with_socket(argument, tell_remote_name);
}
