/*
 * Copies a secure folder into a plain one. Every call makes one new name, which has no slash, in a
 * folder that was just made, and none follows a symbolic link: so nothing lands outside the target.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "owner/owner.h"

#define NANOSECONDS_PER_SECOND 1000000000

/* The folder that is being filled. Only it is open, so depth costs no descriptors. */
struct walk {
    struct secure *folder;
    int links;
    int descriptor;
    uint64_t inode;
    uint64_t *positions; /* in it, and in each folder above it */
    size_t depth;
};

static struct secure_attributes attributes_of(const struct walk *walk, uint64_t inode)
{
    struct secure_attributes attributes;

    engine_checked(secure_get_attributes(walk->folder, inode, &attributes), NULL);
    return attributes;
}

static struct timespec timespec_of(struct secure_time moment)
{
    return (struct timespec){moment.seconds,
                             (long)((uint64_t)moment.nanoseconds % NANOSECONDS_PER_SECOND)};
}

/* The bits that set a user or a group are dropped, as a sandbox chose them. */
static void copy_attributes(int parent, const char *name, const struct secure_attributes *from)
{
    struct timespec times[] = {timespec_of(from->accessed), timespec_of(from->modified)};

    system_checked(utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW), name);
    if (!S_ISLNK(from->mode)) {
        system_checked(fchmodat(parent, name, from->mode & ACCESSPERMS, 0), name);
    }
}

static void copy_content(const struct walk *walk, const struct secure_entry *entry, uint64_t size)
{
    static uint8_t buffer[SECURE_BATCH_BLOCKS * SECURE_BLOCK_SIZE];
    const char *name = entry->name;
    int file = (int)system_checked(
        openat(walk->descriptor, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR), name);
    int64_t start = 0;

    system_checked(ftruncate(file, (off_t)size), name);
    while ((start = secure_seek(walk->folder, entry->inode, start, true)) != -ENXIO) {
        int64_t end = engine_checked(
            secure_seek(walk->folder, entry->inode, engine_checked(start, name), false), name);

        while (start < end) {
            int64_t count = secure_read(walk->folder, entry->inode, buffer,
                                        lesser(end - start, sizeof buffer), start);

            start += system_checked(pwrite(file, buffer, engine_checked(count, name), start), name);
        }
    }
    system_checked(close(file), name);
}

static void unpack_file(const struct walk *walk, const struct secure_entry *entry)
{
    struct secure_attributes attributes = attributes_of(walk, entry->inode);
    const char *name = entry->name;
    char number[sizeof "18446744073709551615"];

    snprintf(number, sizeof number, "%" PRIu64, entry->inode);
    if (attributes.links > 1) {
        if (linkat(walk->links, number, walk->descriptor, name, 0) == 0) {
            return;
        }
        system_checked(errno == ENOENT ? 0 : -1, name);
    }
    if (S_ISREG(attributes.mode)) {
        copy_content(walk, entry, attributes.size);
    } else if (S_ISLNK(attributes.mode)) {
        char target[SECURE_BLOCK_SIZE] = {0};

        engine_checked(secure_read(walk->folder, entry->inode, target, sizeof target - 1, 0), name);
        system_checked(symlinkat(target, walk->descriptor, name), name);
    } else {
        system_checked(mknodat(walk->descriptor, name, attributes.mode & S_IFMT, 0), name);
    }
    copy_attributes(walk->descriptor, name, &attributes);
    if (attributes.links > 1) {
        system_checked(linkat(walk->descriptor, name, walk->links, number, 0), name);
    }
}

static void move_to(struct walk *walk, const char *name, uint64_t inode)
{
    int next = (int)system_checked(
        openat(walk->descriptor, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), name);

    close(walk->descriptor);
    walk->descriptor = next;
    walk->inode = inode;
}

static void enter(struct walk *walk, const char *name, uint64_t inode)
{
    uint64_t *positions = reallocarray(walk->positions, walk->depth + 1, sizeof *positions);

    if (positions == NULL) {
        stop(STATUS_FAILED, NULL, strerror(ENOMEM));
    }
    positions[walk->depth++] = 0;
    walk->positions = positions;
    move_to(walk, name, inode);
}

/* The top stays private. Another folder gets its mode last, as that may forbid even "..". */
static void leave(struct walk *walk)
{
    struct secure_attributes attributes = attributes_of(walk, walk->inode);
    struct secure_entry entry;
    uint64_t position;

    if (--walk->depth == 0) {
        return;
    }
    move_to(walk, "..", attributes.parent);
    position = walk->positions[walk->depth - 1] - 1;
    engine_checked(secure_list(walk->folder, walk->inode, &position, &entry), NULL);
    copy_attributes(walk->descriptor, entry.name, &attributes);
}

void owner_unpack(struct secure *folder, int target, int links)
{
    struct walk walk = {.folder = folder, .links = links, .descriptor = target};

    enter(&walk, ".", SECURE_ROOT);
    while (walk.depth > 0) {
        struct secure_entry entry;
        uint64_t *position = &walk.positions[walk.depth - 1];

        if (engine_checked(secure_list(folder, walk.inode, position, &entry), NULL) == 0) {
            leave(&walk);
        } else if (S_ISDIR(entry.type)) {
            system_checked(mkdirat(walk.descriptor, entry.name, S_IRWXU), entry.name);
            enter(&walk, entry.name, entry.inode);
        } else {
            unpack_file(&walk, &entry);
        }
    }
    system_checked(syncfs(walk.descriptor), NULL);
    close(walk.descriptor);
    free(walk.positions);
}
