/* Copies between the program's memory and the runtime's. */
#include <errno.h>
#include <string.h>

#include "sandbox/memory.h"

static size_t left_in_page(uint64_t address, size_t size)
{
    return smaller(size, PAGE_SIZE - address % PAGE_SIZE);
}

int user_read(void *destination, uint64_t source, size_t size)
{
    for (size_t done = 0; done < size;) {
        uint64_t address = source + done;
        size_t count = left_in_page(address, size - done);
        const char *page = region_touch(address, PROT_READ);

        if (page == NULL) {
            return -EFAULT;
        }
        memcpy((char *)destination + done, page + address % PAGE_SIZE, count);
        done += count;
    }
    return 0;
}

int user_write(uint64_t destination, const void *source, size_t size)
{
    for (size_t done = 0; done < size;) {
        uint64_t address = destination + done;
        size_t count = left_in_page(address, size - done);
        char *page = region_touch(address, PROT_WRITE);

        if (page == NULL) {
            return -EFAULT;
        }
        memcpy(page + address % PAGE_SIZE, (const char *)source + done, count);
        done += count;
    }
    return 0;
}

int user_write_optional(uint64_t destination, const void *source, size_t size)
{
    return destination == 0 ? 0 : user_write(destination, source, size);
}

int user_read_string(char *destination, uint64_t source, size_t capacity)
{
    for (size_t done = 0; done < capacity;) {
        uint64_t address = source + done;
        size_t count = left_in_page(address, capacity - done);
        const char *page = region_touch(address, PROT_READ);

        if (page == NULL) {
            return -EFAULT;
        }
        size_t length = strnlen(page + address % PAGE_SIZE, count);

        memcpy(destination + done, page + address % PAGE_SIZE, smaller(length + 1, count));
        if (length < count) {
            return 0;
        }
        done += count;
    }
    return -ENAMETOOLONG;
}
