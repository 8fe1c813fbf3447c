/*
 * shuffle_files FOLDER SEED STEPS: random file calls on a few names, with each result printed.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "check.h"

#define PATH_SIZE 64

static uint64_t seed;

static size_t below(size_t bound)
{
    return next_random(&seed) % bound;
}

/* ".." only ever undoes a name just entered, and links hold no "..", so nothing climbs. */
static void random_path(char *path, bool may_climb)
{
    static const char *const names[] = {"a", "b", "c", "a", "b", "./a", "b/.", "c/", "a//b"};
    static const char *const prefixes[] = {"", "", "", "", "a/", "b/", "c/", "a/b/"};

    snprintf(path, PATH_SIZE, "%s%s", prefixes[below(COUNT_OF(prefixes))],
             may_climb && below(8) == 0 ? "folder/../a" : names[below(COUNT_OF(names))]);
}

static long describe(const char *path, int flags)
{
    struct stat status;

    if (fstatat(AT_FDCWD, path, &status, flags) != 0) {
        return -1;
    }
    return S_ISDIR(status.st_mode) ? 0 : (long)status.st_mode * 1000 + status.st_size;
}

static long open_and_write(const char *path)
{
    static const int choices[] = {
        O_RDONLY,           O_RDONLY | O_DIRECTORY,        O_RDONLY | O_NOFOLLOW,
        O_WRONLY | O_TRUNC, O_WRONLY | O_CREAT | O_APPEND, O_RDWR | O_CREAT | O_EXCL};
    int flags = choices[below(COUNT_OF(choices))];
    int file = open(path, flags, 0644);

    printf("open %o", flags);
    if (file < 0) {
        return -1;
    }
    long result = write(file, "x", 1) == 1;

    close(file);
    return result;
}

/* With a wrong slash and a second fault, versions of Linux differ in which they report. */
static long move(const char *path, const char *other)
{
    bool has_slash = path[strlen(path) - 1] == '/' || other[strlen(other) - 1] == '/';
    int result = rename(path, other);

    if (result != 0 && has_slash && (errno == ENOTEMPTY || errno == EINVAL)) {
        errno = ENOTDIR;
    }
    return result;
}

static long act(const char *path, const char *other)
{
    char target[PATH_SIZE];

    switch (below(11)) {
    case 0:
        printf("mkdir");
        return mkdir(path, 0755);
    case 1:
        printf("rmdir");
        return rmdir(path);
    case 2:
        printf("unlink");
        return unlink(path);
    case 3:
        printf("rename to %s", other);
        return move(path, other);
    case 4:
        printf("symlink to %s", other);
        return symlink(other, path);
    case 5:
        printf("link as %s", other);
        return link(path, other);
    case 6:
        printf("stat");
        return describe(path, 0);
    case 7:
        printf("lstat");
        return describe(path, AT_SYMLINK_NOFOLLOW);
    case 8:
        printf("readlink");
        return readlink(path, target, sizeof target);
    default:
        return open_and_write(path);
    }
}

int main(int count, char **words)
{
    CHECK(count == 4 && chdir(words[1]) == 0 && mkdir("folder", 0755) == 0);
    seed = strtoull(words[2], NULL, 10);
    umask(022);
    for (long step = strtol(words[3], NULL, 10); step > 0; step--) {
        char path[PATH_SIZE];
        char other[PATH_SIZE];

        random_path(path, true);
        random_path(other, false);
        printf("%s: ", path);

        long result = act(path, other);

        printf(" = %ld %s\n", result, result < 0 ? strerrorname_np(errno) : "");
    }
    return EXIT_SUCCESS;
}
