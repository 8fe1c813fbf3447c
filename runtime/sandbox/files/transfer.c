/* The buffers of a read or write, and how they meet a file's operations. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/files/internal.h"
#include "sandbox/memory.h"
#include "sandbox/tasks.h"

_Alignas(uint64_t) char transfer_piece[TRANSFER_LIMIT];

static void start(struct transfer *transfer, const void *buffer, size_t size)
{
    *transfer = (struct transfer){
        .parts = transfer->few,
        .count = 1,
        .size = size,
        .offset = CURRENT_OFFSET,
        .may_wait = true,
        .few = {{(void *)buffer, size}},
    };
}

/* Checked beforehand, so that nothing is taken from a stream and then has nowhere to go. */
static int check_parts(struct transfer *transfer, int access)
{
    transfer->size = 0;
    for (size_t index = 0; index < transfer->count; index++) {
        struct iovec *part = &transfer->parts[index];
        size_t wanted = smaller(part->iov_len, LONGEST_TRANSFER - transfer->size);

        if (!in_user_space((uintptr_t)part->iov_base, part->iov_len)) {
            return -EFAULT;
        }
        part->iov_len = range_extent((uintptr_t)part->iov_base, wanted, access);
        transfer->size += part->iov_len;
        if (part->iov_len < wanted) {
            transfer->count = index + 1;
            transfer->vector = 0;
            return transfer->size > 0 ? 0 : -EFAULT;
        }
    }
    return 0;
}

int transfer_of_buffer(struct transfer *transfer, uint64_t address, size_t size, int access)
{
    start(transfer, (const void *)address, size);
    return check_parts(transfer, access);
}

static int read_parts(struct transfer *transfer, uint64_t address)
{
    if (user_read(transfer->parts, address, transfer->count * sizeof *transfer->parts) != 0) {
        return -EFAULT;
    }
    for (size_t index = 0; index < transfer->count; index++) {
        if (transfer->parts[index].iov_len > INT64_MAX) {
            return -EINVAL;
        }
    }
    return 0;
}

int transfer_of_vector(struct transfer *transfer, uint64_t address, uint64_t count, int access)
{
    start(transfer, NULL, 0);
    if (count > UIO_MAXIOV) {
        return -EINVAL;
    }
    if (count > FEW_PARTS) {
        transfer->allocated = runtime_allocate(count * sizeof *transfer->parts);
        transfer->parts = transfer->allocated;
    }
    transfer->count = count;
    transfer->vector = address;

    int error = transfer->parts == NULL ? -ENOMEM : read_parts(transfer, address);

    if (error == 0) {
        error = check_parts(transfer, access);
    }
    if (error != 0) {
        transfer_end(transfer);
    }
    return error;
}

static void transfer_of_runtime(struct transfer *transfer, const void *buffer, size_t size)
{
    start(transfer, buffer, size);
    transfer->is_in_runtime = true;
}

void transfer_end(struct transfer *transfer)
{
    runtime_free(transfer->allocated);
    transfer->allocated = NULL;
}

void transfer_advance(struct transfer *transfer, size_t size)
{
    transfer->size -= size;
    transfer->vector = 0;
    if (transfer->offset != CURRENT_OFFSET) {
        transfer->offset += (int64_t)size;
    }
    while (size > 0) {
        struct iovec *part = transfer->parts;
        size_t count = smaller(part->iov_len, size);

        part->iov_base = (void *)((uintptr_t)part->iov_base + count);
        part->iov_len -= count;
        size -= count;
        if (part->iov_len == 0) {
            transfer->parts++;
            transfer->count--;
        }
    }
}

int transfer_peek(const struct transfer *transfer, void *bytes, size_t size)
{
    const struct iovec *part = transfer->parts;

    for (size_t done = 0; done < size; part++) {
        size_t count = smaller(part->iov_len, size - done);

        if (transfer->is_in_runtime) {
            memcpy((char *)bytes + done, part->iov_base, count);
        } else if (user_read((char *)bytes + done, (uintptr_t)part->iov_base, count) != 0) {
            return -EFAULT;
        }
        done += count;
    }
    return 0;
}

int transfer_take(struct transfer *transfer, void *bytes, size_t size)
{
    int error = transfer_peek(transfer, bytes, size);

    if (error == 0) {
        transfer_advance(transfer, size);
    }
    return error;
}

int transfer_put(struct transfer *transfer, const void *bytes, size_t size)
{
    const struct iovec *part = transfer->parts;

    for (size_t done = 0; done < size; part++) {
        size_t count = smaller(part->iov_len, size - done);

        if (transfer->is_in_runtime) {
            memcpy(part->iov_base, (const char *)bytes + done, count);
        } else if (user_write((uintptr_t)part->iov_base, (const char *)bytes + done, count) != 0) {
            return -EFAULT;
        }
        done += count;
    }
    transfer_advance(transfer, size);
    return 0;
}

/* The runtime's own buffer is used as it is, so that a page fault can read a file. */
static int64_t read_piece(struct file *file, struct transfer *transfer, size_t size)
{
    void *buffer = transfer->is_in_runtime ? transfer->parts->iov_base : transfer_piece;
    int64_t count = file->operations->read(file, buffer, size, transfer->offset);

    if (count > 0 && transfer->is_in_runtime) {
        transfer_advance(transfer, (size_t)count);
    } else if (count > 0 && transfer_put(transfer, buffer, (size_t)count) != 0) {
        return -EFAULT;
    }
    return count;
}

static int64_t write_piece(struct file *file, struct transfer *transfer, size_t size)
{
    void *buffer = transfer->is_in_runtime ? transfer->parts->iov_base : transfer_piece;

    if (!transfer->is_in_runtime && transfer_peek(transfer, buffer, size) != 0) {
        return -EFAULT;
    }
    int64_t count = file->operations->write(file, buffer, size, transfer->offset);

    if (count > 0) {
        transfer_advance(transfer, (size_t)count);
    }
    return count;
}

/* A read ends with the first piece that is short, and waits only if it has nothing yet. */
static int64_t read_pieces(struct file *file, struct transfer *transfer)
{
    for (int64_t done = 0;;) {
        size_t size = smaller(transfer->size, TRANSFER_LIMIT);
        int64_t result = read_piece(file, transfer, size);

        if (result == -EAGAIN && done == 0 && transfer->may_wait) {
            result = file_await(file, READ_EVENTS, NO_DEADLINE);
            if (result == 0) {
                continue;
            }
        }
        done += result > 0 ? result : 0;
        if (result != (int64_t)size || transfer->size == 0) {
            return done > 0 ? done : result;
        }
    }
}

/* A file with no type, such as an eventfd, takes one record and not a stream of bytes. */
static int64_t write_pieces(struct file *file, struct transfer *transfer)
{
    for (int64_t done = 0;;) {
        int64_t result = write_piece(file, transfer, smaller(transfer->size, TRANSFER_LIMIT));

        if (result == -EAGAIN && transfer->may_wait) {
            result = file_await(file, WRITE_EVENTS, NO_DEADLINE);
            if (result == 0) {
                continue;
            }
        }
        done += result > 0 ? result : 0;
        if (result <= 0 || transfer->size == 0 || file->type == 0) {
            return done > 0 ? done : result;
        }
    }
}

static int prepare(const struct file *file, struct transfer *transfer)
{
    if (transfer->offset != CURRENT_OFFSET && file->operations->seek == NULL) {
        return -ESPIPE;
    }
    if (transfer->offset > INT64_MAX - (int64_t)transfer->size) {
        return -EINVAL;
    }
    transfer->may_wait &= (file->flags & O_NONBLOCK) == 0;
    return S_ISDIR(file->type) ? -EISDIR : 0;
}

int64_t file_receive(struct file *file, struct transfer *transfer)
{
    int64_t result = file == NULL || !file_reads(file) ? -EBADF : prepare(file, transfer);

    if (result != 0) {
        return result;
    }
    file_hold(file);
    if (file->operations->receive != NULL) {
        result = file->operations->receive(file, transfer);
    } else {
        result = file->operations->read != NULL ? read_pieces(file, transfer) : -EINVAL;
    }
    if (result != 0) {
        file_rearm(file, READ_EVENTS);
    }
    if (result > 0) {
        notice_node(file->node, file->path, IN_ACCESS);
    }
    file_drop(file);
    return result;
}

/* Shortens a write that would take a regular file past RLIMIT_FSIZE. */
static int keep_to_size_limit(struct file *file, struct transfer *transfer)
{
    uint64_t limit = current_process()->limits[RLIMIT_FSIZE].rlim_cur;
    int64_t start = transfer->offset;

    if (limit == RLIM_INFINITY || !S_ISREG(file->type) || transfer->size == 0) {
        return 0;
    }
    if (start == CURRENT_OFFSET) {
        start =
            file->operations->seek(file, 0, (file->flags & O_APPEND) != 0 ? SEEK_END : SEEK_CUR);
    }
    if (start < 0 || !size_is_allowed((uint64_t)start + 1)) {
        return -EFBIG;
    }
    if (transfer->size > limit - (uint64_t)start) {
        transfer->size = limit - (uint64_t)start;
        transfer->vector = 0;
    }
    return 0;
}

int64_t file_send(struct file *file, struct transfer *transfer)
{
    int64_t result = file == NULL || !file_writes(file) ? -EBADF : prepare(file, transfer);

    if (result == 0) {
        result = keep_to_size_limit(file, transfer);
    }
    if (result != 0) {
        return result;
    }
    file_hold(file);
    if (file->operations->send != NULL) {
        result = file->operations->send(file, transfer);
    } else {
        result = file->operations->write != NULL ? write_pieces(file, transfer) : -EINVAL;
    }
    if (result == -EAGAIN || (result >= 0 && transfer->size > 0)) {
        file_rearm(file, WRITE_EVENTS);
    }
    if (result > 0) {
        notice_node(file->node, file->path, IN_MODIFY);
    }
    if (result == -EPIPE) {
        signal_send(SIGPIPE, SI_USER);
    }
    file_drop(file);
    return result;
}

int64_t file_read(struct file *file, void *buffer, size_t size, int64_t offset)
{
    struct transfer transfer;

    transfer_of_runtime(&transfer, buffer, size);
    transfer.offset = offset;
    return file_receive(file, &transfer);
}

int64_t file_write(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    struct transfer transfer;

    transfer_of_runtime(&transfer, buffer, size);
    transfer.offset = offset;
    return file_send(file, &transfer);
}
