/* Bounded access to what the firmware and the boot loader left in physical memory. */
#ifndef AMPHIBOX_BOOT_SPAN_H
#define AMPHIBOX_BOOT_SPAN_H

#include <stddef.h>
#include <stdint.h>

#include "memory.h"

struct span {
    uint64_t address;
    uint64_t size;
};

/*@ logic integer end_of(struct span span) = span.address + span.size;

    predicate is_physical(struct span span) = end_of(span) <= PHYSICAL_LIMIT;

    predicate lies_within(struct span part, struct span whole) =
        whole.address <= part.address && end_of(part) <= end_of(whole); */

/* These four refuse to boot, with the cause, if what is asked for is not there. */

/*@ assigns \nothing;
    ensures \result.address == address && \result.size == size && is_physical(\result); */
struct span span_at(uint64_t address, uint64_t size, const char *cause);

/*@ requires is_physical(whole);
    assigns \nothing;
    ensures \result.address == whole.address + offset && \result.size == size &&
        offset + size <= whole.size && is_physical(\result); */
struct span span_part(struct span whole, uint64_t offset, uint64_t size, const char *cause);

/*@ requires is_physical(whole);
    assigns \nothing;
    ensures \result.address == whole.address + offset && \result.size == whole.size - offset &&
        is_physical(\result); */
struct span span_from(struct span whole, uint64_t offset, const char *cause);

/* What comes before the first null byte. */
/*@ requires is_physical(whole);
    assigns \nothing;
    ensures \result.address == whole.address && \result.size < whole.size &&
        physical_memory[end_of(\result)] == 0 && is_physical(\result); */
struct span span_text(struct span whole, const char *cause);

/* A little-endian number. */
/*@ requires is_physical(span) && offset + width <= span.size && width <= sizeof(uint64_t);
    assigns \nothing; */
uint64_t span_read(struct span span, uint64_t offset, size_t width);

/* A member of the structure that a span starts with. The type only gives the layout. */
#define SPAN_FIELD(span, type, member)                                                             \
    span_read(span, offsetof(type, member), sizeof(((type *)NULL)->member))

/*@ requires is_physical(span) && offset < span.size;
    assigns physical_memory[span.address + offset]; */
void span_write_byte(struct span span, uint64_t offset, uint8_t byte);

#endif
