/* Secure folders. To the launcher each is a read-write grant of a few files that it cannot read. */
#include "secure/secure.h"

#include <bearssl/bearssl_hash.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/routes.h"

static struct {
    const char *typed;
    const struct grant *grant;
} folders[SECURE_FOLDER_LIMIT];

static size_t folder_count;
static size_t named_count; /* by --secure, and these come first */
static bool streams_are_closed;
static bool only_explains; /* so a folder may have yet to be made */

bool secure_is_used(void)
{
    return folder_count > 0;
}

static bool is_secure(const struct grant *grant)
{
    for (size_t index = 0; index < folder_count; index++) {
        if (folders[index].grant == grant) {
            return true;
        }
    }
    return false;
}

/* The links on the way are measured, or Linux could lead the path to a folder that it can read. */
char *secure_add_folder(const char *typed)
{
    char path[PATH_MAX];
    int error = canonicalize(typed, LINKS_TRUSTED, path);

    if (error != 0 && !(only_explains && error == ENOENT)) {
        fail(STATUS_OWN_FAILURE, "--secure %s: %s", typed, strerror(error));
    }
    const struct grant *outer = grant_for(path);

    if (outer != NULL && is_secure(outer) && strcmp(outer->path, path) == 0) {
        return outer->path;
    }
    if (folder_count == SECURE_FOLDER_LIMIT) {
        fail(STATUS_OWN_FAILURE, "more than %d secure folders", SECURE_FOLDER_LIMIT);
    }
    if (holds_a_grant(path) || (outer != NULL && is_secure(outer))) {
        fail(STATUS_OWN_FAILURE, "--secure %s: a grant or another secure folder overlaps it",
             typed);
    }
    if (only_explains) {
        grant_imagine(path);
    } else {
        grant_add(path, RIGHT_CHANGE);
    }
    folders[folder_count].typed = typed;
    folders[folder_count++].grant = &grants[grant_count - 1];
    return grants[grant_count - 1].path;
}

bool secure_is_named(const char *folder)
{
    for (size_t index = 0; index < named_count; index++) {
        if (strcmp(folders[index].grant->path, folder) == 0) {
            return true;
        }
    }
    return false;
}

void secure_add(const struct options *options)
{
    only_explains = options->explained[0] != NULL;
    for (char **typed = options->secure; *typed != NULL; typed++) {
        secure_add_folder(*typed);
    }
    named_count = folder_count;
    routes_add_folders();
    if (options->open_streams && !secure_is_used()) {
        fail(STATUS_OWN_FAILURE, "--open-streams needs --secure");
    }
    streams_are_closed = secure_is_used() && !options->open_streams;
}

static void hash_identity(size_t index, uint8_t *digest)
{
    uint8_t bytes[SECURE_IDENTITY_FILE_SIZE + 1];
    br_sha256_context hash;
    int file = open_without_links(folders[index].grant->object, SECURE_IDENTITY_FILE,
                                  O_RDONLY | O_NONBLOCK);

    if (file < 0) {
        fail(STATUS_OWN_FAILURE, "--secure %s: not a secure folder: its file `%s`: %s",
             folders[index].typed, SECURE_IDENTITY_FILE, strerror(-file));
    }
    if (read(file, bytes, sizeof bytes) != SECURE_IDENTITY_FILE_SIZE) {
        fail(STATUS_OWN_FAILURE, "--secure %s: its file `%s` is damaged", folders[index].typed,
             SECURE_IDENTITY_FILE);
    }
    close(file);
    br_sha256_init(&hash);
    br_sha256_update(&hash, bytes, SECURE_IDENTITY_FILE_SIZE);
    br_sha256_out(&hash, digest);
}

/* What cannot be opened is for the sandbox to refuse, and not every file system can sync. */
static void sync_and_close(size_t index, int file)
{
    if (file < 0) {
        return;
    }
    if (fsync(file) != 0 && errno != EINVAL && errno != EROFS) {
        fail(STATUS_OWN_FAILURE, "--secure %s: cannot sync it: %s", folders[index].typed,
             strerror(errno));
    }
    close(file);
}

/*
 * A release's first start retires the one before, which a power cut must then not bring back. The
 * sandbox syncs only the file of blocks, and the rest may have been copied here a moment ago.
 */
void secure_make_durable(void)
{
    static const char *const names[] = {SECURE_IDENTITY_FILE, SECURE_RELEASE_FILE, "."};

    for (size_t index = 0; index < folder_count; index++) {
        int folder = folders[index].grant->object;

        for (size_t name = 0; name < sizeof names / sizeof *names; name++) {
            sync_and_close(index, open_without_links(folder, names[name], O_RDONLY | O_NONBLOCK));
        }
        sync_and_close(index, openat(folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    }
}

static void require_nothing_within(size_t index)
{
    static const enum record_kind kinds[] = {RECORD_TRUSTED_FILE, RECORD_TRUSTED_FOLDER,
                                             RECORD_TRUSTED_LINK, RECORD_LINK, RECORD_FOLDER};
    const char *folder = folders[index].grant->path;

    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        for (const char *path = NULL; (path = image_next_record(kinds[kind], path)) != NULL;) {
            if (path_is_within(path, folder) &&
                (kinds[kind] != RECORD_FOLDER || strcmp(path, folder) != 0)) {
                fail(STATUS_OWN_FAILURE, "--secure %s: it hides %s", folders[index].typed, path);
            }
        }
    }
}

bool secure_describe(const struct grant *grant)
{
    uint8_t digest[br_sha256_SIZE] = {0};
    char text[2 * sizeof digest + 1];
    size_t index = 0;

    while (index < folder_count && folders[index].grant != grant) {
        index++;
    }
    if (index == folder_count) {
        return false;
    }
    require_nothing_within(index);
    if (only_explains) {
        digest[0] = (uint8_t)index;
    } else {
        hash_identity(index, digest);
    }
    hexadecimal_encode(digest, sizeof digest, text);
    for (const char *seen = NULL;
         (seen = image_next_record(RECORD_SECURE_IDENTITY, seen)) != NULL;) {
        if (strcmp(seen, text) == 0) {
            fail(STATUS_OWN_FAILURE,
                 "--secure %s: it is a copy of another secure folder of this run",
                 folders[index].typed);
        }
    }
    image_add_record(RECORD_SECURE, grant->path);
    image_add_record(RECORD_SECURE_IDENTITY, text);
    if (index == 0 && !streams_are_closed) {
        image_add_record(RECORD_OPEN_STREAMS, "");
    }
    return true;
}

void secure_explain_silence(int status)
{
    if (status != 0 && streams_are_closed) {
        report("the program ended with status %d; --secure hides what it printed, unless "
               "--open-streams is given",
               status);
    }
}

void secure_report_ending(uint64_t ending, unsigned code)
{
    size_t index = code / FOLDER_CAUSE_COUNT;
    int cause = (int)(code % FOLDER_CAUSE_COUNT);
    const char *typed = index < folder_count ? folders[index].typed : "?";

    switch (ending) {
    case ENDING_FOLDER_REFUSED:
        fail(cause == SECURE_FORGOTTEN ? 0 : STATUS_OWN_FAILURE, "--secure %s: %s", typed,
             secure_refusal_text((uint64_t)cause));
    case ENDING_FOLDER_WITHOUT_TPM:
        fail(STATUS_OWN_FAILURE, "--secure %s: %s", typed,
             cause == ENODEV ? NO_TPM : "the TPM has failed");
    case ENDING_FOLDER_IN_DEBUG:
        fail(STATUS_OWN_FAILURE, "--secure %s: a debug sandbox (--trace, --gdb) gets no key",
             typed);
    default:
        fail(STATUS_OWN_FAILURE, "--secure %s: %s; the folder keeps its last commit", typed,
             cause == ENOSPC ? "the disk is full, and the last changes did not fit"
                             : "it was tampered with while in use, or the disk or TPM has failed");
    }
}
