/* png-to-pam SHIM < IN > OUT: Debian's libpng decodes a picture, and calls back for its input. */
#include <ctype.h>

#include "example.h"
#include "png-shim.h"

static uint8_t piece[SIDE_LIMIT * PIXEL_SIZE];

/* Its arguments are an address and a size, both of the component's choosing. */
static uint64_t supply(struct amphibox_component *png, void *input, const uint64_t *arguments)
{
    uint64_t done = 0;

    for (size_t size = 1; size > 0 && done < arguments[1]; done += size) {
        const uint64_t left = arguments[1] - done;

        size = fread(piece, 1, left < sizeof piece ? left : sizeof piece, input);
        check(amphibox_write(png, arguments[0] + done, piece, size));
    }
    return done;
}

static _Noreturn void refuse(struct picture *picture)
{
    for (char *letter = picture->message; letter < picture->message + MESSAGE_SIZE; letter++) {
        if (!isprint((unsigned char)*letter)) {
            *letter = '\0';
        }
    }
    errx(STATUS_BAD_INPUT, "%.*s", MESSAGE_SIZE, picture->message);
}

int main(int count, char **words)
{
    if (count != 2) {
        errx(STATUS_BAD_INPUT, "usage: png-to-pam SHIM < IN > OUT");
    }
    struct amphibox_component *png = open_library("libpng16.so.16", words[1]);
    struct picture picture = {0};
    amphibox_address reader = 0;

    check(amphibox_register(png, supply, stdin, &reader));
    check(AMPHIBOX_CALL(png, NULL, "decode_png", amphibox_integer(reader),
                        amphibox_out(&picture, sizeof picture)));
    if (picture.pixels == NULL || picture.width > SIDE_LIMIT || picture.height > SIDE_LIMIT) {
        refuse(&picture);
    }
    const size_t row_size = (size_t)picture.width * PIXEL_SIZE;

    printf(PAM_HEADER, picture.width, picture.height);
    for (size_t row = 0; row < picture.height; row++) {
        check(
            amphibox_read(png, (amphibox_address)picture.pixels + row * row_size, piece, row_size));
        write_out(piece, row_size);
    }
    amphibox_close(png);
    return 0;
}
