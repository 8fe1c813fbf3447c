/*
 * Secure folders in the sandbox's view. The code is in secure/. A node there is a cached copy of an
 * inode of the engine, and is called stored. Errors are negated error numbers, and nothing sleeps.
 */
#ifndef AMPHIBOX_SECURE_FOLDERS_H
#define AMPHIBOX_SECURE_FOLDERS_H

#include <sys/statfs.h>

#include "sandbox/files.h"

/* secure/mounts.c */

/* Call it first. It needs only the manifest. */
void secure_folders_find(void);

bool secure_folders_exist(void);

/* In place of a run: gives evidence that shows each folder's identity and counter. */
_Noreturn void secure_folders_attest(void);

/* After view_start. It ends the sandbox, with the reason, if a folder cannot be opened. */
void secure_folders_start(void);

/* The second ends the sandbox, with the reason, if something that was written is lost. */
void secure_folders_commit(void);
void secure_folders_end(void);

/* Brings the next commit forward to the scheduler's next turn. */
void secure_folders_hurry(void);

/* Commits the node's whole folder. */
int stored_commit(const struct node *node);

/* Ends the sandbox, for an error that no call can report. */
_Noreturn void stored_abandon(const struct node *node, int error);

int stored_describe_system(const struct node *node, struct statfs *system);

/* secure/names.c: as their namesakes in nodes.h. */

int stored_lookup(struct node *folder, const char *name, size_t length, struct node **found);
int stored_create(struct node *folder, const char *name, mode_t mode, const char *target,
                  struct node **made);
int stored_link(struct node *folder, const char *name, size_t length, struct node *node);
int stored_unlink(struct node *folder, const char *name);
int stored_rename(struct node *from, const char *old_name, struct node *to, const char *new_name);

/* secure/cache.c */

/* Stores the mode, owner and times of `status`. If it cannot, the node keeps those that it had. */
int stored_set_status(struct node *node, const struct stat *status);

/* Of one with no name that is not open, just before it is freed. */
void stored_release(struct node *node);

/* secure/stored_file.c */

extern const struct file_operations stored_operations;

/* These two pass mappings by. */
int64_t stored_read(struct node *node, void *buffer, size_t size, uint64_t offset);
int64_t stored_write(struct node *node, const void *buffer, size_t size, uint64_t offset);

int stored_resize(struct node *node, uint64_t size);

/* As fallocate. */
int stored_allocate(struct file *file, int mode, uint64_t start, uint64_t end);

#endif
