/* What only the files of this folder share. */
#ifndef AMPHIBOX_SECURE_INTERNAL_H
#define AMPHIBOX_SECURE_INTERNAL_H

#include "sandbox/bearssl.h"
#include "sandbox/secure_folders.h"
#include "secure/secure.h"

struct mount {
    const char *path; /* in Linux */
    unsigned number;  /* in the manifest's order */
    struct secure *engine;
    struct secure_host host;
    struct file *blocks; /* no descriptor names it; null if Linux has none */
};

static inline int64_t engine_leave(int64_t result)
{
    bearssl_leave();
    return result;
}

#define ENGINE(call) (bearssl_enter(), engine_leave(call))

static inline struct secure *engine_of(const struct node *node)
{
    return node->stored.mount->engine;
}

/* backing.c */

/* Opens the file of blocks, and fills in `host`. */
void backing_start(struct mount *mount);

/* `release` holds SECURE_RELEASE_FILE_SIZE bytes. Gives their number, or 0 if there is no file. */
size_t backing_read_release(const struct mount *mount, void *release);

/* cache.c */

/* Turns a folder of the view into the mount's top folder. */
int cache_adopt_root(struct mount *mount, struct node *root);

/* The node of an inode. Unless it is held, it lasts only until the call returns or sleeps. */
int cache_node(struct mount *mount, uint64_t inode, struct node **node);

/* Call it after the engine has changed the inode. It also sees to a commit. */
int cache_update(struct node *node);

/* The engine's attributes for the mode, owner and times of `status`. */
struct secure_attributes attributes_of(const struct stat *status);

/* mounts.c */

void commit_later(void);

#endif
