/* Reading and changing the status, mode, owner and times of a file. */
#include <errno.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#include "sandbox/files/internal.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"

/* What a call acts on: a path as the *at calls take it, or with no address an open file. */
struct subject {
    uint64_t descriptor;
    bool has_path;
    uint64_t address;
    int flags;
};

static struct subject at_path(uint64_t folder, uint64_t address, uint64_t flags)
{
    return (struct subject){folder, true, address, (int)flags};
}

static struct subject open_file(uint64_t descriptor)
{
    return (struct subject){.descriptor = descriptor};
}

static int locate(struct subject subject, unsigned purpose, struct location *location)
{
    if (!subject.has_path) {
        return resolve_descriptor(descriptor_any_file(subject.descriptor), location);
    }
    if ((subject.flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT)) != 0) {
        return -EINVAL;
    }
    purpose |= (subject.flags & AT_SYMLINK_NOFOLLOW) != 0 ? 0 : RESOLVE_FOLLOW;
    purpose |= (subject.flags & AT_EMPTY_PATH) != 0 ? RESOLVE_EMPTY : 0;
    return resolve(subject.descriptor, subject.address, purpose, location);
}

static int locate_for_change(struct subject subject, struct location *location)
{
    int error = locate(subject, RESOLVE_CHANGE, location);

    if (error != 0 || location->node == NULL) {
        return error;
    }
    if (location->node->fixed && !node_is_stored(location->node)) {
        return -EROFS;
    }
    if (!node_is_owned(location->node)) {
        return -EPERM;
    }
    notice_node(location->node, location_path(location), IN_ATTRIB);
    location->status = location->node->status;
    location->status.st_ctim = as_timespec(clock_time_of_day());
    return 0;
}

static int64_t get_status(struct subject subject, uint64_t address)
{
    struct location location;
    int error = locate(subject, RESOLVE_INQUIRY, &location);

    return error != 0 ? error : user_write(address, &location.status, sizeof location.status);
}

int location_permits(const struct location *location, int access)
{
    if (location->node != NULL) {
        return node_permits(location->node, access);
    }
    const char *path = location_path(location);

    if (path == NULL) {
        return (access & X_OK) != 0 ? -EACCES : 0;
    }
    return (int)change_outcome(location,
                               FORWARD(FORM_FACCESSAT2, 0, POINTER(path), (uint64_t)access, 0));
}

static int64_t check_access(struct subject subject, int access)
{
    struct location location;
    int error =
        (access & ~(R_OK | W_OK | X_OK)) != 0
            ? -EINVAL
            : locate(subject, (access & W_OK) != 0 ? RESOLVE_CHANGE : RESOLVE_INQUIRY, &location);

    return error != 0 || access == F_OK ? error : location_permits(&location, access);
}

static int64_t set_mode(struct subject subject, mode_t mode)
{
    struct location location;
    int error = locate_for_change(subject, &location);

    if (error != 0) {
        return error;
    }
    if (location.node != NULL) {
        location.status.st_mode = (location.status.st_mode & S_IFMT) | (mode & ALLPERMS);
        return node_set_status(location.node, &location.status);
    }
    return change_outcome(&location, location.file != NULL
                                         ? FORWARD(FORM_FCHMOD, file_handle(location.file), mode)
                                         : FORWARD(FORM_FCHMODAT, 0, POINTER(location.path), mode));
}

static int64_t set_owner(struct subject subject, uint32_t user, uint32_t group)
{
    struct location location;
    int error = locate_for_change(subject, &location);

    if (error != 0) {
        return error;
    }
    if (location.node == NULL) {
        return change_outcome(&location,
                              location.file != NULL
                                  ? FORWARD(FORM_FCHOWN, file_handle(location.file), user, group)
                                  : FORWARD(FORM_FCHOWNAT, 0, POINTER(location.path), user, group));
    }
    user = user == UNCHANGED_ID ? location.status.st_uid : user;
    group = group == UNCHANGED_ID ? location.status.st_gid : group;
    if (identity.user != 0 && (user != identity.user || group != identity.group)) {
        return -EPERM;
    }
    location.status.st_uid = user;
    location.status.st_gid = group;
    return node_set_status(location.node, &location.status);
}

static bool time_valid(struct timespec time)
{
    return (uint64_t)time.tv_nsec < NANOSECONDS_PER_SECOND || time.tv_nsec == UTIME_NOW ||
           time.tv_nsec == UTIME_OMIT;
}

static void apply_time(struct timespec *stored, struct timespec wanted)
{
    if (wanted.tv_nsec != UTIME_OMIT) {
        *stored = wanted.tv_nsec == UTIME_NOW ? as_timespec(clock_time_of_day()) : wanted;
    }
}

/* Null `times` mean the present. */
static int64_t set_times(struct subject subject, const struct timespec *times)
{
    static const struct timespec now[2] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_NOW}};
    struct location location;

    times = times != NULL ? times : now;

    int error = time_valid(times[0]) && time_valid(times[1]) ? locate_for_change(subject, &location)
                                                             : -EINVAL;

    if (error != 0) {
        return error;
    }
    if (location.node != NULL) {
        apply_time(&location.status.st_atim, times[0]);
        apply_time(&location.status.st_mtim, times[1]);
        return node_set_status(location.node, &location.status);
    }
    return change_outcome(
        &location, location.file != NULL
                       ? FORWARD(FORM_FUTIMENS, file_handle(location.file), 0, POINTER(times))
                       : FORWARD(FORM_UTIMENSAT, 0, POINTER(location.path), POINTER(times)));
}

static struct statx_timestamp as_timestamp(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

/* NOLINTBEGIN(readability-magic-numbers): the encoding of makedev(3), whose inverses are code. */
static uint32_t major_of(dev_t device)
{
    return (uint32_t)((device >> 8 & 0xfff) | (device >> 32 & 0xfffff000));
}

static uint32_t minor_of(dev_t device)
{
    return (uint32_t)((device & 0xff) | (device >> 12 & 0xffffff00));
}
/* NOLINTEND(readability-magic-numbers) */

int64_t call_statx(const uint64_t *argument)
{
    struct location location;
    const struct stat *status = &location.status;

    if ((argument[3] & STATX__RESERVED) != 0 ||
        (argument[2] & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE) {
        return -EINVAL;
    }
    int error = locate(at_path(argument[0], argument[1], argument[2] & ~AT_STATX_SYNC_TYPE),
                       RESOLVE_INQUIRY, &location);

    if (error != 0) {
        return error;
    }
    const struct statx extended = {
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = (uint32_t)status->st_blksize,
        .stx_nlink = (uint32_t)status->st_nlink,
        .stx_uid = status->st_uid,
        .stx_gid = status->st_gid,
        .stx_mode = (uint16_t)status->st_mode,
        .stx_ino = status->st_ino,
        .stx_size = (uint64_t)status->st_size,
        .stx_blocks = (uint64_t)status->st_blocks,
        .stx_atime = as_timestamp(status->st_atim),
        .stx_ctime = as_timestamp(status->st_ctim),
        .stx_mtime = as_timestamp(status->st_mtim),
        .stx_rdev_major = major_of(status->st_rdev),
        .stx_rdev_minor = minor_of(status->st_rdev),
        .stx_dev_major = major_of(status->st_dev),
        .stx_dev_minor = minor_of(status->st_dev),
    };

    return user_write(argument[4], &extended, sizeof extended);
}

int64_t call_newfstatat(const uint64_t *argument)
{
    return get_status(at_path(argument[0], argument[1], argument[3]), argument[2]);
}

int64_t call_stat(const uint64_t *argument)
{
    return get_status(at_path(CURRENT_FOLDER, argument[0], 0), argument[1]);
}

int64_t call_lstat(const uint64_t *argument)
{
    return get_status(at_path(CURRENT_FOLDER, argument[0], AT_SYMLINK_NOFOLLOW), argument[1]);
}

int64_t call_fstat(const uint64_t *argument)
{
    return get_status(open_file(argument[0]), argument[1]);
}

int64_t call_faccessat2(const uint64_t *argument)
{
    return check_access(at_path(argument[0], argument[1], argument[3] & ~AT_EACCESS),
                        (int)argument[2]);
}

int64_t call_faccessat(const uint64_t *argument)
{
    return check_access(at_path(argument[0], argument[1], 0), (int)argument[2]);
}

int64_t call_access(const uint64_t *argument)
{
    return check_access(at_path(CURRENT_FOLDER, argument[0], 0), (int)argument[1]);
}

int64_t call_fchmodat(const uint64_t *argument)
{
    return set_mode(at_path(argument[0], argument[1], 0), (mode_t)argument[2]);
}

int64_t call_chmod(const uint64_t *argument)
{
    return set_mode(at_path(CURRENT_FOLDER, argument[0], 0), (mode_t)argument[1]);
}

int64_t call_fchmod(const uint64_t *argument)
{
    return set_mode(open_file(argument[0]), (mode_t)argument[1]);
}

int64_t call_fchownat(const uint64_t *argument)
{
    return set_owner(at_path(argument[0], argument[1], argument[4]), argument[2], argument[3]);
}

int64_t call_chown(const uint64_t *argument)
{
    return set_owner(at_path(CURRENT_FOLDER, argument[0], 0), argument[1], argument[2]);
}

int64_t call_lchown(const uint64_t *argument)
{
    return set_owner(at_path(CURRENT_FOLDER, argument[0], AT_SYMLINK_NOFOLLOW), argument[1],
                     argument[2]);
}

int64_t call_fchown(const uint64_t *argument)
{
    return set_owner(open_file(argument[0]), argument[1], argument[2]);
}

int64_t call_utimensat(const uint64_t *argument)
{
    struct subject subject = at_path(argument[0], argument[1], argument[3]);
    struct timespec times[2];

    subject.has_path = argument[1] != 0 || (int)argument[0] == AT_FDCWD;
    if (argument[2] == 0) {
        return set_times(subject, NULL);
    }
    return user_read(times, argument[2], sizeof times) != 0 ? -EFAULT : set_times(subject, times);
}

int64_t call_futimesat(const uint64_t *argument)
{
    struct subject subject = at_path(argument[0], argument[1], 0);
    struct timeval given[2];
    struct timespec times[2];

    subject.has_path = argument[1] != 0 || (int)argument[0] == AT_FDCWD;
    if (argument[2] == 0) {
        return set_times(subject, NULL);
    }
    if (user_read(given, argument[2], sizeof given) != 0) {
        return -EFAULT;
    }
    for (size_t index = 0; index < COUNT_OF(times); index++) {
        if ((uint64_t)given[index].tv_usec >= MICROSECONDS_PER_SECOND) {
            return -EINVAL;
        }
        times[index].tv_sec = given[index].tv_sec;
        times[index].tv_nsec = given[index].tv_usec * NANOSECONDS_PER_MICROSECOND;
    }
    return set_times(subject, times);
}

int64_t call_utimes(const uint64_t *argument)
{
    return call_futimesat(WORDS(CURRENT_FOLDER, argument[0], argument[1]));
}

int64_t call_utime(const uint64_t *argument)
{
    struct subject subject = at_path(CURRENT_FOLDER, argument[0], 0);
    struct utimbuf given;

    if (argument[1] == 0) {
        return set_times(subject, NULL);
    }
    if (user_read(&given, argument[1], sizeof given) != 0) {
        return -EFAULT;
    }
    return set_times(subject, (const struct timespec[]){{given.actime, 0}, {given.modtime, 0}});
}
