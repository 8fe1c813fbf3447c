#include "common/manifest.h"

#define DECIMAL_COUNT 10
#define DIGIT_COUNT 16

static const char digits[] = "0123456789abcdef";

void hexadecimal_encode(const void *object, size_t size, char *text)
{
    const uint8_t *bytes = object;

    for (size_t index = 0; index < size; index++) {
        *text++ = digits[bytes[index] / DIGIT_COUNT];
        *text++ = digits[bytes[index] % DIGIT_COUNT];
    }
    *text = '\0';
}

/* The count of digits for any other character. */
/*@ assigns \nothing;
    ensures \result <= DIGIT_COUNT && (\result < DIGIT_COUNT ==> character != 0); */
static unsigned digit_value(char character)
{
    if ('0' <= character && character <= '9') {
        return (unsigned)(character - '0');
    }
    return 'a' <= character && character <= 'f' ? (unsigned)(character - 'a') + DECIMAL_COUNT
                                                : DIGIT_COUNT;
}

bool hexadecimal_decode(void *object, size_t size, const char *text)
{
    char *bytes = object;
    unsigned high = 0;

    /*@ loop invariant index <= 2 * size;
        loop invariant \forall integer i; 0 <= i < index ==> \at(text[i], Pre) != 0;
        loop assigns index, high, bytes[0 .. size - 1];
        loop variant 2 * size - index; */
    for (size_t index = 0; index < 2 * size; index++) {
        unsigned value = digit_value(text[index]);

        if (value == DIGIT_COUNT) {
            return false;
        }
        bytes[index / 2] = (char)(high * DIGIT_COUNT + value);
        high = value;
    }
    return text[2 * size] == '\0';
}

void file_facts_encode(const struct file_facts *facts, char *text)
{
    hexadecimal_encode(facts, sizeof *facts, text);
}

bool file_facts_decode(struct file_facts *facts, const char *text)
{
    return hexadecimal_decode(facts, sizeof *facts, text) && facts->size <= TRUSTED_SIZE_LIMIT;
}
