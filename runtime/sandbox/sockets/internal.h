/*
 * Every socket is a file inside, and so is all that passes between two of them. One that is used
 * with a --listen or --connect address also gets an outlet: a socket of Linux's, as a forwarded
 * file of its own. What arrives there joins the socket's queue, or its backlog.
 *
 * Errors are negated error numbers.
 */
#ifndef AMPHIBOX_SOCKETS_INTERNAL_H
#define AMPHIBOX_SOCKETS_INTERNAL_H

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "common/endpoint.h"
#include "sandbox/files.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/routing.h"
#include "sandbox/sockets.h"

/* Linux's SCM_MAX_FD. */
#define RIGHTS_LIMIT 253

/* In place of a hop limit or traffic class. */
#define UNSET (-1)

struct name {
    union socket_address address;
    uint32_t length;
};

#define NO_NAME ((struct name){{.any.sa_family = AF_UNIX}, LOCAL_PATH_OFFSET})
#define NO_CREDENTIALS ((struct ucred){0, (uid_t)-1, (gid_t)-1})

/* Files in flight. */
struct rights {
    struct rights *next; /* among those that are being dropped */
    size_t count;
    struct file *files[];
};

/* What control messages say of a packet. */
struct ancillary {
    struct rights *rights;
    struct ucred sender;
    int hop_limit;
    int traffic_class;
};

struct packet {
    struct packet *next;
    struct name sender;
    struct ancillary ancillary;
    bool is_urgent;
    size_t start, end, capacity;
    char bytes[];
};

/* One call's message. It owns its rights. */
struct message {
    struct transfer *transfer;
    int flags;
    uint64_t deadline; /* 0 until the call first waits */
    struct name name;  /* of no length if there is none */
    struct ancillary ancillary;
    int returned_flags;
};

enum option {
    OPTION_REUSE_ADDRESS,
    OPTION_REUSE_PORT,
    OPTION_KEEP_ALIVE,
    OPTION_BROADCAST,
    OPTION_DO_NOT_ROUTE,
    OPTION_URGENT_IN_LINE,
    OPTION_PASS_CREDENTIALS,
    OPTION_PRIORITY,
    OPTION_SEND_BUFFER,
    OPTION_RECEIVE_BUFFER,
    OPTION_RECEIVE_LOW_WATER,
    OPTION_NO_DELAY,
    OPTION_CORK,
    OPTION_QUICK_ACKNOWLEDGEMENT,
    OPTION_SEGMENT_SIZE,
    OPTION_KEEP_IDLE,
    OPTION_KEEP_INTERVAL,
    OPTION_KEEP_COUNT,
    OPTION_DEFER_ACCEPT,
    OPTION_USER_TIMEOUT,
    OPTION_TYPE_OF_SERVICE,
    OPTION_TIME_TO_LIVE,
    OPTION_RECEIVE_ERRORS,
    OPTION_ONLY_INET6,
    OPTION_RECEIVE_INET6_ERRORS,
    OPTION_HOP_LIMIT,
    OPTION_TRAFFIC_CLASS,
    OPTION_RECEIVE_HOP_LIMIT,
    OPTION_RECEIVE_TRAFFIC_CLASS,
    OPTION_SEND_COVERAGE,
    OPTION_RECEIVE_COVERAGE,
    OPTION_COUNT,
};

struct options {
    int values[OPTION_COUNT];
    uint64_t chosen;                        /* a bit for each that the program has set */
    uint64_t receive_timeout, send_timeout; /* 0 for none */
    struct linger linger;
};

enum state {
    STATE_UNCONNECTED,
    STATE_LISTENING,
    STATE_CONNECTING, /* through an outlet */
    STATE_CONNECTED,
    STATE_BROKEN, /* a TCP connection that was refused or reset */
};

struct socket {
    struct file *file;
    struct socket *next, **link; /* among all */
    int family, type, protocol;
    enum state state;
    struct options options;
    int error; /* positive, until it is reported */
    bool is_shut_for_receiving, is_shut_for_sending;
    bool has_received_end;         /* of TCP: the peer will send no more */
    bool is_connection_unreported; /* connect has said EINPROGRESS */

    struct endpoint local, remote;       /* of IP; no port until it is bound or connected */
    struct name local_name, remote_name; /* of Unix */
    struct node *node;                   /* at the path to which it is bound */
    bool has_abstract_name;              /* its own, and not that of its listener */
    struct ucred credentials;            /* its own at listen or connect */
    struct ucred peer_credentials;
    struct socket *peer; /* null once that is closed, and for UDP */
    struct outlet *outlets;

    struct packet *first, *last;
    size_t queued;     /* bytes; a datagram counts for more than its size */
    bool is_congested; /* a sender has found no room here */
    bool is_starved;   /* it is such a sender */
    bool has_urgent_byte;
    char urgent_byte;

    struct socket *first_waiting, *last_waiting; /* the backlog: a listener holds their files */
    struct socket *next_waiting;
    unsigned waiting_count, backlog;

    unsigned flight_count; /* of its file's references, those in packets */
    bool is_reachable;     /* while garbage is collected */
};

static inline bool socket_is_tcp(const struct socket *socket)
{
    return socket->protocol == IPPROTO_TCP;
}

static inline void socket_wake(const struct socket *socket)
{
    wake_all(socket->file->changes);
}

/* socket.c */

extern struct socket *first_socket;

#define FOR_EACH_SOCKET(name)                                                                      \
    for (struct socket * (name) = first_socket; (name) != NULL; (name) = (name)->next)

/* Its file has one reference. Null if no handle or no memory is left. */
struct socket *socket_create(int family, int type, int protocol);

/* Null if it is another kind of file. */
struct socket *socket_of(const struct file *file);

/* Finds the socket at a descriptor, and holds its file while `call` runs. */
int64_t with_socket(const uint64_t *argument,
                    int64_t (*call)(struct socket *socket, const uint64_t *argument));

int socket_take_error(struct socket *socket);

/* Sleeps until the socket changes: 0, -EINTR, or -EAGAIN if it may not or has timed out. */
int socket_await(struct socket *socket, struct message *message, uint64_t timeout);

struct message message_of(struct transfer *transfer, int flags);

/* Each returns a number of bytes. */
int64_t socket_send(struct socket *socket, struct message *message);
int64_t socket_receive(struct socket *socket, struct message *message);

struct ucred current_credentials(void);

/* packets.c */

/* Null at the memory limit. */
struct packet *packet_create(size_t capacity);

/* Moves the message's rights into the packet. */
void packet_describe(struct packet *packet, struct message *message);

/* Wakes the receiver. */
void packet_append(struct socket *receiver, struct packet *packet);
void packet_remove_first(struct socket *receiver);

/* Gives the message what the packet carries. A peek leaves the packet its rights. */
void packet_disclose(struct packet *packet, struct message *message);

/* Notes that `sender` waits for room at `receiver`, and wakes those that do. */
void note_congestion(struct socket *sender, struct socket *receiver);
void relieve_congestion(struct socket *receiver);

/* It has room for `count` files, and none yet. Null at the memory limit. */
struct rights *rights_create(size_t count);
void rights_add(struct rights *rights, struct file *file);
void rights_drop(struct rights *rights);

/* Closes the sockets that only each other's queues hold. */
void collect_garbage(void);

/* streams.c, datagrams.c */

int64_t stream_send(struct socket *socket, struct message *message);
int64_t stream_receive(struct socket *socket, struct message *message);
bool stream_is_readable(const struct socket *socket);
bool stream_is_writable(struct socket *socket);

/* The connection has been refused or reset. */
void stream_break(struct socket *socket, int error);

/* Tells the peer that `socket` will send or receive no more, as its flags say. */
void stream_tell_shutdown(const struct socket *socket);
void stream_close(struct socket *socket);

int64_t datagram_send(struct socket *socket, struct message *message);
int64_t datagram_receive(struct socket *socket, struct message *message);
bool datagram_is_writable(struct socket *socket);
int datagram_connect(struct socket *socket, const struct name *name);

/* connections.c */

/* A connected socket in the listener's backlog, with its options, or null at a limit. */
struct socket *backlog_add(struct socket *listener);
void backlog_clear(struct socket *listener);
void sockets_join(struct socket *first, struct socket *second);

/* names.c */

int name_read(struct name *name, uint64_t address, int length);

/* As getsockname does, with the capacity and then the length at `length_address`. */
int name_write(const struct name *name, uint64_t address, uint64_t length_address);

void name_of_endpoint(struct name *name, const struct endpoint *endpoint, int family);

/* What the rules say of binding a port, and of reaching an address. */
uint64_t port_target(uint32_t port);
uint64_t server_route(const struct endpoint *endpoint);

static inline uint64_t server_target(const struct endpoint *endpoint)
{
    return route_target(server_route(endpoint));
}

/* Whether a rule keeps the address from Linux, which then can neither hear it nor speak for it. */
bool endpoint_is_kept_in(const struct endpoint *endpoint);

/* Whether any rule names the port. */
bool port_is_named(uint32_t port);

/* As file_route, for the outlet that will be bound or connected to a name. */
bool outlet_route(const struct file *file, const struct name *name, bool listens);
void deny_endpoint(enum denial denial, const struct endpoint *endpoint);

/* ports.c: the private loopback. */

int port_bind(struct socket *socket, const struct name *name);

/* Each does nothing to a socket that has a port already, but the first checks that port. */
int port_prepare_listening(struct socket *socket);
int port_choose(struct socket *socket);

/* What the program means by `name` as a destination. */
int port_destination(const struct socket *socket, const struct name *name,
                     struct endpoint *destination);

/* The address from which the socket reaches `destination`. */
struct endpoint port_source(const struct socket *socket, const struct endpoint *destination);

/* The listener or datagram socket that gets what `source` sends to `destination`, or null. */
struct socket *port_receiver(int protocol, const struct endpoint *source,
                             const struct endpoint *destination);

/* local.c: the names of Unix sockets. */

int local_bind(struct socket *socket, const struct name *name);
void local_unbind(struct socket *socket);

/*
 * Finds the socket that has a name. If it is Linux's or a handler's, `*found` is null and `outside`
 * is its canonical name.
 */
int local_find(const struct socket *socket, const struct name *name, struct socket **found,
               struct name *outside);

/* options.c */

void options_start(struct socket *socket);

/* Tells a new outlet of those that the program has set. */
void options_forward(const struct socket *socket, const struct file *outside);

/* control.c */

int control_read(const struct socket *socket, struct message *message, uint64_t address,
                 size_t size);

/* Returns how much of the program's buffer it has used. */
size_t control_write(const struct socket *socket, struct message *message, uint64_t address,
                     size_t size);

#endif
