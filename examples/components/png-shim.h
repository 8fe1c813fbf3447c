#ifndef PNG_SHIM_H
#define PNG_SHIM_H

#include <stddef.h>
#include <stdint.h>

#define PIXEL_SIZE 4 /* red, green, blue and alpha */
#define SIDE_LIMIT 4096
#define MESSAGE_SIZE 128

#define PAM_HEADER "P7\nWIDTH %u\nHEIGHT %u\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\n"

struct picture {
    uint32_t width, height;
    uint8_t *pixels; /* null if it could not be decoded */
    char message[MESSAGE_SIZE];
};

/* Gives how many bytes it put there. */
typedef size_t source(void *bytes, size_t size);

void decode_png(source *read, struct picture *picture);

#endif
