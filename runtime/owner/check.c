/*
 * The check of a whole folder. A sandbox that had the key may have written anything, so it goes
 * beyond authentication: each block has one use, and the folders form a tree.
 */
#include <stdlib.h>

#include "owner/owner.h"

#define TAMPERED "a block is damaged or was tampered with"
#define MALFORMED "its blocks are authentic but do not form a file system"

struct check {
    struct secure *folder;
    bool *is_used;   /* by address */
    uint64_t used;   /* how many of those are true */
    uint64_t *links; /* by inode, as the entries of folders imply */
    const char *problem;
};

static bool require(struct check *check, bool condition, const char *problem)
{
    if (!condition && check->problem == NULL) {
        check->problem = problem;
    }
    return check->problem == NULL;
}

static bool mark(struct check *check, uint64_t address)
{
    if (!require(check, block_is_in_use(check->folder, address) && !check->is_used[address],
                 MALFORMED)) {
        return false;
    }
    check->is_used[address] = true;
    check->used++;
    return true;
}

static bool visit(struct check *check, struct pointer *pointer, void *bytes)
{
    return mark(check, pointer->address) &&
           require(check, pointer->version <= check->folder->state.sequence, MALFORMED) &&
           require(check, block_read(check->folder, pointer, bytes), TAMPERED);
}

static bool check_tree(struct check *check, struct tree tree)
{
    struct pointer nodes[HEIGHT_LIMIT + 1][FANOUT];
    size_t next[HEIGHT_LIMIT + 1] = {0};
    uint64_t leaves = 0;

    if (tree.root.address == 0 || tree.height > HEIGHT_LIMIT) {
        return require(check, tree.height == 0 && tree.leaves == 0, MALFORMED);
    }
    if (!visit(check, &tree.root, nodes[tree.height])) {
        return false;
    }
    for (size_t level = tree.height; level <= tree.height;) {
        struct pointer *pointer;

        if (level == 0 || next[level] == FANOUT) {
            leaves += level == 0;
            level++;
            continue;
        }
        pointer = &nodes[level][next[level]++];
        if (pointer->address != 0) {
            next[--level] = 0;
            if (!visit(check, pointer, nodes[level])) {
                return false;
            }
        }
    }
    return require(check, leaves == tree.leaves, MALFORMED);
}

static bool check_free_list(struct check *check, struct free_list list, uint64_t taken)
{
    while (list.count > 0) {
        struct free_page page;

        if (!visit(check, &list.top, &page) ||
            !require(check,
                     page.count <= FREE_PAGE_ADDRESSES && taken < page.count &&
                         page.count - taken <= list.count,
                     MALFORMED)) {
            return false;
        }
        for (uint64_t index = taken; index < page.count; index++) {
            mark(check, page.addresses[index]);
        }
        list = (struct free_list){page.next, list.count - (page.count - taken)};
        taken = 0;
    }
    return require(check, taken == 0, MALFORMED);
}

static bool fetch(struct check *check, uint64_t number, struct inode *inode)
{
    struct held held;

    step_begin(check->folder);
    if (!inode_find(check->folder, number, &held)) {
        require(check, false, MALFORMED);
        return false;
    }
    *inode = *held.inode;
    return true;
}

static bool check_entry(struct check *check, uint64_t parent, const struct secure_entry *entry)
{
    struct secure_name name = {parent, entry->name, entry->length};
    struct inode child;

    if (!fetch(check, entry->inode, &child) ||
        !require(check,
                 secure_lookup(check->folder, name) == (int64_t)entry->inode &&
                     (child.mode & S_IFMT) == entry->type,
                 MALFORMED)) {
        return false;
    }
    check->links[entry->inode]++;
    check->links[parent] += S_ISDIR(child.mode);
    return require(check,
                   !S_ISDIR(child.mode) || (child.parent == parent && entry->inode != SECURE_ROOT),
                   MALFORMED);
}

static bool check_folder(struct check *check, uint64_t number, const struct inode *inode)
{
    struct secure_entry entry;
    uint64_t position = 0;
    uint64_t count = 0;
    int result;

    check->links[number] += inode->links != 0;
    while ((result = secure_list(check->folder, number, &position, &entry)) == 1 &&
           check_entry(check, number, &entry)) {
        count++;
    }
    return require(check, result == 0 && count == inode->entry_count, MALFORMED);
}

static bool is_well_formed(const struct inode *inode)
{
    switch (inode->mode & S_IFMT) {
    case S_IFLNK:
        return inode->size > 0 && inode->size < SECURE_BLOCK_SIZE;
    case S_IFREG:
    case S_IFDIR:
        return inode->size <= SECURE_SIZE_LIMIT;
    case S_IFIFO:
    case S_IFSOCK:
        return inode->size == 0;
    default:
        return inode->mode == 0 && inode->links == 0 && inode->content.root.address == 0;
    }
}

static void check_inodes(struct check *check)
{
    struct inode inode;

    for (uint64_t number = SECURE_ROOT; number < check->folder->state.inode_end; number++) {
        if (!fetch(check, number, &inode) || !require(check, is_well_formed(&inode), MALFORMED) ||
            !check_tree(check, inode.content) ||
            (S_ISDIR(inode.mode) && !check_folder(check, number, &inode))) {
            return;
        }
    }
}

/* Gives the length of the list of free inodes, or of those that have no name. */
static uint64_t check_chain(struct check *check, uint64_t number, bool is_free)
{
    uint64_t length = 0;
    struct inode inode;

    while (number != 0 && fetch(check, number, &inode) &&
           require(check,
                   inode.links == 0 && (inode.mode == 0) == is_free &&
                       length < check->folder->state.inode_end,
                   MALFORMED)) {
        number = inode.next;
        length++;
    }
    return length;
}

static void count_inodes(struct check *check, struct census *census)
{
    const struct state *state = &check->folder->state;
    uint64_t nameless = check_chain(check, state->first_free_inode, true) +
                        check_chain(check, state->first_orphan, false);
    struct inode inode;

    for (uint64_t number = SECURE_ROOT; number < state->inode_end; number++) {
        if (!fetch(check, number, &inode) ||
            !require(check, inode.links == check->links[number], MALFORMED)) {
            return;
        }
        if (inode.links == 0) {
            nameless--;
        } else if (!S_ISDIR(inode.mode)) {
            census->files++;
            census->bytes += inode.size;
        } else if (number != SECURE_ROOT) {
            census->folders++;
        }
    }
    require(check, nameless == 0, MALFORMED);
}

const char *owner_check(struct secure *folder, struct census *census)
{
    const struct state *state = &folder->state;
    struct check check = {
        .folder = folder,
        .is_used = calloc(state->used_end, sizeof(bool)),
        .links = calloc(state->inode_end, sizeof(uint64_t)),
    };

    *census = (struct census){0};
    if (check.is_used == NULL || check.links == NULL) {
        check.problem = "there is not enough memory to check it";
    } else if (check_free_list(&check, state->taking, state->taken) &&
               check_free_list(&check, state->giving, 0) && check_tree(&check, state->inodes)) {
        check.links[SECURE_ROOT] = 1;
        check_inodes(&check);
        count_inodes(&check, census);
        require(&check, check.used == state->used_end - HEAD_SLOTS, MALFORMED);
    }
    free(check.is_used);
    free(check.links);
    return check.problem;
}
