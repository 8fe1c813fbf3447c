/* Addresses as a program gives and gets them, and the names by which the rules know them. */
#include "common/path.h"
#include "sandbox/sockets/outlets.h"

/* Those that any rule names, which are never chosen for a socket that asks for none. */
static uint16_t named_ports[ENDPOINT_LIMIT + ROUTE_LIMIT];
static size_t named_count;

static void provide_path(const char *path, bool exists)
{
    char folder[LOCAL_PATH_SIZE];

    if (strlen(path) >= sizeof folder || !path_is_canonical(path)) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    memcpy(folder, path, strlen(path) + 1);
    path_remove_last(folder);
    view_provide(folder, S_IFDIR | (ACCESSPERMS & ~(S_IWUSR | S_IWGRP | S_IWOTH)));
    if (exists) {
        view_provide(path, S_IFSOCK | DEFFILEMODE);
    }
}

static void provide(const char *text, bool exists)
{
    struct endpoint endpoint;

    if (text[0] == '/') {
        provide_path(text, exists);
    } else if (named_count < COUNT_OF(named_ports) &&
               hexadecimal_decode(&endpoint, sizeof endpoint, text)) {
        named_ports[named_count++] = (uint16_t)endpoint.port;
    } else {
        finish(ENDING_BAD_MANIFEST, 0);
    }
}

void sockets_start(void)
{
    const char *text = NULL;
    struct routed rule;

    while ((text = manifest_next(RECORD_LISTEN, text)) != NULL) {
        provide(text, false);
    }
    while ((text = manifest_next(RECORD_CONNECT, text)) != NULL) {
        provide(text, true);
    }
    while (routed_next(TO_NOTHING, &text, &rule)) {
        if (rule.kind == RULE_PORT || rule.kind == RULE_SERVER ||
            (rule.kind == RULE_UNIX && rule.target != TO_DENY)) {
            provide(rule.name, rule.target == TO_HANDLER);
        }
    }
}

bool path_is_listened(const char *path)
{
    uint64_t target = target_for(RULE_UNIX_LISTENER, path);

    return target == TO_LINUX || target == TO_PRIVATE;
}

static uint64_t route_of(uint64_t kind, const struct endpoint *endpoint)
{
    char text[ENDPOINT_TEXT_SIZE];

    hexadecimal_encode(endpoint, sizeof *endpoint, text);
    return route_find(kind, text);
}

uint64_t port_target(uint32_t port)
{
    return route_target(route_of(RULE_PORT, &(struct endpoint){.port = port}));
}

uint64_t server_route(const struct endpoint *endpoint)
{
    return route_of(RULE_SERVER, endpoint);
}

bool endpoint_is_kept_in(const struct endpoint *endpoint)
{
    uint64_t target = server_target(endpoint);

    if (target != TO_NOTHING) {
        return target != TO_LINUX;
    }
    return endpoint_is_loopback(endpoint) && port_target(endpoint->port) == TO_PRIVATE;
}

bool port_is_named(uint32_t port)
{
    for (size_t index = 0; index < named_count; index++) {
        if (named_ports[index] == port) {
            return true;
        }
    }
    return false;
}

bool outlet_route(const struct file *file, const struct name *name, bool listens)
{
    struct endpoint endpoint;
    char text[ENDPOINT_TEXT_SIZE];

    if (name->address.any.sa_family == AF_UNIX) {
        return file_route(file, listens ? RULE_UNIX_LISTENER : RULE_UNIX,
                          name->address.local.sun_path);
    }
    endpoint_of(&name->address, name->length, &endpoint);
    if (listens) {
        endpoint = (struct endpoint){.port = endpoint.port};
    }
    hexadecimal_encode(&endpoint, sizeof endpoint, text);
    return file_route(file, listens ? RULE_PORT : RULE_SERVER, text);
}

void deny_endpoint(enum denial denial, const struct endpoint *endpoint)
{
    char text[ENDPOINT_TEXT_SIZE];

    /* No flag is lacking where a rule keeps the address inside. */
    if (endpoint->port != 0 &&
        route_of(denial == DENIAL_LISTEN ? RULE_PORT : RULE_SERVER, endpoint) == TO_NOTHING) {
        hexadecimal_encode(endpoint, sizeof *endpoint, text);
        denial_note(denial, text, "");
    }
}

int name_read(struct name *name, uint64_t address, int length)
{
    if (length < 0 || (size_t)length > sizeof(struct sockaddr_storage)) {
        return -EINVAL;
    }
    *name = (struct name){.length = (uint32_t)length};
    return user_read(&name->address, address, smaller(name->length, sizeof name->address.local));
}

int name_write(const struct name *name, uint64_t address, uint64_t length_address)
{
    int capacity;

    if (user_read(&capacity, length_address, sizeof capacity) != 0) {
        return -EFAULT;
    }
    if (capacity < 0) {
        return -EINVAL;
    }
    int error = user_write(address, &name->address, smaller((size_t)capacity, name->length));

    return error != 0 ? error : user_write(length_address, &name->length, sizeof name->length);
}

void name_of_endpoint(struct name *name, const struct endpoint *endpoint, int family)
{
    name->length = (uint32_t)endpoint_address(endpoint, family, &name->address);
}

static int64_t bind_socket(struct socket *socket, const uint64_t *argument)
{
    struct name name;
    int error = name_read(&name, argument[1], (int)argument[2]);

    return error != 0 ? error : (socket->family == AF_UNIX ? local_bind : port_bind)(socket, &name);
}

int64_t call_bind(const uint64_t *argument)
{
    return with_socket(argument, bind_socket);
}

static int64_t tell_local_name(struct socket *socket, const uint64_t *argument)
{
    struct name name = socket->local_name;

    if (socket_is_tcp(socket) && socket->outlets != NULL && !socket->outlets->is_bound) {
        outlet_learn_name(socket);
    }
    if (socket->family != AF_UNIX) {
        struct endpoint local =
            socket->state == STATE_CONNECTED ? port_source(socket, &socket->remote) : socket->local;

        name_of_endpoint(&name, &local, socket->family);
    }
    return name_write(&name, argument[1], argument[2]);
}

int64_t call_getsockname(const uint64_t *argument)
{
    return with_socket(argument, tell_local_name);
}
