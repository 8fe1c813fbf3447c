/* Messages that keep their bounds: UDP, and Unix datagrams and sequenced packets. */
#include "sandbox/sockets/outlets.h"

#define LARGEST_INET_DATAGRAM 65507
#define LARGEST_INET6_DATAGRAM 65527

/* Linux keeps this much of a Unix socket's buffer for itself. */
#define LOCAL_RESERVE 32

static int64_t deliver(struct socket *receiver, struct message *message, const struct name *sender)
{
    size_t size = message->transfer->size;
    struct packet *packet = packet_create(size);

    if (packet == NULL) {
        return -ENOBUFS;
    }
    if (transfer_take(message->transfer, packet->bytes, size) != 0) {
        runtime_free(packet);
        return -EFAULT;
    }
    packet->end = size;
    packet->sender = *sender;
    packet_describe(packet, message);
    packet_append(receiver, packet);
    return (int64_t)size;
}

static bool has_room(struct socket *sender, struct socket *receiver, size_t fraction)
{
    if (receiver->queued < (size_t)sender->options.values[OPTION_SEND_BUFFER] / fraction) {
        return true;
    }
    note_congestion(sender, receiver);
    return false;
}

bool datagram_is_writable(struct socket *socket)
{
    return socket->peer == NULL || has_room(socket, socket->peer, 2);
}

static int find_local(const struct socket *socket, const struct name *name,
                      struct socket **receiver)
{
    struct name outside;
    int error = local_find(socket, name, receiver, &outside);

    if (error != 0) {
        return error;
    }
    if (*receiver == NULL) {
        return -EPROTOTYPE;
    }
    return (*receiver)->state == STATE_CONNECTED && (*receiver)->peer != socket ? -EPERM : 0;
}

static int choose_local_receiver(struct socket *socket, const struct message *message,
                                 struct socket **receiver)
{
    *receiver = socket->peer;
    if (socket->error != 0) {
        return socket_take_error(socket);
    }
    if (socket->is_shut_for_sending) {
        return -EPIPE;
    }
    if (socket->type == SOCK_DGRAM && message->name.length > 0) {
        return find_local(socket, &message->name, receiver);
    }
    if (socket->state != STATE_CONNECTED) {
        return -ENOTCONN;
    }
    if (socket->peer == NULL) {
        socket->state = STATE_UNCONNECTED;
        return -ECONNREFUSED;
    }
    return socket->peer->state == STATE_CONNECTED && socket->peer->peer != socket ? -EPERM : 0;
}

static int64_t send_local(struct socket *socket, struct message *message)
{
    struct socket *receiver = NULL;
    int error = 0;

    if (message->transfer->size + LOCAL_RESERVE >
        (size_t)socket->options.values[OPTION_SEND_BUFFER]) {
        return -EMSGSIZE;
    }
    while (error == 0 && (error = choose_local_receiver(socket, message, &receiver)) == 0) {
        if (receiver->is_shut_for_receiving) {
            return -EPIPE;
        }
        if (has_room(socket, receiver, 1)) {
            struct name sender = socket->local_name;

            sender.length = sender.length > LOCAL_PATH_OFFSET ? sender.length : 0;
            return deliver(receiver, message, &sender);
        }
        error = socket_await(socket, message, socket->options.send_timeout);
    }
    return error;
}

static int64_t send_to_loopback(const struct socket *socket, struct socket *receiver,
                                struct message *message, const struct endpoint *source)
{
    struct ancillary *ancillary = &message->ancillary;
    struct name sender;

    if (receiver->queued >= (size_t)receiver->options.values[OPTION_RECEIVE_BUFFER]) {
        return (int64_t)message->transfer->size;
    }
    if (endpoint_is_inet(source)) {
        ancillary->hop_limit = UNSET;
        ancillary->traffic_class = UNSET;
    } else {
        if (ancillary->hop_limit == UNSET) {
            ancillary->hop_limit = socket->options.values[OPTION_HOP_LIMIT];
        }
        if (ancillary->traffic_class == UNSET) {
            ancillary->traffic_class = socket->options.values[OPTION_TRAFFIC_CLASS];
        }
    }
    name_of_endpoint(&sender, source, receiver->family);
    return deliver(receiver, message, &sender);
}

/* On a loopback nobody is there, which only a socket that is connected or asks is told. */
static int64_t send_to_nobody(struct socket *socket, const struct endpoint *destination,
                              size_t size)
{
    const int *options = socket->options.values;

    deny_endpoint(DENIAL_CONNECT, destination);
    if (!endpoint_is_loopback(destination)) {
        return -ENETUNREACH;
    }
    if ((socket->state == STATE_CONNECTED && endpoint_same(destination, &socket->remote)) ||
        options[endpoint_is_inet(destination) ? OPTION_RECEIVE_ERRORS
                                              : OPTION_RECEIVE_INET6_ERRORS] != 0) {
        socket->error = ECONNREFUSED;
        socket_wake(socket);
    }
    return (int64_t)size;
}

static int64_t send_udp(struct socket *socket, struct message *message)
{
    struct endpoint destination = socket->remote;
    size_t size = message->transfer->size;
    int64_t result = port_choose(socket);

    if (result == 0 && message->name.length > 0) {
        result = port_destination(socket, &message->name, &destination);
    } else if (result == 0 && socket->state != STATE_CONNECTED) {
        result = -EDESTADDRREQ;
    }
    if (result != 0 || destination.port == 0) {
        return result != 0 ? result : -EINVAL;
    }
    if (size > (endpoint_is_inet(&destination) ? LARGEST_INET_DATAGRAM : LARGEST_INET6_DATAGRAM)) {
        return -EMSGSIZE;
    }
    if (socket->error != 0 || socket->is_shut_for_sending) {
        return socket->error != 0 ? socket_take_error(socket) : -EPIPE;
    }
    struct endpoint source = port_source(socket, &destination);
    struct socket *receiver = port_receiver(socket->protocol, &source, &destination);

    if (receiver != NULL) {
        return send_to_loopback(socket, receiver, message, &source);
    }
    result = outlet_send_datagram(socket, &destination, message->transfer);
    return result == -EACCES ? send_to_nobody(socket, &destination, size) : result;
}

int64_t datagram_send(struct socket *socket, struct message *message)
{
    if ((message->flags & MSG_OOB) != 0) {
        return -EOPNOTSUPP;
    }
    return (socket->family == AF_UNIX ? send_local : send_udp)(socket, message);
}

/* Gives 0 also if the socket is shut. */
static int await_datagram(struct socket *socket, struct message *message)
{
    int error = 0;

    while (error == 0) {
        if (socket->first == NULL) {
            error = outlets_receive(socket, 0);
        }
        if (socket->error != 0) {
            return socket_take_error(socket);
        }
        if (error != 0 || socket->first != NULL) {
            return error;
        }
        bool may_wait = ((message->flags & MSG_DONTWAIT) | (socket->file->flags & O_NONBLOCK)) == 0;

        if (socket->is_shut_for_receiving && (may_wait || socket->type == SOCK_SEQPACKET)) {
            return 0;
        }
        error = socket_await(socket, message, socket->options.receive_timeout);
    }
    return error;
}

int64_t datagram_receive(struct socket *socket, struct message *message)
{
    if (socket->type == SOCK_SEQPACKET && socket->state != STATE_CONNECTED) {
        return -ENOTCONN;
    }
    if (socket->family == AF_UNIX && (message->flags & MSG_OOB) != 0) {
        return -EOPNOTSUPP;
    }
    int error = await_datagram(socket, message);
    struct packet *packet = socket->first;

    if (error != 0 || packet == NULL) {
        return error;
    }
    size_t size = packet->end;
    size_t count = smaller(size, message->transfer->size);

    error = transfer_put(message->transfer, packet->bytes, count);
    message->returned_flags |= count < size ? MSG_TRUNC : 0;
    packet_disclose(packet, message);
    if ((message->flags & MSG_PEEK) == 0) {
        packet_remove_first(socket);
    }
    return error != 0 ? error : (int64_t)((message->flags & MSG_TRUNC) != 0 ? size : count);
}

static int connect_local(struct socket *socket, const struct name *name)
{
    struct socket *receiver = NULL;
    int error = find_local(socket, name, &receiver);

    if (error == 0) {
        socket->peer = receiver;
        socket->remote_name = receiver->local_name;
    }
    return error;
}

static int connect_udp(struct socket *socket, const struct name *name)
{
    struct endpoint destination;
    int error = port_destination(socket, name, &destination);

    if (error != 0) {
        return error;
    }
    if (!endpoint_is_loopback(&destination) && server_target(&destination) == TO_NOTHING &&
        port_target(socket->local.port) != TO_LINUX) {
        deny_endpoint(DENIAL_CONNECT, &destination);
        return -ENETUNREACH;
    }
    error = port_choose(socket);
    socket->remote = destination;
    return error;
}

int datagram_connect(struct socket *socket, const struct name *name)
{
    if (name->length < sizeof(sa_family_t)) {
        return -EINVAL;
    }
    if (name->address.any.sa_family == AF_UNSPEC) {
        socket->state = STATE_UNCONNECTED;
        socket->peer = NULL;
        return 0;
    }
    int error = (socket->family == AF_UNIX ? connect_local : connect_udp)(socket, name);

    if (error == 0) {
        socket->state = STATE_CONNECTED;
    }
    return error;
}
