/* Descriptor numbers and the open files behind them. Linux sees handles, never these numbers. */
#include <errno.h>
#include <linux/close_range.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <termios.h>

#include "common/path.h"
#include "sandbox/files.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"

#define CHANGEABLE_FLAGS (O_APPEND | O_NONBLOCK)

struct descriptor {
    struct file *file;
    bool close_on_execute;
};

static struct descriptor descriptors[DESCRIPTOR_LIMIT];

/* A file's index here is its handle. The launcher starts with the streams as handles 0 to 2. */
static struct file files[DESCRIPTOR_LIMIT];

void descriptors_start(void)
{
    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        struct stat status;
        int64_t flags = FORWARD(FORM_GET_FLAGS, (uint64_t)stream);

        if (flags >= 0 && FORWARD(FORM_FSTAT, (uint64_t)stream, POINTER(&status)) == 0) {
            files[stream] = (struct file){
                .operations = &outside_operations,
                .references = 1,
                .flags = (int)flags & (O_ACCMODE | CHANGEABLE_FLAGS),
                .type = status.st_mode & S_IFMT,
            };
            descriptors[stream].file = &files[stream];
        }
    }
}

struct file *descriptor_any_file(uint64_t descriptor)
{
    return (uint32_t)descriptor < DESCRIPTOR_LIMIT ? descriptors[(uint32_t)descriptor].file : NULL;
}

struct file *descriptor_file(uint64_t descriptor)
{
    struct file *file = descriptor_any_file(descriptor);

    return file != NULL && (file->flags & O_PATH) == 0 ? file : NULL;
}

int descriptor_find(uint32_t lowest)
{
    for (uint32_t descriptor = lowest; descriptor < descriptor_ceiling(); descriptor++) {
        if (descriptors[descriptor].file == NULL) {
            return (int)descriptor;
        }
    }
    return -EMFILE;
}

int descriptor_install(int descriptor, struct file *file, bool close_on_execute)
{
    struct file *replaced = descriptors[descriptor].file;

    descriptors[descriptor] = (struct descriptor){file, close_on_execute};
    if (replaced != NULL) {
        file_drop(replaced);
    }
    return descriptor;
}

struct file *file_create(int flags, mode_t type, const char *path)
{
    for (struct file *file = files; file < files + COUNT_OF(files); file++) {
        if (file->references != 0) {
            continue;
        }
        char *copy = path != NULL ? page_allocate() : NULL;

        if (copy != NULL) {
            memcpy(copy, path, strlen(path) + 1);
        } else if (path != NULL) {
            return NULL;
        }
        *file = (struct file){.references = 1, .flags = flags, .type = type, .path = copy};
        return file;
    }
    return NULL;
}

int64_t file_drop(struct file *file)
{
    if (--file->references > 0) {
        return 0;
    }
    if (file->path != NULL) {
        page_free(file->path);
        file->path = NULL;
    }
    return file->operations != NULL ? file->operations->release(file) : 0;
}

uint64_t file_handle(const struct file *file)
{
    return (uint64_t)(file - files);
}

int file_status(const struct file *file, struct stat *status)
{
    if (file->node == NULL) {
        return (int)FORWARD(FORM_FSTAT, file_handle(file), POINTER(status));
    }
    *status = file->node->status;
    return 0;
}

int file_resize(struct file *file, int64_t size)
{
    if (size < 0 || !file_writes(file) || !S_ISREG(file->type)) {
        return -EINVAL;
    }
    if (file->node != NULL) {
        return node_resize(file->node, (uint64_t)size);
    }
    outside_settle(file);
    return (int)FORWARD(FORM_FTRUNCATE, file_handle(file), (uint64_t)size);
}

struct file *terminal_file(void)
{
    struct termios settings;

    for (struct file *file = files; file < files + STANDARD_STREAM_COUNT; file++) {
        if (file->references != 0 && file->path == NULL && S_ISCHR(file->type) &&
            FORWARD(FORM_GET_TERMINAL, file_handle(file), 0, POINTER(&settings)) == 0) {
            return file;
        }
    }
    return NULL;
}

static void follow_rename(char *path, const char *from, const char *to)
{
    if (path == NULL || !path_is_within(path, from)) {
        return;
    }
    const char *rest = path + strlen(from);
    size_t length = strlen(to);

    if (length + strlen(rest) < PATH_MAX) {
        char renamed[PATH_MAX];

        memcpy(renamed, to, length + 1);
        memcpy(renamed + length, rest, strlen(rest) + 1);
        memcpy(path, renamed, strlen(renamed) + 1);
    }
}

void files_follow_rename(const char *from, const char *to)
{
    follow_rename(current_folder, from, to);
    for (struct file *file = files; file < files + COUNT_OF(files); file++) {
        follow_rename(file->path, from, to);
    }
}

int64_t call_close(const uint64_t *argument)
{
    struct file *file = descriptor_any_file(argument[0]);

    if (file == NULL) {
        return -EBADF;
    }
    descriptors[(uint32_t)argument[0]].file = NULL;
    return file_drop(file);
}

int64_t call_close_range(const uint64_t *argument)
{
    uint32_t first = (uint32_t)argument[0];
    uint32_t last = (uint32_t)argument[1];
    uint32_t flags = (uint32_t)argument[2];

    if (first > last || (flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)) != 0) {
        return -EINVAL;
    }
    for (uint32_t descriptor = first; descriptor <= smaller(last, DESCRIPTOR_LIMIT - 1);
         descriptor++) {
        if ((flags & CLOSE_RANGE_CLOEXEC) != 0) {
            descriptors[descriptor].close_on_execute = true;
        } else {
            descriptor_install((int)descriptor, NULL, false);
        }
    }
    return 0;
}

static int64_t duplicate(uint64_t descriptor, int copy, bool close_on_execute)
{
    struct file *file = descriptor_any_file(descriptor);

    if (file == NULL || copy < 0) {
        return file == NULL ? -EBADF : copy;
    }
    file->references++;
    return descriptor_install(copy, file, close_on_execute);
}

int64_t call_dup(const uint64_t *argument)
{
    return duplicate(argument[0], descriptor_find(0), false);
}

int64_t call_dup3(const uint64_t *argument)
{
    uint32_t copy = (uint32_t)argument[1];
    int flags = (int)argument[2];

    if ((uint32_t)argument[0] == copy || (flags & ~O_CLOEXEC) != 0) {
        return -EINVAL;
    }
    return duplicate(argument[0], copy < descriptor_ceiling() ? (int)copy : -EBADF, flags != 0);
}

int64_t call_dup2(const uint64_t *argument)
{
    if ((uint32_t)argument[0] == (uint32_t)argument[1]) {
        return descriptor_any_file(argument[0]) != NULL ? (int)argument[0] : -EBADF;
    }
    return call_dup3((const uint64_t[ARGUMENT_COUNT]){argument[0], argument[1], 0});
}

static int64_t set_flags(struct file *file, int flags)
{
    int64_t error = 0;

    if (file->node == NULL) {
        error = FORWARD(FORM_SET_FLAGS, file_handle(file), 0, (uint64_t)flags);
    }
    if (error == 0) {
        file->flags = (file->flags & ~CHANGEABLE_FLAGS) | (flags & CHANGEABLE_FLAGS);
    }
    return error;
}

/* No other process can open a file inside, so no lock on one ever conflicts. */
static int64_t lock_inside(int command, uint64_t address)
{
    const short unlocked = F_UNLCK;

    if (!range_allows(address, sizeof(struct flock), PROT_READ)) {
        return -EFAULT;
    }
    return command == F_GETLK ? user_write(address, &unlocked, sizeof unlocked) : 0;
}

int64_t call_fcntl(const uint64_t *argument)
{
    struct file *file = descriptor_any_file(argument[0]);
    int command = (int)argument[1];
    uint32_t value = (uint32_t)argument[2];

    if (file == NULL) {
        return -EBADF;
    }
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return duplicate(argument[0],
                         value < descriptor_ceiling() ? descriptor_find(value) : -EINVAL,
                         command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return descriptors[(uint32_t)argument[0]].close_on_execute ? FD_CLOEXEC : 0;
    case F_SETFD:
        descriptors[(uint32_t)argument[0]].close_on_execute = (value & FD_CLOEXEC) != 0;
        return 0;
    case F_GETFL:
        return file->flags;
    case F_SETFL:
        return (file->flags & O_PATH) != 0 ? -EBADF : set_flags(file, (int)value);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
        return file->node != NULL ? lock_inside(command, argument[2])
                                  : forward_as_made(SYS_fcntl, argument, -EINVAL);
    default:
        return -EINVAL;
    }
}

int64_t call_ioctl(const uint64_t *argument)
{
    struct file *file = descriptor_file(argument[0]);
    uint32_t command = (uint32_t)argument[1];
    int value;

    if (file == NULL) {
        return -EBADF;
    }
    if (command == FIOCLEX || command == FIONCLEX) {
        descriptors[(uint32_t)argument[0]].close_on_execute = command == FIOCLEX;
        return 0;
    }
    if (command == FIONBIO) {
        if (user_read(&value, argument[2], sizeof value) != 0) {
            return -EFAULT;
        }
        return set_flags(file, value != 0 ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK);
    }
    if (command == FIONREAD && file->node != NULL && !S_ISCHR(file->type)) {
        value = (int)(file->node->status.st_size - file->offset);
        return user_write(argument[2], &value, sizeof value);
    }
    return forward_as_made(SYS_ioctl, argument, -ENOTTY);
}
