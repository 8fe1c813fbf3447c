/* What the launcher gives a sandbox outside its measurement: free arguments, and perhaps a nonce.
 */
#include <errno.h>
#include <string.h>

#include "sandbox/attestation/internal.h"
#include "sandbox/bearssl.h"
#include "sandbox/files.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "secure/secure.h"

/* Evidence holds its bytes, up to the last folder that there is. */
struct claim {
    uint64_t nonce_size;
    uint8_t nonce[NONCE_SIZE_LIMIT];
    uint8_t public_key[SECURE_PUBLIC_KEY_SIZE];
    uint8_t zeros[7];
    struct folder_claim folders[CLAIMED_FOLDER_LIMIT];
};

_Static_assert(offsetof(struct claim, folders) == 144, "it has no padding");
_Static_assert(sizeof(struct claim) <= CLAIM_SIZE_LIMIT, "a verifier takes it");

static struct claim claim;

static struct {
    const char *record;
    char *value;
} free_arguments[FREE_ARGUMENT_LIMIT];

static size_t free_count;

/* Linux may give whatever it likes here, so an error is as good as nothing. */
static size_t read_start(uint64_t index, void *buffer, size_t capacity)
{
    int64_t size = FORWARD(FORM_READ_START, index, POINTER(buffer), capacity);

    return size > 0 ? (size_t)size : 0;
}

static void take_free_argument(const char *record)
{
    if (record == NULL || free_count == FREE_ARGUMENT_LIMIT) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    size_t given = read_start(START_FIRST_ARGUMENT + free_count, transfer_piece, FREE_VALUE_LIMIT);
    size_t length = strnlen(transfer_piece, given);
    char *value = runtime_allocate(length + 1);
    uint8_t digest[DIGEST_SIZE];

    if (value == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    memcpy(value, transfer_piece, length);
    digest_of(value, length, digest);

    int error = micro_tpm_extend(FREE_ARGUMENT_REGISTER, digest);

    if (error != 0 && error != -ENODEV) {
        finish(ENDING_NO_TPM, (uint64_t)-error);
    }
    free_arguments[free_count].record = record;
    free_arguments[free_count++].value = value;
}

bool attestation_start(void)
{
    for (const char *mark = NULL; (mark = manifest_next(RECORD_FREE, mark)) != NULL;) {
        take_free_argument(manifest_next(RECORD_ARGUMENT, mark));
    }
    claim.nonce_size = read_start(START_NONCE, claim.nonce, sizeof claim.nonce);
    return claim.nonce_size > 0;
}

const char *record_value(const char *text)
{
    for (size_t index = 0; index < free_count; index++) {
        if (free_arguments[index].record == text) {
            return free_arguments[index].value;
        }
    }
    return text;
}

void attestation_answer(const struct folder_claim *folders, size_t count)
{
    static uint8_t evidence[sizeof claim + EVIDENCE_OVERHEAD];

    if (count > CLAIMED_FOLDER_LIMIT) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    for (size_t index = 0; index < count; index++) {
        claim.folders[index] = folders[index];
    }
    size_t size = offsetof(struct claim, folders) + count * sizeof *folders;
    uint8_t seed[DIGEST_SIZE];
    int64_t result = attestation_seed(seed);

    if (result == 0) {
        bearssl_enter();
        secure_public_key(seed, claim.public_key);
        bearssl_leave();
        result = evidence_make(SPEAKER_RUNTIME, &claim, size, evidence);
    }
    if (result < 0) {
        finish(ENDING_NO_TPM, (uint64_t)-result);
    }
    FORWARD(FORM_REPORT_EVIDENCE, POINTER(evidence), (uint64_t)result);
    finish(ENDING_EXIT, 0);
}
