/* libpng reports errors by longjmp, which cannot cross to the host. This runs beside it. */
#include "png-shim.h"

#include <png.h>
#include <stdio.h>
#include <stdlib.h>

static void on_error(png_structp png, png_const_charp message)
{
    struct picture *picture = png_get_error_ptr(png);

    snprintf(picture->message, sizeof picture->message, "%s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void on_read(png_structp png, png_bytep bytes, size_t size)
{
    source *const *read = png_get_io_ptr(png);

    if ((*read)(bytes, size) != size) {
        png_error(png, "truncated");
    }
}

static void read_pixels(png_structp png, png_infop info, struct picture *picture)
{
    png_set_user_limits(png, SIDE_LIMIT, SIDE_LIMIT);
    png_read_info(png, info);
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT8_MAX, PNG_FILLER_AFTER);

    const int passes = png_set_interlace_handling(png);

    png_read_update_info(png, info);
    picture->width = png_get_image_width(png, info);
    picture->height = png_get_image_height(png, info);
    picture->pixels = calloc(picture->height, (size_t)picture->width * PIXEL_SIZE);
    if (picture->pixels == NULL) {
        png_error(png, "out of memory");
    }
    for (size_t row = 0; row < (size_t)passes * picture->height; row++) {
        png_read_row(png, picture->pixels + row % picture->height * picture->width * PIXEL_SIZE,
                     NULL);
    }
    png_read_end(png, NULL);
}

void decode_png(source *read, struct picture *picture)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, picture, on_error, on_warning);
    png_infop info = png_create_info_struct(png);

    *picture = (struct picture){.message = "out of memory"};
    if (info != NULL) {
        if (setjmp(png_jmpbuf(png)) == 0) {
            png_set_read_fn(png, &read, on_read);
            read_pixels(png, info, picture);
        } else {
            free(picture->pixels);
            picture->pixels = NULL;
        }
    }
    png_destroy_read_struct(&png, &info, NULL);
}
