/* The size of a file, the room that it takes, and the file system that it lies on. */
#include <errno.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "sandbox/files/internal.h"
#include "sandbox/memory.h"
#include "sandbox/secure_folders.h"

int64_t call_ftruncate(const uint64_t *argument)
{
    struct file *file = descriptor_file(argument[0]);

    return file == NULL ? -EBADF : file_resize(file, (int64_t)argument[1]);
}

int64_t call_truncate(const uint64_t *argument)
{
    struct location location;
    struct file *file = NULL;
    int error = resolve(CURRENT_FOLDER, argument[0], RESOLVE_FOLLOW | RESOLVE_CHANGE, &location);

    if (error == 0 && !S_ISREG(location.status.st_mode)) {
        error = S_ISDIR(location.status.st_mode) ? -EISDIR : -EINVAL;
    }
    if (error == 0) {
        error = file_open(&location, O_WRONLY, 0, &file);
    }
    if (error == 0) {
        error = file_resize(file, (int64_t)argument[1]);
        file_drop(file);
    }
    return error;
}

static int64_t allocate_outside(struct file *file, int mode, int64_t start, int64_t size)
{
    mirror_settle(file);
    outside_settle(file);

    int64_t error =
        FORWARD(FORM_FALLOCATE, file_handle(file), (uint64_t)mode, (uint64_t)start, (uint64_t)size);

    if (error == 0 && (mode & FALLOC_FL_PUNCH_HOLE) != 0) {
        mirror_written(file, start, (uint64_t)size);
    }
    mirrors_check_sizes();
    return error;
}

int64_t call_fallocate(const uint64_t *argument)
{
    struct file *file = descriptor_file(argument[0]);
    int mode = (int)argument[1];
    int64_t start = (int64_t)argument[2];
    int64_t size = (int64_t)argument[3];

    if (file == NULL || start < 0 || size <= 0) {
        return file == NULL ? -EBADF : -EINVAL;
    }
    if (mode != 0 && (mode & ~FALLOC_FL_PUNCH_HOLE) != FALLOC_FL_KEEP_SIZE) {
        return -EOPNOTSUPP;
    }
    if (!file_writes(file)) {
        return -EBADF;
    }
    if (!S_ISREG(file->type)) {
        return S_ISFIFO(file->type) ? -ESPIPE : -ENODEV;
    }
    uint64_t end = (uint64_t)start + (uint64_t)size;

    if (mode == 0 && !size_is_allowed(end)) {
        return -EFBIG;
    }
    if (file_is_forwarded(file)) {
        return allocate_outside(file, mode, start, size);
    }
    if (node_is_stored(file->node)) {
        return stored_allocate(file, mode, (uint64_t)start, end);
    }
    return (mode & FALLOC_FL_PUNCH_HOLE) != 0
               ? node_punch(file->node, (uint64_t)start, end)
               : node_reserve(file->node, (uint64_t)start, end, mode == 0);
}

static int64_t describe_file_system(const struct file *file, uint64_t address)
{
    struct statfs system = {
        .f_type = TMPFS_MAGIC,
        .f_bsize = PAGE_SIZE,
        .f_blocks = memory_limit() / PAGE_SIZE,
        .f_bfree = (memory_limit() - memory_used()) / PAGE_SIZE,
        .f_bavail = (memory_limit() - memory_used()) / PAGE_SIZE,
        .f_namelen = NAME_MAX,
        .f_frsize = PAGE_SIZE,
    };
    int64_t error = 0;

    if (file_is_forwarded(file)) {
        error = FORWARD(FORM_FSTATFS, file_handle(file), POINTER(&system));
    } else if (node_is_stored(file->node)) {
        error = stored_describe_system(file->node, &system);
    } else if (file->node->role == ROLE_PROC) {
        system = (struct statfs){.f_type = PROC_SUPER_MAGIC,
                                 .f_bsize = PAGE_SIZE,
                                 .f_namelen = NAME_MAX,
                                 .f_frsize = PAGE_SIZE};
    }
    return error != 0 ? error : user_write(address, &system, sizeof system);
}

int64_t call_fstatfs(const uint64_t *argument)
{
    const struct file *file = descriptor_any_file(argument[0]);

    return file == NULL ? -EBADF : describe_file_system(file, argument[1]);
}

int64_t call_statfs(const uint64_t *argument)
{
    struct location location;
    struct file *file = NULL;
    int64_t error = resolve(CURRENT_FOLDER, argument[0], RESOLVE_FOLLOW, &location);

    if (error == 0) {
        error = file_open(&location, O_PATH, 0, &file);
    }
    if (error == 0) {
        error = describe_file_system(file, argument[1]);
        file_drop(file);
    }
    return error;
}
