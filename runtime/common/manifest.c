#include "common/manifest.h"

#include <string.h>

#define DIGIT_BITS 4
#define DIGIT_COUNT 16

static const char digits[] = "0123456789abcdef";

void file_facts_encode(const struct file_facts *facts, char *text)
{
    const uint8_t *bytes = (const uint8_t *)facts;

    for (size_t index = 0; index < sizeof *facts; index++) {
        *text++ = digits[bytes[index] / DIGIT_COUNT];
        *text++ = digits[bytes[index] % DIGIT_COUNT];
    }
    *text = '\0';
}

bool file_facts_decode(struct file_facts *facts, const char *text)
{
    uint8_t *bytes = (uint8_t *)facts;

    memset(facts, 0, sizeof *facts);
    for (size_t index = 0; index < 2 * sizeof *facts; index++, text++) {
        int value = *text >= 'a' ? *text - 'a' + ('9' - '0' + 1) : *text - '0';

        if (value < 0 || value >= DIGIT_COUNT || digits[value] != *text) {
            return false;
        }
        bytes[index / 2] = (uint8_t)(bytes[index / 2] << DIGIT_BITS | value);
    }
    return *text == '\0' && facts->size <= TRUSTED_SIZE_LIMIT;
}
