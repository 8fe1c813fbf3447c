/* Descriptors, open files and paths. Errors are negated error numbers throughout. */
#ifndef AMPHIBOX_FILES_H
#define AMPHIBOX_FILES_H

#include <fcntl.h>
#include <poll.h>
#include <sys/uio.h>

#include "sandbox/nodes.h"
#include "sandbox/wait.h"

#define CURRENT_OFFSET INT64_C(-1)
#define CURRENT_FOLDER ((uint64_t)AT_FDCWD)

#define READ_EVENTS (POLLIN | POLLRDNORM)
#define WRITE_EVENTS (POLLOUT | POLLWRNORM)

struct process;
struct transfer;

/* Any of these may be null. Only `receive`, `send` and `control` may sleep. */
struct file_operations {
    const char *name; /* for /proc, of a file with no path: "pipe", or "[eventfd]" with no type */

    /*
     * The buffer is the runtime's own, and holds at most TRANSFER_LIMIT bytes. One that would block
     * gives -EAGAIN, and is called again when `changes` is woken. Without `seek`, `offset` is
     * always CURRENT_OFFSET.
     */
    int64_t (*read)(struct file *file, void *buffer, size_t size, int64_t offset);
    int64_t (*write)(struct file *file, const void *buffer, size_t size, int64_t offset);

    /* Instead of those two: each makes a whole transfer, and itself waits with file_await. */
    int64_t (*receive)(struct file *file, struct transfer *transfer);
    int64_t (*send)(struct file *file, struct transfer *transfer);

    int64_t (*seek)(struct file *file, int64_t offset, int whence);
    int64_t (*list)(struct file *file, void *buffer, size_t size);

    /* All the events that hold now. It is not used for a forwarded file: Linux is asked. */
    unsigned (*poll)(struct file *file);

    /* ioctl, but for FIOCLEX, FIONCLEX and FIONBIO. An unknown command gives -ENOTTY. */
    int64_t (*control)(struct file *file, uint32_t command, uint64_t argument);

    /* Amends what the node or Linux has said. */
    void (*status)(const struct file *file, struct stat *status);

    /* The node is dropped, or the handle closed, afterwards. */
    void (*release)(struct file *file);
};

struct file {
    const struct file_operations *operations; /* null until it is really open */
    void *object;                             /* for the operations */
    struct node *node;                        /* null if the file is forwarded */

    /* Wake it whenever an event may have come. It starts as `own_changes`, and is set only once. */
    struct wait_queue *changes;
    struct wait_queue own_changes;

    unsigned references;
    unsigned handle;
    int flags;
    mode_t type;
    int64_t offset; /* Linux keeps that of a forwarded file */
    char *path;     /* canonical; null for a stream or a pipe */

    int write_error; /* of bytes that were written behind, until the program has been told */
    bool is_read_in_order;
    bool owns_locks;    /* or it has asked for one */
    bool carries_locks; /* see files/locks.c; one of the references is for that */
    dev_t device;       /* with `inode`, 0 until file_status sets it */
    ino_t inode;
    struct interest *interests; /* of the epoll files that watch it */
};

static inline bool file_reads(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_RDONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

static inline bool file_writes(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_WRONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

/* files/files.c */

/*
 * It has one reference and a handle, and is not open until one of the next two is called. Null if
 * no handle or no memory is left, which is -ENFILE.
 */
struct file *file_create(int flags, mode_t type, const char *path);
void file_open_inside(struct file *file, struct node *node,
                      const struct file_operations *operations);

/* Once the file has a route to Linux, and a form has created its handle. It is closed with the
 * file. */
void file_open_forwarded(struct file *file, const struct file_operations *operations);

/* An open file inside, with a nameless node of its own. `type` is 0 for eventfd and its kin. */
struct file *file_create_unnamed(int flags, mode_t type, const struct file_operations *operations);

/* Whoever sleeps on a file holds it, as another thread may close its descriptor. */
struct file *file_hold(struct file *file);

/* Never sleeps. Gives Linux's result if it closed a forwarded file. */
int64_t file_drop(struct file *file);

/*
 * Before a file is open: gives it the route that the rules give a name, and tells if that leads to
 * Linux. The second is for a connection. A file that gets neither is inside.
 */
bool file_route(const struct file *file, uint64_t kind, const char *name);
void file_route_like(const struct file *file, const struct file *listener);

bool file_is_forwarded(const struct file *file);

/* The launcher's name for a forwarded file. */
uint64_t file_handle(const struct file *file);

/* The file with that handle, or null. */
struct file *file_of_handle(uint64_t handle);

int file_status(struct file *file, struct stat *status);
int file_resize(struct file *file, int64_t size);

/* Sets `device` and `inode`. False if Linux does not say. */
bool file_identify(struct file *file);

/* Corrects the paths of open files and of current folders after a rename. */
void files_follow_rename(const char *from, const char *to);

/* files/descriptors.c: all but the first five act on the current process. */

/* A table with the standard streams. */
struct descriptors *descriptors_start(void);

/* Null at the memory limit. */
struct descriptors *descriptors_fork(struct descriptors *descriptors);
struct descriptors *descriptors_share(struct descriptors *descriptors);
void descriptors_drop(struct descriptors *descriptors);

/* Null if it is not open. */
struct file *descriptors_file(struct descriptors *descriptors, uint64_t descriptor);

/* Gives the process a table of its own, or -ENOMEM, and closes what is marked close-on-exec. */
int descriptors_execute(struct process *process);

/* Null if it is not open. The first also if it was opened with O_PATH. Neither holds the file. */
struct file *descriptor_file(uint64_t descriptor);
struct file *descriptor_any_file(uint64_t descriptor);

/* The lowest free descriptor from `lowest` on, or -EMFILE. */
int descriptor_find(uint32_t lowest);

/* Takes over one reference, even if it gives -EMFILE. A null file gives -ENFILE. */
int descriptor_add(struct file *file, bool close_on_execute);

/* The same at the start, for a standard stream. */
void descriptor_place(struct file *file, unsigned stream);
int64_t descriptor_close(uint64_t descriptor);

/* Of one that is open. */
bool descriptor_closes_on_execute(uint64_t descriptor);

/* files/folder.c */

struct folder {
    unsigned references;
    mode_t creation_mask;
    char *path;
    struct folder *next;
};

struct folder *folder_start(void);

/* Null at the memory limit. */
struct folder *folder_fork(const struct folder *folder);
struct folder *folder_share(struct folder *folder);
void folder_drop(struct folder *folder);
void folders_follow_rename(const char *from, const char *to);

/* files/readiness.c */

/* Those of `events` that hold now, and any POLLERR or POLLHUP. A forwarded file costs an exit. */
unsigned file_poll(struct file *file, unsigned events);

/* Sleeps until `events` may hold. Gives 0, which is a hint, -EINTR or -ETIMEDOUT. */
int file_await(struct file *file, unsigned events, uint64_t deadline);

/* files/transfer.c */

#define FEW_PARTS 8

/* What is left of the buffers of one read or write. They have been checked, but may be unmapped. */
struct transfer {
    struct iovec *parts;
    size_t count;
    size_t size;
    int64_t offset;
    bool is_in_runtime; /* the pointers are not the program's */
    bool may_wait;
    uint64_t vector; /* the program's own array, while it still says what `parts` does */
    struct iovec *allocated;
    struct iovec few[FEW_PARTS];
};

/*
 * Each starts a transfer at CURRENT_OFFSET that may wait. `access` is what is done to the program's
 * memory: PROT_WRITE for a read. Only a vector needs transfer_end, and only after success.
 */
int transfer_of_buffer(struct transfer *transfer, uint64_t address, size_t size, int access);
int transfer_of_vector(struct transfer *transfer, uint64_t address, uint64_t count, int access);
void transfer_end(struct transfer *transfer);

/* `size` is at most the transfer's. The first two advance it, and all three give 0 or -EFAULT. */
int transfer_put(struct transfer *transfer, const void *bytes, size_t size);
int transfer_take(struct transfer *transfer, void *bytes, size_t size);
int transfer_peek(const struct transfer *transfer, void *bytes, size_t size);
void transfer_advance(struct transfer *transfer, size_t size);

/* As read and write do, with O_NONBLOCK and SIGPIPE. A null file gives -EBADF. */
int64_t file_receive(struct file *file, struct transfer *transfer);
int64_t file_send(struct file *file, struct transfer *transfer);

/* Into and from the runtime's memory. For a regular file they never sleep. */
int64_t file_read(struct file *file, void *buffer, size_t size, int64_t offset);
int64_t file_write(struct file *file, const void *buffer, size_t size, int64_t offset);

/* Holds nothing across a sleep, or between one read or write and the next. */
extern char transfer_piece[TRANSFER_LIMIT];

/* files/inside_file.c, files/outside_file.c */

extern const struct file_operations inside_operations;

/* Gives back what was read ahead of this file, by any descriptor, before it changes or is locked.
 */
void outside_settle(struct file *file);

/* files/write_behind.c */

extern struct file *file_in_run;

void write_behind_end_run(void);

/* Call it before any other request. */
static inline void write_behind_settle(void)
{
    if (file_in_run != NULL) {
        write_behind_end_run();
    }
}

/* Sends what is held of this file. Gives, once, the error of any of its writes that came late. */
int write_behind_flush(struct file *file);

/* At the sandbox's end. Gives an error that no program was told of, or 0. */
int write_behind_finish(void);

/* files/view.c */

extern struct node *root_node;

/* Returns the program's file. */
struct node *view_start(const void *program, size_t program_size);

/*
 * At the start, after view_start: the fixed node at a path, made with its ancestors if need be. For
 * a device, set its `open` and `status.st_rdev`. node_link can add names to a folder at any time.
 */
struct node *view_provide(const char *path, mode_t mode);

bool path_is_outside(const char *path);

/* Writes a number and a terminator, and returns the number's length. */
#define DECIMAL_SIZE sizeof "18446744073709551615"
size_t format_decimal(char *text, uint64_t number);

#define CPU_LIST_SIZE (AMPHIBOX_VCPU_COUNT * sizeof "15," + 1)

/* A set of vCPUs that is not empty, as a terminated line such as "0-2,5". */
void format_cpu_list(char *text, uint64_t set);

/* files/denials.c */

/* `rest` is what was still to be resolved after the canonical `path`. */
void denial_note(enum denial denial, const char *path, const char *rest);
void denials_report(void);

/* A command of this name has been executed, so the misses of a search of PATH did no harm. */
void denials_forget_search(const char *name);

/* Whether glibc looks for this in any program and does without it. `text` need not be canonical. */
bool path_is_optional(const char *text, bool is_inquiry);

/* files/resolve.c */

enum resolve_flag {
    /* Follows a link in the last place. */
    RESOLVE_FOLLOW = 1 << 0,

    /* The last name is to be made or removed: it need not exist, and the caller judges a slash. */
    RESOLVE_MISSING = 1 << 1,

    /* If the path is denied, it is --rw that is lacking. */
    RESOLVE_CHANGE = 1 << 2,

    /* An empty path means the descriptor itself. */
    RESOLVE_EMPTY = 1 << 3,

    /* The program only asks about the path. */
    RESOLVE_INQUIRY = 1 << 4,

    /* If the path is denied, it is --trust that is lacking. */
    RESOLVE_EXECUTE = 1 << 5,

    /* If the path is denied, it is --listen or --connect that is lacking. */
    RESOLVE_SOCKET = 1 << 6,

    /* For openat2: no link is followed, or none of a process's in /proc. */
    RESOLVE_NO_LINKS = 1 << 7,
    RESOLVE_PLAIN_LINKS = 1 << 8,

    /* For openat2: the path may not leave the folder, or takes it for the root. */
    RESOLVE_CONFINED = 1 << 9,
    RESOLVE_ROOTED = 1 << 10,
};

struct location {
    char path[PATH_MAX]; /* canonical; meaningless if `file` is set */
    bool exists;
    bool ends_in_slash;
    bool ends_in_dots;
    struct stat status;
    struct file *file;   /* if the location is an open file, as /dev/stdin is */
    struct node *node;   /* if it is inside and exists */
    struct node *parent; /* if it is a name inside */
    struct node made_up; /* what `node` points to in /proc */
};

static inline bool location_is_outside(const struct location *location)
{
    return location->node == NULL && location->parent == NULL;
}

/* Null for a stream or a pipe. */
static inline const char *location_path(const struct location *location)
{
    return location->file != NULL ? location->file->path : location->path;
}

/* Resolves the program's string at `address` as the *at calls do. */
int resolve(uint64_t folder, uint64_t address, unsigned flags, struct location *location);
int resolve_text(uint64_t folder, const char *text, unsigned flags, struct location *location);
int resolve_descriptor(struct file *file, struct location *location);

/* files/look.c: the target of the link there, unterminated, and its length. `target` holds
 * PATH_MAX. */
int64_t location_read_link(const struct location *location, char *target);

/* Whether the program may be told the target of this link of Linux's. It spoils the location. */
bool link_may_be_told(struct location *link, const char *target);

/* Passes on the result of a forwarded change, and notes it if a read-only grant refused it. */
int64_t change_outcome(const struct location *location, int64_t result);

/* files/open_calls.c */

int file_open(struct location *location, int flags, mode_t mode, struct file **opened);

/* files/attribute_calls.c */

/* `access` is a mask of R_OK, W_OK and X_OK. */
int location_permits(const struct location *location, int access);

/* files/name_calls.c */

/* Makes a node under a missing name inside, and puts it in the location. */
int location_create(struct location *location, mode_t mode);

#endif
