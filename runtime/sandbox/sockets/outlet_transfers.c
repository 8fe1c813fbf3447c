/* Bytes and datagrams to and from an outlet. */
#include "sandbox/sockets/outlets.h"

/* A stream is read ahead by this much, as TLS libraries ask for a few bytes at a time. */
#define SMALLEST_READ 16384
#define LARGEST_DATAGRAM 65536

static int enqueue(struct socket *socket, size_t size, const struct endpoint *sender)
{
    struct packet *packet = packet_create(size);

    if (packet == NULL) {
        return -ENOBUFS;
    }
    memcpy(packet->bytes, transfer_piece, size);
    packet->end = size;
    packet->ancillary.sender = NO_CREDENTIALS;
    if (sender != NULL) {
        name_of_endpoint(&packet->sender, sender, socket->family);
    }
    packet_append(socket, packet);
    return 0;
}

static int64_t receive_piece(struct outlet *outlet, size_t size, struct name *sender)
{
    sender->length = sizeof sender->address.inet6;
    return FORWARD(FORM_RECVFROM, file_handle(outlet->file), POINTER(transfer_piece), size, 0,
                   POINTER(&sender->address), POINTER(&sender->length));
}

static int receive_bytes(struct socket *socket, size_t wanted)
{
    size_t size = wanted < SMALLEST_READ ? SMALLEST_READ : smaller(wanted, TRANSFER_LIMIT);
    struct outlet *outlet = socket->outlets;
    struct name unused;
    int64_t count = receive_piece(outlet, size, &unused);

    if (count == 0) {
        socket->has_received_end = true;
        socket->is_shut_for_receiving = true;
        return 0;
    }
    if ((outlet->ready & (POLLRDHUP | FINAL_EVENTS)) == 0) {
        outlet_forget(outlet, READ_EVENTS, count < (int64_t)size);
    }
    int error = count < 0 ? (int)count : enqueue(socket, (size_t)count, NULL);

    if (error != 0 && error != -EAGAIN) {
        outlets_close(socket);
        stream_break(socket, -error);
    }
    return 0;
}

static int receive_datagram(struct socket *socket, struct outlet *outlet)
{
    struct name name;
    int64_t count = receive_piece(outlet, LARGEST_DATAGRAM, &name);

    outlet_forget(outlet, READ_EVENTS | POLLERR, count == -EAGAIN);
    if (count < 0) {
        return count == -EAGAIN || socket->state != STATE_CONNECTED ? 0 : (int)count;
    }
    struct endpoint sender = outlet_endpoint(outlet, &name, FORM_RECVFROM);

    if (endpoint_is_kept_in(&sender) ||
        (socket->state == STATE_CONNECTED && !endpoint_same(&sender, &socket->remote))) {
        return 0;
    }
    return enqueue(socket, (size_t)count, &sender);
}

int outlets_receive(struct socket *socket, size_t wanted)
{
    int error = 0;

    if (socket->type == SOCK_STREAM) {
        if (socket->state == STATE_CONNECTING) {
            outlets_poll(socket);
        }
        return socket->outlets != NULL && socket->state == STATE_CONNECTED &&
                       !socket->has_received_end
                   ? receive_bytes(socket, wanted)
                   : 0;
    }
    for (struct outlet *outlet = socket->outlets;
         outlet != NULL && error == 0 && socket->first == NULL; outlet = outlet->next) {
        error = receive_datagram(socket, outlet);
    }
    return error;
}

/* Null if the program's memory cannot be read. */
static const void *gather(const struct transfer *transfer, size_t size)
{
    if (transfer->is_in_runtime) {
        return transfer->parts->iov_base;
    }
    return transfer_peek(transfer, transfer_piece, size) == 0 ? transfer_piece : NULL;
}

int64_t outlet_send(struct socket *socket, struct transfer *transfer)
{
    struct outlet *outlet = socket->outlets;
    size_t size = smaller(transfer->size, TRANSFER_LIMIT);
    const void *bytes = gather(transfer, size);
    int64_t count = bytes != NULL
                        ? FORWARD(FORM_SEND, file_handle(outlet->file), POINTER(bytes), size)
                        : -EFAULT;

    if (count > 0) {
        transfer_advance(transfer, (size_t)count);
    }
    if (count < (int64_t)size) {
        outlet_forget(outlet, WRITE_EVENTS | POLLERR, count >= 0 || count == -EAGAIN);
    }
    return count != 0 ? count : -EAGAIN;
}

/* Null if it has none that could send there. */
static struct outlet *outlet_towards(const struct socket *socket,
                                     const struct endpoint *destination)
{
    struct outlet *outlet = socket->outlets;

    while (outlet != NULL && !outlet->is_bound &&
           !endpoint_same(&outlet->destination, destination)) {
        outlet = outlet->next;
    }
    return outlet;
}

int64_t outlet_send_datagram(struct socket *socket, const struct endpoint *destination,
                             struct transfer *transfer)
{
    struct outlet *outlet = outlet_towards(socket, destination);
    struct name name;

    /* A socket that is bound outside can answer any address, but not one that a rule keeps in. */
    if (endpoint_is_kept_in(destination)) {
        return -EACCES;
    }
    if (outlet == NULL) {
        if (socket->protocol != IPPROTO_UDP || server_target(destination) != TO_LINUX) {
            return -EACCES;
        }
        name_of_endpoint(&name, destination, endpoint_is_inet(destination) ? AF_INET : AF_INET6);

        int error = outlet_open(socket, FORM_CONNECT, &name);

        if (error != 0) {
            return error;
        }
        outlet = socket->outlets;
        outlet->destination = *destination;
    }
    const void *bytes = gather(transfer, transfer->size);

    if (bytes == NULL) {
        return -EFAULT;
    }
    name_of_endpoint(&name, destination, outlet->family);

    int64_t count = FORWARD(FORM_SEND_TO, file_handle(outlet->file), POINTER(bytes), transfer->size,
                            0, POINTER(&name.address), name.length);

    /* A datagram may be lost, so one that finds no room is. */
    if (count == -EAGAIN || (count == -ECONNREFUSED && socket->state != STATE_CONNECTED)) {
        return (int64_t)transfer->size;
    }
    return count;
}
