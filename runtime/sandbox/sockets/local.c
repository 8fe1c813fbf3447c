/* The names of Unix sockets: paths in the sandbox's own files, and abstract names. */
#include <unistd.h>

#include "common/path.h"
#include "sandbox/sockets/outlets.h"

/* unix(7): a zero byte and five hexadecimal digits. */
#define AUTOMATIC_NAME_SIZE 6

static bool is_abstract(const struct name *name)
{
    return name->address.local.sun_path[0] == '\0';
}

static bool is_valid(const struct name *name)
{
    return name->length > LOCAL_PATH_OFFSET && name->length <= sizeof name->address.local &&
           name->address.any.sa_family == AF_UNIX;
}

/* A path may fill the address, with no terminator. The union has room for one. */
static void name_of_path(struct name *name, const char *path, size_t length)
{
    _Static_assert(sizeof name->address > sizeof name->address.local, "it is padded");

    *name = (struct name){{.any.sa_family = AF_UNIX}, (uint32_t)(LOCAL_PATH_OFFSET + length + 1)};
    memcpy(name->address.local.sun_path, path, length);
}

static int resolve_name(const struct name *name, unsigned flags, struct location *location)
{
    char path[LOCAL_PATH_SIZE + 1] = {0};

    memcpy(path, name->address.local.sun_path, LOCAL_PATH_SIZE);
    location->path[0] = '\0';
    location->file = NULL;
    return resolve_text(CURRENT_FOLDER, path, flags | RESOLVE_SOCKET, location);
}

static struct socket *find_abstract(const struct name *name, int type)
{
    FOR_EACH_SOCKET (socket) {
        if (socket->has_abstract_name && socket->type == type &&
            socket->local_name.length == name->length &&
            memcmp(&socket->local_name.address, &name->address, name->length) == 0) {
            return socket;
        }
    }
    return NULL;
}

static int bind_abstract(struct socket *socket, const struct name *name)
{
    if (find_abstract(name, socket->type) != NULL) {
        return -EADDRINUSE;
    }
    socket->local_name = *name;
    socket->has_abstract_name = true;
    return 0;
}

static void bind_automatically(struct socket *socket)
{
    struct name name = {{.any.sa_family = AF_UNIX}, LOCAL_PATH_OFFSET + AUTOMATIC_NAME_SIZE};

    do {
        uint64_t random = random_word();
        char digits[2 * sizeof random + 1];

        hexadecimal_encode(&random, sizeof random, digits);
        memcpy(name.address.local.sun_path + 1, digits, AUTOMATIC_NAME_SIZE - 1);
    } while (bind_abstract(socket, &name) != 0);
}

/* The name is made whatever its folder allows, as a rule has allowed it. */
static int bind_by_rule(struct socket *socket, struct location *location)
{
    bool is_outside = target_for(RULE_UNIX_LISTENER, location->path) == TO_LINUX;
    const char *last = path_last(location->path);
    struct name outside;

    if (is_outside && socket->type != SOCK_STREAM) {
        return -EPROTOTYPE;
    }
    name_of_path(&outside, location->path, strlen(location->path));
    location->node = node_create(S_IFSOCK | ACCESSPERMS);
    if (location->node == NULL) {
        return -ENOMEM;
    }
    int error = is_outside ? outlet_open(socket, FORM_BIND, &outside) : 0;

    if (error == 0) {
        error = node_link(location->parent, last, strlen(last), location->node);
    }
    if (error != 0) {
        outlets_close(socket);
        node_collect(location->node);
    }
    return error;
}

static int bind_path(struct socket *socket, const struct name *name)
{
    struct location location;
    int error = resolve_name(name, RESOLVE_MISSING, &location);

    if (error == 0 && location.exists) {
        return -EADDRINUSE;
    }
    if ((error == 0 || error == -ENOENT) && path_is_listened(location.path) &&
        location.parent != NULL) {
        error = bind_by_rule(socket, &location);
    } else if (error == 0 && location_is_outside(&location)) {
        denial_note(DENIAL_LISTEN, location.path, "");
        error = -EACCES;
    } else if (error == 0) {
        error = location_create(&location, S_IFSOCK | ACCESSPERMS);
    }
    if (error != 0) {
        return error;
    }
    const char *path = name->address.local.sun_path;

    name_of_path(&socket->local_name, path, strnlen(path, LOCAL_PATH_SIZE));
    socket->node = node_hold(location.node);
    socket->node->object = socket;
    return 0;
}

int local_bind(struct socket *socket, const struct name *name)
{
    bool is_bound = socket->local_name.length > LOCAL_PATH_OFFSET;

    if (name->length == LOCAL_PATH_OFFSET && name->address.any.sa_family == AF_UNIX) {
        if (!is_bound) {
            bind_automatically(socket);
        }
        return 0;
    }
    if (!is_valid(name) || is_bound || socket->outlets != NULL) {
        return -EINVAL;
    }
    return (is_abstract(name) ? bind_abstract : bind_path)(socket, name);
}

void local_unbind(struct socket *socket)
{
    if (socket->node != NULL) {
        socket->node->object = NULL;
        node_drop(socket->node);
    }
}

static int find_path(const struct name *name, struct socket **found, struct name *outside)
{
    struct location location;
    int error = resolve_name(name, RESOLVE_FOLLOW, &location);
    uint64_t target = target_for(RULE_UNIX, location.path);

    if ((error == 0 || error == -ENOENT) && location.file == NULL &&
        (target == TO_LINUX || target == TO_HANDLER)) {
        name_of_path(outside, location.path, strlen(location.path));
        return 0;
    }
    if (error != 0 || !S_ISSOCK(location.status.st_mode) || location.file != NULL) {
        return error != 0 ? error : -ECONNREFUSED;
    }
    if (location.node == NULL) {
        denial_note(DENIAL_CONNECT, location.path, "");
        return -EACCES;
    }
    *found = location.node->object;
    error = node_permits(location.node, W_OK);
    return error == 0 && *found == NULL ? -ECONNREFUSED : error;
}

int local_find(const struct socket *socket, const struct name *name, struct socket **found,
               struct name *outside)
{
    *found = NULL;
    if (!is_valid(name)) {
        return -EINVAL;
    }
    if (is_abstract(name)) {
        *found = find_abstract(name, socket->type);
        return *found != NULL ? 0 : -ECONNREFUSED;
    }
    int error = find_path(name, found, outside);

    return error == 0 && *found != NULL && (*found)->type != socket->type ? -EPROTOTYPE : error;
}
