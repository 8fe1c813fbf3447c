/*
 * The cache of plain blocks. A block is found by where its pointer lies in memory, which does not
 * change when the block moves on the disk.
 */
#include "secure/engine.h"

/* Knuth's multiplicative hashing: 2^64 divided by the golden ratio. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static struct block **bucket_of(struct secure *folder, const struct pointer *pointer)
{
    return &folder->buckets[(uintptr_t)pointer * HASH_MULTIPLIER >> (64 - BUCKET_BITS)];
}

static struct block *find(struct secure *folder, const struct pointer *pointer)
{
    struct block *block = *bucket_of(folder, pointer);

    while (block != NULL && block->pointer != pointer) {
        block = block->next_in_bucket;
    }
    return block;
}

static void attach(struct secure *folder, struct block *block, struct block *parent,
                   struct pointer *pointer)
{
    struct block **bucket = bucket_of(folder, pointer);

    block->pointer = pointer;
    block->parent = parent;
    block->next_in_bucket = *bucket;
    *bucket = block;
    if (parent != NULL) {
        parent->children++;
        parent->dirty_children += block->is_dirty;
    }
}

static void detach(struct secure *folder, struct block *block)
{
    struct block **link = bucket_of(folder, block->pointer);

    while (*link != block) {
        link = &(*link)->next_in_bucket;
    }
    *link = block->next_in_bucket;
    block->pointer = NULL;
    if (block->parent != NULL) {
        block->parent->children--;
        block->parent->dirty_children -= block->is_dirty;
    }
}

static void set_dirty(struct secure *folder, struct block *block, bool is_dirty)
{
    int change = (int)is_dirty - (int)block->is_dirty;

    block->is_dirty = is_dirty;
    folder->dirty_count += change;
    if (block->parent != NULL) {
        block->parent->dirty_children += change;
    }
}

static struct block *use(const struct secure *folder, struct block *block)
{
    block->step = folder->step;
    block->was_used = true;
    return block;
}

/* The clock algorithm: a first turn may do no more than take away second chances. */
static struct block *vacate(struct secure *folder)
{
    for (size_t tried = 0; tried < 2 * folder->block_count; tried++) {
        struct block *block = &folder->blocks[folder->clock_hand];

        folder->clock_hand = (folder->clock_hand + 1) % folder->block_count;
        if (block->pointer == NULL) {
            return block;
        }
        if (block->is_dirty || block->children > 0 || block->step == folder->step) {
            continue;
        }
        if (!block->was_used) {
            detach(folder, block);
            return block;
        }
        block->was_used = false;
    }
    return NULL;
}

static struct block *admit(struct secure *folder, struct block *parent, struct pointer *pointer,
                           const void *sealed)
{
    struct block *block = vacate(folder);

    if (block == NULL) {
        return NULL;
    }
    memcpy(block->bytes, sealed, SECURE_BLOCK_SIZE);
    if (!block_open(folder, pointer, block->bytes)) {
        return NULL;
    }
    attach(folder, block, parent, pointer);
    return use(folder, block);
}

struct block *cache_get(struct secure *folder, struct block *parent, struct pointer *pointer,
                        size_t run)
{
    struct block *block = find(folder, pointer);
    size_t count = 1;

    if (block != NULL) {
        return use(folder, block);
    }
    while (count < lesser(run, SECURE_BATCH_BLOCKS) &&
           pointer[count].address == pointer->address + count &&
           find(folder, &pointer[count]) == NULL) {
        count++;
    }
    if (block_is_in_use(folder, pointer->address) &&
        folder->host.read(folder->host.context, pointer->address, count, &folder->staging) == 0) {
        block = admit(folder, parent, pointer, folder->staging.blocks[0]);
    }

    /*
     * Linux can fail any one read. Many programs take an error for an absent name or for the end of
     * a file, and what they made of that must never be committed.
     */
    if (block == NULL) {
        step_abandon(folder);
        return NULL;
    }

    /* Damage in a block that nobody has asked for yet is found when somebody does. */
    for (size_t index = 1; index < count; index++) {
        admit(folder, parent, &pointer[index], folder->staging.blocks[index]);
    }
    return block;
}

/* No block of the committed state is ever overwritten: its first change moves it. */
bool cache_change(struct secure *folder, struct block *block)
{
    folder->has_changes = true;
    for (; block != NULL && !block->is_dirty; block = block->parent) {
        struct pointer *pointer = block->pointer;

        if (pointer->address == 0 || pointer->version != open_version(folder)) {
            if ((pointer->address != 0 && !space_give(folder, pointer->address)) ||
                !space_take(folder, &pointer->address)) {
                return false;
            }
            pointer->version = open_version(folder);
        }
        set_dirty(folder, block, true);
    }
    return true;
}

struct block *cache_replace(struct secure *folder, struct block *parent, struct pointer *pointer)
{
    struct block *block = find(folder, pointer);

    if (block == NULL) {
        block = vacate(folder);
        if (block == NULL) {
            return NULL;
        }
        memset(block->bytes, 0, SECURE_BLOCK_SIZE);
        attach(folder, block, parent, pointer);
    }
    return cache_change(folder, block) ? use(folder, block) : NULL;
}

bool cache_interpose(struct secure *folder, struct block *parent, struct pointer *pointer)
{
    struct block *node = vacate(folder);
    struct block *child = find(folder, pointer);

    if (node == NULL) {
        return false;
    }
    memset(node->bytes, 0, SECURE_BLOCK_SIZE);
    node->pointers[0] = *pointer;
    *pointer = (struct pointer){0};
    if (child != NULL) {
        detach(folder, child);
        attach(folder, child, node, &node->pointers[0]);
    }
    attach(folder, node, parent, pointer);
    return cache_change(folder, use(folder, node));
}

bool cache_free(struct secure *folder, struct block *parent, struct pointer *pointer)
{
    struct block *block = find(folder, pointer);
    uint64_t address = pointer->address;

    if (block != NULL) {
        set_dirty(folder, block, false);
        detach(folder, block);
    }
    *pointer = (struct pointer){0};
    return space_give(folder, address) && cache_change(folder, parent);
}

/* Children come before their parents, which hold their tags. They are left marked as clean. */
static size_t choose_batch(struct secure *folder, struct block **batch, size_t *cursor)
{
    size_t count = 0;

    while (count < SECURE_BATCH_BLOCKS && folder->dirty_count > 0) {
        struct block *block = &folder->blocks[*cursor];

        if (block->is_dirty && block->dirty_children == 0) {
            set_dirty(folder, block, false);
            batch[count++] = block;
        }
        *cursor = (*cursor + 1) % folder->block_count;
    }
    return count;
}

/* Sorts by insertion, as a batch is mostly in order already. `ranks` gets each block's place. */
static void rank_by_address(struct block *const *batch, size_t count, size_t *ranks)
{
    size_t order[SECURE_BATCH_BLOCKS];

    for (size_t index = 0; index < count; index++) {
        const uint64_t address = batch[index]->pointer->address;
        size_t place = index;

        for (; place > 0 && batch[order[place - 1]]->pointer->address > address; place--) {
            order[place] = order[place - 1];
        }
        order[place] = index;
    }
    for (size_t place = 0; place < count; place++) {
        ranks[order[place]] = place;
    }
}

/* The blocks are staged in the order of their addresses, so that neighbours go in one call. */
static int write_batch(struct secure *folder, struct block **batch, size_t count)
{
    uint64_t addresses[SECURE_BATCH_BLOCKS] = {0};
    size_t ranks[SECURE_BATCH_BLOCKS] = {0};
    int result = 0;

    rank_by_address(batch, count, ranks);
    for (size_t index = 0; index < count; index++) {
        struct pointer *pointer = batch[index]->pointer;
        const size_t rank = ranks[index];

        addresses[rank] = pointer->address;
        memcpy(folder->staging.blocks[rank], batch[index]->bytes, SECURE_BLOCK_SIZE);
        block_seal(folder, pointer, folder->staging.blocks[rank]);
    }
    for (size_t first = 0, end = 1; first < count && result == 0; end++) {
        if (end == count || addresses[end] != addresses[end - 1] + 1) {
            result =
                block_write(folder, addresses[first], end - first, folder->staging.blocks[first]);
            first = end;
        }
    }
    return result;
}

int cache_flush(struct secure *folder)
{
    size_t cursor = folder->clock_hand;

    while (folder->dirty_count > 0) {
        struct block *batch[SECURE_BATCH_BLOCKS];
        size_t count = choose_batch(folder, batch, &cursor);
        int result = write_batch(folder, batch, count);

        if (result != 0) {
            for (size_t index = 0; index < count; index++) {
                set_dirty(folder, batch[index], true);
            }
            return result;
        }
    }
    return 0;
}
