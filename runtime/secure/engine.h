/*
 * What the engine's parts share with each other and with the owner's tool.
 *
 * Work goes in steps of bounded size. step_begin starts one, and every block that it touches stays
 * in the cache until the next. A step that changes something first calls step_prepare, after which
 * it cannot run out of space. The state is whole between steps, and is committed only there.
 * False or null from a function here means tampering or a failed disk.
 */
#ifndef AMPHIBOX_SECURE_ENGINE_H
#define AMPHIBOX_SECURE_ENGINE_H

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "secure/cipher.h"

/* More than any step takes: a rename changes paths to five inodes and along three chains. */
#define STEP_BLOCKS UINT64_C(80)

#define BUCKET_BITS 10

/* A cached block's parent is cached too, and a dirty block's parent is dirty. */
struct block {
    union {
        uint8_t bytes[SECURE_BLOCK_SIZE];
        struct pointer pointers[FANOUT];
        struct inode inodes[INODES_PER_BLOCK];
        struct slot slots[SLOTS_PER_BLOCK];
    };
    struct pointer *pointer; /* in its parent or in the state; null if the place is vacant */
    struct block *parent;
    struct block *next_in_bucket;
    uint64_t step;
    uint32_t children;
    uint32_t dirty_children;
    bool is_dirty;
    bool was_used;
};

struct secure {
    struct secure_host host; /* the owner's has no counter */
    struct cipher cipher;
    struct state state;
    struct epoch epoch;
    uint8_t key[SECURE_KEY_SIZE];
    uint8_t label[SECURE_KEY_SIZE];
    struct key_source key_source;
    uint64_t keys_drawn;
    bool has_changes;
    bool is_broken;

    struct free_list ready; /* the part of `giving` that the last commit left */
    struct free_page top;   /* of `taking`; its count is 0 until it is read */
    struct free_page freed; /* not yet in `giving` */

    uint64_t next_read_inode, next_read_offset;

    union {
        uint8_t blocks[SECURE_BATCH_BLOCKS][SECURE_BLOCK_SIZE];
        struct head heads[HEAD_SLOTS];
    } staging;

    uint64_t step;
    size_t block_count, dirty_count, clock_hand;
    struct block *buckets[1U << BUCKET_BITS];
    struct block blocks[];
};

/* An inode in the cache, for the length of a step. */
struct held {
    uint64_t number;
    struct inode *inode;
    struct block *block;
};

static inline uint64_t lesser(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static inline uint64_t blocks_for(uint64_t size)
{
    return (size + SECURE_BLOCK_SIZE - 1) / SECURE_BLOCK_SIZE;
}

static inline uint64_t open_version(const struct secure *folder)
{
    return folder->state.sequence + 1;
}

/* Ends a change that cannot be finished. */
static inline int step_abandon(struct secure *folder)
{
    folder->is_broken = true;
    return -EIO;
}

static inline void step_begin(struct secure *folder)
{
    folder->step++;
}

/* blocks.c */

bool block_is_in_use(const struct secure *folder, uint64_t address);
void block_seal(struct secure *folder, struct pointer *pointer, void *bytes);
bool block_open(const struct secure *folder, struct pointer *pointer, void *bytes);
bool block_read(const struct secure *folder, struct pointer *pointer, void *bytes);

/* -ENOSPC may be tried again. Any other error breaks the folder. */
int block_write(struct secure *folder, uint64_t first, size_t count, const void *bytes);

/* cache.c: `parent` is the block that holds `pointer`, or null for the state. */

/* It may read up to `run` blocks, whose pointers follow this one. */
struct block *cache_get(struct secure *folder, struct block *parent, struct pointer *pointer,
                        size_t run);

/* A dirty block, for a hole or for a leaf that will be overwritten whole. */
struct block *cache_replace(struct secure *folder, struct block *parent, struct pointer *pointer);

/* Puts a new node between the pointer and its block. */
bool cache_interpose(struct secure *folder, struct block *parent, struct pointer *pointer);

bool cache_change(struct secure *folder, struct block *block);
bool cache_free(struct secure *folder, struct block *parent, struct pointer *pointer);
int cache_flush(struct secure *folder);

/* space.c */

bool space_take(struct secure *folder, uint64_t *address);
bool space_give(struct secure *folder, uint64_t address);
int space_write_freed(struct secure *folder);

/* A step that leaves no more blocks in use than it found may draw on the reserve. */
int step_prepare(struct secure *folder, bool grows);

/* tree.c: `holder` is the block that holds `tree`, or null for the state. */

/* How many leaves from `index` on are surely holes: 0 if that leaf exists. */
bool tree_gap(struct secure *folder, struct block *holder, struct tree *tree, uint64_t index,
              uint64_t *gap);

/* These two need the leaf to exist. */
struct block *tree_read(struct secure *folder, struct block *holder, struct tree *tree,
                        uint64_t index, size_t run);
bool tree_prune(struct secure *folder, struct block *holder, struct tree *tree, uint64_t index);

struct block *tree_change(struct secure *folder, struct block *holder, struct tree *tree,
                          uint64_t index, bool is_overwritten);

/* inodes.c */

bool inode_find(struct secure *folder, uint64_t number, struct held *held); /* a free one too */
bool inode_hold(struct secure *folder, uint64_t number, struct held *held);
bool inode_touch(struct secure *folder, struct held held, bool is_modified);

/* It has no name yet. */
bool inode_create(struct secure *folder, const struct secure_attributes *values, struct held *held);
bool inode_set_links(struct secure *folder, struct held held, uint32_t links);

/* content.c */

/* Frees the blocks that the inode `state.trimming` still has to lose. */
int content_trim(struct secure *folder);

/* Makes those leaves holes at once, and then frees them. The inode's block must be dirty. */
int content_drop(struct secure *folder, struct held held, uint64_t index, uint64_t end);

/* entries.c: the name of a folder's slot. */

bool entry_name_is_valid(const char *text, size_t length);

/* `*slot` is null if there is none. */
bool entry_find(struct secure *folder, struct held parent, struct secure_name name,
                struct slot **slot);

/* Adds the name, or points it at another inode. */
bool entry_set(struct secure *folder, struct held parent, struct secure_name name,
               struct held child);
bool entry_remove(struct secure *folder, struct held parent, struct secure_name name);

/* commit.c */

void engine_start(struct secure *folder, size_t size, const struct secure_host *host);
void head_tag(const struct head *head, uint8_t *tag);
bool head_open(const struct secure *folder, struct head *head, const uint8_t *key);

/* Takes up a state, if the file is long enough for it. It writes nothing. */
enum secure_refusal engine_adopt(struct secure *folder, const struct state *state);

#endif
