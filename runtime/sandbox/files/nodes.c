#include "sandbox/nodes.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/files/internal.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/secure_folders.h"

#define OWNER_SHIFT 6
#define GROUP_SHIFT 3

/* A prime. */
#define BUCKET_COUNT 8191
#define HASH_PRIME UINT64_C(0x100000001b3)

/* The names of all folders. */
static struct entry *buckets[BUCKET_COUNT];

/* Also for positions in listings: the first nodes take those of "." and "..". */
static uint64_t serial_number;

static void mark_modified(struct node *node)
{
    node->status.st_mtim = as_timespec(clock_time_of_day());
    node->status.st_ctim = node->status.st_mtim;
}

struct node *node_create(mode_t mode)
{
    struct node *node = runtime_allocate(sizeof *node);

    if (node != NULL) {
        node->status.st_dev = PRIVATE_DEVICE;
        node->status.st_ino = ++serial_number;
        node->status.st_mode = mode;
        node->status.st_uid = identity.user;
        node->status.st_gid = identity.group;
        node->status.st_blksize = PAGE_SIZE;
        mark_modified(node);
        node->status.st_atim = node->status.st_mtim;
    }
    return node;
}

void node_collect(struct node *node)
{
    if (node->status.st_nlink == 0 && node->open_count == 0) {
        notice_node(node, NULL, IN_DELETE_SELF);
        if (node_is_stored(node)) {
            stored_release(node);
        }
        content_cut(&node->content, 0);
        runtime_free(node);
    }
}

/* The link to the entry, or else the null one that ends its bucket. The hash is FNV-1a. */
static struct entry **find_entry(const struct node *folder, const char *name, size_t length)
{
    uint64_t hash = folder->status.st_ino;

    for (size_t index = 0; index < length; index++) {
        hash = (hash ^ (uint8_t)name[index]) * HASH_PRIME;
    }
    struct entry **link = &buckets[hash % BUCKET_COUNT];

    while (*link != NULL && ((*link)->folder != folder || strlen((*link)->name) != length ||
                             memcmp((*link)->name, name, length) != 0)) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

struct node *node_find(struct node *folder, const char *name, size_t length)
{
    const struct entry *entry = *find_entry(folder, name, length);

    return entry != NULL ? entry->node : NULL;
}

int node_lookup(struct node *folder, const char *name, size_t length, struct node **found)
{
    if (node_is_stored(folder)) {
        return stored_lookup(folder, name, length, found);
    }
    *found = node_find(folder, name, length);
    return *found != NULL ? 0 : -ENOENT;
}

/* A folder's count is 1, which tells programs such as find not to infer its subfolders from it. */
int node_link(struct node *folder, const char *name, size_t length, struct node *node)
{
    if (node_is_stored(folder)) {
        return stored_link(folder, name, length, node);
    }
    struct entry *entry = length <= NAME_MAX ? runtime_allocate(sizeof *entry + length + 1) : NULL;

    if (entry == NULL) {
        return -ENOSPC;
    }
    entry->folder = folder;
    entry->node = node;
    entry->position = (int64_t)++serial_number;
    memcpy(entry->name, name, length);
    *find_entry(folder, name, length) = entry;
    if (folder->entries == NULL) {
        folder->entries = entry;
    } else {
        entry->previous = folder->entries->previous;
        entry->previous->next = entry;
    }
    folder->entries->previous = entry;
    node->status.st_nlink++;
    mark_modified(folder);
    return 0;
}

int node_create_in(struct node *folder, const char *name, mode_t mode, const char *target,
                   struct node **made)
{
    if (node_is_stored(folder)) {
        return stored_create(folder, name, mode, target, made);
    }
    struct node *node = node_create(mode);

    if (node == NULL) {
        return -ENOSPC;
    }
    int error = target != NULL && node_write(node, target, strlen(target), 0) < 0 ? -ENOSPC : 0;

    if (error == 0 && name != NULL) {
        error = node_link(folder, name, strlen(name), node);
    }
    if (error != 0) {
        node_collect(node);
        return error;
    }
    *made = node;
    return 0;
}

static void drop_name(struct node *folder, struct node *node)
{
    node->status.st_nlink--;
    node_collect(node);
    mark_modified(folder);
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): the name exists. */

int node_unlink(struct node *folder, const char *name)
{
    if (node_is_stored(folder)) {
        return stored_unlink(folder, name);
    }
    struct entry **link = find_entry(folder, name, strlen(name));
    struct entry *entry = *link;

    *link = entry->next_in_bucket;
    (entry->next != NULL ? entry->next : folder->entries)->previous = entry->previous;
    *(entry != folder->entries ? &entry->previous->next : &folder->entries) = entry->next;
    drop_name(folder, entry->node);
    runtime_free(entry);
    return 0;
}

int node_rename(struct node *from, const char *old_name, struct node *to, const char *new_name)
{
    if (node_is_stored(from)) {
        return stored_rename(from, old_name, to, new_name);
    }
    struct node *node = node_find(from, old_name, strlen(old_name));
    struct entry *replaced = *find_entry(to, new_name, strlen(new_name));
    int error = 0;

    if (replaced != NULL) {
        node->status.st_nlink++;
        drop_name(to, replaced->node);
        replaced->node = node;
    } else {
        error = node_link(to, new_name, strlen(new_name), node);
    }
    return error != 0 ? error : node_unlink(from, old_name);
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */

int node_set_status(struct node *node, const struct stat *status)
{
    if (node_is_stored(node)) {
        return stored_set_status(node, status);
    }
    node->status = *status;
    return 0;
}

bool node_is_owned(const struct node *node)
{
    return identity.user == 0 || identity.user == node->status.st_uid;
}

int node_permits(const struct node *node, int access)
{
    mode_t mode = node->status.st_mode;
    int allowed = (int)mode;

    if ((access & W_OK) != 0 && (node->sealed || (node->fixed && S_ISREG(mode)))) {
        return -EROFS;
    }
    if (identity.user == 0) {
        allowed =
            R_OK | W_OK | (S_ISDIR(mode) || (mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0 ? X_OK : 0);
    } else if (identity.user == node->status.st_uid) {
        allowed >>= OWNER_SHIFT;
    } else if (identity.group == node->status.st_gid) {
        allowed >>= GROUP_SHIFT;
    }
    return (access & ~allowed) == 0 ? 0 : -EACCES;
}

const char *node_page(struct node *node, uint64_t offset)
{
    return node->fixed_bytes != NULL ? node->fixed_bytes + offset
                                     : content_page(&node->content, offset);
}

size_t node_read(struct node *node, void *buffer, size_t size, uint64_t offset)
{
    if (offset >= (uint64_t)node->status.st_size) {
        return 0;
    }
    size = smaller(size, (uint64_t)node->status.st_size - offset);
    if (node->fixed_bytes != NULL) {
        memcpy(buffer, node->fixed_bytes + offset, size);
    } else {
        content_read(&node->content, buffer, size, offset);
    }
    return size;
}

static void set_size(struct node *node, uint64_t size)
{
    node->status.st_size = (off_t)size;
    node->status.st_blocks = (blkcnt_t)(page_ceiling(size) / SECTOR_SIZE);
}

int64_t node_write(struct node *node, const void *buffer, size_t size, uint64_t offset)
{
    if (size == 0) {
        return 0;
    }
    if (offset > CONTENT_SIZE_LIMIT - size) {
        return -EFBIG;
    }
    if (seals_forbid_writing(node) || (offset + size > (uint64_t)node->status.st_size &&
                                       seals_forbid_size(node, offset + size))) {
        return -EPERM;
    }
    size_t written = content_write(&node->content, buffer, size, offset);

    if (written == 0) {
        return -ENOSPC;
    }
    if (offset + written > (uint64_t)node->status.st_size) {
        set_size(node, offset + written);
    }
    mark_modified(node);
    return (int64_t)written;
}

int node_resize(struct node *node, uint64_t size)
{
    if (node_is_stored(node)) {
        return stored_resize(node, size);
    }
    if (size > CONTENT_SIZE_LIMIT) {
        return -EFBIG;
    }
    if (seals_forbid_size(node, size)) {
        return -EPERM;
    }
    content_cut(&node->content, size);
    set_size(node, size);
    mark_modified(node);
    return 0;
}

int node_reserve(struct node *node, uint64_t start, uint64_t end, bool extends)
{
    bool grows = end > (uint64_t)node->status.st_size;
    uint64_t missing = 0;

    if (end > CONTENT_SIZE_LIMIT || end - start > memory_limit()) {
        return end > CONTENT_SIZE_LIMIT ? -EFBIG : -ENOSPC;
    }
    if (grows && seals_forbid_size(node, end)) {
        return -EPERM;
    }
    for (uint64_t offset = page_floor(start); offset < end; offset += PAGE_SIZE) {
        missing += content_page(&node->content, offset) == NULL ? PAGE_SIZE : 0;
    }
    if (missing > memory_limit() - memory_used()) {
        return -ENOSPC;
    }
    for (uint64_t offset = page_floor(start); offset < end; offset += PAGE_SIZE) {
        if (content_create_page(&node->content, offset) == NULL) {
            return -ENOSPC;
        }
    }
    if (grows && extends) {
        set_size(node, end);
    }
    mark_modified(node);
    return 0;
}

int node_punch(struct node *node, uint64_t start, uint64_t end)
{
    if (seals_forbid_writing(node)) {
        return -EPERM;
    }
    content_punch(&node->content, smaller(start, CONTENT_SIZE_LIMIT),
                  smaller(end, CONTENT_SIZE_LIMIT));
    mark_modified(node);
    return 0;
}
