/* The table of inodes, with its lists of the free ones and of those that have no name. */
#include "secure/engine.h"

bool inode_find(struct secure *folder, uint64_t number, struct held *held)
{
    struct state *state = &folder->state;
    struct block *block;

    if (folder->is_broken || number < SECURE_ROOT || number >= state->inode_end) {
        return false;
    }
    block = tree_read(folder, NULL, &state->inodes, number / INODES_PER_BLOCK, 1);
    if (block == NULL) {
        return false;
    }
    *held = (struct held){number, &block->inodes[number % INODES_PER_BLOCK], block};
    return true;
}

bool inode_hold(struct secure *folder, uint64_t number, struct held *held)
{
    return inode_find(folder, number, held) && held->inode->mode != 0 &&
           held->inode->size <= SECURE_SIZE_LIMIT;
}

static bool change(struct secure *folder, uint64_t number, struct held *held)
{
    return inode_hold(folder, number, held) && cache_change(folder, held->block);
}

bool inode_touch(struct secure *folder, struct held held, bool is_modified)
{
    held.inode->changed = folder->host.now(folder->host.context);
    if (is_modified) {
        held.inode->modified = held.inode->changed;
    }
    return cache_change(folder, held.block);
}

static bool add_orphan(struct secure *folder, struct held held)
{
    struct held first;

    held.inode->next = folder->state.first_orphan;
    held.inode->previous = 0;
    folder->state.first_orphan = held.number;
    if (held.inode->next == 0) {
        return true;
    }
    if (!change(folder, held.inode->next, &first)) {
        return false;
    }
    first.inode->previous = held.number;
    return true;
}

static bool remove_orphan(struct secure *folder, struct held held)
{
    uint64_t next = held.inode->next;
    uint64_t previous = held.inode->previous;
    struct held neighbour;

    if (next != 0) {
        if (!change(folder, next, &neighbour)) {
            return false;
        }
        neighbour.inode->previous = previous;
    }
    if (previous == 0) {
        folder->state.first_orphan = next;
        return true;
    }
    if (!change(folder, previous, &neighbour)) {
        return false;
    }
    neighbour.inode->next = next;
    return true;
}

bool inode_set_links(struct secure *folder, struct held held, uint32_t links)
{
    uint32_t before = held.inode->links;

    held.inode->links = links;
    return inode_touch(folder, held, false) &&
           (before != 0 || links == 0 || remove_orphan(folder, held)) &&
           (before == 0 || links != 0 || add_orphan(folder, held));
}

bool inode_create(struct secure *folder, const struct secure_attributes *values, struct held *held)
{
    struct state *state = &folder->state;
    bool is_reused = state->first_free_inode != 0;
    uint64_t number = is_reused ? state->first_free_inode : state->inode_end++;
    struct secure_time now = folder->host.now(folder->host.context);

    if (tree_change(folder, NULL, &state->inodes, number / INODES_PER_BLOCK, false) == NULL ||
        !inode_find(folder, number, held) || held->inode->mode != 0 ||
        held->inode->content.root.address != 0) {
        return false;
    }
    if (is_reused) {
        state->first_free_inode = held->inode->next;
    }
    *held->inode = (struct inode){
        .mode = values->mode,
        .user = values->user,
        .group = values->group,
        .accessed = now,
        .modified = now,
        .changed = now,
    };
    return add_orphan(folder, *held);
}

int secure_collect(struct secure *folder, uint64_t inode)
{
    struct held held;
    int result;

    step_begin(folder);
    if (!inode_hold(folder, inode, &held)) {
        return -EIO;
    }
    if (held.inode->links != 0) {
        return 0;
    }
    result = step_prepare(folder, false);
    if (result != 0) {
        return result;
    }
    held.inode->size = 0;
    if (!cache_change(folder, held.block) || content_drop(folder, held, 0, LEAF_LIMIT) != 0) {
        return step_abandon(folder);
    }
    step_begin(folder);
    if (step_prepare(folder, false) != 0 || !change(folder, inode, &held) ||
        !remove_orphan(folder, held)) {
        return step_abandon(folder);
    }
    *held.inode = (struct inode){.next = folder->state.first_free_inode};
    folder->state.first_free_inode = inode;
    return 0;
}

int secure_get_attributes(struct secure *folder, uint64_t inode, struct secure_attributes *result)
{
    struct held held;
    const struct inode *stored;

    step_begin(folder);
    if (!inode_hold(folder, inode, &held)) {
        return -EIO;
    }
    stored = held.inode;
    *result = (struct secure_attributes){
        .mode = stored->mode,
        .links = stored->links,
        .user = stored->user,
        .group = stored->group,
        .size = stored->size,
        .blocks = stored->content.leaves,
        .parent = stored->parent,
        .accessed = stored->accessed,
        .modified = stored->modified,
        .changed = stored->changed,
    };
    return 0;
}

int secure_set_attributes(struct secure *folder, uint64_t inode, unsigned fields,
                          const struct secure_attributes *values)
{
    struct held held;
    struct inode *stored;
    int result;

    step_begin(folder);
    if (!inode_hold(folder, inode, &held)) {
        return -EIO;
    }
    result = step_prepare(folder, false);
    if (result != 0) {
        return result;
    }
    stored = held.inode;
    if (fields & SECURE_SET_MODE) {
        stored->mode = (stored->mode & S_IFMT) | (values->mode & ALLPERMS);
    }
    if (fields & SECURE_SET_USER) {
        stored->user = values->user;
    }
    if (fields & SECURE_SET_GROUP) {
        stored->group = values->group;
    }
    if (fields & SECURE_SET_ACCESSED) {
        stored->accessed = values->accessed;
    }
    if (fields & SECURE_SET_MODIFIED) {
        stored->modified = values->modified;
    }
    return inode_touch(folder, held, false) ? 0 : step_abandon(folder);
}
