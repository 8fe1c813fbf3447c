/* The file system that lives in the sandbox's memory. Linux sees none of it. */
#ifndef AMPHIBOX_NODES_H
#define AMPHIBOX_NODES_H

#include <limits.h>
#include <linux/limits.h>
#include <sys/stat.h>

#include "sandbox/machine.h"
#include "sandbox/memory/content.h"

/* Linux gives no file system this device number. Secure folders have those just above it. */
#define PRIVATE_DEVICE 0xffffffffff
#define SECTOR_SIZE 512

/* Linux's Documentation/admin-guide/devices.txt. */
#define DEVICE(major, minor) ((major) << 8 | (minor))

struct file;
struct mount;

enum role {
    ROLE_PLAIN,
    ROLE_GRANT, /* only a name in a listing: its path leads outside */
    ROLE_PROC,  /* /proc, and what is made up in it */
    ROLE_NULL,
    ROLE_ZERO,
    ROLE_FULL,
    ROLE_RANDOM,
    ROLE_TERMINAL,
};

struct entry {
    struct entry *next, *previous; /* the first's `previous` is the last */
    struct entry *next_in_bucket;
    struct node *folder;
    struct node *node;
    int64_t position; /* rises along the list, so that a listing survives removals */
    char name[];
};

struct node {
    struct stat status;
    enum role role;
    bool fixed;       /* part of the view: it cannot be removed, moved or changed */
    bool sealed;      /* a folder that takes no new name */
    bool measured;    /* the manifest says all about it: its bytes, its target or its listing */
    bool awaits_name; /* made by O_TMPFILE, and it may be given its first */
    unsigned open_count;
    const char *fixed_bytes; /* in the loaded image; null if the bytes are in `content` */
    struct content content;
    struct entry *entries;
    void *object; /* a FIFO's pipe, a bound socket or a device's own */

    /* Of a device with operations of its own: it calls file_open_inside, and may sleep. */
    int (*open)(struct file *file, struct node *node);

    struct {
        const char *facts; /* their record in the manifest */
        uint64_t number;
        bool is_fetched; /* `content` is a verified copy */
        struct node *next_fetched;
    } trusted;

    struct {
        struct mount *mount; /* null unless the node is in a secure folder */
        struct node *next_cached;
        bool is_watched; /* inotify knows it by its address, so it stays in the cache */
    } stored;
};

static inline bool node_is_stored(const struct node *node)
{
    return node != NULL && node->stored.mount != NULL;
}

/* nodes.c: errors are negated error numbers. */

/* It has no name yet. Null at the memory limit. */
struct node *node_create(mode_t mode);

/* Frees the node if it has no name and is not open. */
void node_collect(struct node *node);

/* Keeps a node as an open file does. */
static inline struct node *node_hold(struct node *node)
{
    node->open_count++;
    return node;
}

static inline void node_drop(struct node *node)
{
    node->open_count--;
    node_collect(node);
}

/* The first knows nothing of secure folders. The second leaves null if it gives an error. */
struct node *node_find(struct node *folder, const char *name, size_t length);
int node_lookup(struct node *folder, const char *name, size_t length, struct node **found);

/*
 * Makes a node in a folder's file system. With no name, the caller must hold or collect it.
 * `target` is that of a link, and else null.
 */
int node_create_in(struct node *folder, const char *name, mode_t mode, const char *target,
                   struct node **made);
int node_link(struct node *folder, const char *name, size_t length, struct node *node);

/* These two need the first name to exist. Renaming replaces what has the second. */
int node_unlink(struct node *folder, const char *name);
int node_rename(struct node *from, const char *old_name, struct node *to, const char *new_name);

/* Takes the mode, owner and times. */
int node_set_status(struct node *node, const struct stat *status);

/* Root owns everything. */
bool node_is_owned(const struct node *node);

/* `access` is a mask of R_OK, W_OK and X_OK. */
int node_permits(const struct node *node, int access);

/* A page of a measured file that has been fetched. `offset` is aligned, and within the file. */
const char *node_page(struct node *node, uint64_t offset);

/* These two are not for a node in a secure folder. */
size_t node_read(struct node *node, void *buffer, size_t size, uint64_t offset);
int64_t node_write(struct node *node, const void *buffer, size_t size, uint64_t offset);

int node_resize(struct node *node, uint64_t size);

/* As fallocate does: gives a range its memory, or makes it a hole. */
int node_reserve(struct node *node, uint64_t start, uint64_t end, bool extends);
int node_punch(struct node *node, uint64_t start, uint64_t end);

/* trusted.c */

/*
 * Call it before a file's content is used, which then stays while `open_count` is above 0. It ends
 * the sandbox if that is not what was measured, and gives -ENOMEM if there is no room for it.
 */
__attribute__((warn_unused_result)) int trusted_fetch(struct node *node);

#endif
