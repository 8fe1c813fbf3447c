/* Keys on P-256, and the release by which an owner gives a folder to one of them. */
#include <string.h>

#include "secure/cipher.h"

/* The group's order starts with four such bytes, so a number that does not is below it. */
static const uint8_t order_prefix[] = {0xff, 0xff, 0xff, 0xff};

void key_pair(const uint8_t *seed, uint8_t *private_key, uint8_t *public_key)
{
    uint64_t attempt = 0;

    do {
        cipher_derive(seed, "private key", &attempt, sizeof attempt, private_key);
        attempt++;
    } while (memcmp(private_key, order_prefix, sizeof order_prefix) == 0);
    CURVE->mulgen(public_key, private_key, SECURE_KEY_SIZE, BR_EC_secp256r1);
}

void secure_public_key(const uint8_t *seed, uint8_t *public_key)
{
    uint8_t private_key[SECURE_KEY_SIZE];

    key_pair(seed, private_key, public_key);
}

bool key_has_signed(const uint8_t *public_key, const uint8_t *digest, const uint8_t *signature)
{
    br_ec_public_key key = {BR_EC_secp256r1, (uint8_t *)public_key, SECURE_PUBLIC_KEY_SIZE};

    return br_ecdsa_i31_vrfy_raw(CURVE, digest, SECURE_KEY_SIZE, &key, signature, SIGNATURE_SIZE);
}

bool release_envelope(struct release *release, const uint8_t *private_key, const uint8_t *point,
                      const uint8_t *recipient, uint8_t *key, struct envelope *envelope)
{
    uint8_t shared[SECURE_PUBLIC_KEY_SIZE];
    const uint8_t *shared_x = shared + 1;

    memcpy(shared, point, sizeof shared);
    if (!CURVE->mul(shared, sizeof shared, private_key, SECURE_KEY_SIZE, BR_EC_secp256r1)) {
        return false;
    }
    cipher_derive(shared_x, "release", recipient, SECURE_PUBLIC_KEY_SIZE, key);
    *envelope = (struct envelope){
        .key = key,
        .associated = release,
        .associated_size = offsetof(struct release, terms),
        .bytes = &release->terms,
        .size = sizeof release->terms,
        .tag = release->tag,
    };
    return true;
}

enum secure_refusal release_verify(struct release *release, const void *file, size_t size,
                                   const uint8_t *identity)
{
    uint8_t digest[SECURE_KEY_SIZE];

    if (size == 0) {
        return SECURE_NO_RELEASE;
    }
    if (size < sizeof release->stamp || memcmp(file, RELEASE_MAGIC, sizeof RELEASE_MAGIC) != 0) {
        return SECURE_BAD_RELEASE;
    }
    memcpy(&release->stamp, file, sizeof release->stamp);
    if (release->stamp.version != SECURE_VERSION) {
        return SECURE_UNKNOWN_VERSION;
    }
    if (size != sizeof *release) {
        return SECURE_BAD_RELEASE;
    }
    memcpy(release, file, sizeof *release);
    cipher_hash(release, offsetof(struct release, signature), digest);
    if (!key_has_signed(release->identity.owner, digest, release->signature)) {
        return SECURE_BAD_RELEASE;
    }
    cipher_hash(&release->identity, sizeof release->identity, digest);
    return memcmp(digest, identity, sizeof digest) == 0 ? SECURE_ACCEPTED : SECURE_OTHER_FOLDER;
}

enum secure_refusal release_unwrap(struct release *release,
                                   const struct secure_credentials *credentials)
{
    enum secure_refusal refusal = release_verify(release, credentials->release,
                                                 credentials->release_size, credentials->identity);
    uint8_t private_key[SECURE_KEY_SIZE];
    uint8_t public_key[SECURE_PUBLIC_KEY_SIZE];
    uint8_t key[SECURE_KEY_SIZE];
    struct envelope envelope;
    struct cipher cipher = cipher_choose();

    if (refusal != SECURE_ACCEPTED) {
        return refusal;
    }
    key_pair(credentials->seed, private_key, public_key);
    if (!release_envelope(release, private_key, release->ephemeral, public_key, key, &envelope)) {
        return SECURE_BAD_RELEASE;
    }
    return cipher_open(&cipher, envelope) ? SECURE_ACCEPTED : SECURE_OTHER_SANDBOX;
}

void secure_counter_label(const struct secure_credentials *credentials, uint8_t *label)
{
    struct release release;

    if (release_unwrap(&release, credentials) == SECURE_ACCEPTED) {
        memcpy(label, release.terms.label, SECURE_KEY_SIZE);
    } else {
        cipher_derive(credentials->seed, "no counter", credentials->identity, SECURE_KEY_SIZE,
                      label);
    }
}
