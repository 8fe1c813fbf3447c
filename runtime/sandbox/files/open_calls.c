/* Opening files. */
#include <errno.h>
#include <linux/openat2.h>
#include <unistd.h>

#include "common/path.h"
#include "sandbox/files/proc.h"
#include "sandbox/memory.h"
#include "sandbox/routing.h"
#include "sandbox/secure_folders.h"
#include "sandbox/terminals.h"

/* Linux ignores a flag that it does not know, and so does this. */
#define SHARED_FLAGS (O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_DIRECTORY | O_PATH)
#define LASTING_FLAGS (SHARED_FLAGS | O_NOFOLLOW | KERNEL_LARGE_FILE)
#define FORWARDED_FLAGS (SHARED_FLAGS | O_CREAT | O_EXCL | O_TRUNC)
#define KNOWN_FLAGS                                                                                \
    (LASTING_FLAGS | FORWARDED_FLAGS | O_CLOEXEC | O_NOCTTY | O_TMPFILE | O_NOATIME | O_DIRECT |   \
     O_ASYNC)
#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* One of openat2's rules, beside the flags of a walk. */
#define STAY_ON_DEVICE (1U << 31)

static bool changes_content(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
}

static int check_existing(mode_t mode, int flags)
{
    if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) {
        return -EEXIST;
    }
    if ((flags & O_DIRECTORY) != 0 && !S_ISDIR(mode)) {
        return -ENOTDIR;
    }
    if (S_ISLNK(mode) && (flags & O_PATH) == 0) {
        return -ELOOP;
    }
    return S_ISDIR(mode) && (changes_content(flags) || (flags & O_CREAT) != 0) ? -EISDIR : 0;
}

static const struct file_operations *operations_for(const struct node *node)
{
    return node_is_stored(node) ? &stored_operations : &inside_operations;
}

static int open_node(struct file *file, struct node *node, int flags)
{
    if (node->open != NULL) {
        /* A handler is told of this flag, which no open file keeps. */
        file->flags |= flags & O_TRUNC;

        int error = node->open(file, node);

        file->flags &= ~O_TRUNC;
        return error;
    }
    if (S_ISFIFO(file->type)) {
        return pipe_open(file, node, node->status.st_nlink > 0);
    }
    if (S_ISSOCK(file->type)) {
        return -ENXIO;
    }
    if (trusted_fetch(node) != 0) {
        return -ENOMEM;
    }
    file_open_inside(file, node, operations_for(node));
    return (flags & O_TRUNC) != 0 && S_ISREG(file->type) ? node_resize(node, 0) : 0;
}

static int open_inside(struct location *location, struct file *file, int flags, mode_t mode)
{
    int access = (file_reads(file) ? R_OK : 0) | (changes_content(flags) ? W_OK : 0);
    int error = 0;

    if (!location->exists) {
        error = location_create(location, S_IFREG | mode);
    } else if ((flags & O_PATH) == 0) {
        error = node_permits(location->node, access);
    }
    if (error != 0) {
        return error;
    }
    if (location->node->role == ROLE_PROC) {
        return proc_open(file, location->node);
    }
    if ((flags & O_PATH) != 0) {
        file_open_inside(file, location->node, &inside_operations);
        return 0;
    }
    error = open_node(file, location->node, flags);
    if (error == 0) {
        notice_node(file->node, file->path, IN_OPEN);
    }
    if (error == 0 && (flags & O_TRUNC) != 0 && location->exists && S_ISREG(file->type)) {
        notice_node(file->node, file->path, IN_MODIFY);
    }
    return error;
}

static int open_outside(const struct location *location, struct file *file, int flags, mode_t mode)
{
    if (!file_route(file, RULE_PATH, location->path)) {
        return -EACCES;
    }
    /* O_CREAT needs a read-write grant, which reading a file that exists should not. */
    int forwarded = flags & FORWARDED_FLAGS & (location->exists ? ~O_CREAT : ~0);
    const uint64_t *words =
        WORDS(0, POINTER(location->path), (uint64_t)forwarded,
              location->exists ? 0 : masked_mode(mode), [NEW_HANDLE_WORD] = file_handle(file));
    int64_t error = S_ISFIFO(file->type) || S_ISCHR(file->type)
                        ? forward_waiting(FORM_OPENAT, words)
                        : forward(FORM_OPENAT, words);

    if (error == 0) {
        file_open_outside(file);
    }
    if (error == 0 && (flags & O_TRUNC) != 0) {
        outside_settle(file);
        mirrors_check_sizes();
    }
    return (int)change_outcome(location, error);
}

/* Opening any other through /proc duplicates it. */
static bool can_be_reopened(const struct file *file)
{
    return !file_is_forwarded(file) && (file->path != NULL || file_is_pipe(file));
}

int file_open(struct location *location, int flags, mode_t mode, struct file **opened)
{
    mode_t type = location->exists ? location->status.st_mode & S_IFMT : S_IFREG;
    int error = location->exists ? check_existing(type, flags) : 0;

    if ((flags & O_CREAT) != 0 && location->ends_in_slash) {
        return -EISDIR;
    }
    if (error != 0) {
        return error;
    }
    if (location->file != NULL && !can_be_reopened(location->file)) {
        *opened = file_hold(location->file);
        return 0;
    }
    struct file *file = file_create(flags & LASTING_FLAGS, type, location_path(location));

    if (file == NULL) {
        return -ENFILE;
    }
    error = location_is_outside(location) ? open_outside(location, file, flags, mode)
                                          : open_inside(location, file, flags, mode);
    if (error != 0) {
        file_drop(file);
        return error;
    }
    if ((flags & O_NOCTTY) == 0) {
        terminal_adopt(file);
    }
    *opened = file;
    return 0;
}

/* Linux cannot be asked for one, and programs then make a name and remove it. */
static int open_nameless(struct location *folder, int flags, mode_t mode, struct file **opened)
{
    char name[sizeof "#" + DECIMAL_SIZE] = "#";

    if (!S_ISDIR(folder->status.st_mode) || folder->node == NULL) {
        return S_ISDIR(folder->status.st_mode) ? -EOPNOTSUPP : -ENOTDIR;
    }
    struct node *node = NULL;
    int error = node_permits(folder->node, W_OK | X_OK);

    if (error == 0) {
        error = node_create_in(folder->node, NULL, S_IFREG | masked_mode(mode), NULL, &node);
    }
    if (error != 0) {
        return error;
    }
    path_append(folder->path, name, 1 + format_decimal(name + 1, node->status.st_ino));
    *opened = file_create(flags & LASTING_FLAGS & ~O_DIRECTORY, S_IFREG, folder->path);
    if (*opened == NULL) {
        node_collect(node);
        return -ENFILE;
    }
    node->awaits_name = (flags & O_EXCL) == 0;
    file_open_inside(*opened, node, operations_for(node));
    return 0;
}

/* Only the two ends of the walk are compared. */
static bool leaves_device(uint64_t folder, const struct location *end)
{
    struct location start;

    return end->exists && resolve_text(folder, "", RESOLVE_EMPTY, &start) == 0 &&
           start.status.st_dev != end->status.st_dev;
}

static int64_t open_at(uint64_t folder, uint64_t address, int flags, mode_t mode, unsigned rules)
{
    struct location location;
    struct file *file = NULL;

    flags = (flags & O_PATH) != 0 ? flags & PATH_FLAGS : (flags & KNOWN_FLAGS) | KERNEL_LARGE_FILE;

    bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
    bool creates = (flags & O_CREAT) != 0;
    bool follows = (flags & O_NOFOLLOW) == 0 && !(creates && (flags & O_EXCL) != 0);

    if ((creates && (flags & O_DIRECTORY) != 0) ||
        (is_nameless && (flags & O_ACCMODE) == O_RDONLY)) {
        return -EINVAL;
    }
    if (descriptor_find(0) < 0) {
        return -EMFILE;
    }
    int error =
        resolve(folder, address,
                (follows ? RESOLVE_FOLLOW : 0) | (creates ? RESOLVE_MISSING : 0) |
                    (changes_content(flags) ? RESOLVE_CHANGE : 0) | (rules & ~STAY_ON_DEVICE),
                &location);

    if (error == 0 && (rules & STAY_ON_DEVICE) != 0 && leaves_device(folder, &location)) {
        return -EXDEV;
    }
    if (error == 0) {
        error = is_nameless ? open_nameless(&location, flags, mode & ALLPERMS, &file)
                            : file_open(&location, flags, mode & ALLPERMS, &file);
    }
    return error != 0 ? error : descriptor_add(file, (flags & O_CLOEXEC) != 0);
}

static int read_how(struct open_how *how, uint64_t address, uint64_t size)
{
    if (size < sizeof *how || size > PAGE_SIZE) {
        return size < sizeof *how ? -EINVAL : -E2BIG;
    }
    for (uint64_t offset = sizeof *how; offset < size; offset++) {
        char later = 0;

        if (user_read(&later, address + offset, 1) != 0 || later != 0) {
            return later != 0 ? -E2BIG : -EFAULT;
        }
    }
    if (user_read(how, address, sizeof *how) != 0) {
        return -EFAULT;
    }
    bool takes_mode = (how->flags & O_CREAT) != 0 || (how->flags & O_TMPFILE) == O_TMPFILE;
    uint64_t known = (how->flags & O_PATH) != 0 ? PATH_FLAGS : KNOWN_FLAGS;

    return (how->flags & ~known) != 0 || how->mode > (takes_mode ? ALLPERMS : 0) ? -EINVAL : 0;
}

int64_t call_openat2(const uint64_t *argument)
{
    static const struct {
        uint64_t asked;
        unsigned rule;
    } meanings[] = {
        {RESOLVE_NO_XDEV, STAY_ON_DEVICE},       {RESOLVE_NO_MAGICLINKS, RESOLVE_PLAIN_LINKS},
        {RESOLVE_NO_SYMLINKS, RESOLVE_NO_LINKS}, {RESOLVE_BENEATH, RESOLVE_CONFINED},
        {RESOLVE_IN_ROOT, RESOLVE_ROOTED},
    };
    struct open_how how;
    unsigned rules = 0;
    int error = read_how(&how, argument[2], argument[3]);

    if (error != 0) {
        return error;
    }
    for (size_t index = 0; index < COUNT_OF(meanings); index++) {
        rules |= (how.resolve & meanings[index].asked) != 0 ? meanings[index].rule : 0;
        how.resolve &= ~meanings[index].asked;
    }
    if (how.resolve != 0 || ((rules & RESOLVE_CONFINED) != 0 && (rules & RESOLVE_ROOTED) != 0)) {
        return how.resolve == RESOLVE_CACHED ? -EAGAIN : -EINVAL;
    }
    return open_at(argument[0], argument[1], (int)how.flags, (mode_t)how.mode, rules);
}

int64_t call_openat(const uint64_t *argument)
{
    return open_at(argument[0], argument[1], (int)argument[2], (mode_t)argument[3], 0);
}

int64_t call_open(const uint64_t *argument)
{
    return open_at(CURRENT_FOLDER, argument[0], (int)argument[1], (mode_t)argument[2], 0);
}

int64_t call_creat(const uint64_t *argument)
{
    return open_at(CURRENT_FOLDER, argument[0], O_WRONLY | O_CREAT | O_TRUNC, (mode_t)argument[1],
                   0);
}
