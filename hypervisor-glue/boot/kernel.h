/* Puts Linux's kernel into memory, from a bzImage or from the ELF file inside one. */
#ifndef AMPHIBOX_BOOT_KERNEL_H
#define AMPHIBOX_BOOT_KERNEL_H

#include "boot/memory_map.h"
#include "boot/span.h"
#include "x86.h"

/* What Linux's first page tables map: 4 GiB. */
#define LOW_DIRECTORIES 4
#define LOW_FRAMES ((uint64_t)LOW_DIRECTORIES * PAGE_TABLE_ENTRIES)
#define LOW_LIMIT (LOW_FRAMES * AMPHIBOX_FRAME_SIZE)

struct kernel {
    struct span place;
    uint64_t entry;
    struct span setup; /* a bzImage's setup header, or empty */
};

/*@ predicate is_loaded_from(struct kernel kernel, struct span file) =
        kernel.place.address <= kernel.entry < end_of(kernel.place) <= LOW_LIMIT &&
        (kernel.setup.size == 0 || lies_within(kernel.setup, file)); */

/* Whole frames above the hypervisor. A decompressor would move itself up from the first 16 MiB. */
/*@ requires \valid(vacant);
    requires is_map(*vacant);
    assigns *vacant;
    ensures is_map(*vacant) && \result.size == size && end_of(\result) <= LOW_LIMIT; */
struct span kernel_allocate(struct memory_map *vacant, uint64_t size);

/*@ requires \valid(vacant);
    requires is_physical(file) && is_map(*vacant);
    assigns *vacant, physical_memory[0 .. LOW_LIMIT - 1];
    ensures is_map(*vacant) && is_loaded_from(\result, file); */
struct kernel kernel_load(struct span file, struct memory_map *vacant);

#endif
