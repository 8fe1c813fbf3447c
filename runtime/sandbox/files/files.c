/* Open files. Linux knows a forwarded one by its handle, and never sees a descriptor's number. */
#include <errno.h>

#include "common/rules.h"
#include "sandbox/files/locks.h"
#include "sandbox/memory.h"
#include "sandbox/tasks.h"

static struct file *files[HANDLE_LIMIT];

/* Every handle below this is in use. */
static unsigned lowest_free;

/* No descriptor names a file that is not yet open, or no longer. */
static void require_unnamed(uint64_t is_assigned)
{
    if (is_assigned == 0) {
        __builtin_trap();
    }
}

bool file_route(const struct file *file, uint64_t kind, const char *name)
{
    require_unnamed(route_open(file->handle, kind, rules_ask(0, name)));
    return file_is_forwarded(file);
}

void file_route_like(const struct file *file, const struct file *listener)
{
    require_unnamed(route_inherit(file->handle, listener->handle));
}

struct file *file_create(int flags, mode_t type, const char *path)
{
    while (lowest_free < HANDLE_LIMIT && files[lowest_free] != NULL) {
        lowest_free++;
    }
    struct file *file = lowest_free < HANDLE_LIMIT ? runtime_allocate(sizeof *file) : NULL;

    if (file == NULL) {
        return NULL;
    }
    if (path != NULL && path_replace(&file->path, path, "") != 0) {
        runtime_free(file);
        return NULL;
    }
    file->changes = &file->own_changes;
    file->references = 1;
    file->handle = lowest_free;
    file->flags = flags & ~O_CLOEXEC;
    file->type = type;
    files[file->handle] = file;
    return file;
}

void file_open_inside(struct file *file, struct node *node,
                      const struct file_operations *operations)
{
    file->operations = operations;
    file->node = node_hold(node);
}

void file_open_forwarded(struct file *file, const struct file_operations *operations)
{
    if (!file_is_forwarded(file)) {
        __builtin_trap();
    }
    file->operations = operations;
}

struct file *file_create_unnamed(int flags, mode_t type, const struct file_operations *operations)
{
    struct node *node = node_create(type | S_IRUSR | S_IWUSR);

    if (node == NULL) {
        return NULL;
    }
    struct file *file = file_create(flags, type, NULL);

    if (file == NULL) {
        node_collect(node);
        return NULL;
    }
    file_open_inside(file, node, operations);
    return file;
}

struct file *file_hold(struct file *file)
{
    file->references++;
    return file;
}

/* Closing it cannot fail, and nobody outside waits for that. */
static bool may_close_later(const struct file *file, bool had_locks)
{
    return (S_ISREG(file->type) || S_ISDIR(file->type)) && file->path != NULL &&
           !file_writes(file) && !had_locks;
}

static int64_t close_file(struct file *file, bool had_locks)
{
    interests_end(file);
    if (file->operations->release != NULL) {
        file->operations->release(file);
    }
    if (file_is_forwarded(file) && may_close_later(file, had_locks)) {
        FORWARD_LATER(FORM_CLOSE, file_handle(file));
        return 0;
    }
    if (file_is_forwarded(file)) {
        return FORWARD(FORM_CLOSE, file_handle(file));
    }
    if ((file->flags & O_PATH) == 0) {
        notice_node(file->node, file->path, file_writes(file) ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE);
    }
    node_drop(file->node);
    return 0;
}

int64_t file_drop(struct file *file)
{
    const bool had_locks = file->owns_locks;

    locks_drop_file(file);
    if (--file->references > 0) {
        return 0;
    }
    int64_t result = file->operations != NULL ? close_file(file, had_locks) : 0;

    require_unnamed(route_release(file->handle));
    files[file->handle] = NULL;
    lowest_free = (unsigned)smaller(lowest_free, file->handle);
    runtime_free(file->path);
    runtime_free(file);
    return result;
}

bool file_is_forwarded(const struct file *file)
{
    return handle_routes[file->handle] != ROUTE_INSIDE;
}

uint64_t file_handle(const struct file *file)
{
    return file->handle;
}

struct file *file_of_handle(uint64_t handle)
{
    return handle < HANDLE_LIMIT ? files[handle] : NULL;
}

int file_status(struct file *file, struct stat *status)
{
    int error = 0;

    if (file_is_forwarded(file)) {
        error = (int)FORWARD(FORM_FSTAT, file_handle(file), POINTER(status));
    } else {
        *status = file->node->status;
    }
    if (error == 0 && file->operations->status != NULL) {
        file->operations->status(file, status);
    }
    if (error == 0 && file->inode == 0) {
        file->device = status->st_dev;
        file->inode = status->st_ino;
    }
    return error;
}

bool file_identify(struct file *file)
{
    struct stat status;

    if (file->inode == 0) {
        file_status(file, &status);
    }
    return file->inode != 0;
}

bool size_is_allowed(uint64_t size)
{
    bool is_allowed = size <= current_process()->limits[RLIMIT_FSIZE].rlim_cur;

    if (!is_allowed) {
        signal_send(SIGXFSZ, SI_USER);
    }
    return is_allowed;
}

int file_resize(struct file *file, int64_t size)
{
    if (size < 0 || !file_writes(file) || !S_ISREG(file->type)) {
        return -EINVAL;
    }
    if (!size_is_allowed((uint64_t)size)) {
        return -EFBIG;
    }
    if (!file_is_forwarded(file)) {
        notice_node(file->node, file->path, IN_MODIFY);
        return node_resize(file->node, (uint64_t)size);
    }
    outside_settle(file);

    int error = (int)FORWARD(FORM_FTRUNCATE, file_handle(file), (uint64_t)size);

    mirrors_check_sizes();
    return error;
}

void files_follow_rename(const char *from, const char *to)
{
    folders_follow_rename(from, to);
    for (unsigned handle = 0; handle < HANDLE_LIMIT; handle++) {
        if (files[handle] != NULL && files[handle]->path != NULL) {
            path_follow_rename(&files[handle]->path, from, to);
        }
    }
}
