#include "tpm/keys.h"

#include <bearssl/bearssl_hmac.h>
#include <bearssl/bearssl_rand.h>

#include "library.h"
#include "memory.h"
#include "tpm/command.h"

#define TPM_CC_GET_RANDOM 0x17B

/* About twice the deepest that any of this goes. */
#define WIPED_STACK_SIZE 4096

SECRET static br_hmac_drbg_context generator;
SECRET static br_hmac_key_context root;

void keys_start(void)
{
    uint8_t seed[TPM_DIGEST_SIZE];

    command_begin(TPM_CC_GET_RANDOM);
    put_16(sizeof(seed));
    command_require("the TPM gave no random bytes, with code");
    take_sized(seed, sizeof(seed));
    command_finish();
    library_enter();
    br_hmac_drbg_init(&generator, &br_sha256_vtable, seed, sizeof(seed));
    library_leave();
}

void keys_set_root(const void *secret, size_t size)
{
    library_enter();
    br_hmac_key_init(&root, &br_sha256_vtable, secret, size);
    library_leave();
}

void keys_draw(void *bytes, size_t size)
{
    library_enter();
    br_hmac_drbg_generate(&generator, bytes, size);
    library_leave();
}

void keys_hash(const void *input, size_t size, void *digest)
{
    br_sha256_context context;

    library_enter();
    br_sha256_init(&context);
    br_sha256_update(&context, input, size);
    br_sha256_out(&context, digest);
    library_leave();
}

void keys_derive(const void *input, size_t size, void *digest)
{
    br_hmac_context context;

    library_enter();
    br_hmac_init(&context, &root, 0);
    br_hmac_update(&context, input, size);
    br_hmac_out(&context, digest);
    library_leave();
}

void keys_wipe_stack(void)
{
    uint8_t below[WIPED_STACK_SIZE];

    zero_bytes(below, sizeof(below));
}
