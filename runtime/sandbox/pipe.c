/* Pipes. With one thread, only a signal's handler can end a wait for the other end. */
#include <errno.h>
#include <poll.h>

#include "sandbox/files.h"
#include "sandbox/memory.h"
#include "sandbox/signals.h"

/* The bytes lie in a ring of this size, from `pipe.start`, and `st_size` counts them. */
#define PIPE_CAPACITY UINT64_C(65536)

static uint64_t waiting(const struct node *node)
{
    return (uint64_t)node->status.st_size;
}

static int64_t would_block(const struct file *file)
{
    return (file->flags & O_NONBLOCK) != 0 ? -EAGAIN : signal_await();
}

static int64_t read_pipe(struct file *file, void *buffer, size_t size, int64_t offset)
{
    struct node *node = file->node;
    size_t count = smaller(size, waiting(node));
    size_t first = smaller(count, PIPE_CAPACITY - node->pipe.start);

    if (offset != CURRENT_OFFSET) {
        return -ESPIPE;
    }
    if (count == 0 && size > 0 && node->pipe.has_writer) {
        return would_block(file);
    }
    content_read(&node->content, buffer, first, node->pipe.start);
    content_read(&node->content, (char *)buffer + first, count - first, 0);
    node->pipe.start = (node->pipe.start + count) % PIPE_CAPACITY;
    node->status.st_size -= (off_t)count;
    return (int64_t)count;
}

static int64_t write_pipe(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    struct node *node = file->node;
    uint64_t end = (node->pipe.start + waiting(node)) % PIPE_CAPACITY;
    size_t count = smaller(size, PIPE_CAPACITY - waiting(node));
    size_t first = smaller(count, PIPE_CAPACITY - end);

    if (offset != CURRENT_OFFSET) {
        return -ESPIPE;
    }
    if (size > 0 && !node->pipe.has_reader) {
        return -EPIPE;
    }
    if (count < size && (count == 0 || size <= PIPE_BUF)) {
        return would_block(file);
    }
    if (content_write(&node->content, buffer, first, end) != first ||
        content_write(&node->content, (const char *)buffer + first, count - first, 0) !=
            count - first) {
        return -ENOMEM;
    }
    node->status.st_size += (off_t)count;
    return (int64_t)count;
}

static int64_t seek_pipe(struct file *file, int64_t offset, int whence)
{
    (void)file;
    (void)offset;
    (void)whence;
    return -ESPIPE;
}

static int64_t release_pipe(struct file *file)
{
    if (file_reads(file)) {
        file->node->pipe.has_reader = false;
    } else {
        file->node->pipe.has_writer = false;
    }
    file->node->open_count--;
    node_collect(file->node);
    return 0;
}

static const struct file_operations pipe_operations = {
    .read = read_pipe,
    .write = write_pipe,
    .seek = seek_pipe,
    .release = release_pipe,
};

short pipe_readiness(const struct file *file)
{
    const struct node *node = file->node;

    if (file_reads(file)) {
        return (short)((waiting(node) > 0 ? POLLIN | POLLRDNORM : 0) |
                       (node->pipe.has_writer ? 0 : POLLHUP));
    }
    return (short)((PIPE_CAPACITY - waiting(node) >= PIPE_BUF ? POLLOUT | POLLWRNORM : 0) |
                   (node->pipe.has_reader ? 0 : POLLERR));
}

static int open_end(struct node *node, int flags)
{
    int descriptor = descriptor_find(0);
    struct file *file = descriptor >= 0 ? file_create(flags & ~O_CLOEXEC, S_IFIFO, NULL) : NULL;

    if (file == NULL) {
        return -EMFILE;
    }
    file_open_inside(file, node);
    file->operations = &pipe_operations;
    return descriptor_install(descriptor, file, (flags & O_CLOEXEC) != 0);
}

int64_t call_pipe2(const uint64_t *argument)
{
    int flags = (int)argument[1];
    int ends[2];

    if ((flags & ~(O_CLOEXEC | O_NONBLOCK)) != 0) {
        return -EINVAL;
    }
    if (!range_allows(argument[0], sizeof ends, PROT_WRITE)) {
        return -EFAULT;
    }
    struct node *node = node_create(S_IFIFO | S_IRUSR | S_IWUSR);

    if (node == NULL) {
        return -ENFILE;
    }
    node->pipe.has_reader = true;
    node->pipe.has_writer = true;
    ends[0] = open_end(node, flags | O_RDONLY);
    if (ends[0] < 0) {
        node_collect(node);
        return ends[0];
    }
    ends[1] = open_end(node, flags | O_WRONLY);
    if (ends[1] < 0) {
        descriptor_install(ends[0], NULL, false);
        return ends[1];
    }
    return user_write(argument[0], ends, sizeof ends);
}

int64_t call_pipe(const uint64_t *argument)
{
    return call_pipe2((const uint64_t[ARGUMENT_COUNT]){argument[0], 0});
}
