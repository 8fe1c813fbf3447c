/* Reading, writing, seeking and listing. */
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/debug.h"
#include "sandbox/files/internal.h"
#include "sandbox/memory.h"

#define TRANSFER_FLAGS (RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND)

/* The file, if it is open for this. `access` is PROT_WRITE for a read. */
static struct file *file_for(uint64_t descriptor, int access)
{
    struct file *file = descriptor_file(descriptor);

    return file != NULL && (access == PROT_WRITE ? file_reads(file) : file_writes(file)) ? file
                                                                                         : NULL;
}

static int64_t transfer_one(const uint64_t *argument, int64_t offset, int access)
{
    struct file *file = file_for(argument[0], access);
    struct transfer transfer;
    int error =
        file == NULL ? -EBADF : transfer_of_buffer(&transfer, argument[1], argument[2], access);

    if (error != 0) {
        return error;
    }
    transfer.offset = offset;
    return access == PROT_WRITE ? file_receive(file, &transfer) : file_send(file, &transfer);
}

static int64_t append(struct file *file, struct transfer *transfer)
{
    struct stat status;
    int error = file_status(file, &status);

    if (error == 0 && transfer->offset == CURRENT_OFFSET) {
        file->operations->seek(file, 0, SEEK_END);
    } else if (error == 0) {
        transfer->offset = status.st_size;
    }
    return error != 0 ? error : file_send(file, transfer);
}

static int64_t transfer_many(const uint64_t *argument, int64_t offset, int access, int flags)
{
    struct file *file = file_for(argument[0], access);
    struct transfer transfer;
    int64_t result =
        file == NULL ? -EBADF
                     : transfer_of_vector(&transfer, argument[1], (uint32_t)argument[2], access);

    if (result != 0) {
        return result;
    }
    transfer.offset = offset;
    transfer.may_wait = (flags & RWF_NOWAIT) == 0;
    if ((flags & ~TRANSFER_FLAGS) != 0) {
        result = -EOPNOTSUPP;
    } else if (access == PROT_WRITE) {
        result = file_receive(file, &transfer);
    } else {
        result = (flags & RWF_APPEND) != 0 && S_ISREG(file->type) ? append(file, &transfer)
                                                                  : file_send(file, &transfer);
    }
    transfer_end(&transfer);
    return result;
}

int64_t call_read(const uint64_t *argument)
{
    return transfer_one(argument, CURRENT_OFFSET, PROT_WRITE);
}

int64_t call_write(const uint64_t *argument)
{
    return transfer_one(argument, CURRENT_OFFSET, PROT_READ);
}

int64_t call_readv(const uint64_t *argument)
{
    return transfer_many(argument, CURRENT_OFFSET, PROT_WRITE, 0);
}

int64_t call_writev(const uint64_t *argument)
{
    return transfer_many(argument, CURRENT_OFFSET, PROT_READ, 0);
}

int64_t call_pread64(const uint64_t *argument)
{
    int64_t offset = (int64_t)argument[3];

    return offset < 0 ? -EINVAL : transfer_one(argument, offset, PROT_WRITE);
}

int64_t call_pwrite64(const uint64_t *argument)
{
    int64_t offset = (int64_t)argument[3];

    return offset < 0 ? -EINVAL : transfer_one(argument, offset, PROT_READ);
}

int64_t call_preadv(const uint64_t *argument)
{
    int64_t offset = (int64_t)argument[3];

    return offset < 0 ? -EINVAL : transfer_many(argument, offset, PROT_WRITE, 0);
}

int64_t call_pwritev(const uint64_t *argument)
{
    int64_t offset = (int64_t)argument[3];

    return offset < 0 ? -EINVAL : transfer_many(argument, offset, PROT_READ, 0);
}

int64_t call_preadv2(const uint64_t *argument)
{
    int64_t offset = (int64_t)argument[3];

    return offset < CURRENT_OFFSET ? -EINVAL
                                   : transfer_many(argument, offset, PROT_WRITE, (int)argument[5]);
}

int64_t call_pwritev2(const uint64_t *argument)
{
    int64_t offset = (int64_t)argument[3];
    int flags = (int)argument[5];
    int64_t count =
        offset < CURRENT_OFFSET ? -EINVAL : transfer_many(argument, offset, PROT_READ, flags);

    int64_t error = count > 0 && (flags & (RWF_SYNC | RWF_DSYNC)) != 0 ? call_fsync(argument) : 0;

    return error == -EIO || error == -ENOSPC ? error : count;
}

int64_t call_lseek(const uint64_t *argument)
{
    struct file *file = descriptor_file(argument[0]);

    if (file == NULL || (uint32_t)argument[2] > SEEK_HOLE) {
        return file == NULL ? -EBADF : -EINVAL;
    }
    if (file->operations->seek == NULL) {
        return file->type == 0 ? 0 : -ESPIPE;
    }
    return file->operations->seek(file, (int64_t)argument[1], (int)argument[2]);
}

/* The older record is as long as the newer: only its type comes last, and not before the name. */
static void move_types_last(char *records, size_t size)
{
    const size_t type_offset = offsetof(struct dirent64, d_type);

    for (char *record = records; record < records + size;) {
        size_t length = ((const struct dirent64 *)record)->d_reclen;
        char type = record[type_offset];

        memmove(record + type_offset, record + type_offset + 1, length - type_offset - 1);
        record[length - 1] = type;
        record += length;
    }
}

static int64_t list_folder(const uint64_t *argument, bool has_types_last)
{
    struct file *file = descriptor_file(argument[0]);
    size_t size = smaller((uint32_t)argument[2], sizeof transfer_piece);

    if (file == NULL || !S_ISDIR(file->type)) {
        return file == NULL ? -EBADF : -ENOTDIR;
    }
    if (!range_allows(argument[1], size, PROT_WRITE)) {
        return -EFAULT;
    }
    if (file->node == NULL || file->node->measured) {
        debug_use(PATH_USE_LIST, file->path);
    }
    int64_t count = file->operations->list(file, transfer_piece, size);

    if (count > 0 && has_types_last) {
        move_types_last(transfer_piece, (size_t)count);
    }
    return count > 0 && user_write(argument[1], transfer_piece, (size_t)count) != 0 ? -EFAULT
                                                                                    : count;
}

int64_t call_getdents64(const uint64_t *argument)
{
    return list_folder(argument, false);
}

int64_t call_getdents(const uint64_t *argument)
{
    return list_folder(argument, true);
}
