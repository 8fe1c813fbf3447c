/* Each process's descriptors. The table is extracted code, and this file counts references. */
#include <errno.h>
#include <linux/close_range.h>

#include "common/rules.h"
#include "sandbox/files/locks.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/tasks.h"

struct descriptors {
    unsigned references;
    struct descriptor_table table;
};

struct file *descriptors_file(struct descriptors *descriptors, uint64_t descriptor)
{
    return file_of_handle(table_handle(&descriptors->table, (uint32_t)descriptor));
}

/* NO_DESCRIPTOR if none is open from `lowest` on. */
static uint64_t next_open(struct descriptors *descriptors, uint64_t lowest)
{
    return table_search(&descriptors->table, lowest, true);
}

/* Takes over one reference to `file`, which may be null, and closes what was there. */
static int64_t replace(struct descriptors *descriptors, uint64_t descriptor, struct file *file,
                       bool close_on_execute)
{
    uint64_t handle = file != NULL ? file_handle(file) : NO_HANDLE;
    struct file *old =
        file_of_handle(table_bind(&descriptors->table, descriptor, handle, close_on_execute));

    if (old == NULL) {
        return 0;
    }
    mirror_settle(old);
    locks_close_descriptor(old, descriptors);
    return file_drop(old);
}

static struct descriptors *create_table(void)
{
    struct descriptors *descriptors = runtime_allocate(sizeof *descriptors);

    return descriptors != NULL ? descriptors_share(descriptors) : NULL;
}

static bool adopt_stream(struct file *file)
{
    struct stat status;
    int64_t flags = FORWARD(FORM_GET_FLAGS, file_handle(file), F_GETFL);

    if (flags < 0 || FORWARD(FORM_FSTAT, file_handle(file), POINTER(&status)) != 0) {
        return false;
    }
    file->flags = (int)flags & (O_ACCMODE | CHANGEABLE_FLAGS | KERNEL_LARGE_FILE);
    file->type = status.st_mode & S_IFMT;
    file_open_outside(file);
    return true;
}

/*
 * The launcher starts with the streams as handles 0 to 2, and these are the first files. One that
 * is routed elsewhere is never opened and never dropped: no request can name it, even to close it.
 */
struct descriptors *descriptors_start(void)
{
    struct descriptors *descriptors = create_table();

    for (uint32_t stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        if (descriptors == NULL || file_create(0, 0, NULL) == NULL) {
            finish(ENDING_OUT_OF_MEMORY, 0);
        }
    }
    for (uint32_t stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        struct file *file = file_of_handle(stream);

        if (!file_route(file, RULE_STREAM, stream_names[stream])) {
            continue;
        }
        if (adopt_stream(file)) {
            replace(descriptors, stream, file, false);
        } else {
            file_drop(file);
        }
    }
    return descriptors;
}

struct descriptors *descriptors_fork(struct descriptors *descriptors)
{
    struct descriptors *copy = create_table();

    for (uint64_t open = next_open(descriptors, 0); copy != NULL && open != NO_DESCRIPTOR;
         open = next_open(descriptors, open + 1)) {
        replace(copy, open, file_hold(descriptors_file(descriptors, open)),
                table_flag(&descriptors->table, open));
    }
    return copy;
}

struct descriptors *descriptors_share(struct descriptors *descriptors)
{
    descriptors->references++;
    return descriptors;
}

void descriptors_drop(struct descriptors *descriptors)
{
    if (--descriptors->references > 0) {
        return;
    }
    for (uint64_t open = next_open(descriptors, 0); open != NO_DESCRIPTOR;
         open = next_open(descriptors, open + 1)) {
        replace(descriptors, open, NULL, false);
    }
    runtime_free(descriptors);
}

static int unshare_table(struct process *process)
{
    if (process->descriptors->references == 1) {
        return 0;
    }
    struct descriptors *copy = descriptors_fork(process->descriptors);

    if (copy == NULL) {
        return -ENOMEM;
    }
    descriptors_drop(process->descriptors);
    process->descriptors = copy;
    return 0;
}

int descriptors_execute(struct process *process)
{
    int error = unshare_table(process);
    struct descriptors *descriptors = process->descriptors;

    for (uint64_t open = next_open(descriptors, 0); error == 0 && open != NO_DESCRIPTOR;
         open = next_open(descriptors, open + 1)) {
        if (table_flag(&descriptors->table, open)) {
            replace(descriptors, open, NULL, false);
        }
    }
    return error;
}

struct file *descriptor_any_file(uint64_t descriptor)
{
    return descriptors_file(current_process()->descriptors, descriptor);
}

struct file *descriptor_file(uint64_t descriptor)
{
    struct file *file = descriptor_any_file(descriptor);

    return file != NULL && (file->flags & O_PATH) == 0 ? file : NULL;
}

int descriptor_find(uint32_t lowest)
{
    uint64_t found = table_search(&current_process()->descriptors->table, lowest, false);

    return found < descriptor_ceiling() ? (int)found : -EMFILE;
}

int descriptor_duplicate(struct file *file, uint32_t lowest, bool close_on_execute)
{
    int descriptor = descriptor_find(lowest);

    if (descriptor >= 0) {
        replace(current_process()->descriptors, (uint32_t)descriptor, file_hold(file),
                close_on_execute);
    }
    return descriptor;
}

int descriptor_add(struct file *file, bool close_on_execute)
{
    if (file == NULL) {
        return -ENFILE;
    }
    int descriptor = descriptor_duplicate(file, 0, close_on_execute);

    file_drop(file);
    return descriptor;
}

void descriptor_place(struct file *file, unsigned stream)
{
    replace(current_process()->descriptors, stream, file, false);
}

int64_t descriptor_close(uint64_t descriptor)
{
    return descriptor_any_file(descriptor) == NULL
               ? -EBADF
               : replace(current_process()->descriptors, (uint32_t)descriptor, NULL, false);
}

bool descriptor_closes_on_execute(uint64_t descriptor)
{
    return table_flag(&current_process()->descriptors->table, (uint32_t)descriptor);
}

void descriptor_mark(uint64_t descriptor, bool close_on_execute)
{
    struct descriptor_table *table = &current_process()->descriptors->table;

    table_bind(table, (uint32_t)descriptor, table_handle(table, (uint32_t)descriptor),
               close_on_execute);
}

int64_t call_close(const uint64_t *argument)
{
    struct file *file = descriptor_any_file(argument[0]);
    int error = file != NULL ? write_behind_flush(file) : 0;
    int64_t result = descriptor_close(argument[0]);

    return error != 0 ? error : result;
}

int64_t call_close_range(const uint64_t *argument)
{
    uint32_t first = (uint32_t)argument[0];
    uint32_t last = (uint32_t)argument[1];
    uint32_t flags = (uint32_t)argument[2];

    if (first > last || (flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)) != 0) {
        return -EINVAL;
    }
    if ((flags & CLOSE_RANGE_UNSHARE) != 0 && unshare_table(current_process()) != 0) {
        return -ENOMEM;
    }
    for (uint32_t descriptor = first; descriptor <= smaller(last, DESCRIPTOR_LIMIT - 1);
         descriptor++) {
        if ((flags & CLOSE_RANGE_CLOEXEC) == 0) {
            descriptor_close(descriptor);
        } else if (descriptor_any_file(descriptor) != NULL) {
            descriptor_mark(descriptor, true);
        }
    }
    return 0;
}

int64_t call_dup(const uint64_t *argument)
{
    struct file *file = descriptor_any_file(argument[0]);

    return file == NULL ? -EBADF : descriptor_duplicate(file, 0, false);
}

int64_t call_dup3(const uint64_t *argument)
{
    struct file *file = descriptor_any_file(argument[0]);
    uint32_t copy = (uint32_t)argument[1];
    int flags = (int)argument[2];

    if ((uint32_t)argument[0] == copy || (flags & ~O_CLOEXEC) != 0) {
        return -EINVAL;
    }
    if (file == NULL || copy >= descriptor_ceiling()) {
        return -EBADF;
    }
    replace(current_process()->descriptors, copy, file_hold(file), flags != 0);
    return copy;
}

int64_t call_dup2(const uint64_t *argument)
{
    if ((uint32_t)argument[0] == (uint32_t)argument[1]) {
        return descriptor_any_file(argument[0]) != NULL ? (int)argument[0] : -EBADF;
    }
    return call_dup3((const uint64_t[ARGUMENT_COUNT]){argument[0], argument[1], 0});
}
