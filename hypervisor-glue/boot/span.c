#include "boot/span.h"

#include "console.h"

struct span span_part(struct span whole, uint64_t offset, uint64_t size, const char *cause)
{
    if (offset > whole.size || size > whole.size - offset) {
        refuse_boot(cause);
    }
    return (struct span){whole.address + offset, size};
}

struct span span_at(uint64_t address, uint64_t size, const char *cause)
{
    return span_part((struct span){0, PHYSICAL_LIMIT}, address, size, cause);
}

struct span span_from(struct span whole, uint64_t offset, const char *cause)
{
    return span_part(whole, offset, whole.size - offset, cause);
}

struct span span_text(struct span whole, const char *cause)
{
    /*@ loop assigns size;
        loop variant whole.size - size; */
    for (uint64_t size = 0; size < whole.size; size++) {
        if (physical_memory[whole.address + size] == '\0') {
            return (struct span){whole.address, size};
        }
    }
    refuse_boot(cause);
}

uint64_t span_read(struct span span, uint64_t offset, size_t width)
{
    uint64_t number = 0;

    /*@ loop invariant left <= width;
        loop assigns left, number;
        loop variant left; */
    for (size_t left = width; left > 0; left--) {
        const uint8_t byte = (uint8_t)physical_memory[span.address + offset + left - 1];

        number = number * (UINT8_MAX + 1) + byte;
    }
    return number;
}

void span_write_byte(struct span span, uint64_t offset, uint8_t byte)
{
    physical_memory[span.address + offset] = (char)byte;
}
