/*
 * Free space. Addresses are taken from one stack of pages and given to another. What was given
 * since the last commit may still belong to the committed state, so only the part of the second
 * stack that the commit left can become the first.
 */
#include "secure/engine.h"

#define GROWTH_BLOCKS 128

/* What a step that grows must find, so that enough is left for deleting. */
#define RESERVE_BLOCKS (3 * STEP_BLOCKS)

/* A commit is slow, so the file rather grows, until this and a quarter of it wait for one. */
#define WAITING_BLOCKS 1024

static uint64_t available(const struct secure *folder)
{
    const struct state *state = &folder->state;

    return state->taking.count + folder->ready.count + (state->length - state->used_end);
}

static uint64_t waiting(const struct secure *folder)
{
    return folder->state.giving.count - folder->ready.count + folder->freed.count;
}

struct secure_usage secure_usage(const struct secure *folder)
{
    return (struct secure_usage){folder->state.length, available(folder) + waiting(folder)};
}

bool space_give(struct secure *folder, uint64_t address)
{
    if (folder->freed.count == FREE_PAGE_ADDRESSES || !block_is_in_use(folder, address)) {
        return false;
    }
    folder->freed.addresses[folder->freed.count++] = address;
    return true;
}

static bool take_listed(struct secure *folder, uint64_t *address)
{
    struct state *state = &folder->state;
    struct free_page *top = &folder->top;

    if (top->count == 0 && (!block_read(folder, &state->taking.top, top) ||
                            top->count > FREE_PAGE_ADDRESSES || top->count <= state->taken)) {
        top->count = 0;
        return false;
    }
    *address = top->addresses[state->taken++];
    state->taking.count--;
    if (state->taken == top->count) {
        if (!space_give(folder, state->taking.top.address)) {
            return false;
        }
        state->taking.top = top->next;
        state->taken = 0;
        top->count = 0;
    }
    return block_is_in_use(folder, *address);
}

bool space_take(struct secure *folder, uint64_t *address)
{
    struct state *state = &folder->state;

    if (state->taking.count == 0 && folder->ready.count > 0) {
        state->taking = folder->ready;
        state->giving.count -= folder->ready.count;
        folder->ready.count = 0;
    }
    if (state->taking.count > 0) {
        return take_listed(folder, address);
    }
    if (state->used_end == state->length) {
        return false;
    }
    *address = state->used_end++;
    return true;
}

int space_write_freed(struct secure *folder)
{
    struct free_list *giving = &folder->state.giving;
    struct pointer pointer = {.version = open_version(folder)};
    int result;

    if (folder->freed.count == 0) {
        return 0;
    }
    if (!space_take(folder, &pointer.address)) {
        return step_abandon(folder);
    }
    folder->freed.next = giving->top;
    memcpy(&folder->staging, &folder->freed, SECURE_BLOCK_SIZE);
    block_seal(folder, &pointer, &folder->staging);
    result = block_write(folder, pointer.address, 1, &folder->staging);
    if (result != 0) {
        return space_give(folder, pointer.address) ? result : step_abandon(folder);
    }
    giving->top = pointer;
    giving->count += folder->freed.count;
    folder->freed.count = 0;
    return 0;
}

static bool grow_by(struct secure *folder, uint64_t count)
{
    if (folder->host.grow(folder->host.context, folder->state.length, count) != 0) {
        return false;
    }
    folder->state.length += count;
    return true;
}

static bool grow_to(struct secure *folder, uint64_t needed)
{
    uint64_t shortage = needed - available(folder);

    return grow_by(folder, shortage + GROWTH_BLOCKS) || grow_by(folder, shortage);
}

static int make_available(struct secure *folder, uint64_t needed)
{
    bool prefers_growth = waiting(folder) < WAITING_BLOCKS + folder->state.length / 4;
    int result = 0;

    if (available(folder) >= needed || (prefers_growth && grow_to(folder, needed))) {
        return 0;
    }
    if (waiting(folder) > 0) {
        result = secure_commit(folder);
    }
    if (result != 0 || available(folder) >= needed) {
        return result;
    }
    return !prefers_growth && grow_to(folder, needed) ? 0 : -ENOSPC;
}

int step_prepare(struct secure *folder, bool grows)
{
    int result = folder->is_broken ? -EIO : 0;

    /* Each block of a step frees its old place, and perhaps the page that named its new one. */
    if (result == 0 && folder->freed.count + 2 * STEP_BLOCKS > FREE_PAGE_ADDRESSES) {
        result = space_write_freed(folder);
    }
    if (result == 0 && folder->dirty_count > folder->block_count / 3) {
        result = cache_flush(folder);
    }
    return result != 0 ? result : make_available(folder, grows ? RESERVE_BLOCKS : STEP_BLOCKS);
}
