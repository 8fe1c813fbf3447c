/* gunzip < IN > OUT: Debian's libz inflates a stream. Its state stays in the component. */
#include <zlib.h>

#include "example.h"

#define PIECE_SIZE 65536
#define GZIP_OR_ZLIB (MAX_WBITS + 32)

/* As it lies in the component. */
struct workspace {
    z_stream stream;
    Bytef input[PIECE_SIZE];
    Bytef output[PIECE_SIZE];
};

static struct amphibox_component *zlib;
static amphibox_address stream_at, input_at, output_at;
static Bytef piece[PIECE_SIZE];

/* `stream` is the host's copy. Its pointers are the component's, and its sizes are untrusted. */
static int inflate_once(z_stream *stream)
{
    uint64_t result = 0;

    stream->next_out = (Bytef *)output_at;
    stream->avail_out = PIECE_SIZE;
    check(amphibox_write(zlib, stream_at, stream, sizeof *stream));
    check(AMPHIBOX_CALL(zlib, &result, "inflate", amphibox_integer(stream_at),
                        amphibox_integer(Z_NO_FLUSH)));
    check(amphibox_read(zlib, stream_at, stream, sizeof *stream));
    if (stream->avail_out > PIECE_SIZE) {
        errx(STATUS_COMPONENT_FAILED, "libz claims more output than it had room for");
    }
    check(amphibox_read(zlib, output_at, piece, PIECE_SIZE - stream->avail_out));
    write_out(piece, PIECE_SIZE - stream->avail_out);
    return (int)result;
}

int main(void)
{
    z_stream stream;
    uint64_t result = 0;

    zlib = open_library("libz.so.1", NULL);
    check(amphibox_allocate(zlib, sizeof(struct workspace), &stream_at));
    input_at = stream_at + offsetof(struct workspace, input);
    output_at = stream_at + offsetof(struct workspace, output);
    check(AMPHIBOX_CALL(zlib, &result, "inflateInit2_", amphibox_integer(stream_at),
                        amphibox_integer(GZIP_OR_ZLIB), amphibox_text(ZLIB_VERSION),
                        amphibox_integer(sizeof stream)));
    check(amphibox_read(zlib, stream_at, &stream, sizeof stream));

    int verdict = (int)result;

    while (verdict == Z_OK) {
        if (stream.avail_in == 0) {
            stream.next_in = (Bytef *)input_at;
            stream.avail_in = (uInt)fread(piece, 1, sizeof piece, stdin);
            check(amphibox_write(zlib, input_at, piece, stream.avail_in));
        }
        verdict = inflate_once(&stream);
    }
    amphibox_close(zlib);
    if (verdict != Z_STREAM_END) {
        errx(STATUS_BAD_INPUT, "the input is %s", verdict == Z_BUF_ERROR ? "truncated" : "corrupt");
    }
    return 0;
}
