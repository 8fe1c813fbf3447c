/* bzip2 [-d] < IN > OUT: Debian's libbz2, in one call whose buffers are copied in and out. */
#include <bzlib.h>
#include <stdbool.h>

#include "example.h"

#define SIZE_LIMIT (64U << 20)
#define FIRST_ROOM 4096
#define BLOCK_SIZE_IN_100K 9

static char input[SIZE_LIMIT + 1];
static char output[2 * SIZE_LIMIT];

static int convert(struct amphibox_component *bz2, bool compresses, unsigned size, unsigned *room)
{
    /* Decompression has one argument fewer, and takes zeros. */
    const struct amphibox_argument arguments[] = {
        amphibox_out(output, *room),
        amphibox_in_out(room, sizeof *room),
        amphibox_in(input, size),
        amphibox_integer(size),
        amphibox_integer(compresses ? BLOCK_SIZE_IN_100K : 0),
        amphibox_integer(0),
        amphibox_integer(0),
    };
    uint64_t result = 0;

    check(amphibox_call(bz2, compresses ? "BZ2_bzBuffToBuffCompress" : "BZ2_bzBuffToBuffDecompress",
                        arguments, sizeof arguments / sizeof *arguments, &result));
    return (int)result;
}

int main(int count, char **words)
{
    const bool compresses = count < 2 || strcmp(words[1], "-d") != 0;
    const unsigned size = (unsigned)fread(input, 1, sizeof input, stdin);

    if (size > SIZE_LIMIT) {
        errx(STATUS_BAD_INPUT, "the input is over %u MiB", SIZE_LIMIT >> 20);
    }
    struct amphibox_component *bz2 = open_library("libbz2.so.1.0", NULL);
    int verdict = BZ_OUTBUFF_FULL;

    for (size_t room = size + size / 64 + FIRST_ROOM;
         verdict == BZ_OUTBUFF_FULL && room <= sizeof output; room *= 4) {
        unsigned filled = (unsigned)room;

        verdict = convert(bz2, compresses, size, &filled);
        if (verdict == BZ_OK) {
            /* The component wrote `filled`, so it is not believed beyond the room that there was.
             */
            write_out(output, filled < room ? filled : room);
        }
    }
    amphibox_close(bz2);
    if (verdict != BZ_OK) {
        errx(STATUS_BAD_INPUT, "libbz2 gives error %d", verdict);
    }
    return 0;
}
