/* Physical memory. The hypervisor maps every address that the monitor can name to itself. */
#ifndef AMPHIBOX_MEMORY_H
#define AMPHIBOX_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hypercalls.h"

#define PHYSICAL_LIMIT ((uint64_t)AMPHIBOX_FRAME_COUNT * AMPHIBOX_FRAME_SIZE)
#define PHYSICAL_BITS 37

_Static_assert(PHYSICAL_LIMIT == 1ULL << PHYSICAL_BITS, "the width of a physical address");

/* Marks a variable that is zeroed before the machine resets, stops or loses power. CompCert gives
 * every named section contents, which a section of the bss must not have. */
#ifdef __COMPCERT__
#define SECRET __attribute__((section(".secrets")))
#else
#define SECRET __attribute__((section(".bss.secrets")))
#endif

static inline void *at_physical(uint64_t address)
{
    return (void *)address;
}

static inline uint64_t physical_address(const volatile void *object)
{
    return (uint64_t)object;
}

/* The two ranges must not overlap. */
void copy_bytes(void *destination, const void *source, size_t length);
void zero_bytes(void *destination, size_t length);

/* Drops a range from every CPU's caches, so that RAM alone holds its bytes. */
void write_back(const void *start, size_t length);
extern bool has_clflushopt;

#endif
