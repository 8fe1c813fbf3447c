/* Hands the runtime the bytes of trusted files. It believes them only once they match the hash. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/launcher.h"

#define COPY_NAME_SIZE sizeof "18446744073709551615"

struct grant supplies[GRANT_LIMIT];
size_t supply_count;

static const char *files[TRUSTED_NAME_LIMIT];
static bool is_copied[TRUSTED_NAME_LIMIT];
static size_t file_count;

static int copies = -1;
static size_t latest;
static int latest_descriptor = -1;

static void add_supply(const char *path, int object, bool is_folder)
{
    if (supply_count == GRANT_LIMIT) {
        fail(STATUS_OWN_FAILURE, "more than %d trusted paths; trust a folder that holds them",
             GRANT_LIMIT);
    }
    supplies[supply_count++] = (struct grant){
        .path = duplicate(path),
        .right = RIGHT_READ,
        .object = object,
        .parent = is_folder ? -1 : object,
    };
}

/* A file that cannot be opened matters only if the program reads it. */
static void supply_in_place(const char *file)
{
    const char *folder = NULL;

    for (size_t index = 0; index < supply_count; index++) {
        if (path_is_within(file, supplies[index].path)) {
            return;
        }
    }
    do {
        folder = image_next_record(RECORD_TRUSTED_FOLDER, folder);
    } while (folder != NULL && !path_is_within(file, folder));

    const char *path = folder != NULL ? folder : file;
    int object = open_without_links(AT_FDCWD, path, O_PATH);
    struct stat status;

    if (object >= 0 && fstat(object, &status) == 0) {
        add_supply(path, object, S_ISDIR(status.st_mode));
    }
}

static const char *copy_name(size_t number)
{
    static char name[COPY_NAME_SIZE];

    snprintf(name, sizeof name, "%zu", number);
    return name;
}

void supply_start(const char *copies_folder)
{
    if (copies_folder != NULL) {
        copies = open(copies_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (copies < 0) {
            fail(STATUS_OWN_FAILURE, "%s: %s", copies_folder, strerror(errno));
        }
        add_supply(copies_folder, copies, true);
    }
    for (const char *path = NULL; (path = image_next_record(RECORD_TRUSTED_FILE, path)) != NULL;) {
        if (file_count == TRUSTED_NAME_LIMIT || !path_is_canonical(path)) {
            fail(STATUS_OWN_FAILURE, "the list of trusted files is malformed");
        }
        files[file_count] = path;
        is_copied[file_count] =
            copies >= 0 && faccessat(copies, copy_name(file_count), F_OK, 0) == 0;
        if (!is_copied[file_count++]) {
            supply_in_place(path);
        }
    }
}

int64_t supply_read(uint64_t number, void *buffer, size_t size, int64_t offset)
{
    const uint64_t flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;

    if (number >= file_count) {
        return -EBADF;
    }
    if (latest_descriptor >= 0 && number != latest) {
        close(latest_descriptor);
        latest_descriptor = -1;
    }
    latest = number;
    if (latest_descriptor < 0) {
        latest_descriptor = is_copied[number] ? open_without_links(copies, copy_name(number), flags)
                                              : open_without_links(AT_FDCWD, files[number], flags);
    }
    if (latest_descriptor < 0) {
        return latest_descriptor;
    }
    ssize_t count = pread(latest_descriptor, buffer, size, offset);

    if (count < 0) {
        return errno == EINTR ? -EINTR : -EIO;
    }
    return count;
}

const char *supply_latest(void)
{
    return latest < file_count ? files[latest] : "a trusted file";
}
