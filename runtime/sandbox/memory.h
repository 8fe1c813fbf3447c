/* Physical pages, address spaces, and the runtime's access to them. The code is in memory/. */
#ifndef AMPHIBOX_MEMORY_H
#define AMPHIBOX_MEMORY_H

#include <sys/mman.h>

#include "sandbox/machine.h"

#define PAGE_SIZE UINT64_C(4096)
#define USER_END UINT64_C(0x7ffffffff000)
#define STACK_SIZE (UINT64_C(8) << 20)
#define RUNTIME_THREAD_STACK_SIZE (UINT64_C(32) << 10)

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

/* For a pointer into the direct map or to one of the runtime's variables, and no other. */
static inline uint64_t physical_address(const void *pointer)
{
    uintptr_t address = (uintptr_t)pointer;

    return address >= WORK_BASE ? address - WORK_BASE + (uint64_t)WORK_PAGE * AMPHIBOX_FRAME_SIZE
                                : address - DIRECT_BASE;
}

struct file;
struct node;
struct space;

/* pages.c */

/* The first needs nothing else, and makes the direct map. */
void paging_start(void);
void pages_start(uint64_t loaded_size, uint64_t frame_limit);

uint64_t memory_limit(void);
uint64_t memory_used(void);

/* A zeroed page with one reference, or null at the limit. */
void *page_allocate(void);

/* Drops one reference. */
void page_free(const void *page);

/* A zeroed 2 MiB frame in the direct map, or null at the limit. It is kept to the end. */
void *frame_allocate(void);

/* translations.c: call it on taking the runtime's lock. */

void translations_catch_up(void);

/* heap.c */

/*
 * Zeroed, or null at the limit. From 64 bytes on it is aligned to 64. Up to a page it lies in the
 * direct map; anything larger is not physically contiguous. Freeing null does nothing.
 */
void *runtime_allocate(size_t size);
void runtime_free(void *pointer);

/* The top of RUNTIME_THREAD_STACK_SIZE bytes above a guard page, or null at the limit. */
void *runtime_stack_allocate(void);
void runtime_stack_free(void *top);

/* spaces.c */

/* Each gives one reference. The first two give null at the limit. */
struct space *space_create(void);
struct space *space_fork(struct space *space);
struct space *space_share(struct space *space);

/* It never sleeps. The space may be the current one, and then none is current afterwards. */
void space_drop(struct space *space);

/* Makes it the current space, on which everything below acts. Costs nothing if it already is. */
void space_activate(struct space *space);

/* Where the current space's heap starts, and below what mmap places things. */
void memory_calls_start(uint64_t program_break, uint64_t highest_mapping);

/* The bytes that are mapped, and those of them that have memory. */
uint64_t space_size(const struct space *space);
uint64_t space_resident(const struct space *space);

/* Equal for two addresses, in any spaces, exactly if they name the same futex. */
struct memory_key {
    const void *object;
    uint64_t offset;
};

/* `is_private` is FUTEX_PRIVATE_FLAG. Without it an unmapped address gives -EFAULT. */
int memory_key_of(uint64_t address, bool is_private, struct memory_key *key);

/* regions.c: ranges are page-aligned and in user space; errors are negated error numbers. */

enum backing {
    BACKING_ZERO,
    BACKING_TRUSTED, /* a private view of a measured file, which has never been writable */
    BACKING_PRIVATE, /* any other private view of a file */
    BACKING_SHARED,  /* the file's own pages; shared anonymous memory has a file with no name */
};

enum region_flag {
    REGION_STACK = 1 << 0,
    REGION_NEVER_WRITABLE = 1 << 1,
    REGION_NOT_FORKED = 1 << 2,
    REGION_WIPED_ON_FORK = 1 << 3,
    REGION_LOCKED = 1 << 4,
    REGION_UNRESERVED = 1 << 5,
};

/* As a byte count: all comes from the file, and a page past its end raises SIGBUS. */
#define WHOLE_FILE UINT64_MAX

struct region {
    uint64_t start, end;
    int protection;
    enum backing backing;
    unsigned flags;
    struct node *file;   /* null for BACKING_ZERO; it is held as if open while it is mapped */
    uint64_t offset;     /* of what belongs at `start` */
    uint64_t byte_count; /* how much comes from the file; the rest is zero */
};

/* Replaces whatever was there. Without --allow-jit, gives -EACCES for code that is not trusted. */
int region_map(struct region region);

/* What /proc/self/maps calls a file, from now until it is mapped nowhere. Call it once mapped. */
void mapping_name(struct node *file, const char *path);

/* How many bytes from the start of any range at all are mapped and allow `access`. */
uint64_t range_extent(uint64_t start, uint64_t size, int access);
bool range_allows(uint64_t start, uint64_t size, int access);

/* describe.c */

/* Writes what fits of /proc/PID/maps, unterminated, and returns the length of all of it. */
size_t space_describe(const struct space *space, char *text, size_t capacity);

/* mirrors.c keeps mapped files coherent with descriptors. None of it sleeps. */

/* Whether it is forwarded or in a secure folder. The rest of these ignore any other file. */
bool needs_mirror(const struct file *file);

/* Call it before a file is read, asked about or closed. */
void mirror_settle(struct file *file);

/* The same before fsync. It gives the error of a write-back that has not been reported yet. */
int mirror_flush(struct file *file);

bool file_is_mirrored(struct file *file);

/* Call it after `size` bytes of a file have changed, at an offset or CURRENT_OFFSET. */
void mirror_written(struct file *file, int64_t offset, uint64_t size);

/* Call it after any such file has been truncated or extended. */
void mirrors_check_sizes(void);

void mirrors_write_back(void);

/* The same before the sandbox ends. It ends it sooner if a secure folder refuses a page. */
void mirrors_finish(void);

/* memfd.c */

/* fcntl's F_ADD_SEALS and F_GET_SEALS. */
int64_t seals_control(const struct file *file, int command, unsigned seals);
bool seals_forbid_writing(const struct node *node);
bool seals_forbid_size(const struct node *node, uint64_t size);

/* faults.c */

/* Brings the page in, or else signals the current thread. `access` is one PROT_ bit. */
void memory_fault(uint64_t address, int access);

/*
 * user.c. The runtime never follows a program's pointer: it looks each page up and copies through
 * the direct map, so a bad pointer is -EFAULT and never a fault in ring 0. So is a page for which
 * there is no memory, and the process is then killed.
 *
 * A copy never sleeps, but it uses FORWARD to bring in a page of a mapped granted file.
 *
 * Threads on other vCPUs may write meanwhile, so a caller judges and uses only its copy. An aligned
 * word of 32 or 64 bits is copied in one access.
 */

int user_read(void *destination, uint64_t source, size_t size);
int user_write(uint64_t destination, const void *source, size_t size);

/* Does nothing if `destination` is null. */
int user_write_optional(uint64_t destination, const void *source, size_t size);

/* Compares and exchanges an aligned word. If it is not `*seen`, updates that and gives -EAGAIN. */
int user_swap(uint64_t address, uint32_t *seen, uint32_t wanted);

/* -ENAMETOOLONG if the string and its terminator exceed `capacity`. */
int user_read_string(char *destination, uint64_t source, size_t capacity);

/* For a debugger: any space, whatever the protection. Each gives the number of bytes copied. */
size_t space_peek(struct space *space, void *destination, uint64_t source, size_t size);
size_t space_poke(struct space *space, uint64_t destination, const void *source, size_t size);

#endif
