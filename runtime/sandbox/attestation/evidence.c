/* Evidence, as docs/attestation.md lays it out, and the key that the runtime's shows. */
#include <bearssl/bearssl_hash.h>
#include <string.h>

#include "sandbox/attestation/internal.h"
#include "sandbox/bearssl.h"

#define MAGIC "AmphEvid"
#define VERSION 1

enum section {
    SECTION_CLAIM = 1,
    SECTION_QUOTE = 2
};

static const char speakers[][DIGEST_SIZE] = {
    [SPEAKER_RUNTIME] = "amphibox runtime evidence 1",
    [SPEAKER_PROGRAM] = "amphibox program quote 1",
};

/* A program's keys have hashes for labels. */
static const uint8_t seed_label[DIGEST_SIZE] = "amphibox runtime seed 1";

void digest_of(const void *bytes, size_t size, uint8_t digest[DIGEST_SIZE])
{
    br_sha256_context hash;

    bearssl_enter();
    br_sha256_init(&hash);
    br_sha256_update(&hash, bytes, size);
    br_sha256_out(&hash, digest);
    bearssl_leave();
}

static uint8_t *put(uint8_t *end, const void *bytes, size_t size)
{
    memcpy(end, bytes, size);
    return end + size;
}

static uint8_t *put_number(uint8_t *end, uint32_t number)
{
    return put(end, &number, sizeof number);
}

static uint8_t *put_section(uint8_t *end, enum section section, const void *bytes, size_t size)
{
    return put(put_number(put_number(end, section), (uint32_t)size), bytes, size);
}

int64_t evidence_make(enum speaker speaker, const void *claim, size_t size, uint8_t *evidence)
{
    uint8_t data[QUOTED_SIZE];
    uint8_t quote[QUOTE_SIZE];

    memcpy(data, speakers[speaker], DIGEST_SIZE);
    digest_of(claim, size, data + DIGEST_SIZE);

    int error = micro_tpm_quote(data, quote);

    if (error != 0) {
        return error;
    }
    uint8_t *end = put_number(put(evidence, MAGIC, strlen(MAGIC)), VERSION);

    end = put_section(end, SECTION_CLAIM, claim, size);
    return put_section(end, SECTION_QUOTE, quote, sizeof quote) - evidence;
}

int attestation_seed(uint8_t seed[DIGEST_SIZE])
{
    return micro_tpm_key(NO_REGISTER, seed_label, seed);
}
