/* Like realpath, but the sandbox must also be told of each link that was followed. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/launcher.h"

/* Puts `first` before the part of `pending` that starts at `rest`. */
static bool prepend(char *pending, const char *first, const char *rest)
{
    char joined[PATH_MAX];
    int length = snprintf(joined, sizeof joined, "%s/%s", first, rest);

    if (length >= PATH_MAX) {
        return false;
    }
    memcpy(pending, joined, (size_t)length + 1);
    return true;
}

static void record_link(const char *path, const char *target, enum links links)
{
    if (links == LINKS_TRUSTED) {
        trust_link(path, target);
    } else if (links == LINKS_FOLLOWED) {
        image_add_record(RECORD_LINK, path);
        image_add_record(RECORD_TARGET, target);
    }
}

/* As readlink does. */
static ssize_t read_measured_link(const char *path, char *target)
{
    static const enum record_kind kinds[] = {RECORD_LINK, RECORD_TRUSTED_LINK};

    for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++) {
        for (const char *link = NULL; (link = image_next_record(kinds[index], link)) != NULL;) {
            if (strcmp(link, path) == 0) {
                return snprintf(target, PATH_MAX, "%s", image_next_record(RECORD_TARGET, link));
            }
        }
    }
    errno = EINVAL;
    return -1;
}

static int walk(const char *path, enum links links, const struct path_visitor *visitor,
                char *canonical)
{
    char pending[PATH_MAX];
    char target[PATH_MAX];
    unsigned link_count = 0;
    int outcome = path[0] == '\0' ? ENOENT : 0;

    memcpy(canonical, "/", sizeof "/");
    if (path[0] != '/' && getcwd(canonical, PATH_MAX) == NULL) {
        return errno;
    }
    if (!prepend(pending, "", path)) {
        return ENAMETOOLONG;
    }
    for (const char *rest = skip_slashes(pending); *rest != '\0'; rest = skip_slashes(rest)) {
        const char *name = rest;

        rest += component_length(name);
        if (component_dots(name) == 2) {
            path_remove_last(canonical);
        }
        if (component_dots(name) != 0) {
            continue;
        }
        if (!path_append(canonical, name, component_length(name))) {
            return ENAMETOOLONG;
        }
        if (visitor != NULL) {
            visitor->visit(visitor->subject, canonical);
        }
        if (links == LINKS_IGNORED) {
            continue;
        }
        ssize_t length = links == LINKS_MEASURED ? read_measured_link(canonical, target)
                                                 : readlink(canonical, target, sizeof target - 1);

        if (length < 0) {
            outcome = errno == EINVAL ? outcome : errno;
            continue;
        }
        target[length] = '\0';
        if (++link_count > LINK_DEPTH_LIMIT) {
            return ELOOP;
        }
        if (!prepend(pending, target, rest)) {
            return ENAMETOOLONG;
        }
        rest = pending;
        record_link(canonical, target, links);
        path_remove_last(canonical);
        if (target[0] == '/') {
            canonical[1] = '\0';
        }
    }
    return outcome;
}

int canonicalize(const char *path, enum links links, char *canonical)
{
    return walk(path, links, NULL, canonical);
}

int canonicalize_visiting(const char *path, struct path_visitor visitor, char *canonical)
{
    return walk(path, LINKS_UNRECORDED, &visitor, canonical);
}
