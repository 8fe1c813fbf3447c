/* The ports of the private loopback, which has 127.0.0.0/8 and ::1. */
#include "sandbox/sockets/outlets.h"

/* Linux's own default for net.ipv4.ip_local_port_range. */
#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORT_COUNT 28232

static bool takes_inet(const struct socket *socket, const struct endpoint *local)
{
    return socket->family == AF_INET || endpoint_is_inet(local) ||
           (endpoint_is_any(local) && socket->options.values[OPTION_ONLY_INET6] == 0);
}

/* Whether a socket that is bound to `local` gets what is sent to `host`. */
static bool covers(const struct socket *socket, const struct endpoint *local,
                   const struct endpoint *host)
{
    if (!endpoint_is_any(local)) {
        return endpoint_same_host(local, host);
    }
    if (endpoint_is_inet(host)) {
        return takes_inet(socket, local);
    }
    return socket->family == AF_INET6 && !endpoint_is_inet(local);
}

/* A private address is the sandbox's own, as those of its loopback are. */
static bool is_inside(const struct endpoint *endpoint)
{
    return endpoint_is_loopback(endpoint) || server_target(endpoint) == TO_PRIVATE;
}

static bool both_have(const struct socket *first, const struct socket *second, enum option option)
{
    return first->options.values[option] != 0 && second->options.values[option] != 0;
}

static bool is_in_use(const struct socket *socket, const struct endpoint *local, bool may_share)
{
    FOR_EACH_SOCKET (other) {
        if (other == socket || other->local.port != local->port ||
            other->protocol != socket->protocol) {
            continue;
        }
        bool shares =
            both_have(socket, other, OPTION_REUSE_PORT) ||
            (both_have(socket, other, OPTION_REUSE_ADDRESS) && other->state != STATE_LISTENING);

        if (!may_share || (!shares && (covers(socket, local, &other->local) ||
                                       covers(other, &other->local, local)))) {
            return true;
        }
    }
    return false;
}

int port_choose(struct socket *socket)
{
    static uint32_t position;
    struct endpoint local = socket->local;

    if (local.port != 0) {
        return 0;
    }
    if (socket->family == AF_INET && !endpoint_is_inet(&local)) {
        endpoint_of(&(union socket_address){.any.sa_family = AF_INET}, sizeof(struct sockaddr_in),
                    &local);
    }
    for (unsigned attempt = 0; attempt < EPHEMERAL_PORT_COUNT; attempt++) {
        local.port = FIRST_EPHEMERAL_PORT + position++ % EPHEMERAL_PORT_COUNT;
        if (!port_is_named(local.port) && !is_in_use(socket, &local, false)) {
            socket->local = local;
            return 0;
        }
    }
    return -EADDRINUSE;
}

static int read_endpoint(const struct socket *socket, const struct name *name,
                         struct endpoint *endpoint)
{
    int family = name->address.any.sa_family;

    if (name->length < sizeof(struct sockaddr_in)) {
        return -EINVAL;
    }
    if (!endpoint_of(&name->address, name->length, endpoint)) {
        return family == socket->family ? -EINVAL : -EAFNOSUPPORT;
    }
    if (family == AF_INET6 && socket->family == AF_INET) {
        return -EAFNOSUPPORT;
    }
    return family == AF_INET && socket->family == AF_INET6 && socket_is_tcp(socket) ? -EINVAL : 0;
}

int port_bind(struct socket *socket, const struct name *name)
{
    struct endpoint local;
    int error = read_endpoint(socket, name, &local);

    if (error != 0) {
        return error;
    }
    uint64_t target = port_target(local.port);
    bool is_listened = target == TO_LINUX && socket->protocol != IPPROTO_UDPLITE &&
                       server_target(&local) != TO_PRIVATE;

    if (socket->local.port != 0 || name->address.any.sa_family != socket->family ||
        (endpoint_is_inet(&local) && socket->options.values[OPTION_ONLY_INET6] != 0)) {
        return -EINVAL;
    }
    if (target == TO_DENY) {
        return -EACCES;
    }
    if (!is_listened && !endpoint_is_any(&local) && !is_inside(&local)) {
        return -EADDRNOTAVAIL;
    }
    if (local.port != 0 && is_in_use(socket, &local, true)) {
        return -EADDRINUSE;
    }
    if (is_listened) {
        struct name outside;

        name_of_endpoint(&outside, &local, socket->family);
        error = outlet_open(socket, FORM_BIND, &outside);
    } else if (server_target(&local) != TO_PRIVATE) {
        deny_endpoint(DENIAL_LISTEN, &(struct endpoint){.port = local.port});
    }
    if (error == 0) {
        socket->local = local;
    }
    return error != 0 ? error : port_choose(socket);
}

int port_prepare_listening(struct socket *socket)
{
    if (socket->local.port == 0) {
        return port_choose(socket);
    }
    return socket->state != STATE_LISTENING && is_in_use(socket, &socket->local, true) ? -EADDRINUSE
                                                                                       : 0;
}

static struct in6_addr loopback_like(const struct endpoint *endpoint)
{
    union socket_address address = {
        .inet = {.sin_family = AF_INET, .sin_addr = {__builtin_bswap32(INADDR_LOOPBACK)}}};
    struct endpoint loopback = {.host = IN6ADDR_LOOPBACK_INIT};

    if (endpoint_is_inet(endpoint)) {
        endpoint_of(&address, sizeof address, &loopback);
    }
    return loopback.host;
}

int port_destination(const struct socket *socket, const struct name *name,
                     struct endpoint *destination)
{
    int error = read_endpoint(socket, name, destination);

    if (error != 0) {
        return error;
    }
    if (endpoint_is_any(destination)) {
        destination->host = loopback_like(destination);
    }
    if (server_target(destination) == TO_DENY) {
        return -EACCES;
    }
    bool is_reachable = endpoint_is_inet(destination) ? takes_inet(socket, &socket->local)
                                                      : !endpoint_is_inet(&socket->local);

    return is_reachable ? 0 : -ENETUNREACH;
}

struct endpoint port_source(const struct socket *socket, const struct endpoint *destination)
{
    struct endpoint source = socket->local;

    if (endpoint_is_any(&source)) {
        source.host = loopback_like(destination);
    }
    return source;
}

/* Zero if it is no match at all. */
static unsigned score(const struct socket *socket, const struct endpoint *source,
                      const struct endpoint *destination)
{
    bool is_connected = socket->state == STATE_CONNECTED;

    if (socket->local.port != destination->port || !covers(socket, &socket->local, destination) ||
        (endpoint_is_any(&socket->local) && !is_inside(destination))) {
        return 0;
    }
    if (socket_is_tcp(socket) ? socket->state != STATE_LISTENING
                              : is_connected && !endpoint_same(&socket->remote, source)) {
        return 0;
    }
    return 1 + !endpoint_is_any(&socket->local) + 2 * is_connected;
}

struct socket *port_receiver(int protocol, const struct endpoint *source,
                             const struct endpoint *destination)
{
    struct socket *best = NULL;
    unsigned best_score = 0;

    FOR_EACH_SOCKET (socket) {
        unsigned points = socket->protocol == protocol ? score(socket, source, destination) : 0;

        if (points > best_score) {
            best = socket;
            best_score = points;
        }
    }
    return best;
}
