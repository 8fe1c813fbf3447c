/* Divides frames into pages, and asks Linux for a frame when none is left. */
#include <string.h>

#include "sandbox/memory.h"

extern char work_end[];

static uint64_t frame_limit;
static uint64_t frame_count;
static uint64_t next_unmapped; /* the guest-physical 2 MiB page to ask for next */

/* Never yet used, and so still zero: the monitor scrubs each frame that it grants. */
static uint64_t fresh_start;
static uint64_t fresh_end;

static struct pool freed_pages;
static uint64_t freed_count;

void pages_start(uint64_t loaded_size, uint64_t limit)
{
    frame_limit = limit;
    next_unmapped = (loaded_size + AMPHIBOX_FRAME_SIZE - 1) / AMPHIBOX_FRAME_SIZE;
    frame_count = next_unmapped + 1;
    fresh_start = physical_address(work_end);
    fresh_end = (uint64_t)(WORK_PAGE + 1) * AMPHIBOX_FRAME_SIZE;
}

uint64_t memory_limit(void)
{
    return frame_limit * AMPHIBOX_FRAME_SIZE;
}

uint64_t memory_used(void)
{
    return frame_count * AMPHIBOX_FRAME_SIZE - (fresh_end - fresh_start) - freed_count * PAGE_SIZE;
}

/* Linux may resume the sandbox without the frame, and grant it only when an access faults. The
 * first access is made here, so that the moment of the fault tells Linux nothing new. */
static bool obtain_frame(void)
{
    if (frame_count >= frame_limit) {
        return false;
    }
    if (next_unmapped == WORK_PAGE) {
        next_unmapped++;
    }
    hypercall(AMPHIBOX_CALL_YIELD, AMPHIBOX_YIELD_NEED_FRAME, next_unmapped, 0, 0);
    fresh_start = next_unmapped * AMPHIBOX_FRAME_SIZE;
    fresh_end = fresh_start + AMPHIBOX_FRAME_SIZE;
    (void)*(const volatile char *)direct_pointer(fresh_start);
    next_unmapped++;
    frame_count++;
    return true;
}

static void *take(struct pool *pool, size_t size)
{
    void *object = pool->first_free;

    pool->first_free = *(void **)object;
    return memset(object, 0, size);
}

void *page_allocate(void)
{
    if (freed_count > 0) {
        freed_count--;
        return take(&freed_pages, PAGE_SIZE);
    }
    if (fresh_start == fresh_end && !obtain_frame()) {
        return NULL;
    }
    fresh_start += PAGE_SIZE;
    return direct_pointer(fresh_start - PAGE_SIZE);
}

void page_free(void *page)
{
    pool_free(&freed_pages, page);
    freed_count++;
}

void *pool_allocate(struct pool *pool, size_t size)
{
    if (pool->first_free != NULL) {
        return take(pool, size);
    }
    char *page = page_allocate();

    for (size_t offset = size; page != NULL && offset + size <= PAGE_SIZE; offset += size) {
        pool_free(pool, page + offset);
    }
    return page;
}

void pool_free(struct pool *pool, void *object)
{
    *(void **)object = pool->first_free;
    pool->first_free = object;
}
