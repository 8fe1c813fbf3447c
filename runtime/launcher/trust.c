/*
 * Finds and hashes the trusted files, and describes them in records of the manifest. It runs where
 * the files are known to be good, which need not be the machine that runs the sandbox.
 */
#include <bearssl/bearssl_hash.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/launcher.h"

#define PIECE_SIZE ((size_t)64 << 10)

struct trusted_name {
    char *path;
    char *target; /* of a link */
    mode_t mode;
    uint64_t size;
    int64_t modified;
};

static struct trusted_name names[TRUSTED_NAME_LIMIT];
static size_t name_count;
static void *known_paths;
static uint64_t total_size;

static void require(bool success, const char *path)
{
    if (!success) {
        fail(STATUS_OWN_FAILURE, "cannot trust %s: %s", path, strerror(errno));
    }
}

static int compare_paths(const void *first, const void *second)
{
    return strcmp(first, second);
}

/* Null if the path is known already. */
static struct trusted_name *add_name(const char *path, mode_t mode)
{
    if (tfind(path, &known_paths, compare_paths) != NULL) {
        return NULL;
    }
    if (name_count == TRUSTED_NAME_LIMIT) {
        fail(STATUS_OWN_FAILURE, "cannot trust %s: more than %d names would be trusted", path,
             TRUSTED_NAME_LIMIT);
    }
    struct trusted_name *name = &names[name_count++];

    name->path = duplicate(path);
    name->mode = mode;
    require(tsearch(name->path, &known_paths, compare_paths) != NULL, path);
    return name;
}

void trust_link(const char *path, const char *target)
{
    struct trusted_name *name = add_name(path, S_IFLNK);

    if (name != NULL) {
        name->target = duplicate(target);
    }
}

/* False if the path is known already. */
static bool add_object(const char *path)
{
    struct stat status;
    char target[PATH_MAX] = "";

    require(lstat(path, &status) == 0, path);
    if (S_ISLNK(status.st_mode)) {
        require(readlink(path, target, sizeof target - 1) > 0, path);
        trust_link(path, target);
        return false;
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
        fail(STATUS_OWN_FAILURE, "cannot trust %s: not a file, a folder or a link", path);
    }
    struct trusted_name *name = add_name(path, status.st_mode);

    if (name == NULL || S_ISDIR(status.st_mode)) {
        return name != NULL;
    }
    name->size = (uint64_t)status.st_size;
    name->modified = status.st_mtime;
    if (name->size > TRUSTED_SIZE_LIMIT - total_size) {
        fail(STATUS_OWN_FAILURE, "cannot trust %s: the trusted files would exceed %lu MiB", path,
             TRUSTED_SIZE_LIMIT >> 20);
    }
    total_size += name->size;
    return true;
}

static int is_not_dots(const struct dirent *entry)
{
    return component_dots(entry->d_name) == 0;
}

/* The longest path wins, so a grant, a route or one of the sandbox's own places is left out. */
static void add_listing(const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_not_dots, alphasort);
    char path[PATH_MAX];

    require(count >= 0, folder);
    for (int index = 0; index < count; index++) {
        memcpy(path, folder, strlen(folder) + 1);
        errno = ENAMETOOLONG;
        require(path_append(path, entries[index]->d_name, strlen(entries[index]->d_name)), folder);
        free(entries[index]);
        if (share_a_rule(folder, path)) {
            add_object(path);
        }
    }
    free(entries);
}

bool trust_path(const char *path, char *canonical)
{
    errno = canonicalize(path, LINKS_TRUSTED, canonical);
    require(errno == 0, path);
    if (path_is_within("/dev", canonical) || path_is_within(canonical, "/proc") ||
        path_is_within(canonical, "/sys")) {
        fail(STATUS_OWN_FAILURE, "cannot trust %s: /dev, /proc and /sys have no fixed content",
             path);
    }
    size_t first = name_count;
    bool is_new = add_object(canonical);

    for (size_t index = first; index < name_count; index++) {
        if (S_ISDIR(names[index].mode)) {
            add_listing(names[index].path);
        }
    }
    return is_new;
}

static void add_facts(const struct trusted_name *name)
{
    static char piece[PIECE_SIZE];
    struct file_facts facts = {
        .size = name->size,
        .modified = name->modified,
        .mode = name->mode & ACCESSPERMS,
    };
    char text[FILE_FACTS_TEXT_SIZE];
    br_sha256_context hash;
    int file = open(name->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    require(file >= 0, name->path);
    br_sha256_init(&hash);
    for (uint64_t left = name->size; left > 0;) {
        ssize_t count = read(file, piece, left < sizeof piece ? left : sizeof piece);

        require(count >= 0, name->path);
        if (count == 0) {
            fail(STATUS_OWN_FAILURE, "cannot trust %s: truncated while it was read", name->path);
        }
        br_sha256_update(&hash, piece, (size_t)count);
        left -= (uint64_t)count;
    }
    close(file);
    br_sha256_out(&hash, facts.digest);
    file_facts_encode(&facts, text);
    image_add_record(RECORD_FACTS, text);
}

/* Nothing is hashed until all is found, so that a limit is reported quickly. */
void trust_measure(const struct options *options, const char *program)
{
    char canonical[PATH_MAX];

    handlers_trust(options);
    if (program != NULL) {
        libraries_add_program(options, program);
        scripts_add_program(options, program);
    }
    for (char **name = options->loaded; *name != NULL; name++) {
        libraries_add_named(*name);
    }
    for (char **path = options->trusted; *path != NULL; path++) {
        trust_path(*path, canonical);
    }
    for (size_t index = 0; index < name_count; index++) {
        if (S_ISREG(names[index].mode)) {
            libraries_add_needed(options, names[index].path);
        }
    }
    for (const struct trusted_name *name = names; name < names + name_count; name++) {
        if (S_ISDIR(name->mode)) {
            image_add_record(RECORD_TRUSTED_FOLDER, name->path);
        } else if (S_ISLNK(name->mode)) {
            image_add_record(RECORD_TRUSTED_LINK, name->path);
            image_add_record(RECORD_TARGET, name->target);
        } else {
            image_add_record(RECORD_TRUSTED_FILE, name->path);
            add_facts(name);
        }
    }
}
