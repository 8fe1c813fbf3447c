/* Open files and folders of a secure folder. */
#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "sandbox/files/internal.h"
#include "sandbox/memory.h"
#include "sandbox/secure/internal.h"

/* A listing has "." and ".." before the engine's first position. */
#define DOTS_COUNT 2

int64_t stored_read(struct node *node, void *buffer, size_t size, uint64_t offset)
{
    return ENGINE(secure_read(engine_of(node), node->status.st_ino, buffer, size, offset));
}

int64_t stored_write(struct node *node, const void *buffer, size_t size, uint64_t offset)
{
    int64_t count =
        ENGINE(secure_write(engine_of(node), node->status.st_ino, buffer, size, offset));
    int error = count > 0 ? cache_update(node) : 0;

    return error != 0 ? error : count;
}

int stored_resize(struct node *node, uint64_t size)
{
    int error = (int)ENGINE(secure_truncate(engine_of(node), node->status.st_ino, size));

    if (error == 0) {
        error = cache_update(node);
    }
    mirrors_check_sizes();
    return error;
}

int stored_allocate(struct file *file, int mode, uint64_t start, uint64_t end)
{
    struct node *node = file->node;
    bool punches = (mode & FALLOC_FL_PUNCH_HOLE) != 0;
    int outcome = (int)ENGINE((punches ? secure_punch : secure_reserve)(
        engine_of(node), node->status.st_ino, start, end));
    int error = cache_update(node);

    if (punches) {
        mirror_written(file, (int64_t)start, end - start);
    }
    if (outcome != 0 || error != 0) {
        return outcome != 0 ? outcome : error;
    }
    return mode == 0 && end > (uint64_t)node->status.st_size ? stored_resize(node, end) : 0;
}

static int64_t read_stored(struct file *file, void *buffer, size_t size, int64_t offset)
{
    int64_t start = offset == CURRENT_OFFSET ? file->offset : offset;
    int64_t count = mirror_flush(file);

    if (count == 0) {
        count = stored_read(file->node, buffer, size, (uint64_t)start);
    }
    if (count > 0 && offset == CURRENT_OFFSET) {
        file->offset += count;
    }
    return count;
}

static int64_t write_stored(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    int64_t start = offset == CURRENT_OFFSET ? file->offset : offset;

    if ((file->flags & O_APPEND) != 0) {
        start = file->node->status.st_size;
    }
    int64_t count = stored_write(file->node, buffer, size, (uint64_t)start);

    if (count <= 0) {
        return count;
    }
    mirror_written(file, start, (uint64_t)count);
    if (offset == CURRENT_OFFSET) {
        file->offset = start + count;
    }
    int error = (file->flags & O_DSYNC) != 0 ? stored_commit(file->node) : 0;

    return error != 0 ? error : count;
}

static int64_t seek_stored(struct file *file, int64_t offset, int whence)
{
    const struct node *node = file->node;

    if (whence != SEEK_DATA && whence != SEEK_HOLE) {
        return inside_seek(file, offset, whence);
    }
    if (offset < 0) {
        return -ENXIO;
    }
    mirror_settle(file);
    offset = ENGINE(
        secure_seek(engine_of(node), node->status.st_ino, (uint64_t)offset, whence == SEEK_DATA));
    return offset < 0 ? offset : inside_seek(file, offset, SEEK_SET);
}

static int64_t list_stored(struct file *file, void *buffer, size_t size)
{
    const struct node *node = file->node;
    struct listing listing;
    bool has_room = listing_start(&listing, file, buffer, size);

    while (has_room) {
        struct secure_entry entry;
        uint64_t next = (uint64_t)file->offset - DOTS_COUNT;
        int64_t found = ENGINE(secure_list(engine_of(node), node->status.st_ino, &next, &entry));

        if (found < 0 && listing.used == 0) {
            return found;
        }
        has_room = found > 0 && listing_add(&listing, (int64_t)next - 1 + DOTS_COUNT, entry.name,
                                            entry.inode, IFTODT(entry.type));
    }
    return listing_result(&listing);
}

const struct file_operations stored_operations = {
    .read = read_stored,
    .write = write_stored,
    .seek = seek_stored,
    .list = list_stored,
    .control = inside_control,
};
