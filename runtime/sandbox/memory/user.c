/* Copies between a program's memory and the runtime's. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "sandbox/cpus.h"
#include "sandbox/memory/internal.h"

char *space_reach(struct space *space, uint64_t address, int access, bool forced)
{
    char *page = space != NULL ? paging_lookup(space, address, access) : NULL;

    if (page == NULL && space != NULL) {
        enum fault fault = fault_resolve(space, address, access, forced);

        if (fault == FAULT_NO_MEMORY && !forced) {
            memory_exhausted();
        }
        page = fault == FAULT_NONE ? paging_lookup(space, address, PROT_NONE) : NULL;
    }
    return page != NULL ? page + address % PAGE_SIZE : NULL;
}

/* memcpy would move a futex's word byte by byte. */
static void copy_bytes(char *destination, const char *source, size_t size)
{
    if (size == sizeof(uint32_t)) {
        __builtin_memcpy(destination, source, sizeof(uint32_t));
    } else {
        memcpy(destination, source, size);
    }
}

static size_t copy_in(struct space *space, char *destination, uint64_t source, size_t size,
                      bool forced)
{
    for (size_t done = 0, count; done < size; done += count) {
        const char *bytes = space_reach(space, source + done, PROT_READ, forced);

        if (bytes == NULL) {
            return done;
        }
        count = left_in_page(source + done, size - done);
        copy_bytes(destination + done, bytes, count);
    }
    return size;
}

static size_t copy_out(struct space *space, uint64_t destination, const char *source, size_t size,
                       bool forced)
{
    for (size_t done = 0, count; done < size; done += count) {
        char *bytes = space_reach(space, destination + done, PROT_WRITE, forced);

        if (bytes == NULL) {
            return done;
        }
        count = left_in_page(destination + done, size - done);
        copy_bytes(bytes, source + done, count);
    }
    return size;
}

/* Null unless the bytes lie in one page that is ready, as those of most calls do. */
static inline char *within_reach(uint64_t address, size_t size, int access)
{
    const struct space *space = this_cpu->space;
    char *page = size <= PAGE_SIZE - address % PAGE_SIZE && space != NULL
                     ? paging_lookup(space, address, access)
                     : NULL;

    return page != NULL ? page + address % PAGE_SIZE : NULL;
}

int user_read(void *destination, uint64_t source, size_t size)
{
    const char *bytes = within_reach(source, size, PROT_READ);

    if (bytes != NULL) {
        copy_bytes(destination, bytes, size);
        return 0;
    }
    return copy_in(current_space(), destination, source, size, false) == size ? 0 : -EFAULT;
}

int user_write(uint64_t destination, const void *source, size_t size)
{
    char *bytes = within_reach(destination, size, PROT_WRITE);

    if (bytes != NULL) {
        copy_bytes(bytes, source, size);
        return 0;
    }
    return copy_out(current_space(), destination, source, size, false) == size ? 0 : -EFAULT;
}

int user_write_optional(uint64_t destination, const void *source, size_t size)
{
    return destination == 0 ? 0 : user_write(destination, source, size);
}

int user_swap(uint64_t address, uint32_t *seen, uint32_t wanted)
{
    _Atomic uint32_t *word =
        (_Atomic uint32_t *)space_reach(current_space(), address, PROT_WRITE, false);
    uint32_t found = *seen;

    if (word == NULL) {
        return -EFAULT;
    }
    bool has_swapped = atomic_compare_exchange_strong(word, &found, wanted);

    *seen = found;
    return has_swapped ? 0 : -EAGAIN;
}

int user_read_string(char *destination, uint64_t source, size_t capacity)
{
    for (size_t done = 0, count; done < capacity; done += count) {
        const char *bytes = space_reach(current_space(), source + done, PROT_READ, false);

        if (bytes == NULL) {
            return -EFAULT;
        }
        count = left_in_page(source + done, capacity - done);

        size_t length = strnlen(bytes, count);

        memcpy(destination + done, bytes, length);
        if (length < count) {
            /* The program's own terminator may be gone by now. */
            destination[done + length] = '\0';
            return 0;
        }
    }
    return -ENAMETOOLONG;
}

size_t space_peek(struct space *space, void *destination, uint64_t source, size_t size)
{
    return copy_in(space, destination, source, size, true);
}

size_t space_poke(struct space *space, uint64_t destination, const void *source, size_t size)
{
    return copy_out(space, destination, source, size, true);
}
