/* Mapping memory, touching each page, and unmapping it. */
#include <sys/mman.h>

#include "all.h"

#define PAGE_SIZE 4096
#define MAPPING_SIZE 65536

static void map_touch_unmap(unsigned count)
{
    for (unsigned round = 0; round < count; round++) {
        void *start =
            mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        volatile uint8_t *bytes = start;

        require(start != MAP_FAILED, "mmap");
        /* The store comes first, or Linux would take two faults. */
        for (size_t offset = 0; offset < MAPPING_SIZE; offset += PAGE_SIZE) {
            bytes[offset + round % 2] = 1;
            require(bytes[offset + 1 - round % 2] == 0, "getting a page of zeros");
        }
        require(munmap(start, MAPPING_SIZE) == 0, "munmap");
    }
}

const struct workload mapping = {.name = "mmap", .warm_up = 2, .perform = map_touch_unmap};
