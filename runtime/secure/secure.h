/*
 * The engine of secure folders: an encrypted, copy-on-write file system under a hash tree, whose
 * root is tied to a monotonic counter. docs/secure-format.md has the formats and the protocol.
 *
 * It has no globals, and needs only BearSSL, memcpy, memset, memcmp, strlen. BearSSL uses vector
 * registers and a stack canary, so any function here may. Calls on one folder must not overlap.
 */
#ifndef AMPHIBOX_SECURE_H
#define AMPHIBOX_SECURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All that Linux sees of a folder. The SHA-256 of the first file is the folder's identity. */
#define SECURE_IDENTITY_FILE "identity"
#define SECURE_RELEASE_FILE "release"
#define SECURE_BLOCKS_FILE "blocks"

#define SECURE_IDENTITY_FILE_SIZE 120
#define SECURE_RELEASE_FILE_SIZE 768

#define SECURE_BLOCK_SIZE 4096
#define SECURE_BATCH_BLOCKS 32 /* the most that one call of `read` or `write` moves */
#define SECURE_KEY_SIZE 32     /* of secrets, labels and digests */
#define SECURE_TAG_SIZE 16
#define SECURE_PUBLIC_KEY_SIZE 65 /* a point of P-256, uncompressed */

#define SECURE_ROOT 1 /* the top folder's inode */
#define SECURE_NAME_LIMIT 255
#define SECURE_SIZE_LIMIT (UINT64_C(1) << 42)
#define SECURE_LEAST_MEMORY ((size_t)768 << 10)

struct secure;

struct secure_time {
    int64_t seconds;
    int64_t nanoseconds;
};

struct secure_counter {
    uint64_t value;
    uint8_t tag[SECURE_TAG_SIZE]; /* zero if the machine has no such counter */
};

enum secure_command {
    SECURE_COUNTER_READ,    /* fills in the counter */
    SECURE_COUNTER_CLAIM,   /* the same, and makes the caller its one holder */
    SECURE_COUNTER_ADVANCE, /* takes the tag, and fills in what the TPM then holds */
    SECURE_COUNTER_FORGET,
};

/* Results are 0 or a negated error number. `random`, `now` and `counter` are trusted. */
struct secure_host {
    void *context;

    /* On the file of blocks, and in blocks. A short transfer is an error. */
    int (*read)(void *context, uint64_t first, size_t count, void *bytes);
    int (*write)(void *context, uint64_t first, size_t count, const void *bytes);
    int (*sync)(void *context);

    /* Takes disk space for unused blocks at the file's end, by fallocate or by writing zeros. */
    int (*grow)(void *context, uint64_t first, size_t count);

    void (*random)(void *context, void *bytes, size_t size);
    struct secure_time (*now)(void *context);

    /*
     * On the shared counter with that secret label. It returns once the TPM has the result. A claim
     * gives -EBUSY if there is another holder, and -ENOSPC if the machine has no counter left.
     */
    int (*counter)(void *context, enum secure_command command, const uint8_t *label,
                   struct secure_counter *counter);
};

enum secure_refusal {
    SECURE_ACCEPTED,
    SECURE_NO_RELEASE,
    SECURE_BAD_RELEASE,
    SECURE_UNKNOWN_VERSION,
    SECURE_OTHER_FOLDER,
    SECURE_OTHER_SANDBOX,
    SECURE_COUNTER_FAILED,
    SECURE_IN_USE,
    SECURE_NO_COUNTER_LEFT,
    SECURE_COUNTER_ABSENT,
    SECURE_FLOOR_MOVED,
    SECURE_RELEASE_OUTDATED,
    SECURE_RETIRED,
    SECURE_ROLLED_BACK,
    SECURE_OTHER_STATE,
    SECURE_TRUNCATED,
    SECURE_DAMAGED,
    SECURE_UNWRITABLE,
    SECURE_MISPLACED_HEAD,
    SECURE_FORGET_OUTDATED,
    SECURE_FORGOTTEN, /* no failure: the release asked to free the counter, and that is done */
};

/* refusals.c, which needs nothing else. Any number gives a sentence about "the folder". */
const char *secure_refusal_text(uint64_t refusal);

/* What a sandbox has when it starts. */
struct secure_credentials {
    uint8_t identity[SECURE_KEY_SIZE]; /* from the measurement */
    uint8_t seed[SECURE_KEY_SIZE];     /* a secret that only this measurement gets */
    const void *release;               /* the file, in private memory */
    size_t release_size;               /* 0 if there is none */
};

/* The key that evidence shows, and to which a release is wrapped. */
void secure_public_key(const uint8_t *seed, uint8_t *public_key);

/*
 * The label of the counter that evidence shows. Whoever knows a label can give its counter any tag.
 * So without a release it is a secret of this sandbox's, which nobody claims: it reads as the
 * floor.
 */
void secure_counter_label(const struct secure_credentials *credentials, uint8_t *label);

/*
 * Checks the release, claims the counter and finds the state that the counter names. `folder` is
 * memory aligned to 16 bytes, of at least SECURE_LEAST_MEMORY; what is more becomes cache. The
 * engine takes no other memory, and there is nothing to close but a last secure_commit.
 */
enum secure_refusal secure_open(struct secure *folder, size_t size, const struct secure_host *host,
                                const struct secure_credentials *credentials);

/*
 * The calls below give a negated error number as Linux's would, but check no permission. -EIO means
 * tampering or a failed disk. After a block that cannot be read, every later call gives -EIO, and
 * the disk keeps the last commit. -ENOSPC leaves all as it was, except in secure_reserve. Any
 * change may commit earlier ones.
 */

/* Makes every change so far durable and proof against rollback. Free if there is none. */
int secure_commit(struct secure *folder);

bool secure_has_changes(const struct secure *folder);

struct secure_attributes {
    uint32_t mode; /* with the type */
    uint32_t links;
    uint32_t user;
    uint32_t group;
    uint64_t size;
    uint64_t blocks;
    uint64_t parent; /* of a folder; the root is its own */
    struct secure_time accessed, modified, changed;
};

enum secure_field {
    SECURE_SET_MODE = 1,
    SECURE_SET_USER = 2,
    SECURE_SET_GROUP = 4,
    SECURE_SET_ACCESSED = 8,
    SECURE_SET_MODIFIED = 16,
};

int secure_get_attributes(struct secure *folder, uint64_t inode, struct secure_attributes *result);
int secure_set_attributes(struct secure *folder, uint64_t inode, unsigned fields,
                          const struct secure_attributes *values);

/* One component, neither "." nor "..", in the folder with the inode `parent`. */
struct secure_name {
    uint64_t parent;
    const char *text;
    size_t length;
};

/* Gives the inode. */
int64_t secure_lookup(struct secure *folder, struct secure_name name);

/*
 * Gives a new inode, with the mode, user and group of `values`. With a null `name.text` it has no
 * name yet. `target` is that of a symbolic link, which secure_read gives back.
 */
int64_t secure_create(struct secure *folder, struct secure_name name,
                      const struct secure_attributes *values, const char *target, size_t length);

int secure_link(struct secure *folder, struct secure_name name, uint64_t inode);

/* Gives the inode that lost the name. It stays usable until secure_collect. */
int64_t secure_unlink(struct secure *folder, struct secure_name name, bool expects_folder);

enum secure_renaming {
    SECURE_REPLACE,
    SECURE_NO_REPLACE,
    SECURE_EXCHANGE,
};

/* Gives the inode that was replaced, as secure_unlink does, or 0. */
int64_t secure_rename(struct secure *folder, struct secure_name from, struct secure_name to,
                      enum secure_renaming how);

/* Frees the inode if it has no name. Call it once nothing has it open; secure_open does too. */
int secure_collect(struct secure *folder, uint64_t inode);

struct secure_entry {
    uint64_t inode;
    uint32_t type; /* the S_IFMT part of its mode */
    uint32_t length;
    char name[SECURE_NAME_LIMIT + 1];
};

/*
 * Gives 1 and the first entry at or after `*position`, which starts at 0 and is moved past it, or 0
 * at the end. An entry keeps its position, which is below 2^31. There is no "." and no "..".
 */
int secure_list(struct secure *folder, uint64_t inode, uint64_t *position,
                struct secure_entry *entry);

/* These two give the count, which is short at the end of the file or of the disk. */
int64_t secure_read(struct secure *folder, uint64_t inode, void *bytes, size_t size,
                    uint64_t offset);
int64_t secure_write(struct secure *folder, uint64_t inode, const void *bytes, size_t size,
                     uint64_t offset);

int secure_truncate(struct secure *folder, uint64_t inode, uint64_t size);

/*
 * As fallocate does, keeping the size: gives a range its blocks, or makes it a hole. A hole is made
 * whole or not at all. After -ENOSPC or a cut, a part of a reservation may stay; no byte changes.
 */
int secure_reserve(struct secure *folder, uint64_t inode, uint64_t start, uint64_t end);
int secure_punch(struct secure *folder, uint64_t inode, uint64_t start, uint64_t end);

/* As SEEK_DATA and SEEK_HOLE. */
int64_t secure_seek(struct secure *folder, uint64_t inode, uint64_t offset, bool wants_data);

struct secure_usage {
    uint64_t blocks; /* the length of the file of blocks */
    uint64_t free_blocks;
};

struct secure_usage secure_usage(const struct secure *folder);

#endif
