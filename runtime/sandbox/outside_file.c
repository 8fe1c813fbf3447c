/* Files that the launcher holds open. */
#include "sandbox/files.h"
#include "sandbox/forward.h"

static int64_t read_outside(struct file *file, void *buffer, size_t size, int64_t offset)
{
    return FORWARD(offset == CURRENT_OFFSET ? FORM_READ : FORM_PREAD64, file_handle(file),
                   POINTER(buffer), size, (uint64_t)offset);
}

static int64_t write_outside(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    return FORWARD(offset == CURRENT_OFFSET ? FORM_WRITE : FORM_PWRITE64, file_handle(file),
                   POINTER(buffer), size, (uint64_t)offset);
}

static int64_t seek_outside(struct file *file, int64_t offset, int whence)
{
    return FORWARD(FORM_LSEEK, file_handle(file), (uint64_t)offset, (uint64_t)whence);
}

static int64_t list_outside(struct file *file, void *buffer, size_t size)
{
    return FORWARD(FORM_GETDENTS64, file_handle(file), POINTER(buffer), size);
}

static int64_t release_outside(struct file *file)
{
    return FORWARD(FORM_CLOSE, file_handle(file));
}

const struct file_operations outside_operations = {
    .read = read_outside,
    .write = write_outside,
    .seek = seek_outside,
    .list = list_outside,
    .release = release_outside,
};
