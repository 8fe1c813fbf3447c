/*
 * Runs as root in an emulated machine's Linux. It takes nearly all memory and gives it back, but
 * for one locked page in each 2 MiB block, which it keeps until its input ends. Linux must have
 * been told not to move locked pages: vm.compact_unevictable_allowed = 0.
 */
#include <fcntl.h>
#include <sys/sysinfo.h>

#include "endurance.h"
#include "hypercalls.h"

/* Above Linux's watermarks, so that it kills nobody. */
#define LEFT_FREE (128 * MEBIBYTE)

/* Linux's Documentation/admin-guide/mm/pagemap.rst */
#define PAGE_NUMBER_MASK ((UINT64_C(1) << 55) - 1)

static size_t block_of(int page_map, const char *page)
{
    uint64_t entry;
    off_t offset = (off_t)((uintptr_t)page / PAGE * sizeof entry);

    CHECK(pread(page_map, &entry, sizeof entry, offset) == sizeof entry);
    return (entry & PAGE_NUMBER_MASK) * PAGE / AMPHIBOX_FRAME_SIZE;
}

int main(void)
{
    static bool is_spoilt[AMPHIBOX_FRAME_COUNT];
    int page_map = open("/proc/self/pagemap", O_RDONLY);
    struct sysinfo system;

    CHECK(page_map >= 0 && sysinfo(&system) == 0);

    size_t size = system.freeram * system.mem_unit - LEFT_FREE;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *unwanted = memory;

    CHECK(memory != MAP_FAILED && madvise(memory, size, MADV_NOHUGEPAGE) == 0);
    CHECK(mlock(memory, size) == 0);
    for (char *page = memory; page < memory + size; page += PAGE) {
        size_t block = block_of(page_map, page);

        CHECK(block < COUNT_OF(is_spoilt));
        if (!is_spoilt[block]) {
            is_spoilt[block] = true;
            CHECK(page == unwanted || munmap(unwanted, page - unwanted) == 0);
            unwanted = page + PAGE;
        }
    }
    CHECK(unwanted == memory + size || munmap(unwanted, memory + size - unwanted) == 0);
    CHECK(fputs(READY, stdout) >= 0 && fflush(stdout) == 0);
    getchar();
    return EXIT_SUCCESS;
}
