/*
 * Turns a manifest into the matcher's rules. A route's number is where its record's text starts, or
 * above all those a built-in rule's index.
 */
#include "common/rules.h"

#include <linux/limits.h>
#include <string.h>

#include "common/path.h"
#include "secure/secure.h"

#define FIRST_BUILT_IN MANIFEST_RECORDS_LIMIT
#define SIZE_OF(array) (sizeof(array) / sizeof *(array))

#define ATTESTATION_PATH "/dev/attestation"

#define PATHS (1U << RULE_PATH)
#define STREAMS (1U << RULE_STREAM)
#define SERVERS (1U << RULE_UNIX | 1U << RULE_SERVER)
#define ANYTHING (PATHS | STREAMS | SERVERS | 1U << RULE_PORT)

_Static_assert(NAME_SIZE_LIMIT == PATH_MAX, "the matcher takes every path");

const char *const stream_names[STANDARD_STREAM_COUNT] = {"stdin", "stdout", "stderr"};

static const struct {
    const char *path;
    uint64_t target;
} own_places[] = {
    {"/tmp", TO_PRIVATE},
    {"/dev/shm", TO_PRIVATE},
    {"/proc", TO_PRIVATE},
    {"/proc/self", TO_PRIVATE},
    {"/proc/thread-self", TO_PRIVATE},
    {ATTESTATION_PATH, TO_PRIVATE},
    {"/dev/tty", TO_PRIVATE},
    {"/dev/ptmx", TO_PRIVATE},
    {"/dev/pts", TO_PRIVATE},
    {"/dev/fd", TO_PRIVATE},
    {"/dev/stdin", TO_PRIVATE},
    {"/dev/stdout", TO_PRIVATE},
    {"/dev/stderr", TO_PRIVATE},
    {"/dev/null", TO_OWN},
    {"/dev/zero", TO_OWN},
    {"/dev/full", TO_OWN},
    {"/dev/random", TO_OWN},
    {"/dev/urandom", TO_OWN},
    {"/etc/passwd", TO_OWN},
    {"/etc/group", TO_OWN},
};

static const struct {
    const char *prefix;
    uint64_t kind;
} resources[] = {
    {"path:", RULE_PATH},     {"stream:", RULE_STREAM}, {"unix:", RULE_UNIX},
    {"server:", RULE_SERVER}, {"port:", RULE_PORT},
};

/* A word that ends in a colon is followed by a path. */
static const struct {
    const char *word;
    uint64_t target;
    unsigned kinds;
    bool is_single;
} targets[] = {
    {"linux", TO_LINUX, STREAMS, false},
    {"private", TO_PRIVATE, ANYTHING, false},
    {"private-file", TO_PRIVATE, PATHS, true},
    {"secure:", TO_SECURE, PATHS, false},
    {"secure-link:", TO_SECURE, PATHS | STREAMS, true},
    {"console", TO_CONSOLE, PATHS | STREAMS, false},
    {"handler:", TO_HANDLER, PATHS | STREAMS | SERVERS, false},
    {"deny", TO_DENY, ANYTHING, false},
};

static const char *loaded;
static size_t loaded_size;

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strnlen(text, length) == length && memcmp(text, prefix, length) == 0 ? text + length
                                                                                : NULL;
}

bool routed_parse(struct routed *rule, const char *resource, const char *target)
{
    *rule = (struct routed){0};
    for (size_t index = 0; rule->name == NULL && index < SIZE_OF(resources); index++) {
        rule->kind = resources[index].kind;
        rule->name = text_after(resource, resources[index].prefix);
    }
    for (size_t index = 0; rule->name != NULL && index < SIZE_OF(targets); index++) {
        const char *detail = text_after(target, targets[index].word);

        if (detail != NULL && (detail[-1] == ':') == (detail[0] != '\0')) {
            rule->target = targets[index].target;
            rule->detail = detail;
            rule->is_single = targets[index].is_single;
            return (targets[index].kinds >> rule->kind & 1) != 0;
        }
    }
    return false;
}

uint64_t rules_ask(unsigned row, const char *name)
{
    size_t size = strnlen(name, NAME_SIZE_LIMIT);

    memcpy(asked_names[row], name, size);
    return size;
}

uint64_t route_find(uint64_t kind, const char *name)
{
    return rules_match(kind, 0, rules_ask(0, name));
}

bool rule_add(uint64_t kind, const char *name, uint64_t target, uint64_t number)
{
    return rules_add(kind, rules_ask(0, name), number * TARGET_LIMIT + target) != 0;
}

void rules_start(struct rule_room *room)
{
    rule_rows = room->rows;
    rule_text = room->text;
    rules_clear();
    for (size_t index = 0; index < SIZE_OF(own_places); index++) {
        rule_add(RULE_PATH, own_places[index].path, own_places[index].target,
                 FIRST_BUILT_IN + index);
    }
}

static const char *next(enum record_kind kind, const char *previous)
{
    return records_next(loaded, loaded_size, kind, previous);
}

static bool add(uint64_t kind, const char *name, uint64_t target, const char *record)
{
    return rule_add(kind, name, target, (uint64_t)(record - loaded));
}

static bool add_each(enum record_kind source, uint64_t kind, uint64_t target)
{
    for (const char *name = NULL; (name = next(source, name)) != NULL;) {
        if (!add(kind, name, target, name)) {
            return false;
        }
    }
    return true;
}

/* No grant lets Linux answer for the hypervisor. */
static bool add_grants(enum record_kind source)
{
    for (const char *path = NULL; (path = next(source, path)) != NULL;) {
        if (!path_is_within(path, ATTESTATION_PATH) && !add(RULE_PATH, path, TO_LINUX, path)) {
            return false;
        }
    }
    return true;
}

static bool routed_at(const char *record, struct routed *rule)
{
    const char *target = next(RECORD_ROUTE_TARGET, record);

    return target != NULL && routed_parse(rule, record, target);
}

bool routed_next(uint64_t target, const char **cursor, struct routed *rule)
{
    while ((*cursor = next(RECORD_ROUTE, *cursor)) != NULL) {
        if (routed_at(*cursor, rule) && (target == TO_NOTHING || rule->target == target)) {
            return true;
        }
    }
    return false;
}

const char *mount_path_of(const char *folder)
{
    struct routed rule;

    for (const char *cursor = NULL; routed_next(TO_SECURE, &cursor, &rule);) {
        if (!rule.is_single && strcmp(rule.detail, folder) == 0) {
            return rule.name;
        }
    }
    return folder;
}

static bool add_streams(void)
{
    bool are_closed = next(RECORD_SECURE, NULL) != NULL && next(RECORD_OPEN_STREAMS, NULL) == NULL;
    bool fit = true;

    for (size_t index = 0; fit && index < STANDARD_STREAM_COUNT; index++) {
        fit = rule_add(RULE_STREAM, stream_names[index], are_closed ? TO_PRIVATE : TO_LINUX,
                       FIRST_BUILT_IN + SIZE_OF(own_places) + index);
    }
    return fit;
}

static bool add_backing(const char *folder, const char *name)
{
    char path[PATH_MAX];

    memcpy(path, folder, strlen(folder) + 1);
    return path_append(path, name, strlen(name)) && add(RULE_BACKING, path, TO_BACKING, folder);
}

/* One that is mounted elsewhere is denied, or a grant around it would show its files. */
static bool add_secure_folders(void)
{
    for (const char *folder = NULL; (folder = next(RECORD_SECURE, folder)) != NULL;) {
        if (!add(RULE_PATH, folder, mount_path_of(folder) == folder ? TO_SECURE : TO_DENY,
                 folder) ||
            !add_backing(folder, SECURE_BLOCKS_FILE) || !add_backing(folder, SECURE_RELEASE_FILE)) {
            return false;
        }
    }
    return true;
}

/* No grant supplies the name of a socket that is made inside. */
static bool add_endpoints(enum record_kind source, uint64_t local_kind, uint64_t network_kind)
{
    for (const char *name = NULL; (name = next(source, name)) != NULL;) {
        uint64_t kind = name[0] == '/' ? local_kind : network_kind;

        if (!add(kind, name, TO_LINUX, name) ||
            (kind == RULE_UNIX_LISTENER && !add(RULE_PATH, name, TO_OWN, name))) {
            return false;
        }
    }
    return true;
}

static bool add_routes(void)
{
    struct routed rule;

    for (const char *record = NULL; (record = next(RECORD_ROUTE, record)) != NULL;) {
        if (!routed_at(record, &rule) || !add(rule.kind, rule.name, rule.target, record) ||
            strlen(rule.detail) >= PATH_MAX) {
            return false;
        }
        if (rule.kind == RULE_UNIX && (!add(RULE_UNIX_LISTENER, rule.name, rule.target, record) ||
                                       !add(RULE_PATH, rule.name, rule.target, record))) {
            return false;
        }
    }
    return true;
}

/* What a trusted folder covers already needs no rule of its own. */
static bool add_trusted(enum record_kind source)
{
    for (const char *path = NULL; (path = next(source, path)) != NULL;) {
        if (route_target(route_find(RULE_PATH, path)) != TO_TRUSTED &&
            !add(RULE_PATH, path, TO_TRUSTED, path)) {
            return false;
        }
    }
    return true;
}

/* A static program's path may be only the name that it was run by, so that hides no grant. */
static bool add_program(void)
{
    const char *path = next(RECORD_PROGRAM, NULL);
    uint64_t route = path != NULL ? route_find(RULE_PATH, path) : TO_TRUSTED;
    char source;

    if (route_target(route) == TO_LINUX && (next(RECORD_INTERPRETER, NULL) == NULL ||
                                            strcmp(route_origin(route, &source), path) == 0)) {
        return true;
    }
    return route_target(route) == TO_TRUSTED || add(RULE_PATH, path, TO_TRUSTED, path);
}

void routed_read_from(const char *records, size_t size)
{
    loaded = records;
    loaded_size = size;
}

bool rules_load(const char *records, size_t size)
{
    routed_read_from(records, size);
    return add_streams() && add_grants(RECORD_READ_ONLY) && add_grants(RECORD_READ_WRITE) &&
           add_secure_folders() && add_endpoints(RECORD_LISTEN, RULE_UNIX_LISTENER, RULE_PORT) &&
           add_endpoints(RECORD_CONNECT, RULE_UNIX, RULE_SERVER) && add_routes() &&
           add_each(RECORD_ABSENT, RULE_PATH, TO_OWN) && add_trusted(RECORD_TRUSTED_FOLDER) &&
           add_trusted(RECORD_TRUSTED_LINK) && add_trusted(RECORD_TRUSTED_FILE) &&
           add_each(RECORD_HOST_PROCESS, RULE_PROCESS, TO_LINUX) &&
           add_trusted(RECORD_HOST_PROCESS) && add_program();
}

const char *route_origin(uint64_t route, char *source)
{
    uint64_t number = route_number(route);
    struct routed rule;

    *source = '\0';
    if (number >= FIRST_BUILT_IN) {
        number -= FIRST_BUILT_IN;
        return number < SIZE_OF(own_places) ? own_places[number].path
                                            : stream_names[number - SIZE_OF(own_places)];
    }
    if (number == 0) {
        return "";
    }
    *source = loaded[number - 1];
    return routed_of(route, &rule) ? rule.name : loaded + number;
}

bool routed_of(uint64_t route, struct routed *rule)
{
    uint64_t number = route_number(route);

    return number > 0 && number < FIRST_BUILT_IN && loaded[number - 1] == RECORD_ROUTE &&
           routed_at(loaded + number, rule);
}
