/*
 * The functions of <string.h> that the runtime and the compiler use. They move whole words, which
 * an emulator does several times faster than bytes.
 */
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *destination, const void *source, size_t size)
{
    void *cursor = destination;
    size_t words = size / sizeof(uint64_t);
    size_t rest = size % sizeof(uint64_t);

    __asm__ volatile("rep movsq" : "+D"(cursor), "+S"(source), "+c"(words) : : "memory");
    __asm__ volatile("rep movsb" : "+D"(cursor), "+S"(source), "+c"(rest) : : "memory");
    return destination;
}

void *memset(void *destination, int value, size_t size)
{
    void *cursor = destination;
    uint64_t pattern = (uint8_t)value * (UINT64_MAX / UINT8_MAX);
    size_t words = size / sizeof(uint64_t);
    size_t rest = size % sizeof(uint64_t);

    __asm__ volatile("rep stosq" : "+D"(cursor), "+c"(words) : "a"(pattern) : "memory");
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(rest) : "a"(pattern) : "memory");
    return destination;
}

void *memmove(void *destination, const void *source, size_t size)
{
    char *to = destination;
    const char *from = source;

    if ((uintptr_t)to - (uintptr_t)from >= size) {
        return memcpy(destination, source, size);
    }
    while (size >= sizeof(uint64_t)) {
        uint64_t word;

        size -= sizeof word;
        __builtin_memcpy(&word, from + size, sizeof word);
        __builtin_memcpy(to + size, &word, sizeof word);
    }
    while (size-- > 0) {
        to[size] = from[size];
    }
    return destination;
}

int memcmp(const void *first, const void *second, size_t size)
{
    const unsigned char *left = first;
    const unsigned char *right = second;

    for (size_t index = 0; index < size; index++) {
        if (left[index] != right[index]) {
            return left[index] - right[index];
        }
    }
    return 0;
}

void *memchr(const void *bytes, int wanted, size_t size)
{
    for (const unsigned char *byte = bytes; size > 0; byte++, size--) {
        if (*byte == (unsigned char)wanted) {
            return (void *)byte;
        }
    }
    return NULL;
}

size_t strnlen(const char *text, size_t limit)
{
    size_t length = 0;

    while (length < limit && text[length] != '\0') {
        length++;
    }
    return length;
}

size_t strlen(const char *text)
{
    return strnlen(text, SIZE_MAX);
}

int strcmp(const char *first, const char *second)
{
    while (*first != '\0' && *first == *second) {
        first++;
        second++;
    }
    return (unsigned char)*first - (unsigned char)*second;
}
