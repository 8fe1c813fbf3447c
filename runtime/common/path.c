#include "common/path.h"

#include <linux/limits.h>
#include <string.h>

size_t component_length(const char *text)
{
    size_t length = 0;

    while (text[length] != '\0' && text[length] != '/') {
        length++;
    }
    return length;
}

const char *skip_slashes(const char *text)
{
    while (*text == '/') {
        text++;
    }
    return text;
}

size_t component_dots(const char *text)
{
    size_t length = component_length(text);

    return length <= 2 && memcmp(text, "..", length) == 0 ? length : 0;
}

bool path_bytes_are_canonical(const char *path, size_t length)
{
    if (path[0] != '/' || length == 1) {
        return path[0] == '/';
    }
    /*@ loop invariant \forall integer i;
            0 <= i < index && path[i] == '/' ==> !names_nothing(path, i);
        loop assigns index;
        loop variant length - index; */
    for (size_t index = 0; index < length; index++) {
        const char *rest = &path[index + 1];

        if (path[index] != '/') {
            continue;
        }
        if (*rest == '.') {
            rest += rest[1] == '.' ? 2 : 1;
        }
        if (*rest == '/' || *rest == '\0') {
            return false;
        }
    }
    return true;
}

bool path_is_canonical(const char *path)
{
    return path_bytes_are_canonical(path, strlen(path));
}

bool path_is_within(const char *path, const char *folder)
{
    if (folder[1] == '\0') {
        return true;
    }
    while (*folder != '\0' && *folder == *path) {
        folder++;
        path++;
    }
    return *folder == '\0' && (*path == '\0' || *path == '/');
}

bool path_append(char *path, const char *name, size_t length)
{
    size_t end = path[1] == '\0' ? 0 : strlen(path);

    if (length > NAME_MAX || end + 1 + length >= PATH_MAX) {
        return false;
    }
    path[end] = '/';
    memcpy(path + end + 1, name, length);
    path[end + 1 + length] = '\0';
    return true;
}

const char *path_last(const char *path)
{
    const char *last = path + strlen(path);

    while (last > path && last[-1] != '/') {
        last--;
    }
    return last;
}

void path_remove_last(char *path)
{
    size_t slash = (size_t)(path_last(path) - path) - 1;

    path[slash == 0 ? 1 : slash] = '\0';
}

bool path_names_a_library(const char *path)
{
    const size_t suffix_length = sizeof ".so" - 1;
    size_t end = strlen(path);

    while (end > 0 && (path[end - 1] == '.' || (path[end - 1] >= '0' && path[end - 1] <= '9'))) {
        end--;
    }
    return end >= suffix_length && memcmp(path + end - suffix_length, ".so", suffix_length) == 0;
}
