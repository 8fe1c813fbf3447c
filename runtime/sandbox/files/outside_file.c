/* Files that the launcher holds open. */
#include <errno.h>
#include <unistd.h>

#include "sandbox/files/internal.h"
#include "sandbox/memory.h"
#include "sandbox/terminals.h"

#define READ_AHEAD_SIZE ((size_t)64 << 10)
#define READ_AHEAD_COUNT 4

/*
 * Bytes that Linux has given and the program has yet to ask for. Only a regular file that the
 * program opened, for reading alone, is read ahead: a stream's offset is shared with its caller.
 */
struct read_ahead {
    struct file *file; /* null when there are none */
    size_t start, end;
    char bytes[READ_AHEAD_SIZE];
};

static struct read_ahead read_aheads[READ_AHEAD_COUNT];

static struct read_ahead *read_ahead_of(const struct file *file)
{
    for (size_t index = 0; index < READ_AHEAD_COUNT; index++) {
        if (read_aheads[index].file == file) {
            return &read_aheads[index];
        }
    }
    return NULL;
}

void outside_settle(struct file *file)
{
    for (struct read_ahead *ahead = read_aheads; ahead < read_aheads + READ_AHEAD_COUNT; ahead++) {
        if (ahead->file != NULL && S_ISREG(file->type) &&
            (!file_identify(file) || !file_identify(ahead->file) ||
             file->inode == ahead->file->inode)) {
            FORWARD_LATER(FORM_LSEEK, file_handle(ahead->file), ahead->start - ahead->end,
                          SEEK_CUR);
            ahead->file = NULL;
        }
    }
}

enum direction {
    READING,
    WRITING
};

/*
 * One exchange with Linux, straight from or to the transfer's buffers: all that fit in a message if
 * the program's own array still describes them, or else the first. Sets `*is_whole` unless Linux
 * did less than it was asked.
 */
static int64_t cross(struct file *file, struct transfer *transfer, enum direction direction,
                     bool *is_whole)
{
    static const enum form_name names[2][2][2] = {
        [READING] = {{FORM_READ, FORM_PREAD64}, {FORM_READV, FORM_PREADV}},
        [WRITING] = {{FORM_WRITE, FORM_PWRITE64}, {FORM_WRITEV, FORM_PWRITEV}},
    };
    bool is_vector = transfer->vector != 0;
    size_t size = smaller(transfer->size, TRANSFER_LIMIT);

    while (!is_vector && size > 0 && transfer->parts->iov_len == 0) {
        transfer->parts++;
        transfer->count--;
    }
    if (!is_vector && size > 0) {
        size = smaller(size, transfer->parts->iov_len);
    }
    enum form_name name = names[direction][is_vector][transfer->offset != CURRENT_OFFSET];
    const uint64_t *words =
        WORDS(file_handle(file), is_vector ? transfer->vector : POINTER(transfer->parts->iov_base),
              is_vector ? transfer->count : size, (uint64_t)transfer->offset);
    int64_t count;

    if (S_ISREG(file->type)) {
        count =
            transfer->is_in_runtime ? forward(name, words) : forward_program_promptly(name, words);
    } else {
        count =
            transfer->is_in_runtime ? forward_waiting(name, words) : forward_program(name, words);
    }
    /* The marshaler reads the array afresh, and the program may have changed it. */
    count = count > (int64_t)size ? (int64_t)size : count;
    if (count > 0) {
        transfer_advance(transfer, (size_t)count);
    }
    *is_whole = count == (int64_t)size;
    return count;
}

static int64_t take(struct read_ahead *ahead, struct transfer *transfer)
{
    const char *bytes = ahead->bytes + ahead->start;
    size_t count = smaller(transfer->size, ahead->end - ahead->start);

    ahead->start += count;
    if (ahead->start == ahead->end) {
        ahead->file = NULL;
    }
    return transfer_put(transfer, bytes, count) != 0 ? -EFAULT : (int64_t)count;
}

/* The first read of a file is exact, as it is often the only one. */
static int64_t read_in_order(struct file *file, struct transfer *transfer, bool *goes_on)
{
    struct read_ahead *ahead = read_ahead_of(file);
    bool is_worthwhile = file->is_read_in_order && transfer->size < READ_AHEAD_SIZE;

    *goes_on = ahead != NULL;
    if (ahead != NULL) {
        return take(ahead, transfer);
    }
    ahead = read_ahead_of(NULL);
    file->is_read_in_order = file->path != NULL && !file_writes(file);
    if (ahead == NULL || !is_worthwhile) {
        return cross(file, transfer, READING, goes_on);
    }
    int64_t count = FORWARD(FORM_READ, file_handle(file), POINTER(ahead->bytes), READ_AHEAD_SIZE);

    if (count <= 0) {
        return count;
    }
    ahead->file = file;
    ahead->start = 0;
    ahead->end = (size_t)count;
    return take(ahead, transfer);
}

static int64_t receive_regular(struct file *file, struct transfer *transfer)
{
    mirror_settle(file);
    for (int64_t done = 0;;) {
        bool goes_on;
        int64_t count = transfer->offset == CURRENT_OFFSET
                            ? read_in_order(file, transfer, &goes_on)
                            : cross(file, transfer, READING, &goes_on);

        done += count > 0 ? count : 0;
        if (count <= 0 || !goes_on || transfer->size == 0) {
            return done > 0 ? done : count;
        }
    }
}

static int64_t send_all(struct file *file, struct transfer *transfer)
{
    for (int64_t done = 0;;) {
        bool is_whole;
        int64_t count = cross(file, transfer, WRITING, &is_whole);

        done += count > 0 ? count : 0;
        if (count <= 0 || transfer->size == 0 || !(is_whole || transfer->may_wait)) {
            return done > 0 ? done : count;
        }
    }
}

int64_t outside_send(struct file *file, struct transfer *transfer)
{
    int64_t offset = transfer->offset;

    outside_settle(file);

    int64_t count = send_all(file, transfer);

    if (count > 0) {
        mirror_written(file, offset, (uint64_t)count);
    }
    return count;
}

static int64_t seek_outside(struct file *file, int64_t offset, int whence)
{
    outside_settle(file);
    file->is_read_in_order = false;
    return FORWARD(FORM_LSEEK, file_handle(file), (uint64_t)offset, (uint64_t)whence);
}

static int64_t list_outside(struct file *file, void *buffer, size_t size)
{
    return FORWARD(FORM_GETDENTS64, file_handle(file), POINTER(buffer), size);
}

static void release_outside(struct file *file)
{
    struct read_ahead *ahead = read_ahead_of(file);

    if (ahead != NULL) {
        ahead->file = NULL;
    }
    write_behind_release(file);
}

static const struct file_operations outside_operations = {
    .receive = receive_regular,
    .send = write_behind_send,
    .seek = seek_outside,
    .list = list_outside,
    .release = release_outside,
};

/* Linux knows of O_NONBLOCK, but not that this one transfer may not wait. */
static bool would_wait_in_vain(struct file *file, const struct transfer *transfer, unsigned events)
{
    return !transfer->may_wait && (file->flags & O_NONBLOCK) == 0 && file_poll(file, events) == 0;
}

/* A second read might block. */
static int64_t receive_stream(struct file *file, struct transfer *transfer)
{
    int error = would_wait_in_vain(file, transfer, POLLIN) ? -EAGAIN : terminal_admit_read(file);
    bool is_whole;

    return error != 0 ? error : cross(file, transfer, READING, &is_whole);
}

static int64_t send_stream(struct file *file, struct transfer *transfer)
{
    int error = would_wait_in_vain(file, transfer, POLLOUT) ? -EAGAIN : terminal_admit_write(file);

    return error != 0 ? error : send_all(file, transfer);
}

static const struct file_operations stream_operations = {
    .name = "pipe",
    .receive = receive_stream,
    .send = send_stream,
    .seek = seek_outside,
};

void file_open_outside(struct file *file)
{
    file_open_forwarded(file, S_ISREG(file->type) || S_ISDIR(file->type) ? &outside_operations
                                                                         : &stream_operations);
}
