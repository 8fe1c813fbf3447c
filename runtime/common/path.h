/* Canonical paths: absolute, with no link and no empty, "." or ".." component. */
#ifndef AMPHIBOX_PATH_H
#define AMPHIBOX_PATH_H

#include <stdbool.h>
#include <stddef.h>

#define LINK_DEPTH_LIMIT 40

/*@ predicate ends_component(char character) = character == '/' || character == 0;

    predicate names_nothing(char *path, integer slash) =
        ends_component(path[slash + 1]) ||
        (path[slash + 1] == '.' && (ends_component(path[slash + 2]) ||
            (path[slash + 2] == '.' && ends_component(path[slash + 3]))));

    predicate is_canonical(char *path, integer length) =
        path[0] == '/' && (length == 1 ||
            \forall integer i; 0 <= i < length && path[i] == '/' ==> !names_nothing(path, i)); */

/* Judges the spelling only: whether a component is a link is the file system's to say. */
bool path_is_canonical(const char *path);

/*@ requires \valid_read(path + (0 .. length)) && path[length] == 0;
    assigns \nothing;
    ensures \result != 0 <==> is_canonical(path, length); */
bool path_bytes_are_canonical(const char *path, size_t length);

/* Whether `path` is `folder` or lies beneath it. */
bool path_is_within(const char *path, const char *folder);

/* False, with `path` unchanged, if the name or the result is too long. `path` holds PATH_MAX. */
bool path_append(char *path, const char *name, size_t length);

void path_remove_last(char *path);

const char *path_last(const char *path);

/* Whether it ends in ".so" and perhaps a version. */
bool path_names_a_library(const char *path);

size_t component_length(const char *text);

const char *skip_slashes(const char *text);

/* 1 if the text starts with the component ".", 2 if with "..", else 0. */
size_t component_dots(const char *text);

#endif
