/* Compressing a file of 1 MB into another, with zlib's default level and buffers. */
#include <unistd.h>
#include <zlib.h>

#include "all.h"
#include "whole_file.h"

#define TEXT_SIZE 1000000
#define CHUNK_SIZE 16384
#define VOCABULARY_SIZE 4096
#define LONGEST_WORD 10
#define LETTER_COUNT 26
#define PLAIN "text"
#define PACKED "text.gz"

static char *text;

/* Marsaglia's xorshift, so that every run has the same text. */
static uint32_t next_random(uint32_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    return *state;
}

/* Words of which some are far more common than others, as in prose. */
static void write_text(void)
{
    uint32_t choice = 1;

    text = malloc(TEXT_SIZE + LONGEST_WORD + 1);
    require(text != NULL, "allocating the text");
    for (size_t size = 0; size < TEXT_SIZE;) {
        const uint32_t range = 1 + next_random(&choice) % VOCABULARY_SIZE;
        uint32_t word = 1 + next_random(&choice) % range;

        for (uint32_t length = 1 + next_random(&word) % LONGEST_WORD; length > 0; length--) {
            text[size++] = (char)('a' + next_random(&word) % LETTER_COUNT);
        }
        text[size++] = ' ';
    }
    write_file(PLAIN, text, TEXT_SIZE);
}

static void compress_file(unsigned count)
{
    static char chunk[CHUNK_SIZE];

    for (unsigned round = 0; round < count; round++) {
        const int plain = open_to_read(PLAIN);
        gzFile packed = gzdopen(create_file(PACKED), "wb");
        ssize_t size = 0;

        require(packed != NULL, "gzdopen");
        while ((size = read(plain, chunk, sizeof chunk)) > 0) {
            require(gzwrite(packed, chunk, (unsigned)size) == size, "gzwrite");
        }
        require(size == 0 && close(plain) == 0 && gzclose(packed) == Z_OK, "finishing the files");
    }
}

/* It reads the file at once, as the calls of a check count among the work's exits. */
static void check_file(unsigned count)
{
    const int gzip_only = MAX_WBITS + 16;
    Bytef *packed = malloc(TEXT_SIZE);
    Bytef *unpacked = malloc(TEXT_SIZE);
    z_stream stream = {.next_in = packed, .next_out = unpacked, .avail_out = TEXT_SIZE};

    require(packed != NULL && unpacked != NULL, "allocating buffers");
    if (count > 0) {
        stream.avail_in = (uInt)read_file(PACKED, packed, TEXT_SIZE);
        require(inflateInit2(&stream, gzip_only) == Z_OK &&
                    inflate(&stream, Z_FINISH) == Z_STREAM_END && inflateEnd(&stream) == Z_OK,
                "decompressing");
        require(stream.total_out == TEXT_SIZE && memcmp(unpacked, text, TEXT_SIZE) == 0,
                "getting the text back");
    }
    free(packed);
    free(unpacked);
}

const struct workload compression = {
    .name = "zlib",
    .prepare = write_text,
    .perform = compress_file,
    .check = check_file,
};
