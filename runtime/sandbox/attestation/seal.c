/* Sealed data: ChaCha20-Poly1305 (RFC 8439) under a key that the micro-TPM derives for it alone. */
#include <bearssl/bearssl_block.h>
#include <errno.h>
#include <string.h>

#include "sandbox/attestation/internal.h"
#include "sandbox/bearssl.h"

#define MAGIC "AmphSeal"
#define VERSION 1
#define TAG_SIZE 16
#define NONCE_SIZE 12

/* It is authenticated, and its hash is the key's label, so no program chooses a label. */
struct header {
    char magic[sizeof MAGIC - 1];
    uint32_t version;
    uint32_t bound_register;
    uint8_t salt[DIGEST_SIZE];
};

_Static_assert(sizeof(struct header) + TAG_SIZE == SEAL_OVERHEAD, "the header has no padding");

/* The salt makes each key new, so the nonce can be zero. */
static int run_cipher(const struct header *header, void *text, size_t size, uint8_t *tag,
                      bool encrypts)
{
    static const uint8_t nonce[NONCE_SIZE];
    uint8_t label[DIGEST_SIZE];
    uint8_t key[DIGEST_SIZE];

    digest_of(header, sizeof *header, label);

    int error = micro_tpm_key(header->bound_register, label, key);

    if (error == 0) {
        bearssl_enter();
        br_poly1305_ctmul_run(key, nonce, text, size, header, sizeof *header, tag,
                              br_chacha20_ct_run, encrypts);
        bearssl_leave();
    }
    return error;
}

int64_t seal(unsigned number, const void *secret, size_t size, uint8_t *sealed)
{
    struct header header = {.magic = MAGIC, .version = VERSION, .bound_register = number};
    uint8_t *text = sealed + sizeof header;
    int error = micro_tpm_random(header.salt);

    if (error != 0) {
        return error;
    }
    memcpy(sealed, &header, sizeof header);
    memcpy(text, secret, size);
    error = run_cipher(&header, text, size, text + size, true);
    return error != 0 ? error : (int64_t)(size + SEAL_OVERHEAD);
}

/* In constant time. */
static bool tags_match(const uint8_t *first, const uint8_t *second)
{
    unsigned difference = 0;

    for (size_t index = 0; index < TAG_SIZE; index++) {
        difference |= first[index] ^ second[index];
    }
    return difference == 0;
}

int64_t unseal(const uint8_t *sealed, size_t size, void *secret)
{
    struct header header;
    uint8_t tag[TAG_SIZE];

    if (size < SEAL_OVERHEAD) {
        return -EINVAL;
    }
    size -= SEAL_OVERHEAD;
    memcpy(&header, sealed, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof header.magic) != 0 || header.version != VERSION ||
        header.bound_register > NO_REGISTER) {
        return -EINVAL;
    }
    memcpy(secret, sealed + sizeof header, size);

    int error = run_cipher(&header, secret, size, tag, false);

    if (error == 0 && !tags_match(tag, sealed + sizeof header + size)) {
        error = -EBADMSG;
    }
    return error != 0 ? error : (int64_t)size;
}
