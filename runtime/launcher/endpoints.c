/* The options that name sockets outside: --listen, --connect and --host. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/network.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define LONGEST_NAME 253

struct permit permits[ENDPOINT_LIMIT];
size_t permit_count;

static _Noreturn void refuse(const struct permit *permit, const char *cause)
{
    fail(STATUS_OWN_FAILURE, "%s %s: %s", permit->flag, permit->option, cause);
}

static bool parse_host(int family, const char *text, struct endpoint *endpoint)
{
    union socket_address address = {.any.sa_family = (sa_family_t)family};
    void *host = family == AF_INET ? (void *)&address.inet.sin_addr : &address.inet6.sin6_addr;

    return inet_pton(family, text, host) == 1 && endpoint_of(&address, sizeof address, endpoint) &&
           !endpoint_is_any(endpoint);
}

static void parse_port(struct permit *permit, const char *digits)
{
    permit->endpoint.port = port_number(digits);
    if (permit->endpoint.port == 0) {
        refuse(permit, "expected a port from 1 to 65535, or a path with a slash");
    }
}

static void parse_server(struct permit *permit)
{
    char *host = duplicate(permit->option);
    char *colon = strrchr(host, ':');
    bool is_bracketed = host[0] == '[' && colon != NULL && colon[-1] == ']';

    if (colon != NULL) {
        *(is_bracketed ? colon - 1 : colon) = '\0';
    }
    if (colon == NULL ||
        !parse_host(is_bracketed ? AF_INET6 : AF_INET, host + is_bracketed, &permit->endpoint)) {
        refuse(permit, "expected A.B.C.D:PORT or [IPV6]:PORT; `amphibox run` also takes a name");
    }
    parse_port(permit, colon + 1);
    free(host);
}

static void parse_address(struct permit *permit, char *text)
{
    if (permit->listens) {
        parse_port(permit, permit->option);
    } else {
        parse_server(permit);
    }
    hexadecimal_encode(&permit->endpoint, sizeof permit->endpoint, text);
}

void endpoint_spell(const char *flag, const char *option, bool is_port, char *text)
{
    parse_address(&(struct permit){.flag = flag, .option = option, .listens = is_port}, text);
}

void endpoint_add(const char *option, bool listens)
{
    if (permit_count == ENDPOINT_LIMIT) {
        fail(STATUS_OWN_FAILURE, "--listen and --connect name more than %d addresses",
             ENDPOINT_LIMIT);
    }
    struct permit *permit = &permits[permit_count++];
    char text[PATH_MAX];

    *permit = (struct permit){
        .flag = listens ? "--listen" : "--connect", .option = option, .listens = listens};
    if (strchr(option, '/') != NULL) {
        int error = canonicalize(option, LINKS_FOLLOWED, text);

        if (error != 0 && error != ENOENT) {
            refuse(permit, strerror(error));
        }
        if (strlen(text) >= LOCAL_PATH_SIZE) {
            refuse(permit, "a socket's whole path has room for only 107 bytes");
        }
        permit->path = duplicate(text);
    } else {
        parse_address(permit, text);
    }
    image_add_record(listens ? RECORD_LISTEN : RECORD_CONNECT, text);
}

void endpoint_add_name(const char *setting)
{
    size_t length = strspn(setting, NAME_LETTERS);
    const char *host = setting + length + 1;
    char line[INET6_ADDRSTRLEN + LONGEST_NAME + sizeof " \n"];
    struct endpoint endpoint;

    if (length == 0 || length > LONGEST_NAME || setting[length] != '=' ||
        !parse_host(strchr(host, ':') != NULL ? AF_INET6 : AF_INET, host, &endpoint)) {
        fail(STATUS_OWN_FAILURE, "--host %s: expected NAME=ADDRESS", setting);
    }
    snprintf(line, sizeof line, "%s %.*s\n", host, (int)length, setting);
    image_add_record(RECORD_HOST, line);
}

/* Returns an error number. A probe of the wrong type disturbs no server. */
static int probe(int family, int type, const union socket_address *address, size_t length)
{
    const int enabled = 1;
    int handle = socket(family, type | SOCK_CLOEXEC, 0);

    if (handle < 0) {
        return errno;
    }
    if (type == SOCK_STREAM) {
        setsockopt(handle, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
    }
    int result = family == AF_UNIX ? connect(handle, &address->any, (socklen_t)length)
                                   : bind(handle, &address->any, (socklen_t)length);
    int error = result == 0 ? 0 : errno;

    close(handle);
    return error;
}

static void claim_port(const struct permit *permit)
{
    union socket_address address;
    size_t length = endpoint_address(&permit->endpoint, AF_INET, &address);
    int error = probe(AF_INET, SOCK_STREAM, &address, length);

    if (error == 0) {
        error = probe(AF_INET, SOCK_DGRAM, &address, length);
    }
    if (error != 0) {
        refuse(permit, strerror(error));
    }
}

/* What an earlier run has left there is removed. */
static void claim_path(const struct permit *permit)
{
    union socket_address address;
    size_t length = permit_address(permit, &address);
    struct stat status;

    if (length == 0) {
        refuse(permit, strerror(ENAMETOOLONG));
    }
    if (fstatat(permit->parent, permit->name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        return;
    }
    if (!S_ISSOCK(status.st_mode) || probe(AF_UNIX, SOCK_DGRAM, &address, length) != ECONNREFUSED ||
        unlinkat(permit->parent, permit->name, 0) != 0) {
        refuse(permit, strerror(EADDRINUSE));
    }
}

static void open_parent(struct permit *permit, const char *stand_ins, size_t number)
{
    char text[PATH_MAX];

    if (stand_ins != NULL) {
        snprintf(text, sizeof text, "%s/%zu", stand_ins, number);
    } else {
        snprintf(text, sizeof text, "%s", permit->path);
    }
    permit->name = duplicate(path_last(text));
    path_remove_last(text);
    permit->parent = open_without_links(AT_FDCWD, text, O_PATH | O_DIRECTORY);
    if (permit->parent < 0) {
        refuse(permit, strerror(-permit->parent));
    }
}

void endpoints_open(const char *stand_ins)
{
    size_t path_count = 0;

    for (struct permit *permit = permits; permit < permits + permit_count; permit++) {
        if (permit->path != NULL) {
            open_parent(permit, stand_ins, path_count++);
        }
        if (permit->listens) {
            (permit->path != NULL ? claim_path : claim_port)(permit);
        }
    }
}

size_t permit_address(const struct permit *permit, union socket_address *address)
{
    *address = (union socket_address){.local.sun_family = AF_UNIX};

    size_t length = (size_t)snprintf(address->local.sun_path, LOCAL_PATH_SIZE,
                                     "/proc/self/fd/%d/%s", permit->parent, permit->name);

    return length < LOCAL_PATH_SIZE ? LOCAL_PATH_OFFSET + length + 1 : 0;
}

bool holds_a_permit(const char *path)
{
    for (const struct permit *permit = permits; permit < permits + permit_count; permit++) {
        if (permit->path != NULL && path_is_within(permit->path, path) &&
            strcmp(permit->path, path) != 0) {
            return true;
        }
    }
    return false;
}

static bool may_be_same_folder(int first, int second)
{
    struct stat one;
    struct stat other;

    return fstat(first, &one) != 0 || fstat(second, &other) != 0 ||
           (one.st_dev == other.st_dev && one.st_ino == other.st_ino);
}

bool is_a_permits_entry(int parent, const char *name)
{
    for (const struct permit *permit = permits; permit < permits + permit_count; permit++) {
        if (permit->path != NULL && strcmp(permit->name, name) == 0 &&
            may_be_same_folder(permit->parent, parent)) {
            return true;
        }
    }
    return false;
}
