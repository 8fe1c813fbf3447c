/* Physical pages, the program's address space, and the runtime's access to that. */
#ifndef AMPHIBOX_MEMORY_H
#define AMPHIBOX_MEMORY_H

#include <sys/mman.h>

#include "sandbox/machine.h"

#define PAGE_SIZE UINT64_C(4096)
#define USER_END UINT64_C(0x7ffffffff000)
#define STACK_SIZE (UINT64_C(8) << 20)
#define REGION_LIMIT 8192

static inline uint64_t page_floor(uint64_t address)
{
    return address & ~(PAGE_SIZE - 1);
}

static inline uint64_t page_ceiling(uint64_t address)
{
    return page_floor(address + PAGE_SIZE - 1);
}

static inline bool in_user_space(uint64_t address, uint64_t size)
{
    return address <= USER_END && size <= USER_END - address;
}

static inline void *direct_pointer(uint64_t physical)
{
    return (void *)(DIRECT_BASE + physical);
}

/* For a pointer into the direct map or to one of the runtime's variables. */
static inline uint64_t physical_address(const void *pointer)
{
    uintptr_t address = (uintptr_t)pointer;

    return address >= WORK_BASE ? address - WORK_BASE + (uint64_t)WORK_PAGE * AMPHIBOX_FRAME_SIZE
                                : address - DIRECT_BASE;
}

/* pages.c */

void pages_start(uint64_t loaded_size, uint64_t frame_limit);
uint64_t memory_limit(void);
uint64_t memory_used(void);

/* A zeroed page, or null at the limit. */
void *page_allocate(void);
void page_free(void *page);

/* Zeroed objects of one size, cut from pages. A pool starts as zero. */
struct pool {
    void *first_free;
};

void *pool_allocate(struct pool *pool, size_t size);
void pool_free(struct pool *pool, void *object);

/* paging.c: the sandbox ends if a page table is needed at the memory limit. */

void paging_start(void);

/* The page behind `address` if its entry allows `access` (one PROT_ bit), else null. */
char *paging_lookup(uint64_t address, int access);

/* A borrowed page belongs to a trusted file: it is never writable and never freed. */
void paging_map(uint64_t address, const void *page, int protection, bool borrowed);
void paging_protect(uint64_t start, uint64_t end, int protection);
void paging_discard(uint64_t start, uint64_t end);
void paging_move(uint64_t start, uint64_t end, uint64_t destination);

/* regions.c: ranges are page-aligned and in user space; errors are negated error numbers. */

enum backing {
    BACKING_ZERO,
    BACKING_TRUSTED, /* the program's file or a trusted one, on demand */
    BACKING_ALTERED, /* the same, but it has been writable */
    BACKING_KEPT,    /* a copy of another file, or shared memory: discarding would lose data */
};

struct region {
    uint64_t start, end;
    int protection;
    enum backing backing;
    struct node *file;   /* if it is BACKING_TRUSTED or BACKING_ALTERED */
    uint64_t offset;     /* of what belongs at `start` */
    uint64_t byte_count; /* how much comes from the file; the rest is zero */
};

/* The first region that ends above `address`, or null. Any change invalidates it. */
const struct region *region_after(uint64_t address);
const struct region *region_at(uint64_t address);
struct region region_part(const struct region *region, uint64_t start, uint64_t end);

bool range_is_free(uint64_t start, uint64_t end);

/* How many bytes from the start of any range at all are mapped and allow `access`. */
uint64_t range_extent(uint64_t start, uint64_t size, int access);
bool range_allows(uint64_t start, uint64_t size, int access);

/* The highest free range that ends at or below `top`, or 0. */
uint64_t range_find(uint64_t size, uint64_t top);

/* Without --allow-jit, only a trusted file that has never been writable may be executed. */
bool protection_is_allowed(enum backing backing, int protection);

/* Replaces whatever was there. This and region_protect give -EACCES by the rule above. */
int region_map(struct region region);
int region_unmap(uint64_t start, uint64_t end);
int region_protect(uint64_t start, uint64_t end, int protection);

/* The page behind `address`, brought in if need be, or null if `access` is not allowed. */
char *region_touch(uint64_t address, int access);

/* memory_calls.c */

void memory_calls_start(uint64_t program_break, uint64_t highest_mapping);

/*
 * user.c. The runtime never follows a program's pointer: it looks each page up and copies through
 * the direct map, so a bad pointer is -EFAULT and never a fault in ring 0.
 */

int user_read(void *destination, uint64_t source, size_t size);
int user_write(uint64_t destination, const void *source, size_t size);

/* Does nothing if `destination` is null. */
int user_write_optional(uint64_t destination, const void *source, size_t size);

/* -ENAMETOOLONG if the string and its terminator exceed `capacity`. */
int user_read_string(char *destination, uint64_t source, size_t capacity);

#endif
