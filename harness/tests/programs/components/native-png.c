/* What examples/components/png-to-pam does, with libpng in this process. */
#include <stdio.h>

#include "png-shim.h"

static size_t read_input(void *bytes, size_t size)
{
    return fread(bytes, 1, size, stdin);
}

int main(void)
{
    struct picture picture;

    decode_png(read_input, &picture);
    if (picture.pixels == NULL) {
        fprintf(stderr, "png-to-pam: %s\n", picture.message);
        return 1;
    }
    printf(PAM_HEADER, picture.width, picture.height);
    fwrite(picture.pixels, (size_t)picture.width * PIXEL_SIZE, picture.height, stdout);
    return 0;
}
