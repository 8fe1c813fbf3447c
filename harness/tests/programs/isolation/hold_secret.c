/* hold_secret SEED: computes a secret, and says whether it is intact for each byte of input. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "secret.h"

/* Aligned, so that it lies in one physical page. */
static volatile _Alignas(SECRET_WORDS * sizeof(uint64_t)) uint64_t secret[SECRET_WORDS];

static bool is_intact(uint64_t seed)
{
    for (int index = 0; index < SECRET_WORDS; index++) {
        if (secret[index] != secret_word(seed, index)) {
            return false;
        }
    }
    return true;
}

int main(int count, char **arguments)
{
    if (count != 2) {
        return EXIT_FAILURE;
    }

    const uint64_t seed = strtoull(arguments[1], NULL, 0);

    for (int index = 0; index < SECRET_WORDS; index++) {
        secret[index] = secret_word(seed, index);
    }
    do {
        puts(is_intact(seed) ? "intact" : "damaged");
        fflush(stdout);
    } while (getchar() != EOF);
    return EXIT_SUCCESS;
}
