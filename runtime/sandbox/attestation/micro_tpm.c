/* Messages to the hypervisor's micro-TPM. spec/MicroTpm/Commands.v says what each does. */
#include <errno.h>
#include <string.h>

#include "micro_tpm_messages.h"
#include "sandbox/attestation.h"
#include "sandbox/clock.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"

#define PAUSE (NANOSECONDS_PER_MILLISECOND / 2)
#define PATIENCE (600 * NANOSECONDS_PER_SECOND)

_Static_assert(DIGEST_SIZE == MICRO_TPM_DIGEST_WORDS * sizeof(uint64_t), "a digest");
_Static_assert(QUOTED_SIZE == MICRO_TPM_PAYLOAD_WORDS * sizeof(uint64_t), "a payload");
_Static_assert(REGISTER_COUNT == MICRO_TPM_REGISTER_COUNT, "the registers");

struct message {
    uint64_t command;
    uint64_t selector;
    uint8_t payload[QUOTED_SIZE];
};

/* The runtime's variables all lie in one frame, as the hypervisor requires of a buffer. */
static union {
    struct message message;
    struct {
        uint64_t status;
        uint8_t bytes[QUOTE_SIZE];
    } answer;
} buffer;

static int error_of(uint64_t status)
{
    switch (status) {
    case MICRO_TPM_OK:
        return 0;
    case MICRO_TPM_BAD_MESSAGE:
        return -EINVAL;
    case MICRO_TPM_BUSY:
        return -EBUSY;
    case MICRO_TPM_NOT_HELD:
        return -EPERM;
    case MICRO_TPM_FULL:
        return -ENOSPC;
    default:
        return -EIO;
    }
}

static int exchange(const struct message *message, void *answer, size_t size)
{
    for (uint64_t deadline = clock_after(PATIENCE);; outside_wait(clock_after(PAUSE))) {
        buffer.message = *message;
        if (hypercall(AMPHIBOX_CALL_EXCHANGE, AMPHIBOX_CHANNEL_MICRO_TPM, physical_address(&buffer),
                      sizeof *message, sizeof buffer) != AMPHIBOX_OK) {
            return -ENODEV;
        }
        if (buffer.answer.status != MICRO_TPM_PENDING || clock_now() > deadline) {
            break;
        }
    }
    if (buffer.answer.status == MICRO_TPM_OK && size > 0) {
        memcpy(answer, buffer.answer.bytes, size);
    }
    return error_of(buffer.answer.status);
}

static struct message labelled(uint64_t command, uint64_t selector, const uint8_t *label)
{
    struct message message = {.command = command, .selector = selector};

    memcpy(message.payload, label, DIGEST_SIZE);
    return message;
}

int micro_tpm_measurement(uint8_t measurement[DIGEST_SIZE])
{
    struct {
        uint64_t flags;
        uint8_t measurement[DIGEST_SIZE];
    } identity = {0};
    int error =
        exchange(&(struct message){.command = MICRO_TPM_IDENTIFY}, &identity, sizeof identity);

    memcpy(measurement, identity.measurement, DIGEST_SIZE);
    return error;
}

int micro_tpm_read(unsigned number, uint8_t value[DIGEST_SIZE])
{
    return exchange(&(struct message){.command = MICRO_TPM_READ, .selector = number}, value,
                    DIGEST_SIZE);
}

int micro_tpm_extend(unsigned number, const uint8_t digest[DIGEST_SIZE])
{
    struct message message = labelled(MICRO_TPM_EXTEND, number, digest);

    return exchange(&message, NULL, 0);
}

int micro_tpm_random(uint8_t bytes[DIGEST_SIZE])
{
    return exchange(&(struct message){.command = MICRO_TPM_RANDOM}, bytes, DIGEST_SIZE);
}

int micro_tpm_key(unsigned number, const uint8_t label[DIGEST_SIZE], uint8_t key[DIGEST_SIZE])
{
    struct message message = labelled(MICRO_TPM_KEY, number, label);

    return exchange(&message, key, DIGEST_SIZE);
}

int micro_tpm_quote(const uint8_t data[QUOTED_SIZE], uint8_t quote[QUOTE_SIZE])
{
    struct message message = {.command = MICRO_TPM_QUOTE};

    memcpy(message.payload, data, QUOTED_SIZE);
    return exchange(&message, quote, QUOTE_SIZE);
}

static struct message about_counter(uint64_t command, const struct counter_name *name)
{
    return labelled(command, name->is_shared ? MICRO_TPM_SHARED : MICRO_TPM_OWN, name->label);
}

int counter_read(const struct counter_name *name, struct counter_state *state)
{
    struct message message = about_counter(MICRO_TPM_COUNTER_READ, name);

    return exchange(&message, state, sizeof *state);
}

int counter_claim(const struct counter_name *name, struct counter_state *state)
{
    struct message message = about_counter(MICRO_TPM_COUNTER_CLAIM, name);

    return exchange(&message, state, sizeof *state);
}

int counter_advance(const struct counter_name *name, const uint8_t tag[COUNTER_TAG_SIZE])
{
    struct message message = about_counter(MICRO_TPM_COUNTER_ADVANCE, name);

    memcpy(message.payload + DIGEST_SIZE, tag, COUNTER_TAG_SIZE);
    return exchange(&message, NULL, 0);
}

int counter_forget(const struct counter_name *name)
{
    struct message message = about_counter(MICRO_TPM_COUNTER_FORGET, name);

    return exchange(&message, NULL, 0);
}
