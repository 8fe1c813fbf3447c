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

/* image.ld puts it at address 0. Code with contracts reaches physical memory through this alone,
 * and never reaches the hypervisor's own variables through it. */
extern char physical_memory[];

static inline void *at_physical(uint64_t address)
{
    return (void *)address;
}

//@ assigns \nothing;
static inline uint64_t physical_address(const volatile void *object)
{
    return (uint64_t)object;
}

/*@ predicate is_copy{Before, After}(char *to, char *from, integer length) =
        \forall integer i; 0 <= i < length ==> \at(to[i], After) == \at(from[i], Before);

    predicate is_zero(char *bytes, integer length) =
        \forall integer i; 0 <= i < length ==> bytes[i] == 0; */

/*@ requires \valid((char *)destination + (0 .. length - 1));
    requires \valid_read((char *)source + (0 .. length - 1));
    requires \separated((char *)destination + (0 .. length - 1),
        (char *)source + (0 .. length - 1));
    assigns ((char *)destination)[0 .. length - 1];
    ensures is_copy{Pre, Post}((char *)destination, (char *)source, length); */
void copy_bytes(void *destination, const void *source, size_t length);

/*@ requires \valid((char *)destination + (0 .. length - 1));
    assigns ((char *)destination)[0 .. length - 1];
    ensures is_zero((char *)destination, length); */
void zero_bytes(void *destination, size_t length);

/* Drops a range from every CPU's caches, so that RAM alone holds its bytes. */
void write_back(const void *start, size_t length);
extern bool has_clflushopt;

#endif
