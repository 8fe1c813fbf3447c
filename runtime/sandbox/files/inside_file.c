/* Open files, folders and devices that live inside. */
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "sandbox/files/internal.h"
#include "sandbox/memory.h"

int64_t inside_read(struct file *file, void *buffer, size_t size, int64_t offset)
{
    switch (file->node->role) {
    case ROLE_NULL:
        return 0;
    case ROLE_ZERO:
    case ROLE_FULL:
        memset(buffer, 0, size);
        return (int64_t)size;
    case ROLE_RANDOM:
        random_fill(buffer, size);
        return (int64_t)size;
    default:
        break;
    }
    if (offset != CURRENT_OFFSET) {
        return (int64_t)node_read(file->node, buffer, size, (uint64_t)offset);
    }
    int64_t count = (int64_t)node_read(file->node, buffer, size, (uint64_t)file->offset);

    file->offset += count;
    return count;
}

static int64_t write_inside(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    int64_t start = offset == CURRENT_OFFSET ? file->offset : offset;

    if (S_ISCHR(file->type)) {
        return file->node->role == ROLE_FULL ? -ENOSPC : (int64_t)size;
    }
    if ((file->flags & O_APPEND) != 0) {
        start = file->node->status.st_size;
    }
    int64_t count = node_write(file->node, buffer, size, (uint64_t)start);

    if (count > 0 && offset == CURRENT_OFFSET) {
        file->offset = start + count;
    }
    return count;
}

/* The first data or hole at or after an offset within the file. The end counts as a hole. */
static int64_t find_extent(struct node *node, uint64_t offset, int whence)
{
    uint64_t size = (uint64_t)node->status.st_size;
    uint64_t page = page_floor(offset);

    if (node->fixed) {
        return (int64_t)(whence == SEEK_DATA ? offset : size);
    }
    if (whence == SEEK_DATA && (content_next_page(&node->content, &page) == NULL || page >= size)) {
        return -ENXIO;
    }
    while (whence == SEEK_HOLE && content_page(&node->content, page) != NULL) {
        page += PAGE_SIZE;
    }
    return (int64_t)smaller(page > offset ? page : offset, size);
}

int64_t inside_seek(struct file *file, int64_t offset, int whence)
{
    int64_t size = file->node->status.st_size;
    int64_t base = 0;

    if (S_ISCHR(file->type)) {
        return 0;
    }
    if (whence == SEEK_CUR || whence == SEEK_END) {
        base = whence == SEEK_CUR ? file->offset : size;
    } else if (whence == SEEK_DATA || whence == SEEK_HOLE) {
        offset = offset < 0 || offset >= size ? -ENXIO
                                              : find_extent(file->node, (uint64_t)offset, whence);
        if (offset < 0) {
            return offset;
        }
    } else if (whence != SEEK_SET) {
        return -EINVAL;
    }
    if (__builtin_add_overflow(base, offset, &offset) || offset < 0) {
        return -EINVAL;
    }
    file->offset = offset;
    return offset;
}

bool listing_add(struct listing *listing, int64_t position, const char *name, ino_t inode,
                 unsigned char type)
{
    const size_t name_offset = offsetof(struct dirent64, d_name);
    struct dirent64 *record = (struct dirent64 *)(listing->buffer + listing->used);
    size_t name_size = strlen(name) + 1;
    size_t length = (name_offset + name_size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);

    if (position < listing->file->offset) {
        return true;
    }
    if (length > listing->size - listing->used) {
        listing->is_full = true;
        return false;
    }
    listing->file->offset = position + 1;
    listing->used += length;
    memset(record, 0, length);
    record->d_ino = inode;
    record->d_off = position + 1;
    record->d_reclen = (unsigned short)length;
    record->d_type = type;
    memcpy((char *)record + name_offset, name, name_size);
    return true;
}

bool listing_start(struct listing *listing, struct file *file, void *buffer, size_t size)
{
    ino_t inode = file->node->status.st_ino;

    *listing = (struct listing){.file = file, .buffer = buffer, .size = size};
    return listing_add(listing, 0, ".", inode, DT_DIR) &&
           listing_add(listing, 1, "..", inode, DT_DIR);
}

int64_t listing_result(const struct listing *listing)
{
    return listing->is_full && listing->used == 0 ? -EINVAL : (int64_t)listing->used;
}

static int64_t list_inside(struct file *file, void *buffer, size_t size)
{
    struct listing listing;
    bool has_room = listing_start(&listing, file, buffer, size);

    for (const struct entry *entry = file->node->entries; has_room && entry != NULL;
         entry = entry->next) {
        const struct node *node = entry->node;

        has_room =
            listing_add(&listing, entry->position, entry->name, node->status.st_ino,
                        node->role == ROLE_GRANT ? DT_UNKNOWN : IFTODT(node->status.st_mode));
    }
    return listing_result(&listing);
}

int64_t inside_control(struct file *file, uint32_t command, uint64_t argument)
{
    int left = (int)(file->node->status.st_size - file->offset);

    return command == FIONREAD && S_ISREG(file->type) ? user_write(argument, &left, sizeof left)
                                                      : -ENOTTY;
}

const struct file_operations inside_operations = {
    .read = inside_read,
    .write = write_inside,
    .seek = inside_seek,
    .list = list_inside,
    .control = inside_control,
};
