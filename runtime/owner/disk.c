/* The engine's host on an ordinary Linux, and the end of the tool on an error. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "owner/owner.h"

#define MEMORY_SIZE ((size_t)8 << 20)

/* The caller quotes the subject, which a zero byte parts from the reason. */
_Noreturn void stop(int status, const char *subject, const char *reason)
{
    fprintf(stderr, "%s%c%s", subject != NULL ? subject : "", '\0', reason);
    exit(status);
}

int64_t system_checked(int64_t result, const char *subject)
{
    if (result < 0) {
        stop(STATUS_FAILED, subject, strerror(errno));
    }
    return result;
}

int64_t engine_checked(int64_t result, const char *subject)
{
    if (result < 0) {
        stop(STATUS_FAILED, result == -ENOSPC ? NULL : subject, strerror((int)-result));
    }
    return result;
}

static off_t offset_of(uint64_t block)
{
    return (off_t)(block * SECURE_BLOCK_SIZE);
}

static int read_blocks(void *context, uint64_t first, size_t count, void *bytes)
{
    ssize_t size = pread(*(int *)context, bytes, count * SECURE_BLOCK_SIZE, offset_of(first));

    return size == offset_of(count) ? 0 : -EIO;
}

static int write_blocks(void *context, uint64_t first, size_t count, const void *bytes)
{
    ssize_t size = pwrite(*(int *)context, bytes, count * SECURE_BLOCK_SIZE, offset_of(first));

    if (size < 0) {
        return -errno;
    }
    return size == offset_of(count) ? 0 : -ENOSPC;
}

static int sync_blocks(void *context)
{
    return fsync(*(int *)context) == 0 ? 0 : -errno;
}

static int grow_blocks(void *context, uint64_t first, size_t count)
{
    return -posix_fallocate(*(int *)context, offset_of(first), offset_of(count));
}

/* The engine asks for less than the 256 bytes that getrandom always gives whole. */
static void draw(void *context, void *bytes, size_t size)
{
    (void)context;
    system_checked(getrandom(bytes, size, 0), NULL);
}

static struct secure_time now(void *context)
{
    struct timespec moment;

    (void)context;
    clock_gettime(CLOCK_REALTIME, &moment);
    return (struct secure_time){moment.tv_sec, moment.tv_nsec};
}

struct secure *disk_start(int *descriptor)
{
    struct secure_host host = {
        .context = descriptor,
        .read = read_blocks,
        .write = write_blocks,
        .sync = sync_blocks,
        .grow = grow_blocks,
        .random = draw,
        .now = now,
    };
    struct secure *folder = malloc(MEMORY_SIZE);

    if (folder == NULL) {
        stop(STATUS_FAILED, NULL, strerror(ENOMEM));
    }
    engine_start(folder, MEMORY_SIZE, &host);
    return folder;
}
