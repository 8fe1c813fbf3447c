/*
 * scan_memory SEED...: reads all RAM through /proc/kcore. Prints "found SEED ADDRESS" for each copy
 * of a seed's secret, and last "scanned BYTES". It never holds a whole secret of its own making.
 * In place of a seed, "not:HEX" stands for any bytes, each given as its complement.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "secret.h"

#define CHUNK_WORDS 8192
#define DIRECT_MAP_END 0xFFFFFFFF80000000 /* the kernel's text is a second view of some RAM */
#define NO_PHYSICAL_ADDRESS UINT64_MAX

#define COMPLEMENTED "not:"
#define LONGEST_SECRET 256

/* The end of each chunk is kept before the next, so that bytes which span both are found. */
static struct {
    uint8_t before[LONGEST_SECRET];
    uint64_t words[CHUNK_WORDS];
} window;

static uint64_t *const chunk = window.words;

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

static void search_bytes(const char *word, size_t length, uint64_t address)
{
    const uint8_t *const bytes = (const uint8_t *)&window + LONGEST_SECRET;
    uint8_t complement[LONGEST_SECRET];
    size_t size = 0;

    for (const char *rest = word + strlen(COMPLEMENTED); rest[0] != '\0'; rest += 2) {
        if (size == LONGEST_SECRET || rest[1] == '\0') {
            errx(EXIT_FAILURE, "%s: too long, or not in hexadecimal", word);
        }
        complement[size++] = (uint8_t)strtoul((const char[]){rest[0], rest[1], '\0'}, NULL, 16);
    }
    for (const uint8_t *last = bytes; size > 0; last++) {
        size_t matched = 0;

        last = memchr(last, (uint8_t)~complement[size - 1], (size_t)(bytes + length - last));
        if (last == NULL) {
            return;
        }
        while (matched < size &&
               (*(last - matched) ^ complement[size - 1 - matched]) == UINT8_MAX) {
            matched++;
        }
        if (matched == size) {
            printf("found %s %" PRIu64 "\n", word, address + (uint64_t)(last - bytes) + 1 - size);
        }
    }
}

static void search(const char *word, size_t length, uint64_t address)
{
    if (strncmp(word, COMPLEMENTED, strlen(COMPLEMENTED)) == 0) {
        search_bytes(word, length, address);
    } else {
        search_chunk(strtoull(word, NULL, 0), length / sizeof(uint64_t), address);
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
        for (uint64_t done = 0; done < segment.p_filesz; done += sizeof(window.words)) {
            const uint64_t left = segment.p_filesz - done;
            const size_t length = left < sizeof(window.words) ? left : sizeof(window.words);

            read_exactly(kcore, chunk, length, segment.p_offset + done);
            for (int seed = 1; seed < count; seed++) {
                search(arguments[seed], length, segment.p_paddr + done);
            }
            memmove(window.before, (const uint8_t *)&window + length, LONGEST_SECRET);
            scanned += length;
        }
    }
    printf("scanned %" PRIu64 "\n", scanned);
    return EXIT_SUCCESS;
}
