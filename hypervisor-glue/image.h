/* The frames that image.ld gives to the hypervisor. */
#ifndef AMPHIBOX_IMAGE_H
#define AMPHIBOX_IMAGE_H

#include "memory.h"

extern const char image_start[];
extern const char sink_start[];
extern const char image_end[]; /* the end of the sink */

static inline uint64_t frame_of(const void *object)
{
    return physical_address(object) / AMPHIBOX_FRAME_SIZE;
}

#endif
