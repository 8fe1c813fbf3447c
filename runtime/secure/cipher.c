#include "secure/cipher.h"

#include <bearssl/bearssl_aead.h>
#include <bearssl/bearssl_hmac.h>
#include <string.h>

struct cipher cipher_choose(void)
{
    const br_block_ctr_class *aes = br_aes_x86ni_ctr_get_vtable();
    br_ghash ghash = br_ghash_pclmul_get();

    return (struct cipher){aes != NULL ? aes : &br_aes_ct64_ctr_vtable,
                           ghash != NULL ? ghash : br_ghash_ctmul64};
}

static void run(const struct cipher *cipher, const struct envelope *envelope, bool encrypts,
                br_aes_gen_ctr_keys *keys, br_gcm_context *gcm)
{
    static const uint8_t zeros[NONCE_SIZE];

    cipher->aes->init(&keys->vtable, envelope->key, SECURE_KEY_SIZE);
    br_gcm_init(gcm, &keys->vtable, cipher->ghash);
    br_gcm_reset(gcm, envelope->nonce != NULL ? envelope->nonce : zeros, NONCE_SIZE);
    br_gcm_aad_inject(gcm, envelope->associated, envelope->associated_size);
    br_gcm_flip(gcm);
    br_gcm_run(gcm, encrypts, envelope->bytes, envelope->size);
}

void cipher_seal(const struct cipher *cipher, struct envelope envelope)
{
    br_aes_gen_ctr_keys keys;
    br_gcm_context gcm;

    run(cipher, &envelope, true, &keys, &gcm);
    br_gcm_get_tag(&gcm, envelope.tag);
}

bool cipher_open(const struct cipher *cipher, struct envelope envelope)
{
    br_aes_gen_ctr_keys keys;
    br_gcm_context gcm;

    run(cipher, &envelope, false, &keys, &gcm);
    return br_gcm_check_tag(&gcm, envelope.tag) == 1;
}

void cipher_seed_keys(const struct cipher *cipher, const uint8_t *seed, struct key_source *source)
{
    cipher->aes->init(&source->schedule.vtable, seed, SECURE_KEY_SIZE);
}

void cipher_draw_key(const struct key_source *source, uint64_t number, uint8_t *key)
{
    uint8_t nonce[NONCE_SIZE] = {0};

    memcpy(nonce, &number, sizeof number);
    memset(key, 0, SECURE_KEY_SIZE);
    source->schedule.vtable->run(&source->schedule.vtable, nonce, 0, key, SECURE_KEY_SIZE);
}

void cipher_hash(const void *bytes, size_t size, uint8_t *digest)
{
    br_sha256_context hash;

    br_sha256_init(&hash);
    br_sha256_update(&hash, bytes, size);
    br_sha256_out(&hash, digest);
}

void cipher_derive(const uint8_t *secret, const char *purpose, const void *bytes, size_t size,
                   uint8_t *key)
{
    br_hmac_key_context keyed;
    br_hmac_context hmac;

    br_hmac_key_init(&keyed, &br_sha256_vtable, secret, SECURE_KEY_SIZE);
    br_hmac_init(&hmac, &keyed, 0);
    br_hmac_update(&hmac, purpose, strlen(purpose) + 1);
    br_hmac_update(&hmac, bytes, size);
    br_hmac_out(&hmac, key);
}
