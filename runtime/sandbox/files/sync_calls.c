/* fsync, fdatasync and sync, which also cover what was stored through a mapping. */
#include <errno.h>
#include <sys/syscall.h>

#include "sandbox/files.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/secure_folders.h"

static int64_t synchronize(uint32_t number, const uint64_t *argument)
{
    struct file *file = descriptor_file(argument[0]);

    if (file == NULL) {
        return -EBADF;
    }
    if (!file_is_forwarded(file) && !S_ISREG(file->type) && !S_ISDIR(file->type)) {
        return -EINVAL;
    }
    int error = write_behind_flush(file);

    error = error != 0 ? error : mirror_flush(file);
    if (node_is_stored(file->node)) {
        int outcome = stored_commit(file->node);

        return error != 0 ? error : outcome;
    }
    return error != 0 ? error : forward_as_made(number, argument, 0);
}

int64_t call_fsync(const uint64_t *argument)
{
    return synchronize(SYS_fsync, argument);
}

int64_t call_fdatasync(const uint64_t *argument)
{
    return synchronize(SYS_fdatasync, argument);
}

static void flush_grant(const char *path)
{
    struct location location;
    struct file *file = NULL;

    if (resolve_text(CURRENT_FOLDER, path, 0, &location) == 0 && location_is_outside(&location) &&
        (S_ISDIR(location.status.st_mode) || S_ISREG(location.status.st_mode)) &&
        file_open(&location, O_RDONLY, 0, &file) == 0) {
        FORWARD_WAITING(FORM_SYNCFS, file_handle(file));
        file_drop(file);
    }
}

/* The sandbox can have changed only its secure folders and the file systems of read-write grants.
 */
int64_t call_sync(const uint64_t *argument)
{
    (void)argument;
    mirrors_write_back();
    secure_folders_commit();
    for (const char *path = NULL; (path = manifest_next(RECORD_READ_WRITE, path)) != NULL;) {
        flush_grant(path);
    }
    return 0;
}
