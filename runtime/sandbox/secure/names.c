/* Names in a secure folder. The callers have checked the permissions. */
#include <errno.h>
#include <string.h>

#include "sandbox/process.h"
#include "sandbox/secure/internal.h"

static struct secure_name name_in(const struct node *folder, const char *name)
{
    return (struct secure_name){folder->status.st_ino, name, name != NULL ? strlen(name) : 0};
}

int stored_lookup(struct node *folder, const char *name, size_t length, struct node **found)
{
    const struct secure_name wanted = {folder->status.st_ino, name, length};
    int64_t inode = ENGINE(secure_lookup(engine_of(folder), wanted));

    *found = NULL;
    return inode < 0 ? (int)inode : cache_node(folder->stored.mount, (uint64_t)inode, found);
}

int stored_create(struct node *folder, const char *name, mode_t mode, const char *target,
                  struct node **made)
{
    const struct stat status = {.st_mode = mode, .st_uid = identity.user, .st_gid = identity.group};
    struct secure_attributes values = attributes_of(&status);
    int64_t inode = ENGINE(secure_create(engine_of(folder), name_in(folder, name), &values, target,
                                         target != NULL ? strlen(target) : 0));
    int error = inode < 0 ? (int)inode : cache_update(folder);

    return error != 0 ? error : cache_node(folder->stored.mount, (uint64_t)inode, made);
}

int stored_link(struct node *folder, const char *name, size_t length, struct node *node)
{
    const struct secure_name added = {folder->status.st_ino, name, length};
    int error = (int)ENGINE(secure_link(engine_of(folder), added, node->status.st_ino));

    if (error == 0) {
        error = cache_update(node);
    }
    return error != 0 ? error : cache_update(folder);
}

/* After `folder` has lost a name of `node`. */
static int update_after_loss(struct node *folder, struct node *node)
{
    int error = cache_update(node);

    node_collect(node);
    return error != 0 ? error : cache_update(folder);
}

int stored_unlink(struct node *folder, const char *name)
{
    struct node *node = NULL;
    int64_t result = stored_lookup(folder, name, strlen(name), &node);

    if (node != NULL) {
        result = ENGINE(
            secure_unlink(engine_of(folder), name_in(folder, name), S_ISDIR(node->status.st_mode)));
    }
    return result < 0 ? (int)result : update_after_loss(folder, node);
}

int stored_rename(struct node *from, const char *old_name, struct node *to, const char *new_name)
{
    struct node *moved = NULL;
    struct node *replaced = NULL;
    int error = stored_lookup(from, old_name, strlen(old_name), &moved);

    if (error != 0) {
        return error;
    }
    int64_t lost = ENGINE(secure_rename(engine_of(from), name_in(from, old_name),
                                        name_in(to, new_name), SECURE_REPLACE));

    error = lost < 0 ? (int)lost : cache_update(moved);
    if (error == 0 && lost > 0) {
        error = cache_node(to->stored.mount, (uint64_t)lost, &replaced);
    }
    if (error == 0) {
        error = replaced != NULL ? update_after_loss(to, replaced) : cache_update(to);
    }
    return error != 0 ? error : cache_update(from);
}
