/* Each process's current folder and creation mask. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/path.h"
#include "sandbox/files/internal.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/secure_folders.h"
#include "sandbox/tasks.h"

static struct folder *folders;

int path_replace(char **path, const char *start, const char *rest)
{
    size_t length = strlen(start);
    size_t rest_size = strlen(rest) + 1;
    char *copy = runtime_allocate(length + rest_size);

    if (copy == NULL) {
        return -ENOMEM;
    }
    memcpy(copy, start, length + 1);
    memcpy(copy + length, rest, rest_size);
    runtime_free(*path);
    *path = copy;
    return 0;
}

void path_follow_rename(char **path, const char *from, const char *to)
{
    if (path_is_within(*path, from) && strlen(*path) - strlen(from) + strlen(to) < PATH_MAX) {
        path_replace(path, to, *path + strlen(from));
    }
}

void folders_follow_rename(const char *from, const char *to)
{
    for (struct folder *folder = folders; folder != NULL; folder = folder->next) {
        path_follow_rename(&folder->path, from, to);
    }
}

static struct folder *create_folder(const char *path, mode_t creation_mask)
{
    struct folder *folder = runtime_allocate(sizeof *folder);

    if (folder == NULL || path_replace(&folder->path, path, "") != 0) {
        runtime_free(folder);
        return NULL;
    }
    folder->references = 1;
    folder->creation_mask = creation_mask;
    folder->next = folders;
    folders = folder;
    return folder;
}

/*
 * The program inherits the launcher's mask, and Linux applies none from then on. But Linux has no
 * say in the modes of a secure folder's files.
 */
struct folder *folder_start(void)
{
    int64_t mask = FORWARD(FORM_UMASK, 0);
    bool inherits = mask >= 0 && !secure_folders_exist();
    struct folder *folder = create_folder(manifest_next(RECORD_FOLDER, NULL),
                                          inherits ? (mode_t)mask : S_IWGRP | S_IWOTH);

    if (folder == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    return folder;
}

struct folder *folder_fork(const struct folder *folder)
{
    return create_folder(folder->path, folder->creation_mask);
}

struct folder *folder_share(struct folder *folder)
{
    folder->references++;
    return folder;
}

void folder_drop(struct folder *folder)
{
    struct folder **link = &folders;

    if (--folder->references > 0) {
        return;
    }
    while (*link != folder) {
        link = &(*link)->next;
    }
    *link = folder->next;
    runtime_free(folder->path);
    runtime_free(folder);
}

mode_t masked_mode(mode_t mode)
{
    return mode & ~current_process()->folder->creation_mask;
}

int64_t call_umask(const uint64_t *argument)
{
    struct folder *folder = current_process()->folder;
    mode_t old = folder->creation_mask;

    folder->creation_mask = argument[0] & ACCESSPERMS;
    return old;
}

int64_t call_getcwd(const uint64_t *argument)
{
    const char *path = current_process()->folder->path;
    size_t size = strlen(path) + 1;

    if (size > argument[1]) {
        return -ERANGE;
    }
    return user_write(argument[0], path, size) != 0 ? -EFAULT : (int64_t)size;
}

static int64_t enter_folder(const struct location *location)
{
    const char *path = location_path(location);

    if (!S_ISDIR(location->status.st_mode) || path == NULL) {
        return -ENOTDIR;
    }
    int error = location_permits(location, X_OK);

    return error != 0 ? error : path_replace(&current_process()->folder->path, path, "");
}

int64_t call_chdir(const uint64_t *argument)
{
    struct location location;
    int error = resolve(CURRENT_FOLDER, argument[0], RESOLVE_FOLLOW, &location);

    return error != 0 ? error : enter_folder(&location);
}

int64_t call_fchdir(const uint64_t *argument)
{
    struct location location;
    int error = resolve_descriptor(descriptor_any_file(argument[0]), &location);

    return error != 0 ? error : enter_folder(&location);
}
