/*
 * Turns a program's path into a canonical one, in the sandbox's view. Links and ".." are resolved
 * here and never by Linux, so a link that leaves a grant leads to what the sandbox sees there.
 */
#include <errno.h>
#include <string.h>

#include "common/path.h"
#include "sandbox/debug.h"
#include "sandbox/files/proc.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/secure_folders.h"
#include "sandbox/sockets.h"
#include "sandbox/terminals.h"

/* Never a call's result: a link of Linux's has led where it may not. */
#define LED_ASTRAY (-(int)LAST_ERROR - 1)

struct walk {
    const char *text; /* as the program gave it */
    const char *base;
    unsigned flags;

    /*
     * Asking Linux about each folder on the way is slow, and the launcher refuses a path through a
     * link with ELOOP anyway. So a walk asks only about the last name until that happens.
     */
    bool careful;
    bool passed_unseen;   /* the folder that holds the current name */
    struct node *holder;  /* that folder, if it is inside and at hand */
    bool is_led_by_linux; /* it has followed a link in a grant */
    bool only_judges;     /* it asks Linux nothing, and notes no denial */
    unsigned link_count;
    const char *rest; /* in `scratch.pending` */
};

/* These would not fit a thread's stack. A walk never sleeps, so all threads can share them. */
static struct {
    char text[PATH_MAX];
    char pending[2 * PATH_MAX];
    char other[PATH_MAX];
} scratch;

int resolve_descriptor(struct file *file, struct location *location)
{
    if (file == NULL) {
        return -EBADF;
    }
    location->exists = true;
    location->file = file;
    location->node = file->node;
    location->parent = NULL;
    return file_status(file, &location->status);
}

int64_t change_outcome(const struct location *location, int64_t result)
{
    const char *path = location_path(location);

    if (result == -EROFS && path != NULL) {
        denial_note(DENIAL_CHANGE, path, "");
    }
    return result;
}

/* /dev/tty and some links in /proc stand for a file itself, which may have no path. */
static bool jump(struct location *location)
{
    if (location->node == NULL) {
        return false;
    }
    if (location->node->role == ROLE_TERMINAL) {
        struct file *stream = terminal_file_in_control();

        return stream != NULL && resolve_descriptor(stream, location) == 0;
    }
    return location->node->role == ROLE_PROC && proc_jump(location);
}

/* Where an absolute path starts. */
static int go_to_root(const struct walk *walk, struct location *location)
{
    const char *root = (walk->flags & RESOLVE_ROOTED) != 0 ? walk->base : "/";

    memcpy(location->path, root, strlen(root) + 1);
    return (walk->flags & RESOLVE_CONFINED) != 0 ? -EXDEV : 0;
}

static int go_up(struct walk *walk, struct location *location)
{
    walk->holder = NULL;
    if (walk->only_judges && walk->passed_unseen) {
        return LED_ASTRAY;
    }
    if ((walk->flags & (RESOLVE_ROOTED | RESOLVE_CONFINED)) != 0 &&
        strcmp(location->path, walk->base) == 0) {
        return go_to_root(walk, location);
    }
    path_remove_last(location->path);
    return 0;
}

static bool may_follow(const struct walk *walk, const struct location *location)
{
    const unsigned strict = RESOLVE_PLAIN_LINKS | RESOLVE_ROOTED | RESOLVE_CONFINED;
    bool is_of_a_process = location->node != NULL && location->node->role == ROLE_PROC &&
                           path_last(location->path) > location->path + sizeof PROC_PATH;

    return (walk->flags & (RESOLVE_NO_LINKS | (is_of_a_process ? strict : 0))) == 0;
}

static int follow_link(struct walk *walk, struct location *location)
{
    char *target = scratch.other;
    size_t rest_size = strlen(walk->rest) + 1;

    if (++walk->link_count > LINK_DEPTH_LIMIT) {
        return -ELOOP;
    }
    int64_t length = location_read_link(location, target);

    if (length <= 0) {
        return length == 0 ? -ENOENT : (int)length;
    }
    if ((size_t)length + rest_size > sizeof scratch.pending) {
        return -ENAMETOOLONG;
    }
    debug_use(PATH_USE_LINK, location->path);
    if (location->node == NULL) {
        target[length] = '\0';
        walk->is_led_by_linux = *walk->rest != '\0' || !target_is_forwarded_stream(target);
    }
    memmove(scratch.pending + length, walk->rest, rest_size);
    memcpy(scratch.pending, target, (size_t)length);
    walk->rest = scratch.pending;
    path_remove_last(location->path);
    return target[0] == '/' ? go_to_root(walk, location) : 0;
}

static bool is_an_argument(const char *text)
{
    for (const char *word = NULL; (word = manifest_next(RECORD_ARGUMENT, word)) != NULL;) {
        if (strcmp(word, text) == 0) {
            return true;
        }
    }
    return false;
}

/* A walk that passed folders unseen cannot tell whether the last name or one of them is missing. */
static int check_parent(const struct walk *walk, const char *path)
{
    char *parent = scratch.other;
    struct stat status;

    if (!walk->passed_unseen) {
        return path_is_outside(path) ? 0 : -ENOENT;
    }
    memcpy(parent, path, strlen(path) + 1);
    path_remove_last(parent);
    return (int)FORWARD(FORM_NEWFSTATAT, 0, POINTER(parent), POINTER(&status));
}

/*
 * A missing name counts as denied where a grant could have supplied it. But names in /tmp are the
 * program's secret, and an inquiry in /etc or for an optional name is routine: those count only if
 * they came from the command line. What a trusted folder lacks is simply not there.
 */
static bool counts_as_denied(const struct walk *walk, const struct location *location)
{
    if (!location->parent->fixed || location->parent->measured ||
        node_is_stored(location->parent) || path_is_within(location->path, PROC_PATH)) {
        return false;
    }
    bool is_routine =
        ((walk->flags & RESOLVE_INQUIRY) != 0 && path_is_within(location->path, "/etc")) ||
        path_is_optional(walk->text, (walk->flags & RESOLVE_INQUIRY) != 0);

    return (location->parent->sealed && !is_routine) || is_an_argument(walk->text);
}

static int missing(const struct walk *walk, const struct location *location, bool is_last)
{
    const struct node *parent = location->parent;
    bool creating = (walk->flags & RESOLVE_MISSING) != 0;
    enum denial denial = (walk->flags & RESOLVE_CHANGE) != 0 ? DENIAL_CHANGE : DENIAL_READ;

    if ((walk->flags & RESOLVE_EXECUTE) != 0) {
        denial = DENIAL_EXECUTE;
    }
    if (parent == NULL) {
        return is_last && creating ? check_parent(walk, location->path) : -ENOENT;
    }
    if (is_last && creating && !parent->sealed) {
        return 0;
    }
    if ((walk->flags & RESOLVE_SOCKET) != 0) {
        denial = creating ? DENIAL_LISTEN : DENIAL_CONNECT;
    } else if (creating) {
        denial = DENIAL_CREATE;
    }
    if (!walk->only_judges && counts_as_denied(walk, location) &&
        !path_is_listened(location->path)) {
        denial_note(denial, location->path, walk->rest);
    }
    return -ENOENT;
}

enum {
    WALK_DONE = 0,
    WALK_ON = 1
};

/* Deals with the name that has just been appended to the path. */
static int step(struct walk *walk, struct location *location)
{
    const char *next = skip_slashes(walk->rest);
    bool is_last = *next == '\0';
    struct node *holder = walk->holder;

    walk->holder = NULL;
    if ((walk->only_judges || (!walk->careful && !is_last && component_dots(next) == 0)) &&
        path_is_outside(location->path)) {
        walk->passed_unseen = true;
        return WALK_ON;
    }
    location->ends_in_slash = is_last && *walk->rest == '/';

    bool follows = !is_last || (location->ends_in_slash ? (walk->flags & RESOLVE_MISSING) == 0
                                                        : (walk->flags & RESOLVE_FOLLOW) != 0);
    int error = location_look(location, holder);

    if (walk->is_led_by_linux && location_is_secret(location)) {
        return LED_ASTRAY;
    }
    if (error != 0) {
        return error == -ENOENT ? missing(walk, location, is_last) : error;
    }
    walk->passed_unseen = false;
    if (follows && S_ISLNK(location->status.st_mode) && !may_follow(walk, location)) {
        return -ELOOP;
    }
    if (follows && jump(location)) {
        return *walk->rest == '\0' ? WALK_DONE : -ENOTDIR;
    }
    if (follows && S_ISLNK(location->status.st_mode)) {
        error = follow_link(walk, location);
        return error != 0 ? error : WALK_ON;
    }
    if (follows && *walk->rest == '/' && !S_ISDIR(location->status.st_mode)) {
        return -ENOTDIR;
    }
    walk->holder = location->node != &location->made_up ? location->node : NULL;
    return is_last ? WALK_DONE : WALK_ON;
}

static int walk_from_base(struct walk *walk, struct location *location)
{
    memcpy(location->path, walk->base, strlen(walk->base) + 1);
    if (walk->text[0] == '/' && go_to_root(walk, location) != 0) {
        return -EXDEV;
    }
    memcpy(scratch.pending, walk->text, strlen(walk->text) + 1);
    walk->link_count = 0;
    walk->is_led_by_linux = walk->only_judges;
    walk->holder = NULL;
    walk->passed_unseen = false;
    location->ends_in_slash = false;
    location->ends_in_dots = false;
    for (walk->rest = scratch.pending; *skip_slashes(walk->rest) != '\0';) {
        const char *name = skip_slashes(walk->rest);

        walk->rest = name + component_length(name);
        if (component_dots(name) == 2 && go_up(walk, location) != 0) {
            return walk->only_judges ? LED_ASTRAY : -EXDEV;
        }
        if (component_dots(name) != 0) {
            continue;
        }
        if (!path_append(location->path, name, component_length(name))) {
            return -ENAMETOOLONG;
        }
        int outcome = step(walk, location);

        if (outcome != WALK_ON) {
            return outcome;
        }
    }
    location->ends_in_dots = true;
    if (walk->only_judges && path_is_outside(location->path)) {
        location->node = NULL;
        return 0;
    }
    return location_look(location, NULL);
}

static void tell_of_use(const struct location *location, unsigned flags)
{
    enum path_use use = location->exists ? PATH_USE_LOOK : PATH_USE_CREATE;

    if (location->exists && (flags & (RESOLVE_CHANGE | RESOLVE_MISSING)) != 0) {
        use = (flags & RESOLVE_CHANGE) != 0 ? PATH_USE_CHANGE : PATH_USE_REMOVE;
    }
    if (location->file == NULL &&
        (location->node != NULL ? location->node->measured : location_is_outside(location))) {
        debug_use(use, location->path);
    }
}

static int walk_whole(struct walk *walk, struct location *location)
{
    int error = walk_from_base(walk, location);

    return error == 0 && walk->is_led_by_linux && location_holds_secrets(location) ? LED_ASTRAY
                                                                                   : error;
}

/* Linux may yet call any name in a grant a link, so a target that climbs from one is refused. */
bool link_may_be_told(struct location *link, const char *target)
{
    struct walk walk = {
        .text = target, .base = link->path, .flags = RESOLVE_FOLLOW, .only_judges = true};
    struct location end;

    path_remove_last(link->path);
    return target_is_forwarded_stream(target) || walk_whole(&walk, &end) != LED_ASTRAY;
}

int resolve_text(uint64_t folder, const char *text, unsigned flags, struct location *location)
{
    struct walk walk = {.text = text, .base = current_process()->folder->path, .flags = flags};

    if (text[0] == '\0' && (flags & RESOLVE_EMPTY) == 0) {
        return -ENOENT;
    }
    if ((int)folder != AT_FDCWD && (text[0] != '/' || (flags & RESOLVE_ROOTED) != 0)) {
        struct file *file = descriptor_any_file(folder);

        if (file == NULL || text[0] == '\0') {
            return resolve_descriptor(file, location);
        }
        if (!S_ISDIR(file->type) || file->path == NULL) {
            return -ENOTDIR;
        }
        walk.base = file->path;
    }
    int error = walk_whole(&walk, location);

    if (error == -ELOOP && walk.link_count <= LINK_DEPTH_LIMIT) {
        walk.careful = true;
        error = walk_whole(&walk, location);
    }
    /* The same answer whether the private name exists or not. */
    if (error == LED_ASTRAY) {
        location->path[0] = '\0';
        return -ENOENT;
    }
    if (error == 0) {
        tell_of_use(location, flags);
    }
    return error;
}

int resolve(uint64_t folder, uint64_t address, unsigned flags, struct location *location)
{
    int error = user_read_string(scratch.text, address, sizeof scratch.text);

    return error != 0 ? error : resolve_text(folder, scratch.text, flags, location);
}
