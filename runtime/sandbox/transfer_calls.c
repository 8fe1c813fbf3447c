/* Reading and writing, in pieces that fit a message. */
#include <errno.h>
#include <sys/uio.h>

#include "sandbox/files.h"
#include "sandbox/memory.h"
#include "sandbox/signals.h"

/* Linux's own limit on one call. */
#define LONGEST_TRANSFER 0x7ffff000

/* What is left of the program's buffers. */
struct buffers {
    struct iovec *next;
    size_t size;
};

_Alignas(uint64_t) char transfer_piece[TRANSFER_LIMIT];

/* Checked beforehand, so that nothing is taken from a stream and then has nowhere to go. */
static int check_buffers(struct buffers *buffers, size_t count, int access)
{
    buffers->size = 0;
    for (struct iovec *part = buffers->next; part < buffers->next + count; part++) {
        if (!in_user_space((uintptr_t)part->iov_base, part->iov_len)) {
            return -EFAULT;
        }
        size_t wanted = smaller(part->iov_len, LONGEST_TRANSFER - buffers->size);

        part->iov_len = range_extent((uintptr_t)part->iov_base, wanted, access);
        buffers->size += part->iov_len;
        if (part->iov_len < wanted) {
            return buffers->size > 0 ? 0 : -EFAULT;
        }
    }
    return 0;
}

static void copy_piece(struct buffers *buffers, size_t size, int access)
{
    for (size_t done = 0; done < size;) {
        struct iovec *part = buffers->next;
        size_t count = smaller(part->iov_len, size - done);

        if (access == PROT_WRITE) {
            user_write((uintptr_t)part->iov_base, transfer_piece + done, count);
        } else {
            user_read(transfer_piece + done, (uintptr_t)part->iov_base, count);
        }
        part->iov_base = (void *)((uintptr_t)part->iov_base + count);
        part->iov_len -= count;
        buffers->next += part->iov_len == 0;
        done += count;
    }
}

static int64_t read_piece(struct file *file, struct buffers *buffers, size_t size, int64_t offset)
{
    int64_t count = file->operations->read(file, transfer_piece, size, offset);

    if (count > 0) {
        copy_piece(buffers, (size_t)count, PROT_WRITE);
    }
    return count;
}

static int64_t write_piece(struct file *file, struct buffers *buffers, size_t size, int64_t offset)
{
    copy_piece(buffers, size, PROT_READ);

    int64_t count = file->operations->write(file, transfer_piece, size, offset);

    if (count == -EPIPE) {
        signal_send(SIGPIPE, SI_USER);
    }
    return count;
}

/* Programs count on a whole transfer with a file, but a second read from a stream might block. */
static bool may_go_on(const struct file *file, int access)
{
    return S_ISREG(file->type) || (file->node != NULL && S_ISCHR(file->type)) ||
           (access == PROT_READ && !signal_is_ready());
}

/* `access` is what is done to the program's memory: PROT_WRITE for a read. */
static int64_t transfer(struct file *file, struct iovec *parts, size_t count, int64_t offset,
                        int access)
{
    struct buffers buffers = {.next = parts};
    size_t done = 0;

    if (file == NULL || !(access == PROT_WRITE ? file_reads(file) : file_writes(file))) {
        return -EBADF;
    }
    int64_t result = S_ISDIR(file->type) ? -EISDIR : check_buffers(&buffers, count, access);

    if (result == 0 && offset > INT64_MAX - (int64_t)buffers.size) {
        return -EINVAL;
    }
    while (result >= 0) {
        size_t size = smaller(buffers.size - done, sizeof transfer_piece);
        int64_t place = offset == CURRENT_OFFSET ? offset : offset + (int64_t)done;

        result = access == PROT_WRITE ? read_piece(file, &buffers, size, place)
                                      : write_piece(file, &buffers, size, place);
        done += result > 0 ? (size_t)result : 0;
        if (result != (int64_t)size || done == buffers.size || !may_go_on(file, access)) {
            break;
        }
    }
    return done > 0 ? (int64_t)done : result;
}

int64_t file_read_into(struct file *file, uint64_t address, size_t size, int64_t offset)
{
    return transfer(file, &(struct iovec){(void *)address, size}, 1, offset, PROT_WRITE);
}

static int64_t transfer_one(const uint64_t *argument, int64_t offset, int access)
{
    struct iovec part = {(void *)argument[1], argument[2]};

    return transfer(descriptor_file(argument[0]), &part, 1, offset, access);
}

static int64_t transfer_many(const uint64_t *argument, int64_t offset, int access)
{
    struct iovec parts[UIO_MAXIOV];
    size_t count = (uint32_t)argument[2];

    if (count > UIO_MAXIOV) {
        return -EINVAL;
    }
    if (user_read(parts, argument[1], count * sizeof *parts) != 0) {
        return -EFAULT;
    }
    for (size_t index = 0; index < count; index++) {
        if (parts[index].iov_len > INT64_MAX) {
            return -EINVAL;
        }
    }
    return transfer(descriptor_file(argument[0]), parts, count, offset, access);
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
    return transfer_many(argument, CURRENT_OFFSET, PROT_WRITE);
}

int64_t call_writev(const uint64_t *argument)
{
    return transfer_many(argument, CURRENT_OFFSET, PROT_READ);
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

    return offset < 0 ? -EINVAL : transfer_many(argument, offset, PROT_WRITE);
}

int64_t call_pwritev(const uint64_t *argument)
{
    int64_t offset = (int64_t)argument[3];

    return offset < 0 ? -EINVAL : transfer_many(argument, offset, PROT_READ);
}

int64_t call_lseek(const uint64_t *argument)
{
    struct file *file = descriptor_file(argument[0]);

    return file == NULL ? -EBADF
                        : file->operations->seek(file, (int64_t)argument[1], (int)argument[2]);
}

int64_t call_getdents64(const uint64_t *argument)
{
    struct file *file = descriptor_file(argument[0]);
    size_t size = smaller((uint32_t)argument[2], sizeof transfer_piece);

    if (file == NULL || !S_ISDIR(file->type)) {
        return file == NULL ? -EBADF : -ENOTDIR;
    }
    if (!range_allows(argument[1], size, PROT_WRITE)) {
        return -EFAULT;
    }
    int64_t count = file->operations->list(file, transfer_piece, size);

    if (count > 0) {
        user_write(argument[1], transfer_piece, (size_t)count);
    }
    return count;
}
