/*
 * Where a link of Linux's may lead. Linux says what is a link in a grant, so it could have a
 * program read a private file in place of a granted one, and write it out. Such a link therefore
 * leads only to what Linux knows anyway.
 */
#include <string.h>

#include "common/path.h"
#include "sandbox/files/internal.h"

static const char *const stream_paths[STANDARD_STREAM_COUNT][3] = {
    {"/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"},
    {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"},
    {"/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"},
};

bool target_is_forwarded_stream(const char *target)
{
    for (unsigned stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        for (size_t index = 0; index < COUNT_OF(*stream_paths); index++) {
            if (strcmp(target, stream_paths[stream][index]) == 0) {
                const struct file *file = descriptor_any_file(stream);

                return file != NULL && file_is_forwarded(file) && !S_ISDIR(file->type);
            }
        }
    }
    return false;
}

/* What is fixed is known from the manifest, unless opening it runs code. */
bool location_is_secret(const struct location *location)
{
    const struct node *node = location->node;

    if (node == NULL) {
        return location->parent != NULL &&
               (!location->parent->sealed || location->parent->role == ROLE_PROC);
    }
    return !node->fixed || node->open != NULL || node->role == ROLE_PROC ||
           node->role == ROLE_TERMINAL;
}

bool location_holds_secrets(const struct location *location)
{
    const struct node *node = location->node;
    bool is_folder = node != NULL && S_ISDIR(node->status.st_mode);

    return strcmp(location->path, "/") == 0 || strcmp(location->path, "/dev") == 0 ||
           (is_folder && (!node->sealed || path_is_within(location->path, "/dev")));
}
