/* Making, removing and moving names. Each is one step, so no commit sees half of it. */
#include "secure/engine.h"

#define ENTRY_LIMIT INT32_MAX
#define LINK_LIMIT INT32_MAX

/* A name and what it leads to. `child.number` is 0 if that is nothing. */
struct binding {
    struct secure_name name;
    struct held parent;
    struct held child;
};

static bool is_folder(struct held held)
{
    return held.number != 0 && S_ISDIR(held.inode->mode);
}

static int resolve(struct secure *folder, struct secure_name name, struct binding *binding)
{
    struct slot *slot;

    *binding = (struct binding){.name = name};
    if (!inode_hold(folder, name.parent, &binding->parent)) {
        return -EIO;
    }
    if (!is_folder(binding->parent)) {
        return -ENOTDIR;
    }
    if (name.length > SECURE_NAME_LIMIT) {
        return -ENAMETOOLONG;
    }
    if (!entry_name_is_valid(name.text, name.length)) {
        return -EINVAL;
    }
    if (binding->parent.inode->links == 0) {
        return -ENOENT;
    }
    if (!entry_find(folder, binding->parent, name, &slot) ||
        (slot != NULL && !inode_hold(folder, slot->inode, &binding->child))) {
        return -EIO;
    }
    return 0;
}

static int resolve_used(struct secure *folder, struct secure_name name, struct binding *binding)
{
    int result = resolve(folder, name, binding);

    return result == 0 && binding->child.number == 0 ? -ENOENT : result;
}

static int resolve_unused(struct secure *folder, struct secure_name name, struct binding *binding)
{
    int result = resolve(folder, name, binding);

    return result == 0 && binding->child.number != 0 ? -EEXIST : result;
}

static int prepare_to_add(struct secure *folder, const struct binding *binding)
{
    return binding->parent.inode->entry_count >= ENTRY_LIMIT ? -ENOSPC : step_prepare(folder, true);
}

/* Points the name at `child`, or removes it if that is nothing. Only the parent's links change. */
static bool rebind(struct secure *folder, const struct binding *binding, struct held child)
{
    binding->parent.inode->links += (int)is_folder(child) - (int)is_folder(binding->child);
    if (child.number == 0) {
        return entry_remove(folder, binding->parent, binding->name);
    }
    if (is_folder(child)) {
        child.inode->parent = binding->parent.number;
    }
    return entry_set(folder, binding->parent, binding->name, child) &&
           inode_touch(folder, child, false);
}

static bool add_name(struct secure *folder, const struct binding *binding, struct held child)
{
    return rebind(folder, binding, child) &&
           inode_set_links(folder, child,
                           is_folder(child) ? EMPTY_FOLDER_LINKS : child.inode->links + 1);
}

static bool drop_link(struct secure *folder, struct held child)
{
    return inode_set_links(folder, child, is_folder(child) ? 0 : child.inode->links - 1);
}

int64_t secure_lookup(struct secure *folder, struct secure_name name)
{
    struct binding binding;
    int result;

    step_begin(folder);
    result = resolve_used(folder, name, &binding);
    return result != 0 ? result : (int64_t)binding.child.number;
}

static bool set_target(struct secure *folder, struct held link, const char *target, size_t length)
{
    struct block *block = tree_change(folder, link.block, &link.inode->content, 0, false);

    if (block != NULL) {
        memcpy(block->bytes, target, length);
        link.inode->size = length;
    }
    return block != NULL;
}

int64_t secure_create(struct secure *folder, struct secure_name name,
                      const struct secure_attributes *values, const char *target, size_t length)
{
    uint32_t mode = values->mode;
    struct binding binding;
    struct held child;
    int result;

    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode)) {
        return -EPERM;
    }
    if (S_ISLNK(mode) && (length == 0 || length >= SECURE_BLOCK_SIZE)) {
        return length == 0 ? -ENOENT : -ENAMETOOLONG;
    }
    step_begin(folder);
    if (name.text == NULL) {
        result = step_prepare(folder, true);
    } else {
        result = resolve_unused(folder, name, &binding);
        result = result != 0 ? result : prepare_to_add(folder, &binding);
    }
    if (result != 0) {
        return result;
    }
    if (!inode_create(folder, values, &child) ||
        (S_ISLNK(mode) && !set_target(folder, child, target, length)) ||
        (name.text != NULL && !add_name(folder, &binding, child))) {
        return step_abandon(folder);
    }
    return (int64_t)child.number;
}

int secure_link(struct secure *folder, struct secure_name name, uint64_t inode)
{
    struct binding binding;
    struct held child;
    int result;

    step_begin(folder);
    result = inode_hold(folder, inode, &child) ? resolve_unused(folder, name, &binding) : -EIO;
    if (result != 0) {
        return result;
    }
    if (is_folder(child) || child.inode->links >= LINK_LIMIT) {
        return is_folder(child) ? -EPERM : -EMLINK;
    }
    result = prepare_to_add(folder, &binding);
    if (result != 0) {
        return result;
    }
    return add_name(folder, &binding, child) ? 0 : step_abandon(folder);
}

static int check_removal(struct held child, bool expects_folder)
{
    if (is_folder(child) != expects_folder) {
        return expects_folder ? -ENOTDIR : -EISDIR;
    }
    return expects_folder && child.inode->entry_count > 0 ? -ENOTEMPTY : 0;
}

int64_t secure_unlink(struct secure *folder, struct secure_name name, bool expects_folder)
{
    struct binding binding;
    int result;

    step_begin(folder);
    result = resolve_used(folder, name, &binding);
    result = result != 0 ? result : check_removal(binding.child, expects_folder);
    result = result != 0 ? result : step_prepare(folder, false);
    if (result != 0) {
        return result;
    }
    if (!rebind(folder, &binding, (struct held){0}) || !drop_link(folder, binding.child)) {
        return step_abandon(folder);
    }
    return (int64_t)binding.child.number;
}

/* Gives `error` if the folder `inner` is `outer` or lies beneath it. It takes steps of its own. */
static int check_outside(struct secure *folder, uint64_t inner, uint64_t outer, int error)
{
    for (uint64_t walked = 0; inner != SECURE_ROOT; walked++) {
        struct held held;

        if (inner == outer) {
            return error;
        }
        step_begin(folder);
        if (walked == folder->state.inode_end || !inode_hold(folder, inner, &held)) {
            return -EIO;
        }
        inner = held.inode->parent;
    }
    return 0;
}

static int resolve_both(struct secure *folder, struct secure_name from, struct secure_name to,
                        struct binding *source, struct binding *target)
{
    int result;

    step_begin(folder);
    result = resolve_used(folder, from, source);
    return result != 0 ? result : resolve(folder, to, target);
}

/* In the order of Linux's do_renameat2. */
static int check_renaming(struct secure *folder, struct secure_name from, struct secure_name to,
                          enum secure_renaming how)
{
    struct binding source;
    struct binding target;
    int result = resolve_both(folder, from, to, &source, &target);

    if (result != 0) {
        return result;
    }
    if (how == (target.child.number != 0 ? SECURE_NO_REPLACE : SECURE_EXCHANGE)) {
        return how == SECURE_NO_REPLACE ? -EEXIST : -ENOENT;
    }
    if (from.parent == to.parent) {
        return 0;
    }
    result = check_outside(folder, to.parent, source.child.number, -EINVAL);
    if (result != 0 || target.child.number == 0) {
        return result;
    }
    return check_outside(folder, from.parent, target.child.number,
                         how == SECURE_EXCHANGE ? -EINVAL : -ENOTEMPTY);
}

int64_t secure_rename(struct secure *folder, struct secure_name from, struct secure_name to,
                      enum secure_renaming how)
{
    struct binding source;
    struct binding target;
    int result = check_renaming(folder, from, to, how);
    bool replaces;

    result = result != 0 ? result : resolve_both(folder, from, to, &source, &target);
    if (result != 0 || source.child.number == target.child.number) {
        return result;
    }
    replaces = how == SECURE_REPLACE && target.child.number != 0;
    result = replaces ? check_removal(target.child, is_folder(source.child)) : 0;
    if (result == 0) {
        bool adds = target.child.number == 0 && from.parent != to.parent;

        result = adds ? prepare_to_add(folder, &target) : step_prepare(folder, false);
    }
    if (result != 0) {
        return result;
    }
    if (!rebind(folder, &source, how == SECURE_EXCHANGE ? target.child : (struct held){0}) ||
        !rebind(folder, &target, source.child) || (replaces && !drop_link(folder, target.child))) {
        return step_abandon(folder);
    }
    return replaces ? (int64_t)target.child.number : 0;
}
