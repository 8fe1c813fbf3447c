/*
 * scan_memory SEED...: reads all RAM through /proc/kcore. Prints "found SEED ADDRESS" for each copy
 * of a seed's secret, and last "scanned BYTES". It never holds a whole secret of its own making.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "secret.h"

#define CHUNK_WORDS 8192
#define DIRECT_MAP_END 0xFFFFFFFF80000000 /* the kernel's text is a second view of some RAM */
#define NO_PHYSICAL_ADDRESS UINT64_MAX

static uint64_t chunk[CHUNK_WORDS];

static void read_exactly(int file, void *bytes, size_t length, uint64_t offset)
{
    if (pread(file, bytes, length, (off_t)offset) != (ssize_t)length) {
        err(EXIT_FAILURE, "/proc/kcore at %#" PRIx64, offset);
    }
}

static void search_chunk(uint64_t seed, size_t words, uint64_t address)
{
    const uint64_t first = secret_word(seed, 0);

    for (size_t start = 0; start + SECRET_WORDS <= words; start += SECRET_WORDS) {
        size_t matched = 1;

        if (chunk[start] != first) {
            continue;
        }
        while (matched < SECRET_WORDS && chunk[start + matched] == secret_word(seed, matched)) {
            matched++;
        }
        if (matched == SECRET_WORDS) {
            printf("found %" PRIu64 " %" PRIu64 "\n", seed, address + start * sizeof(uint64_t));
        }
    }
}

int main(int count, char **arguments)
{
    const int kcore = open("/proc/kcore", O_RDONLY);
    Elf64_Ehdr header;
    uint64_t scanned = 0;

    if (kcore < 0) {
        err(EXIT_FAILURE, "/proc/kcore");
    }
    read_exactly(kcore, &header, sizeof(header), 0);
    for (unsigned index = 0; index < header.e_phnum; index++) {
        Elf64_Phdr segment;

        read_exactly(kcore, &segment, sizeof(segment), header.e_phoff + index * sizeof(segment));
        if (segment.p_type != PT_LOAD || segment.p_paddr == NO_PHYSICAL_ADDRESS ||
            segment.p_vaddr >= DIRECT_MAP_END) {
            continue;
        }
        for (uint64_t done = 0; done < segment.p_filesz; done += sizeof(chunk)) {
            const uint64_t left = segment.p_filesz - done;
            const size_t length = left < sizeof(chunk) ? left : sizeof(chunk);

            read_exactly(kcore, chunk, length, segment.p_offset + done);
            for (int seed = 1; seed < count; seed++) {
                search_chunk(strtoull(arguments[seed], NULL, 0), length / sizeof(uint64_t),
                             segment.p_paddr + done);
            }
            scanned += length;
        }
    }
    printf("scanned %" PRIu64 "\n", scanned);
    return EXIT_SUCCESS;
}
