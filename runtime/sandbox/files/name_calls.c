/* Making, removing and moving names. The matcher lets none move from one route to another. */
#include <errno.h>
#include <linux/fs.h>
#include <string.h>
#include <unistd.h>

#include "common/path.h"
#include "sandbox/files/internal.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/routing.h"

static int add_name(const struct location *location, struct node *node)
{
    const char *name = path_last(location->path);
    int error = node_permits(location->parent, W_OK | X_OK);

    return error != 0 ? error : node_link(location->parent, name, strlen(name), node);
}

static int create_at(struct location *location, mode_t mode, const char *target)
{
    int error = node_permits(location->parent, W_OK | X_OK);

    if (error == 0) {
        error = node_create_in(location->parent, path_last(location->path), mode, target,
                               &location->node);
    }
    if (error == 0) {
        notice_name(location, mode, IN_CREATE);
    }
    return error;
}

int location_create(struct location *location, mode_t mode)
{
    return create_at(location, masked_mode(mode), NULL);
}

static int resolve_new(uint64_t folder, uint64_t address, bool for_folder,
                       struct location *location)
{
    int error = resolve(folder, address, RESOLVE_MISSING, location);

    if (error != 0 || location->exists) {
        return error != 0 ? error : -EEXIST;
    }
    return location->ends_in_slash && !for_folder ? -ENOENT : 0;
}

static int64_t make_folder(uint64_t folder, uint64_t address, mode_t mode)
{
    struct location location;
    int error = resolve_new(folder, address, true, &location);

    if (error != 0) {
        return error;
    }
    if (location_is_outside(&location)) {
        return change_outcome(&location,
                              FORWARD(FORM_MKDIRAT, 0, POINTER(location.path), masked_mode(mode)));
    }
    return location_create(&location, S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX)));
}

static int64_t make_special(uint64_t folder, uint64_t address, mode_t mode)
{
    struct location location;
    int error = resolve_new(folder, address, false, &location);
    bool is_regular = S_ISREG(mode) || (mode & S_IFMT) == 0;

    if (error != 0) {
        return error;
    }
    if (location_is_outside(&location) && (is_regular || S_ISFIFO(mode))) {
        return change_outcome(&location,
                              FORWARD(FORM_MKNODAT, 0, POINTER(location.path), masked_mode(mode)));
    }
    if (location_is_outside(&location) || !(is_regular || S_ISFIFO(mode) || S_ISSOCK(mode))) {
        return -EPERM;
    }
    return location_create(&location, (is_regular ? S_IFREG : 0) | (mode & (S_IFMT | ALLPERMS)));
}

static int64_t make_link(uint64_t target_address, uint64_t folder, uint64_t address)
{
    char target[PATH_MAX];
    struct location location;
    int error = user_read_string(target, target_address, sizeof target);

    if (error == 0) {
        error = target[0] == '\0' ? -ENOENT : resolve_new(folder, address, false, &location);
    }
    if (error != 0) {
        return error;
    }
    if (location_is_outside(&location)) {
        return change_outcome(&location,
                              FORWARD(FORM_SYMLINKAT, POINTER(target), 0, POINTER(location.path)));
    }
    return create_at(&location, S_IFLNK | ACCESSPERMS, target);
}

static int check_removable(const struct location *location)
{
    if (location->node->fixed) {
        return S_ISDIR(location->status.st_mode) ? -EBUSY : -EROFS;
    }
    int error = node_permits(location->parent, W_OK | X_OK);
    bool is_guarded = (location->parent->status.st_mode & S_ISVTX) != 0 &&
                      !node_is_owned(location->parent) && !node_is_owned(location->node);

    return error == 0 && is_guarded ? -EPERM : error;
}

/* Whether what is at the location can give way to a folder, or to anything else. */
static int check_replaceable(const struct location *location, bool by_folder)
{
    int error = check_removable(location);

    if (error != 0) {
        return error;
    }
    if (by_folder != S_ISDIR(location->status.st_mode)) {
        return by_folder ? -ENOTDIR : -EISDIR;
    }
    return location->node->entries != NULL ? -ENOTEMPTY : 0;
}

static int64_t remove_name(uint64_t folder, uint64_t address, int flags)
{
    struct location location;

    if ((flags & ~AT_REMOVEDIR) != 0) {
        return -EINVAL;
    }
    int error = resolve(folder, address, RESOLVE_MISSING, &location);

    if (error != 0 || !location.exists) {
        return error != 0 ? error : -ENOENT;
    }
    if (location.ends_in_slash && !S_ISDIR(location.status.st_mode)) {
        return -ENOTDIR;
    }
    if (location.ends_in_dots) {
        return flags != 0 ? -EINVAL : -EISDIR;
    }
    if (location_is_outside(&location)) {
        return change_outcome(&location,
                              FORWARD(FORM_UNLINKAT, 0, POINTER(location.path), (uint64_t)flags));
    }
    error = check_replaceable(&location, flags != 0);
    if (error == 0 && flags == 0) {
        notice_node(location.node, NULL, IN_ATTRIB);
    }
    if (error == 0) {
        error = node_unlink(location.parent, path_last(location.path));
    }
    if (error == 0) {
        notice_name(&location, location.status.st_mode, IN_DELETE);
    }
    return error;
}

/* Of two paths, blames the one that is read-only. */
static int64_t pair_outcome(const struct location *from, const struct location *to, int64_t result)
{
    if (result == -EROFS && location_permits(from, W_OK) != -EROFS) {
        return change_outcome(to, result);
    }
    return result;
}

/* A process's folder in a granted /proc is inside, whatever the rules say. */
static uint64_t judge_move(const struct location *from, const struct location *to)
{
    if (location_is_outside(from) != location_is_outside(to)) {
        return MOVE_ACROSS;
    }
    return rules_judge_move(rules_ask(0, location_path(from)), rules_ask(1, to->path));
}

/* What is replaced is held, so that its watchers hear of the move before its end. */
static int move(const struct location *from, const struct location *to)
{
    struct node *replaced = to->exists ? node_hold(to->node) : NULL;
    int error = node_rename(from->parent, path_last(from->path), to->parent, path_last(to->path));

    if (error == 0) {
        notice_name(from, from->status.st_mode, IN_MOVED_FROM);
        notice_name(to, from->status.st_mode, IN_MOVED_TO);
        notice_node(replaced, NULL, IN_ATTRIB);
        notice_node(from->node, NULL, IN_MOVE_SELF);
    }
    if (replaced != NULL) {
        node_drop(replaced);
    }
    return error;
}

static int rename_inside(const struct location *from, const struct location *to)
{
    if (from->node == to->node) {
        return 0;
    }
    if (path_is_within(from->path, to->path)) {
        return -ENOTEMPTY;
    }
    int error = path_is_within(to->path, from->path) ? -EINVAL : check_removable(from);

    if (error == 0) {
        error = to->exists ? check_replaceable(to, S_ISDIR(from->status.st_mode))
                           : node_permits(to->parent, W_OK | X_OK);
    }
    return error != 0 ? error : move(from, to);
}

static int64_t rename_at(const uint64_t *argument, uint32_t flags)
{
    struct location from;
    struct location to;

    if ((flags & ~RENAME_NOREPLACE) != 0) {
        return -EINVAL;
    }
    int64_t error = resolve(argument[0], argument[1], RESOLVE_MISSING, &from);

    if (error == 0) {
        error = resolve(argument[2], argument[3], RESOLVE_MISSING, &to);
    }
    if (error != 0) {
        return error;
    }
    uint64_t verdict = judge_move(&from, &to);

    if (verdict == MOVE_ACROSS) {
        return -EXDEV;
    }
    if (verdict != MOVE_ALLOWED || from.ends_in_dots || to.ends_in_dots) {
        return -EBUSY;
    }
    if (!from.exists) {
        return -ENOENT;
    }
    if (to.exists && flags != 0) {
        return -EEXIST;
    }
    if ((from.ends_in_slash || to.ends_in_slash) && !S_ISDIR(from.status.st_mode)) {
        return -ENOTDIR;
    }
    if (location_is_outside(&from)) {
        error = FORWARD(FORM_RENAMEAT2, 0, POINTER(from.path), 0, POINTER(to.path), flags);
        error = pair_outcome(&from, &to, error);
    } else {
        error = rename_inside(&from, &to);
    }
    if (error == 0) {
        files_follow_rename(from.path, to.path);
    }
    return error;
}

static int64_t link_at(const uint64_t *argument, int flags)
{
    struct location from;
    struct location to;

    if ((flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0) {
        return -EINVAL;
    }
    int error = resolve(argument[0], argument[1],
                        ((flags & AT_SYMLINK_FOLLOW) != 0 ? RESOLVE_FOLLOW : 0) |
                            ((flags & AT_EMPTY_PATH) != 0 ? RESOLVE_EMPTY : 0),
                        &from);

    if (error == 0) {
        error = resolve_new(argument[2], argument[3], false, &to);
    }
    if (error != 0) {
        return error;
    }
    if ((from.file != NULL && (from.node == NULL || from.file->path == NULL)) ||
        judge_move(&from, &to) != MOVE_ALLOWED || (from.node != NULL && from.node->fixed)) {
        return -EXDEV;
    }
    if (location_is_outside(&from)) {
        return pair_outcome(&from, &to,
                            FORWARD(FORM_LINKAT, 0, POINTER(from.path), 0, POINTER(to.path)));
    }
    if (S_ISDIR(from.status.st_mode)) {
        return -EPERM;
    }
    error = from.status.st_nlink > 0 || from.node->awaits_name ? add_name(&to, from.node) : -ENOENT;
    if (error == 0) {
        from.node->awaits_name = false;
        notice_node(from.node, NULL, IN_ATTRIB);
        notice_name(&to, from.status.st_mode, IN_CREATE);
    }
    return error;
}

static int64_t read_link(uint64_t folder, uint64_t address, uint64_t buffer, int size)
{
    char target[PATH_MAX];
    struct location location;
    int error = size <= 0 ? -EINVAL : resolve(folder, address, 0, &location);

    if (error != 0) {
        return error;
    }
    int64_t length =
        S_ISLNK(location.status.st_mode) ? location_read_link(&location, target) : -EINVAL;

    if (length < 0) {
        return length;
    }
    target[length] = '\0';
    if (location_is_outside(&location) && !link_may_be_told(&location, target)) {
        return -EACCES;
    }
    length = length < size ? length : size;
    return user_write(buffer, target, (size_t)length) != 0 ? -EFAULT : length;
}

int64_t call_mkdirat(const uint64_t *argument)
{
    return make_folder(argument[0], argument[1], (mode_t)argument[2]);
}

int64_t call_mkdir(const uint64_t *argument)
{
    return make_folder(CURRENT_FOLDER, argument[0], (mode_t)argument[1]);
}

int64_t call_mknodat(const uint64_t *argument)
{
    return make_special(argument[0], argument[1], (mode_t)argument[2]);
}

int64_t call_mknod(const uint64_t *argument)
{
    return make_special(CURRENT_FOLDER, argument[0], (mode_t)argument[1]);
}

int64_t call_symlinkat(const uint64_t *argument)
{
    return make_link(argument[0], argument[1], argument[2]);
}

int64_t call_symlink(const uint64_t *argument)
{
    return make_link(argument[0], CURRENT_FOLDER, argument[1]);
}

int64_t call_unlinkat(const uint64_t *argument)
{
    return remove_name(argument[0], argument[1], (int)argument[2]);
}

int64_t call_unlink(const uint64_t *argument)
{
    return remove_name(CURRENT_FOLDER, argument[0], 0);
}

int64_t call_rmdir(const uint64_t *argument)
{
    return remove_name(CURRENT_FOLDER, argument[0], AT_REMOVEDIR);
}

int64_t call_renameat2(const uint64_t *argument)
{
    return rename_at(argument, (uint32_t)argument[4]);
}

int64_t call_renameat(const uint64_t *argument)
{
    return rename_at(argument, 0);
}

int64_t call_rename(const uint64_t *argument)
{
    return rename_at((const uint64_t[]){CURRENT_FOLDER, argument[0], CURRENT_FOLDER, argument[1]},
                     0);
}

int64_t call_linkat(const uint64_t *argument)
{
    return link_at(argument, (int)argument[4]);
}

int64_t call_link(const uint64_t *argument)
{
    return link_at((const uint64_t[]){CURRENT_FOLDER, argument[0], CURRENT_FOLDER, argument[1]}, 0);
}

int64_t call_readlinkat(const uint64_t *argument)
{
    return read_link(argument[0], argument[1], argument[2], (int)argument[3]);
}

int64_t call_readlink(const uint64_t *argument)
{
    return read_link(CURRENT_FOLDER, argument[0], argument[1], (int)argument[2]);
}
