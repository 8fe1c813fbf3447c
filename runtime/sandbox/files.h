/* Descriptors, open files and paths. Errors are negated error numbers throughout. */
#ifndef AMPHIBOX_FILES_H
#define AMPHIBOX_FILES_H

#include <fcntl.h>

#include "sandbox/nodes.h"

#define CURRENT_OFFSET INT64_C(-1)
#define CURRENT_FOLDER ((uint64_t)AT_FDCWD)

struct file;

/* Buffers are the runtime's own, and hold at most TRANSFER_LIMIT bytes. */
struct file_operations {
    int64_t (*read)(struct file *file, void *buffer, size_t size, int64_t offset);
    int64_t (*write)(struct file *file, const void *buffer, size_t size, int64_t offset);
    int64_t (*seek)(struct file *file, int64_t offset, int whence);
    int64_t (*list)(struct file *file, void *buffer, size_t size);
    int64_t (*release)(struct file *file);
};

/* An open file is outside or inside from its opening to its release, whatever is done to it. */
struct file {
    const struct file_operations *operations;
    struct node *node; /* null if the file is outside */
    unsigned references;
    int flags;
    mode_t type;
    bool is_read_in_order;
    int64_t offset; /* Linux keeps that of a file outside */
    char *path;     /* canonical, in a page of its own; null for a stream or a pipe */
    ino_t inode;    /* of a file outside; 0 until it is needed */
};

static inline bool file_reads(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_RDONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

static inline bool file_writes(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_WRONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

/* descriptors.c */

void descriptors_start(void);

/* Null if it is not open. The first also if it was opened with O_PATH. */
struct file *descriptor_file(uint64_t descriptor);
struct file *descriptor_any_file(uint64_t descriptor);

/* The lowest free descriptor from `lowest` on, or -EMFILE. */
int descriptor_find(uint32_t lowest);

/* Takes over one reference. */
int descriptor_install(int descriptor, struct file *file, bool close_on_execute);

/* It has one reference, and no operations until it is really open. Null if none is left. */
struct file *file_create(int flags, mode_t type, const char *path);
int64_t file_drop(struct file *file);

/* The launcher's name for a file outside. */
uint64_t file_handle(const struct file *file);

int file_status(const struct file *file, struct stat *status);
int file_resize(struct file *file, int64_t size);

/* The first standard stream that is still open and is a terminal, or null. */
struct file *terminal_file(void);

/* Corrects the paths of open files and of the current folder after a rename. */
void files_follow_rename(const char *from, const char *to);

/* outside_file.c, inside_file.c, pipe.c */

extern const struct file_operations outside_operations;

/* Gives back what was read ahead of this file, by any descriptor, before it changes or is locked.
 */
void outside_settle(struct file *file);

void file_open_inside(struct file *file, struct node *node);
short pipe_readiness(const struct file *file);

/* transfer_calls.c */

/* Holds nothing between one read or write and the next. */
extern char transfer_piece[TRANSFER_LIMIT];

int64_t file_read_into(struct file *file, uint64_t address, size_t size, int64_t offset);

/* view.c */

extern char current_folder[PATH_MAX];
extern struct node *root_node;

/* Returns the program's file. */
struct node *view_start(const void *program, size_t program_size);

/* The trusted file at a canonical path, or null. */
struct node *view_trusted_file(const char *path);

bool path_is_outside(const char *path);

/* Writes a number and a terminator, and returns the number's length. */
#define DECIMAL_SIZE sizeof "18446744073709551615"
size_t format_decimal(char *text, uint64_t number);

/* denials.c */

/* `rest` is what was still to be resolved after the canonical `path`. */
void denial_note(enum denial denial, const char *path, const char *rest);
void denials_report(void);

/* Whether glibc looks for this in any program and does without it. `text` need not be canonical. */
bool path_is_optional(const char *text, bool is_inquiry);

/* resolve.c */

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
};

static inline bool location_is_outside(const struct location *location)
{
    return location->node == NULL && location->parent == NULL;
}

/* Resolves the program's string at `address` as the *at calls do. */
int resolve(uint64_t folder, uint64_t address, unsigned flags, struct location *location);
int resolve_descriptor(struct file *file, struct location *location);

/* The target of the link there, unterminated, and its length. `target` holds PATH_MAX. */
int64_t location_read_link(const struct location *location, char *target);

/* Passes on the result of a forwarded change, and notes it if a read-only grant refused it. */
int64_t change_outcome(const struct location *location, int64_t result);

/* open_calls.c */

int file_open(struct location *location, int flags, mode_t mode, struct file **opened);

/* attribute_calls.c */

/* `access` is a mask of R_OK, W_OK and X_OK. */
int location_permits(const struct location *location, int access);

/* name_calls.c */

/* Makes a node under a missing name inside, and puts it in the location. */
int location_create(struct location *location, mode_t mode);

#endif
