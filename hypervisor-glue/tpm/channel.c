/*
 * The monitor's channel effects, and the operations that the extracted micro-TPM asks for. Nothing
 * here waits for the TPM: a sandbox that is told PENDING asks again, which moves the work on.
 */
#include "iommu/iommu.h"
#include "measurement.h"
#include "memory.h"
#include "micro_tpm.h"
#include "monitor.h"
#include "signature.h"
#include "tpm/keys.h"
#include "tpm/quote.h"
#include "tpm/storage.h"
#include "tpm/tpm.h"

#define ANSWER_WORDS (MICRO_TPM_REPORT_WORDS + sizeof(struct quote) / sizeof(uint64_t))

enum job {
    JOB_NONE,
    JOB_POLICY,
    JOB_WRITE,
    JOB_QUOTE,
    JOB_FAILED /* until the next boot, as it is unknown what the TPM holds */
};

struct digest {
    uint64_t words[MICRO_TPM_DIGEST_WORDS];
};

/* From tpm_send until tpm_receive, which the monitor calls next. */
SECRET static struct {
    uint64_t domain;
    uint64_t input[MICRO_TPM_REPORT_WORDS];
    size_t input_count;
    size_t answer_count;
    struct {
        uint64_t status;
        uint64_t words[ANSWER_WORDS];
    } answer;
} exchange;

/* Each domain's last quote, and the digest of the report that it is for. */
static struct quote quotes[AMPHIBOX_DOMAIN_COUNT];
static struct digest quoted[AMPHIBOX_DOMAIN_COUNT];

static enum job job;
static uint64_t quoting_domain;
static struct digest quoting;

static enum job next_job(void)
{
    if (job == JOB_POLICY) {
        storage_begin_write();
        return JOB_WRITE;
    }
    if (job == JOB_WRITE) {
        storage_end_write();
        return JOB_NONE;
    }
    if (!quote_end(&quotes[quoting_domain])) {
        return JOB_FAILED;
    }
    quoted[quoting_domain] = quoting;
    return JOB_NONE;
}

/* Sends each command as soon as it is built, and returns when one is in flight or none is due. */
static void move_on(void)
{
    while (job != JOB_NONE && job != JOB_FAILED) {
        const uint32_t code = command_poll();

        if (code == TPM_RC_NONE_YET) {
            return;
        }
        job = code == TPM_RC_SUCCESS ? next_job() : JOB_FAILED;
    }
}

static uint64_t not_yet(void)
{
    return job == JOB_FAILED ? MICRO_TPM_FAILED : MICRO_TPM_PENDING;
}

uint64_t perform_settle(uint64_t entry)
{
    move_on();
    if (storage_is_settled(entry)) {
        return MICRO_TPM_OK;
    }
    if (job == JOB_NONE) {
        storage_begin_policy();
        job = JOB_POLICY;
        move_on();
    }
    return not_yet();
}

static size_t use_input(void)
{
    const size_t size = exchange.input_count * sizeof(uint64_t);

    exchange.input_count = 0;
    return size;
}

uint64_t perform_quote(void)
{
    const size_t size = use_input();
    struct digest wanted;

    keys_hash(exchange.input, size, &wanted);
    move_on();
    if (bytes_are_equal(&wanted, &quoted[exchange.domain], sizeof(wanted))) {
        copy_bytes(exchange.answer.words, exchange.input, size);
        copy_bytes(exchange.answer.words + MICRO_TPM_REPORT_WORDS, &quotes[exchange.domain],
                   sizeof(struct quote));
        exchange.answer_count = ANSWER_WORDS;
        return MICRO_TPM_OK;
    }
    if (job == JOB_NONE) {
        quoting_domain = exchange.domain;
        quoting = wanted;
        quote_begin(&quoting);
        job = JOB_QUOTE;
        move_on();
    }
    return not_yet();
}

void perform_absorb(uint64_t word)
{
    exchange.input[exchange.input_count++] = word;
}

void perform_answer(uint64_t word)
{
    exchange.answer.words[exchange.answer_count++] = word;
}

uint64_t perform_identify(uint64_t domain)
{
    measurement_read(domain, micro_tpm_digest);
    return (measurement_is_debug(domain) ? MICRO_TPM_FLAG_DEBUG : 0) |
           (iommu_protections() & AMPHIBOX_PLATFORM_DMA ? 0 : MICRO_TPM_FLAG_NO_IOMMU);
}

void perform_hash(void)
{
    keys_hash(exchange.input, use_input(), micro_tpm_digest);
}

void perform_derive(void)
{
    keys_derive(exchange.input, use_input(), micro_tpm_digest);
}

void perform_draw(void)
{
    keys_draw(micro_tpm_digest, sizeof(micro_tpm_digest));
}

/* The message is zero from the last exchange. */
void tpm_send(uint64_t domain, uint64_t address, uint64_t length)
{
    exchange.domain = domain;
    exchange.answer.status = MICRO_TPM_BAD_MESSAGE;
    if (length <= sizeof(micro_tpm_message)) {
        copy_bytes(micro_tpm_message, at_physical(address), length);
        exchange.answer.status = micro_tpm_serve(domain);
    }
}

void tpm_receive(uint64_t address, uint64_t capacity)
{
    const size_t count = exchange.answer.status == MICRO_TPM_OK ? exchange.answer_count : 0;
    const size_t size = (1 + count) * sizeof(uint64_t);

    copy_bytes(at_physical(address), &exchange.answer, size < capacity ? size : capacity);
    zero_bytes(&exchange, sizeof(exchange));
    zero_bytes(micro_tpm_message, sizeof(micro_tpm_message));
    zero_bytes(micro_tpm_digest, sizeof(micro_tpm_digest));
    keys_wipe_stack();
}
