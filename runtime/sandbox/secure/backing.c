/* What the engine needs of its host: Linux's files, the TPM's counter, randomness and the time. */
#include <errno.h>
#include <string.h>

#include "common/path.h"
#include "common/rules.h"
#include "sandbox/attestation.h"
#include "sandbox/files/internal.h"
#include "sandbox/secure/internal.h"

_Static_assert(SECURE_KEY_SIZE == DIGEST_SIZE, "the engine's labels are the micro-TPM's");
_Static_assert(SECURE_TAG_SIZE == COUNTER_TAG_SIZE, "and so are its tags");

/* A signal for the program must not cut the engine's work short. */
static int64_t insist(enum form_name name, const uint64_t *words)
{
    int64_t result;

    do {
        result = forward(name, words);
    } while (result == -EINTR);
    return result;
}

static struct file *open_backing(const struct mount *mount, const char *name, int flags)
{
    char path[PATH_MAX];
    struct file *file = file_create(flags, S_IFREG, NULL);

    if (file == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    memcpy(path, mount->path, strlen(mount->path) + 1);
    if (!path_append(path, name, strlen(name)) || !file_route(file, RULE_BACKING, path) ||
        insist(FORM_OPENAT,
               WORDS(0, POINTER(path),
                     (uint64_t)flags | O_NONBLOCK, [NEW_HANDLE_WORD] = file_handle(file))) != 0) {
        file_drop(file);
        return NULL;
    }
    file_open_outside(file);
    return file;
}

/* Gives how much was moved before the end of the file, or an error. */
static int64_t move_all(enum form_name name, const struct file *file, const void *bytes,
                        size_t size, uint64_t offset)
{
    size_t done = 0;

    for (int64_t count = 1; done < size && count > 0; done += (size_t)count) {
        count = insist(name,
                       WORDS(file_handle(file), POINTER(bytes) + done, size - done, offset + done));
        if (count < 0) {
            return count;
        }
    }
    return (int64_t)done;
}

size_t backing_read_release(const struct mount *mount, void *release)
{
    struct file *file = open_backing(mount, SECURE_RELEASE_FILE, O_RDONLY);

    if (file == NULL) {
        return 0;
    }
    int64_t size = move_all(FORM_PREAD64, file, release, SECURE_RELEASE_FILE_SIZE, 0);

    file_drop(file);
    return size > 0 ? (size_t)size : 0;
}

/* An error of Linux's choice, such as ENOENT, could pass for a fact about the folder. */
static int plain_error(int64_t result)
{
    if (result >= 0) {
        return 0;
    }
    return result == -ENOSPC || result == -EDQUOT || result == -EFBIG ? -ENOSPC : -EIO;
}

static int move_blocks(enum form_name name, const struct mount *mount, uint64_t first, size_t count,
                       const void *bytes)
{
    size_t size = count * SECURE_BLOCK_SIZE;
    int64_t moved = mount->blocks != NULL
                        ? move_all(name, mount->blocks, bytes, size, first * SECURE_BLOCK_SIZE)
                        : -EIO;

    return moved >= 0 && (size_t)moved < size ? -EIO : plain_error(moved);
}

static int read_blocks(void *context, uint64_t first, size_t count, void *bytes)
{
    return move_blocks(FORM_PREAD64, context, first, count, bytes) != 0 ? -EIO : 0;
}

static int write_blocks(void *context, uint64_t first, size_t count, const void *bytes)
{
    return move_blocks(FORM_PWRITE64, context, first, count, bytes);
}

static int sync_blocks(void *context)
{
    const struct file *blocks = ((const struct mount *)context)->blocks;

    return blocks != NULL ? plain_error(insist(FORM_FDATASYNC, WORDS(file_handle(blocks)))) : -EIO;
}

static int grow_blocks(void *context, uint64_t first, size_t count)
{
    static char zeros[SECURE_BATCH_BLOCKS * SECURE_BLOCK_SIZE];
    const struct file *blocks = ((const struct mount *)context)->blocks;

    if (blocks == NULL) {
        return -EIO;
    }
    int64_t error = insist(FORM_FALLOCATE, WORDS(file_handle(blocks), 0, first * SECURE_BLOCK_SIZE,
                                                 count * SECURE_BLOCK_SIZE));

    if (error != -EOPNOTSUPP) {
        return plain_error(error);
    }
    error = 0;
    for (size_t done = 0; error == 0 && done < count; done += SECURE_BATCH_BLOCKS) {
        error =
            write_blocks(context, first + done, smaller(count - done, SECURE_BATCH_BLOCKS), zeros);
    }
    return (int)error;
}

static void draw(void *context, void *bytes, size_t size)
{
    (void)context;
    random_fill(bytes, size);
}

static struct secure_time tell_time(void *context)
{
    struct timespec now = as_timespec(clock_time_of_day());

    (void)context;
    return (struct secure_time){now.tv_sec, now.tv_nsec};
}

static int use_counter(void *context, enum secure_command command, const uint8_t *label,
                       struct secure_counter *counter)
{
    struct counter_name name = {.is_shared = true};
    struct counter_state state;
    int error = 0;

    (void)context;
    memcpy(name.label, label, sizeof name.label);
    if (command == SECURE_COUNTER_ADVANCE) {
        error = counter_advance(&name, counter->tag);
    } else if (command == SECURE_COUNTER_FORGET) {
        error = counter_forget(&name);
    }
    if (error == 0) {
        error = command == SECURE_COUNTER_CLAIM ? counter_claim(&name, &state)
                                                : counter_read(&name, &state);
    }
    if (error == 0) {
        counter->value = state.value;
        memcpy(counter->tag, state.tag, sizeof counter->tag);
    }
    return error;
}

void backing_start(struct mount *mount)
{
    mount->blocks = open_backing(mount, SECURE_BLOCKS_FILE, O_RDWR);
    mount->host = (struct secure_host){
        .context = mount,
        .read = read_blocks,
        .write = write_blocks,
        .sync = sync_blocks,
        .grow = grow_blocks,
        .random = draw,
        .now = tell_time,
        .counter = use_counter,
    };
}
