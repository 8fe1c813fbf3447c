/* Version 1 of what is stored. Numbers are little-endian. docs/secure-format.md explains it. */
#ifndef AMPHIBOX_SECURE_FORMAT_H
#define AMPHIBOX_SECURE_FORMAT_H

#include "secure/secure.h"

#define SECURE_VERSION 1
#define IDENTITY_MAGIC "amphibox folder"
#define RELEASE_MAGIC "amphibox permit"
#define HEAD_MAGIC "amphibox blocks"

#define HEAD_SLOTS 2 /* the first blocks; a state's slot is its sequence number modulo this */
#define NONCE_SIZE 12
#define SIGNATURE_SIZE 64

#define FANOUT_BITS 6
#define FANOUT (1U << FANOUT_BITS)
#define HEIGHT_LIMIT 5
#define LEAF_LIMIT (UINT64_C(1) << (FANOUT_BITS * HEIGHT_LIMIT))

/* A folder has its name and its own ".", and the ".." of each folder in it. */
#define EMPTY_FOLDER_LINKS 2

struct stamp {
    char magic[16];
    uint64_t version;
};

/* Each block has a key of its own, which is never used again. */
struct pointer {
    uint64_t address; /* 0 for a hole */
    uint64_t version; /* the sequence number of the state that wrote it */
    uint8_t key[SECURE_KEY_SIZE];
    uint8_t tag[SECURE_TAG_SIZE];
};

/* A sparse array of blocks. At height 0 the root is the only leaf. */
struct tree {
    struct pointer root;
    uint32_t height;
    uint32_t leaves;
};

/* A stack of pages of free addresses. It ends where `count` does, whatever the last page names. */
struct free_list {
    struct pointer top;
    uint64_t count;
};

#define FREE_PAGE_ADDRESSES 503

struct free_page {
    struct pointer next;
    uint64_t count;
    uint64_t addresses[FREE_PAGE_ADDRESSES];
};

struct inode {
    struct tree content;
    uint32_t mode; /* 0 if it is free */
    uint32_t links;
    uint32_t user;
    uint32_t group;
    uint64_t size;
    struct secure_time accessed, modified, changed;
    uint64_t next, previous; /* among the free inodes, or those without a name */

    /* Of a folder. */
    uint64_t parent;
    uint32_t slot_count;
    uint32_t free_slot;
    uint32_t entry_count;

    /* While the state is `trimming` this file: the leaves that count as holes, and must go. */
    uint32_t trim_start, trim_end;
    uint32_t unused;
};

/*
 * A folder is an array of slots, numbered from 1. Each is also one bucket of a table that grows by
 * linear hashing, so a new slot splits one chain and no entry ever moves.
 */
struct slot {
    uint64_t inode; /* 0 if it is free */
    uint32_t type;
    uint32_t hash;
    uint32_t next; /* in its chain, or among the free slots */
    uint32_t bucket;
    uint8_t length;
    char name[SECURE_NAME_LIMIT];
};

#define INODES_PER_BLOCK (SECURE_BLOCK_SIZE / sizeof(struct inode))
#define SLOTS_PER_BLOCK (SECURE_BLOCK_SIZE / sizeof(struct slot))

struct state {
    uint64_t sequence;
    uint64_t counter_value;
    uint64_t length;   /* of the file, in blocks */
    uint64_t used_end; /* no block from here on has been used yet */
    struct tree inodes;
    uint64_t inode_end;
    uint64_t first_free_inode;
    uint64_t first_orphan;
    uint64_t trimming; /* a file that still has blocks to lose */
    struct free_list taking, giving;
    uint64_t taken; /* from the top page of `taking` */
    uint8_t name_salt[SECURE_KEY_SIZE];
};

/* Names the key of the heads. Each release has its own, and serial 0 is the owner's packing. */
struct epoch {
    uint64_t serial;
    uint8_t salt[SECURE_KEY_SIZE];
};

struct head {
    struct stamp stamp;
    struct epoch epoch;
    uint8_t nonce[NONCE_SIZE];
    uint8_t unused[4];
    struct state state; /* encrypted from here to the tag */
    uint8_t padding[3680];
    uint8_t tag[SECURE_TAG_SIZE];
};

struct identity {
    struct stamp stamp;
    uint8_t random[24];
    uint8_t owner[SECURE_PUBLIC_KEY_SIZE];
    uint8_t unused[7];
};

enum purpose {
    PURPOSE_RUN = 1,
    PURPOSE_FORGET = 2,
};

struct terms {
    uint64_t purpose;
    uint8_t key[SECURE_KEY_SIZE];
    uint8_t label[SECURE_KEY_SIZE];
    struct secure_counter expected; /* the first start needs the counter to hold this */
    uint8_t base_tag[SECURE_TAG_SIZE];
    struct state base; /* what the head with that tag holds */
};

struct release {
    struct stamp stamp;
    struct identity identity;
    struct epoch epoch;
    uint8_t ephemeral[SECURE_PUBLIC_KEY_SIZE];
    uint8_t unused[7];
    struct terms terms; /* encrypted */
    uint8_t tag[SECURE_TAG_SIZE];
    uint8_t signature[SIGNATURE_SIZE];
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the structures are stored as they are");
_Static_assert(sizeof(struct pointer) * FANOUT == SECURE_BLOCK_SIZE, "a node fills a block");
_Static_assert(LEAF_LIMIT == SECURE_SIZE_LIMIT / SECURE_BLOCK_SIZE, "a tree holds any file");
_Static_assert(sizeof(struct free_page) == SECURE_BLOCK_SIZE, "a page fills a block");
_Static_assert(sizeof(struct inode) == 192, "stored");
_Static_assert(sizeof(struct slot) == 280, "stored");
_Static_assert(sizeof(struct state) == 320, "stored");
_Static_assert(sizeof(struct head) == SECURE_BLOCK_SIZE, "a head fills a block");
_Static_assert(sizeof(struct identity) == SECURE_IDENTITY_FILE_SIZE, "stored");
_Static_assert(sizeof(struct release) == SECURE_RELEASE_FILE_SIZE, "stored");

#endif
