/* Copies a plain folder into a secure one. It follows no symbolic link but the folder's own name.
 */
#include <fcntl.h>
#include <fts.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "owner/owner.h"

/* A file with several names. */
struct shared {
    dev_t device;
    ino_t original;
    uint64_t inode; /* 0 until it is packed */
};

static int compare(const void *first, const void *second)
{
    return memcmp(first, second, offsetof(struct shared, inode));
}

static struct shared *find_shared(void **known, const struct stat *status)
{
    struct shared *fresh = malloc(sizeof *fresh);
    struct shared **found = NULL;

    if (fresh != NULL) {
        *fresh = (struct shared){status->st_dev, status->st_ino, 0};
        found = tsearch(fresh, known, compare);
    }
    if (found == NULL) {
        stop(STATUS_FAILED, NULL, strerror(ENOMEM));
    }
    if (*found != fresh) {
        free(fresh);
    }
    return *found;
}

static void copy_range(struct secure *folder, uint64_t inode, int file, off_t start, off_t end,
                       const char *path)
{
    static uint8_t buffer[SECURE_BATCH_BLOCKS * SECURE_BLOCK_SIZE];

    while (start < end) {
        int64_t count =
            system_checked(pread(file, buffer, lesser(end - start, sizeof buffer), start), path);

        if (count == 0) {
            stop(STATUS_FAILED, path, "it shrank while it was packed");
        }
        start += engine_checked(secure_write(folder, inode, buffer, count, start), path);
    }
}

static void copy_content(struct secure *folder, uint64_t inode, const FTSENT *entry)
{
    const char *path = entry->fts_path;
    int file =
        (int)system_checked(open(entry->fts_accpath, O_RDONLY | O_NOFOLLOW | O_NONBLOCK), path);
    off_t start;
    off_t end = 0;

    engine_checked(secure_truncate(folder, inode, entry->fts_statp->st_size), path);
    while ((start = lseek(file, end, SEEK_DATA)) >= 0) {
        end = system_checked(lseek(file, start, SEEK_HOLE), path);
        copy_range(folder, inode, file, start, end, path);
    }
    if (errno != ENXIO) {
        system_checked(start, path);
    }
    close(file);
}

static struct secure_name name_of(const FTSENT *entry)
{
    return (struct secure_name){entry->fts_parent->fts_number, entry->fts_name, entry->fts_namelen};
}

static uint64_t create(struct secure *folder, const FTSENT *entry)
{
    struct secure_attributes values = {.mode = entry->fts_statp->st_mode};
    char target[SECURE_BLOCK_SIZE];
    int64_t length = 0;

    if (S_ISCHR(values.mode) || S_ISBLK(values.mode)) {
        stop(STATUS_FAILED, entry->fts_path, "a secure folder cannot hold a device");
    }
    if (S_ISLNK(values.mode)) {
        length =
            system_checked(readlink(entry->fts_accpath, target, sizeof target), entry->fts_path);
    }
    return engine_checked(secure_create(folder, name_of(entry), &values, target, length),
                          entry->fts_path);
}

static void copy_attributes(struct secure *folder, uint64_t inode, const FTSENT *entry)
{
    const struct stat *status = entry->fts_statp;
    struct secure_attributes values = {
        .mode = status->st_mode,
        .accessed = {status->st_atim.tv_sec, status->st_atim.tv_nsec},
        .modified = {status->st_mtim.tv_sec, status->st_mtim.tv_nsec},
    };
    unsigned fields = SECURE_SET_MODE | SECURE_SET_ACCESSED | SECURE_SET_MODIFIED;

    engine_checked(secure_set_attributes(folder, inode, fields, &values), entry->fts_path);
}

static void pack_file(struct secure *folder, const FTSENT *entry, void **known)
{
    struct shared alone = {0};
    struct shared *shared =
        entry->fts_statp->st_nlink > 1 ? find_shared(known, entry->fts_statp) : &alone;

    if (shared->inode != 0) {
        engine_checked(secure_link(folder, name_of(entry), shared->inode), entry->fts_path);
        return;
    }
    shared->inode = create(folder, entry);
    if (entry->fts_info == FTS_F) {
        copy_content(folder, shared->inode, entry);
    }
    copy_attributes(folder, shared->inode, entry);
}

void owner_pack(struct secure *folder, char *source)
{
    char *roots[] = {source, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW, NULL);
    void *known = NULL;
    FTSENT *entry;

    system_checked(walk != NULL ? 0 : -1, source);
    while ((entry = fts_read(walk)) != NULL) {
        bool is_top = entry->fts_level == FTS_ROOTLEVEL;

        if (entry->fts_info == FTS_D) {
            entry->fts_number = is_top ? SECURE_ROOT : (long)create(folder, entry);
        } else if (entry->fts_info == FTS_DP) {
            copy_attributes(folder, entry->fts_number, entry);
        } else if (entry->fts_errno != 0) {
            stop(STATUS_FAILED, entry->fts_path, strerror(entry->fts_errno));
        } else if (is_top || entry->fts_info == FTS_DC) {
            stop(STATUS_FAILED, entry->fts_path, strerror(is_top ? ENOTDIR : ELOOP));
        } else {
            pack_file(folder, entry, &known);
        }
    }
    system_checked(errno == 0 ? 0 : -1, source);
    fts_close(walk);
    tdestroy(known, free);
}
