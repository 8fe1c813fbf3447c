/*
 * The runtime's seal.c on the host, over a micro-TPM whose keys never change, so that sealed data
 * can be stored. `sealer seal` and `sealer unseal` go from standard input to standard output.
 */
#include <stdio.h>
#include <string.h>

#include "sandbox/attestation/internal.h"
#include "sandbox/bearssl.h"

void bearssl_enter(void)
{
}

void bearssl_leave(void)
{
}

int micro_tpm_random(uint8_t bytes[DIGEST_SIZE])
{
    memset(bytes, 's', DIGEST_SIZE);
    return 0;
}

int micro_tpm_key(unsigned number, const uint8_t label[DIGEST_SIZE], uint8_t key[DIGEST_SIZE])
{
    digest_of(label, DIGEST_SIZE, key);
    key[0] ^= (uint8_t)number;
    return 0;
}

int main(int count, char **words)
{
    static uint8_t input[SEAL_SIZE_LIMIT];
    static uint8_t output[SEAL_SIZE_LIMIT + SEAL_OVERHEAD];
    size_t size = fread(input, 1, sizeof input, stdin);
    int64_t result = count > 1 && strcmp(words[1], "seal") == 0
                         ? seal(NO_REGISTER, input, size, output)
                         : unseal(input, size, output);

    if (result < 0) {
        return (int)-result;
    }
    return fwrite(output, 1, (size_t)result, stdout) != (size_t)result;
}
