/* A secret that exists only once a program has computed it from a public seed. */
#ifndef ISOLATION_SECRET_H
#define ISOLATION_SECRET_H

#include <stdint.h>

#define SECRET_WORDS 4

/* Any mixing will do. The words only have to be unlike all else in memory. */
static inline uint64_t secret_word(uint64_t seed, uint64_t index)
{
    const uint64_t odd_multiplier = 0xD1342543DE82EF95;
    uint64_t word = seed * SECRET_WORDS + index + 1;

    for (int round = 0; round < 3; round++) {
        word *= odd_multiplier;
        word ^= word >> 29;
    }
    return word;
}

#endif
