/* --route: turns what was typed into records of the manifest, and refuses what means nothing. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/path.h"
#include "launcher/network.h"
#include "launcher/routes.h"

#define SECURE_PREFIX "secure:"

struct typed_route {
    const char *resource;
    const char *target;
    const char *file;
    char *canonical; /* the resource, as its record has it */
    char *folder;    /* the secure folder, canonical */
};

static struct typed_route typed[ROUTE_LIMIT];
static size_t typed_count;

#define FOR_EACH_ROUTE(route)                                                                      \
    for (struct typed_route * (route) = typed; (route) < typed + typed_count; (route)++)

static _Noreturn void refuse(const char *resource, const char *cause, const char *subject)
{
    fail(STATUS_OWN_FAILURE, "the route of %s: %s%s", resource, cause, subject);
}

static char *joined(const char *first, const char *second)
{
    char *text = NULL;

    if (asprintf(&text, "%s%s", first, second) < 0) {
        fail(STATUS_OWN_FAILURE, "%s", strerror(errno));
    }
    return text;
}

void routes_add(const char *resource)
{
    if (typed_count == ROUTE_LIMIT) {
        fail(STATUS_OWN_FAILURE, "more than %d routes", ROUTE_LIMIT);
    }
    typed[typed_count++].resource = resource;
}

void routes_complete(const char *value, bool is_file)
{
    struct typed_route *last = &typed[typed_count > 0 ? typed_count - 1 : 0];
    const char **field = is_file ? &last->file : &last->target;

    if (typed_count == 0 || *field != NULL) {
        fail(STATUS_OWN_FAILURE, "%s %s: expected once, after a --route",
             is_file ? "--to-file" : "--to", value);
    }
    *field = value;
}

static const char *typed_folder(const struct typed_route *route)
{
    return text_after(route->target, SECURE_PREFIX);
}

void routes_add_folders(void)
{
    FOR_EACH_ROUTE (route) {
        if (route->target == NULL) {
            refuse(route->resource, "it lacks a --to", "");
        }
        if (typed_folder(route) != NULL) {
            route->folder = secure_add_folder(typed_folder(route));
        } else if (route->file != NULL) {
            refuse(route->resource, "only a secure folder has a file such as ", route->file);
        }
    }
}

/* Here these are links to what belongs to the launcher's own process. */
static bool is_of_a_process(const char *path)
{
    return path_is_within(path, "/proc") || path_is_within(path, "/dev/fd") ||
           text_after(path, "/dev/std") != NULL;
}

/* The links on the way are measured, or Linux could lead the path to a place that it can read. */
static char *path_resource(const char *resource, const char *prefix, enum links links)
{
    const char *given = resource + strlen(prefix);
    char path[PATH_MAX];
    int error = canonicalize(given, LINKS_IGNORED, path);

    if (error == 0 && (links == LINKS_MEASURED || !is_of_a_process(path))) {
        error = canonicalize(given, links, path);
        error = error == ENOENT || error == EACCES || error == ENOTDIR ? 0 : error;
    }
    if (error != 0) {
        refuse(resource, strerror(error), "");
    }
    if (links != LINKS_MEASURED && is_of_a_process(path)) {
        refuse(resource, "this names a process's own files; route the stream instead", "");
    }
    if (strcmp(prefix, "unix:") == 0 && strlen(path) >= LOCAL_PATH_SIZE) {
        refuse(resource, "a socket's whole path has room for only 107 bytes", "");
    }
    return joined(prefix, path);
}

char *routes_spell(const char *resource, enum links links)
{
    const char *address = text_after(resource, "tcp:");
    const char *stream = text_after(resource, "stream:");

    if (text_after(resource, "path:") != NULL || text_after(resource, "unix:") != NULL) {
        return path_resource(resource, resource[0] == 'p' ? "path:" : "unix:", links);
    }
    if (address != NULL) {
        bool is_port = strchr(address, ':') == NULL;
        char text[ENDPOINT_TEXT_SIZE];

        endpoint_spell("the route of tcp", address, is_port, text);
        return joined(is_port ? "port:" : "server:", text);
    }
    for (size_t index = 0; stream != NULL && index < STANDARD_STREAM_COUNT; index++) {
        if (strcmp(stream, stream_names[index]) == 0) {
            return duplicate(resource);
        }
    }
    refuse(resource, "expected path:PATH, unix:PATH, tcp:[ADDRESS:]PORT, ",
           "stream:stdin, stream:stdout or stream:stderr");
}

/* Its own path if --secure names it, and else that of the first route to the whole of it. */
static const char *mount_of(const char *folder)
{
    FOR_EACH_ROUTE (route) {
        if (!secure_is_named(folder) && route->folder != NULL && route->file == NULL &&
            strcmp(route->folder, folder) == 0 && text_after(route->canonical, "path:") != NULL) {
            return text_after(route->canonical, "path:");
        }
    }
    return folder;
}

/* Null if the route says no more than --secure does. */
static char *secure_target(const struct typed_route *route)
{
    const char *mount = mount_of(route->folder);
    const char *path = text_after(route->canonical, "path:");

    if (route->file != NULL) {
        char *inside = joined(strcmp(mount, "/") == 0 ? "" : mount, joined("/", route->file));

        if (strlen(inside) >= PATH_MAX || !path_is_canonical(inside)) {
            refuse(route->resource, "expected a plain relative path in the folder, and not ",
                   route->file);
        }
        return joined("secure-link:", inside);
    }
    if (text_after(route->canonical, "stream:") != NULL) {
        refuse(route->resource, "a stream needs the name of a file in the secure folder", "");
    }
    if (path != NULL && strcmp(path, mount) != 0) {
        return joined("secure-link:", mount);
    }
    return path != NULL && strcmp(path, route->folder) == 0 ? NULL
                                                            : joined(SECURE_PREFIX, route->folder);
}

static char *spell_target(const struct typed_route *route)
{
    const char *library = text_after(route->target, "handler:");
    char path[PATH_MAX];

    if (library != NULL) {
        trust_path(library, path);
        return joined("handler:", path);
    }
    if (text_after(route->target, "secure-link:") != NULL) {
        refuse(route->resource, "there is no target ", route->target);
    }
    return route->folder != NULL ? secure_target(route) : duplicate(route->target);
}

static const char *pairing_advice(const struct routed *rule)
{
    if (rule->target == TO_LINUX) {
        return "--ro, --rw, --listen and --connect are what route it to ";
    }
    if (rule->target == TO_HANDLER) {
        return "a handler answers a connection and makes none, so it cannot go to ";
    }
    return rule->target == TO_NOTHING ? "there is no target "
                                      : "this kind of resource cannot go to ";
}

void routes_describe(void)
{
    FOR_EACH_ROUTE (route) {
        route->canonical = routes_spell(route->resource, LINKS_TRUSTED);
    }
    FOR_EACH_ROUTE (route) {
        char *target = spell_target(route);
        struct routed rule;

        if (target == NULL) {
            continue;
        }
        if (!routed_parse(&rule, route->canonical, target)) {
            refuse(route->resource, pairing_advice(&rule), route->target);
        }
        image_add_record(RECORD_ROUTE, route->canonical);
        image_add_record(RECORD_ROUTE_TARGET, target);
        free(target);
    }
    grants_withhold_routes();
}

static bool is_a_path(const struct routed *rule)
{
    return rule->kind == RULE_PATH || rule->kind == RULE_UNIX;
}

/* Whether nothing else can be at or beneath the rule's path. A secure folder may have a denial. */
static bool is_closed(const struct routed *rule)
{
    bool is_open_folder = rule->kind == RULE_PATH && rule->target == TO_PRIVATE && !rule->is_single;

    return is_a_path(rule) && !is_open_folder && rule->target != TO_DENY;
}

static void require_apart(const char *resource, const struct routed *rule, const char *other)
{
    if (strcmp(rule->name, other) == 0) {
        refuse(resource, "another rule names it too", "");
    }
    if (is_closed(rule) && other[0] == '/' && path_is_within(other, rule->name)) {
        refuse(resource, "it hides ", other);
    }
}

static void require_apart_from_flags(const char *resource, const struct routed *rule)
{
    static const enum record_kind kinds[] = {
        RECORD_READ_ONLY,    RECORD_READ_WRITE,     RECORD_SECURE,       RECORD_PROGRAM,
        RECORD_TRUSTED_FILE, RECORD_TRUSTED_FOLDER, RECORD_TRUSTED_LINK, RECORD_LINK,
        RECORD_LISTEN,       RECORD_CONNECT,        RECORD_ABSENT,       RECORD_HOST_PROCESS,
    };
    const char *start = image_next_record(RECORD_FOLDER, NULL);

    for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++) {
        for (const char *other = NULL; (other = image_next_record(kinds[index], other)) != NULL;) {
            require_apart(resource, rule, other);
        }
    }
    if (rule->target != TO_SECURE || rule->is_single || strcmp(start, rule->name) != 0) {
        if (is_closed(rule) && path_is_within(start, rule->name)) {
            refuse(resource, "it hides the current folder, ", start);
        }
    }
}

/* A route may take the place of a file that every sandbox has, but only with another file. */
static void require_a_place(const char *resource, const struct routed *rule)
{
    static const char *const folders[] = {"/dev/pts", "/dev/attestation",
                                          "/sys/devices/system/cpu"};
    static const char *const files[] = {"/etc/passwd", "/etc/group", "/etc/hosts",  "/dev/null",
                                        "/dev/zero",   "/dev/full",  "/dev/random", "/dev/urandom",
                                        "/dev/tty",    "/dev/ptmx"};
    bool is_folder = !rule->is_single && (rule->target == TO_PRIVATE || rule->target == TO_SECURE);

    for (size_t index = 0; index < sizeof folders / sizeof *folders; index++) {
        if (is_closed(rule) && path_is_within(folders[index], rule->name)) {
            refuse(resource, "it hides ", folders[index]);
        }
        if (is_a_path(rule) && rule->target != TO_DENY &&
            path_is_within(rule->name, folders[index])) {
            refuse(resource, "only a denial can apply in ", folders[index]);
        }
    }
    for (size_t index = 0; index < sizeof files / sizeof *files; index++) {
        if (is_closed(rule) && path_is_within(files[index], rule->name) &&
            strcmp(rule->name, files[index]) != 0) {
            refuse(resource, "it hides ", files[index]);
        }
        if (is_a_path(rule) && rule->target != TO_DENY &&
            path_is_within(rule->name, files[index]) &&
            (is_folder || rule->kind == RULE_UNIX || strcmp(rule->name, files[index]) != 0)) {
            refuse(resource, "every sandbox has a file at ", files[index]);
        }
    }
}

void routes_check(void)
{
    struct routed rule;
    struct routed other;

    for (const char *record = NULL; routed_next(TO_NOTHING, &record, &rule);) {
        const char *resource = record;

        FOR_EACH_ROUTE (route) {
            resource = strcmp(route->canonical, record) == 0 ? route->resource : resource;
        }
        require_apart_from_flags(resource, &rule);
        require_a_place(resource, &rule);
        for (const char *cursor = NULL; routed_next(TO_NOTHING, &cursor, &other);) {
            bool is_allowed_within = rule.target == TO_SECURE && !rule.is_single &&
                                     other.target == TO_DENY && strcmp(rule.name, other.name) != 0;

            if (cursor != record && !is_allowed_within) {
                require_apart(resource, &rule, other.name);
            }
        }
        for (const char *folder = NULL;
             (folder = image_next_record(RECORD_SECURE, folder)) != NULL;) {
            if (is_a_path(&rule) && rule.target != TO_DENY && path_is_within(rule.name, folder)) {
                refuse(resource, "it lies in the secure folder ", folder);
            }
        }
    }
}
