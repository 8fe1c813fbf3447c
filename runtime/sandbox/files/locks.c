/*
 * The locks that are held. The sandbox's processes are one process to Linux, so they are told apart
 * here. Linux holds the union of their record locks on a forwarded file, as locks of one open file:
 * the carrier. It stays open while there are any, so closing a descriptor costs no other's lock.
 */
#include "sandbox/files/locks.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "sandbox/memory.h"

/* It exists while it has locks. One owner's locks of one kind never overlap. */
struct locked_file {
    struct locked_file *next;
    bool is_forwarded;
    mode_t type; /* spares asking Linux about a file of another */
    dev_t device;
    ino_t inode;
    struct file *carrier;
    struct lock *locks;
};

struct wait_queue lock_changes;

static struct locked_file *locked_files;

static struct locked_file **find_link(struct file *file)
{
    struct locked_file **link = &locked_files;

    for (; *link != NULL; link = &(*link)->next) {
        if ((*link)->is_forwarded == file_is_forwarded(file) && (*link)->type == file->type &&
            file_identify(file) && (*link)->inode == file->inode &&
            (*link)->device == file->device) {
            break;
        }
    }
    return link;
}

static bool meets(const struct lock *lock, const struct lock *other)
{
    return (lock->kind == LOCK_WHOLE) == (other->kind == LOCK_WHOLE) && lock->start < other->end &&
           other->start < lock->end;
}

const struct lock *lock_obstacle(struct file *file, const struct lock *wanted)
{
    const struct locked_file *locked = *find_link(file);
    const struct lock *lock = locked != NULL && wanted->type != F_UNLCK ? locked->locks : NULL;

    while (lock != NULL && (lock->owner == wanted->owner || !meets(lock, wanted) ||
                            (lock->type == F_RDLCK && wanted->type == F_RDLCK))) {
        lock = lock->next;
    }
    return lock;
}

struct flock lock_as_record(short type, uint64_t start, uint64_t end)
{
    return (struct flock){.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)start,
                          .l_len = end == END_OF_ANY_FILE ? 0 : (off_t)(end - start)};
}

int lock_obstacle_outside(struct file *file, const struct lock *wanted, struct flock *found)
{
    const struct locked_file *locked = *find_link(file);

    *found = lock_as_record(wanted->type, wanted->start, wanted->end);
    return (int)FORWARD(FORM_GET_LOCK, file_handle(locked != NULL ? locked->carrier : file),
                        F_OFD_GETLK, POINTER(found));
}

/* Linux gives no read lock to a file that is open only for writing. */
static int carry(const struct file *carrier, short type, uint64_t start, uint64_t end)
{
    struct flock record = lock_as_record(type, start, end);

    if (type == F_RDLCK && !file_reads(carrier)) {
        record.l_type = F_WRLCK;
    }
    return (int)FORWARD(FORM_SET_LOCK, file_handle(carrier), F_OFD_SETLK, POINTER(&record));
}

static void dismiss(struct file *carrier)
{
    carrier->carries_locks = false;
    file_drop(carrier);
}

/* A carrier that cannot write has only read locks, which two files can hold at once. */
static int change_carrier(struct locked_file *locked, struct file *file)
{
    struct file *old = locked->carrier;
    int error = old != NULL && !file_reads(file) ? -ENOLCK : 0;

    for (struct lock *lock = locked->locks; error == 0 && lock != NULL; lock = lock->next) {
        error = carry(file, lock->type, lock->start, lock->end);
    }
    if (error != 0) {
        carry(file, F_UNLCK, 0, END_OF_ANY_FILE);
        return error;
    }
    locked->carrier = file_hold(file);
    file->carries_locks = true;
    if (old != NULL) {
        carry(old, F_UNLCK, 0, END_OF_ANY_FILE);
        dismiss(old);
    }
    return 0;
}

static int lock_outside(struct locked_file *locked, struct file *file, const struct lock *wanted)
{
    bool suffices =
        locked->carrier != NULL && (wanted->type == F_RDLCK || file_writes(locked->carrier));
    int error = suffices ? 0 : change_carrier(locked, file);

    return error != 0 ? error : carry(locked->carrier, wanted->type, wanted->start, wanted->end);
}

/* Gives Linux back the parts of a range that no lock covers any longer. */
static void unlock_outside(const struct locked_file *locked, uint64_t start, uint64_t end)
{
    while (start < end) {
        const struct lock *first = NULL;

        for (const struct lock *lock = locked->locks; lock != NULL; lock = lock->next) {
            if (lock->end > start && (first == NULL || lock->start < first->start)) {
                first = lock;
            }
        }
        if (first == NULL || first->start > start) {
            carry(locked->carrier, F_UNLCK, start,
                  first != NULL ? smaller(first->start, end) : end);
        }
        start = first != NULL ? first->end : end;
    }
}

static bool is_akin(const struct lock *lock, const struct lock *wanted)
{
    return lock->owner == wanted->owner && lock->kind == wanted->kind;
}

/* Cuts a range out of its owner's locks. One that it splits takes `*spare`. True if any changed. */
static bool cut(struct locked_file *locked, const struct lock *range, struct lock **spare)
{
    bool changed = false;

    for (struct lock **link = &locked->locks; *link != NULL;) {
        struct lock *lock = *link;

        if (!is_akin(lock, range) || !meets(lock, range)) {
            link = &lock->next;
            continue;
        }
        changed = true;
        if (lock->start < range->start && lock->end > range->end) {
            **spare = *lock;
            (*spare)->start = range->end;
            lock->next = *spare;
            *spare = NULL;
        }
        if (lock->start < range->start) {
            lock->end = range->start;
        } else if (lock->end > range->end) {
            lock->start = range->end;
        } else {
            *link = lock->next;
            runtime_free(lock);
        }
    }
    return changed;
}

/* It swallows the neighbours that are like it, and goes in the order of the starts. */
static void insert(struct locked_file *locked, struct lock *added)
{
    struct lock **link = &locked->locks;

    while (*link != NULL) {
        struct lock *lock = *link;

        if (is_akin(lock, added) && lock->type == added->type &&
            (lock->end == added->start || lock->start == added->end)) {
            added->start = smaller(added->start, lock->start);
            added->end = added->end > lock->end ? added->end : lock->end;
            *link = lock->next;
            runtime_free(lock);
        } else {
            link = &lock->next;
        }
    }
    for (link = &locked->locks; *link != NULL && (*link)->start <= added->start;) {
        link = &(*link)->next;
    }
    added->next = *link;
    *link = added;
}

static void collect(struct file *file)
{
    struct locked_file **link = find_link(file);
    struct locked_file *locked = *link;

    if (locked == NULL || locked->locks != NULL) {
        return;
    }
    *link = locked->next;
    if (locked->carrier != NULL) {
        dismiss(locked->carrier);
    }
    runtime_free(locked);
}

static void unlock(struct locked_file *locked, const struct lock *range, struct lock **spare)
{
    if (!cut(locked, range, spare)) {
        return;
    }
    if (locked->is_forwarded) {
        unlock_outside(locked, range->start, range->end);
    }
    wake_all(&lock_changes);
}

static int change(struct locked_file *locked, struct file *file, const struct lock *wanted)
{
    struct lock *added = runtime_allocate(sizeof *added);
    struct lock *spare = runtime_allocate(sizeof *spare);
    int error = added == NULL || spare == NULL ? -ENOLCK : 0;

    if (error == 0 && wanted->type == F_UNLCK) {
        unlock(locked, wanted, &spare);
    } else if (error == 0 && locked->is_forwarded) {
        error = lock_outside(locked, file, wanted);
    }
    if (error == 0 && wanted->type != F_UNLCK) {
        if (cut(locked, wanted, &spare)) {
            wake_all(&lock_changes);
        }
        *added = *wanted;
        insert(locked, added);
        added = NULL;
    }
    runtime_free(added);
    runtime_free(spare);
    return error;
}

int lock_set(struct file *file, const struct lock *wanted)
{
    if (!file_identify(file)) {
        return -ENOLCK;
    }
    struct locked_file **link = find_link(file);

    if (*link == NULL) {
        *link = runtime_allocate(sizeof **link);
        if (*link == NULL) {
            return -ENOLCK;
        }
        (*link)->is_forwarded = file_is_forwarded(file);
        (*link)->type = file->type;
        (*link)->device = file->device;
        (*link)->inode = file->inode;
    }
    int error = change(*link, file, wanted);

    collect(file);
    return error;
}

/* The whole of a file splits no lock, so this needs no memory. */
static void unlock_all(struct file *file, const void *owner, enum lock_kind kind)
{
    const struct lock all = {.owner = owner, .kind = kind, .end = END_OF_ANY_FILE};
    struct locked_file *locked = *find_link(file);
    struct lock *no_spare = NULL;

    if (locked != NULL) {
        unlock(locked, &all, &no_spare);
        collect(file);
    }
}

void locks_close_descriptor(struct file *file, const struct descriptors *table)
{
    if (file->operations != NULL && (file->flags & O_PATH) == 0) {
        unlock_all(file, table, LOCK_OF_TABLE);
    }
}

void locks_drop_file(struct file *file)
{
    if (!file->owns_locks || file->references != 1U + file->carries_locks) {
        return;
    }
    file->owns_locks = false;
    if (file->carries_locks) {
        FORWARD(FORM_FLOCK, file_handle(file), LOCK_UN);
    }
    unlock_all(file, file, LOCK_OF_FILE);
    unlock_all(file, file, LOCK_WHOLE);
}
