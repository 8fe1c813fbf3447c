/* The micro-TPM, and the evidence that the runtime makes with it. See docs/attestation.md. */
#ifndef AMPHIBOX_SANDBOX_ATTESTATION_H
#define AMPHIBOX_SANDBOX_ATTESTATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of a measurement, a register, a label and a key. */
#define DIGEST_SIZE 32
#define REGISTER_COUNT 8
#define NO_REGISTER REGISTER_COUNT
#define COUNTER_TAG_SIZE 16
#define QUOTED_SIZE 64

/* The report, and then the struct quote of hypervisor-glue/tpm/quote.h. */
#define QUOTE_SIZE (368 + 384)

/*
 * attestation/micro_tpm.c. Each gives 0 or a negated error: -ENODEV on a machine with no TPM, and
 * -EIO if the TPM fails. None sleeps: one that waits for the TPM keeps the runtime's lock, and
 * makes forwarded calls meanwhile.
 */

int micro_tpm_measurement(uint8_t measurement[DIGEST_SIZE]);
int micro_tpm_read(unsigned number, uint8_t value[DIGEST_SIZE]);
int micro_tpm_extend(unsigned number, const uint8_t digest[DIGEST_SIZE]);
int micro_tpm_random(uint8_t bytes[DIGEST_SIZE]);

/* Only this measurement on this machine gets it, and only while the register has this value. */
int micro_tpm_key(unsigned number, const uint8_t label[DIGEST_SIZE], uint8_t key[DIGEST_SIZE]);

int micro_tpm_quote(const uint8_t data[QUOTED_SIZE], uint8_t quote[QUOTE_SIZE]);

/* A counter belongs to this measurement, or is shared by all who know its label. */
struct counter_name {
    bool is_shared;
    uint8_t label[DIGEST_SIZE];
};

struct counter_state {
    uint64_t value;
    uint8_t tag[COUNTER_TAG_SIZE];
};

/* Waits until the TPM holds the state. An absent counter has the machine's floor and a zero tag. */
int counter_read(const struct counter_name *name, struct counter_state *state);

/* The same, and holds it from then on: -EBUSY if another does, -ENOSPC if none is free. */
int counter_claim(const struct counter_name *name, struct counter_state *state);

/* For its holder, or -EPERM. A power cut undoes either until counter_read has returned. */
int counter_advance(const struct counter_name *name, const uint8_t tag[COUNTER_TAG_SIZE]);
int counter_forget(const struct counter_name *name);

/* attestation/evidence.c */

#define CLAIMED_FOLDER_LIMIT 48

struct folder_claim {
    uint8_t identity[DIGEST_SIZE];
    struct counter_state counter;
};

_Static_assert(sizeof(struct folder_claim) == 56, "it has no padding, as evidence holds its bytes");

/* The secret behind the public key that evidence shows. No register has a say in it. */
int attestation_seed(uint8_t seed[DIGEST_SIZE]);

/* attestation/start.c */

/* Takes the free arguments. True if the launcher wants evidence in place of the program's run. */
bool attestation_start(void);

/* Gives the launcher that evidence, and ends the sandbox. */
_Noreturn void attestation_answer(const struct folder_claim *folders, size_t count);

/* What the program gets for the text of a record: a free argument's value, or else that text. */
const char *record_value(const char *text);

/* attestation/devices.c */

void attestation_provide_devices(void);

#endif
