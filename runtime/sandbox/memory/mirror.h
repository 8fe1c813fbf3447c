/* A mapped file of a grant or a secure folder. */
#ifndef AMPHIBOX_MIRROR_H
#define AMPHIBOX_MIRROR_H

#include "sandbox/files.h"
#include "sandbox/forward.h"
#include "sandbox/memory/internal.h"

struct mirror {
    struct mirror *next;
    struct node *node; /* its device, inode and size are the file's */
    struct file *reader;
    struct file *writer; /* null until a mapping may write */
    bool is_dirty;       /* still, after a write-back that a secure folder refused */
    int error;           /* of a write-back, until a call has reported it */
};

static inline uint64_t mirror_size(const struct mirror *mirror)
{
    return (uint64_t)mirror->node->status.st_size;
}

/* mirror_pages.c */

/* Call it before a mirror is made. False at the memory limit. */
bool mirrors_prepare(void);

/* Fills the holes around an offset, that page first, and adds to `total` what it has taken. */
enum fault mirror_read_window(struct mirror *mirror, uint64_t offset, uint64_t *total);

/* Reads again what the mirror holds of any range. */
void mirror_refresh(struct mirror *mirror, uint64_t start, uint64_t end);

/* Forgets everything from `size` on, dirty or not. */
void mirror_cut(struct mirror *mirror, uint64_t size);

/* Each follows the file's size: as Linux has reported it, or as it now does. */
void mirror_set_size(struct mirror *mirror, off_t reported);
void mirror_check_size(struct mirror *mirror);

#endif
