/* What the program has mapped, in address order. A page gets memory when it is first touched. */
#include <errno.h>
#include <string.h>

#include "common/program.h"
#include "sandbox/memory.h"
#include "sandbox/nodes.h"
#include "sandbox/process.h"

/* A change splits at most two regions, so with this much room it cannot fail halfway. */
#define ROOM_FOR_SPLITS 2

static struct region regions[REGION_LIMIT + ROOM_FOR_SPLITS];
static size_t region_count;

static size_t index_after(uint64_t address)
{
    size_t low = 0;
    size_t high = region_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (regions[middle].end > address) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

const struct region *region_after(uint64_t address)
{
    size_t index = index_after(address);

    return index < region_count ? &regions[index] : NULL;
}

const struct region *region_at(uint64_t address)
{
    const struct region *region = region_after(address);

    return region != NULL && region->start <= address ? region : NULL;
}

struct region region_part(const struct region *region, uint64_t start, uint64_t end)
{
    uint64_t skipped = smaller(start - region->start, region->byte_count);
    struct region part = *region;

    part.start = start;
    part.end = end;
    if (skipped > 0) {
        part.offset += skipped;
        part.byte_count -= skipped;
    }
    return part;
}

bool range_is_free(uint64_t start, uint64_t end)
{
    const struct region *region = region_after(start);

    return region == NULL || region->start >= end;
}

/* The MMU cannot deny reading where it allows anything else. */
static bool allows(const struct region *region, int access)
{
    return access == PROT_READ ? region->protection != PROT_NONE
                               : (region->protection & access) == access;
}

uint64_t range_extent(uint64_t start, uint64_t size, int access)
{
    uint64_t extent = 0;

    while (extent < size) {
        const struct region *region = region_at(start + extent);

        if (region == NULL || !allows(region, access)) {
            return extent;
        }
        extent = region->end - start;
    }
    return size;
}

bool range_allows(uint64_t start, uint64_t size, int access)
{
    return range_extent(start, size, access) == size;
}

uint64_t range_find(uint64_t size, uint64_t top)
{
    size_t index = index_after(top);

    if (index < region_count) {
        top = smaller(top, regions[index].start);
    }
    while (index > 0 && top - regions[index - 1].end < size) {
        top = regions[--index].start;
    }
    return top >= LOWEST_MAPPING + size ? top - size : 0;
}

/* Makes `count` places of the `old_count` at `index`. */
static void resize_at(size_t index, size_t old_count, size_t count)
{
    memmove(&regions[index + count], &regions[index + old_count],
            (region_count - index - old_count) * sizeof *regions);
    region_count += count - old_count;
}

/* Returns the index of the first region at or above `address`, none now lying across it. */
static size_t split_at(uint64_t address)
{
    size_t index = index_after(address);

    if (index == region_count || regions[index].start >= address) {
        return index;
    }
    resize_at(index + 1, 0, 1);
    regions[index + 1] = region_part(&regions[index], address, regions[index].end);
    regions[index].end = address;
    return index + 1;
}

/* Joins each region from `first` to `last` with the one before it, where they are alike. */
static void merge(size_t first, size_t last)
{
    for (size_t index = smaller(last, region_count - 1); index >= first && index > 0; index--) {
        struct region *lower = &regions[index - 1];
        const struct region *upper = &regions[index];

        if (lower->end == upper->start && lower->protection == upper->protection &&
            lower->backing == upper->backing && lower->file == NULL) {
            lower->end = upper->end;
            resize_at(index, 1, 0);
        }
    }
}

int region_unmap(uint64_t start, uint64_t end)
{
    const struct region *around = region_at(start);

    if (region_count >= REGION_LIMIT && around != NULL && around->start < start &&
        around->end > end) {
        return -ENOMEM;
    }
    size_t first = split_at(start);

    resize_at(first, split_at(end) - first, 0);
    paging_discard(start, end);
    return 0;
}

bool protection_is_allowed(enum backing backing, int protection)
{
    return jit_allowed || (protection & PROT_EXEC) == 0 ||
           (backing == BACKING_TRUSTED && (protection & PROT_WRITE) == 0);
}

static void set_protection(struct region *region, int protection)
{
    region->protection = protection;
    if (region->backing == BACKING_TRUSTED && (protection & PROT_WRITE) != 0) {
        region->backing = BACKING_ALTERED;
    }
}

int region_map(struct region region)
{
    if (!protection_is_allowed(region.backing, region.protection)) {
        return -EACCES;
    }
    if (region_count + ROOM_FOR_SPLITS > REGION_LIMIT) {
        return -ENOMEM;
    }
    region_unmap(region.start, region.end);

    size_t index = index_after(region.start);

    resize_at(index, 0, 1);
    regions[index] = region;
    set_protection(&regions[index], region.protection);
    merge(index, index + 1);
    return 0;
}

int region_protect(uint64_t start, uint64_t end, int protection)
{
    if (region_count + ROOM_FOR_SPLITS > REGION_LIMIT ||
        !range_allows(start, end - start, PROT_NONE)) {
        return -ENOMEM;
    }
    for (size_t index = index_after(start); index < region_count && regions[index].start < end;
         index++) {
        if (!protection_is_allowed(regions[index].backing, protection)) {
            return -EACCES;
        }
    }
    size_t first = split_at(start);
    size_t last = split_at(end);

    for (size_t index = first; index < last; index++) {
        set_protection(&regions[index], protection);
    }
    merge(first, last);
    paging_protect(start, end, protection);
    return 0;
}

char *region_touch(uint64_t address, int access)
{
    char *page = paging_lookup(address, access);

    if (page != NULL) {
        return page;
    }
    const struct region *region = region_at(address);

    if (region == NULL || !allows(region, access)) {
        return NULL;
    }
    struct region part = region_part(region, page_floor(address), page_floor(address) + PAGE_SIZE);
    const char *bytes = part.byte_count > 0 ? node_page(part.file, part.offset) : NULL;

    if (part.byte_count >= PAGE_SIZE && access != PROT_WRITE) {
        paging_map(part.start, bytes, part.protection, true);
        return (char *)bytes;
    }
    page = page_allocate();
    if (page == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    if (bytes != NULL) {
        memcpy(page, bytes, smaller(part.byte_count, PAGE_SIZE));
    }
    paging_map(part.start, page, part.protection, false);
    return page;
}
