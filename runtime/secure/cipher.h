/* The few ways in which secure folders use BearSSL. */
#ifndef AMPHIBOX_SECURE_CIPHER_H
#define AMPHIBOX_SECURE_CIPHER_H

#include <bearssl/bearssl_block.h>
#include <bearssl/bearssl_ec.h>
#include <bearssl/bearssl_hash.h>

#include "secure/format.h"

#define CURVE (&br_ec_p256_m31)

/* AES-256-GCM, by the CPU's instructions or else in constant time. */
struct cipher {
    const br_block_ctr_class *aes;
    br_ghash ghash;
};

/* The bytes are encrypted in place. A null nonce, which stands for zeros, needs a key of one use.
 */
struct envelope {
    const uint8_t *key;
    const uint8_t *nonce;
    const void *associated;
    size_t associated_size;
    void *bytes;
    size_t size;
    uint8_t *tag;
};

struct key_source {
    br_aes_gen_ctr_keys schedule; /* of the seed */
};

/* cipher.c */

struct cipher cipher_choose(void);
void cipher_seal(const struct cipher *cipher, struct envelope envelope);
bool cipher_open(const struct cipher *cipher, struct envelope envelope);

void cipher_seed_keys(const struct cipher *cipher, const uint8_t *seed, struct key_source *source);

/* The key with that number in the stream of the seed. */
void cipher_draw_key(const struct key_source *source, uint64_t number, uint8_t *key);

void cipher_hash(const void *bytes, size_t size, uint8_t *digest);

/* HMAC-SHA-256 of the purpose, with its final zero, and the bytes. */
void cipher_derive(const uint8_t *secret, const char *purpose, const void *bytes, size_t size,
                   uint8_t *key);

/* release.c */

void key_pair(const uint8_t *seed, uint8_t *private_key, uint8_t *public_key);
bool key_has_signed(const uint8_t *public_key, const uint8_t *digest, const uint8_t *signature);

/* `point` is the ephemeral key for the recipient, and the recipient's key for the owner. */
bool release_envelope(struct release *release, const uint8_t *private_key, const uint8_t *point,
                      const uint8_t *recipient, uint8_t *key, struct envelope *envelope);

/* Copies the file, if it is a release that the owner of the folder with that identity signed. */
enum secure_refusal release_verify(struct release *release, const void *file, size_t size,
                                   const uint8_t *identity);

/* The same, and decrypts its terms. */
enum secure_refusal release_unwrap(struct release *release,
                                   const struct secure_credentials *credentials);

#endif
