/* What is at one canonical path. The matcher says whether Linux is asked. */
#include <errno.h>

#include "common/path.h"
#include "sandbox/files/proc.h"
#include "sandbox/routing.h"
#include "sandbox/secure_folders.h"

static int look_inside(struct location *location, struct node *holder)
{
    struct node *node = holder != NULL ? holder : root_node;
    int error = 0;

    for (const char *name = holder != NULL ? path_last(location->path)
                                           : skip_slashes(location->path);
         *name != '\0'; name = skip_slashes(name + component_length(name))) {
        if (node == NULL || !S_ISDIR(node->status.st_mode)) {
            location->parent = NULL;
            return node == NULL ? error : -ENOTDIR;
        }
        location->parent = node;
        if (node_permits(node, X_OK) != 0) {
            return -EACCES;
        }
        if (node->role == ROLE_PROC && proc_look(location, name) == 0) {
            return 0;
        }
        error = node_lookup(node, name, component_length(name), &node);
    }
    if (node == NULL) {
        return error;
    }
    location->node = node;
    location->status = node->status;
    return 0;
}

/* Null unless the view has a folder there, with a rule beneath it. */
static const struct node *pinned_folder(const char *path)
{
    struct node *node = root_node;

    for (const char *name = skip_slashes(path); node != NULL && *name != '\0';
         name = skip_slashes(name + component_length(name))) {
        node = node_find(node, name, component_length(name));
    }
    return node != NULL && node->entries != NULL &&
                   rules_judge_move(rules_ask(0, path), rules_ask(1, path)) == MOVE_PINNED
               ? node
               : NULL;
}

/*
 * Linux has no say in the way to another rule's path. By denying a folder there it could hide a
 * private or trusted file, and by calling it a link put one of its own in that place.
 */
static int look_outside(struct location *location)
{
    int error =
        (int)FORWARD(FORM_NEWFSTATAT, 0, POINTER(location->path), POINTER(&location->status));

    if (error == 0 && S_ISDIR(location->status.st_mode)) {
        return 0;
    }
    const struct node *folder = private_paths_exist() && path_holds_private_path(location->path)
                                    ? view_provide(location->path, S_IFDIR)
                                    : pinned_folder(location->path);

    if (folder == NULL) {
        return error;
    }
    location->status = folder->status;
    return 0;
}

int location_look(struct location *location, struct node *holder)
{
    location->file = NULL;
    location->node = NULL;
    location->parent = NULL;

    uint64_t target = target_for(RULE_PATH, location->path);
    int error = target == TO_LINUX && !proc_is_of_a_process(location->path)
                    ? look_outside(location)
                    : look_inside(location, holder);

    /* A denied folder can still be passed on the way to a longer rule. */
    if (target == TO_DENY && (location->node == NULL || location->node->entries == NULL)) {
        error = -EACCES;
    }
    location->exists = error == 0;
    return error;
}

int64_t location_read_link(const struct location *location, char *target)
{
    if (location->node != NULL && location->node->role == ROLE_PROC) {
        return proc_read_link(location_path(location), target);
    }
    if (node_is_stored(location->node)) {
        return stored_read(location->node, target, PATH_MAX - 1, 0);
    }
    if (location->node != NULL) {
        return (int64_t)node_read(location->node, target, PATH_MAX - 1, 0);
    }
    /*
     * Linux could lead the way to a private path out of it. Judging the target would not do, as
     * that would be a granted path like any other.
     */
    if (private_paths_exist()) {
        return -EACCES;
    }
    return FORWARD(FORM_READLINKAT, 0, POINTER(location->path), POINTER(target), PATH_MAX - 1);
}
