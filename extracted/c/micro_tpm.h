/* What the micro-TPM offers the glue, and needs from it. Generated from extracted/MicroTpm by `make
 * generate`: do not edit. */

#ifndef AMPHIBOX_MICRO_TPM_H
#define AMPHIBOX_MICRO_TPM_H

#include <stdint.h>

#include "micro_tpm_messages.h"

/* The glue writes the message before each command. It writes the counters and the floor only at
 * boot, with what the TPM has kept or with zeros. */
extern uint64_t micro_tpm_message[10];
extern uint64_t micro_tpm_digest[4];
extern uint64_t micro_tpm_counters[48][5];
extern uint64_t micro_tpm_floor;

/* Performs the command in micro_tpm_message for the domain that sent it, and returns its status. */
uint64_t micro_tpm_serve(uint64_t domain);

/* Zeroes a domain's registers and ends its claims. Call it whenever its measurement starts anew. */
uint64_t micro_tpm_reset(uint64_t domain);

/* Adds a word to the input, which never gets more than MICRO_TPM_REPORT_WORDS. Hashing, deriving
 * and quoting each use it up. */
void perform_absorb(uint64_t word);

/* Puts a domain's measurement in micro_tpm_digest, and returns its flags. */
uint64_t perform_identify(uint64_t domain);

/* Puts the input's SHA-256 in micro_tpm_digest. */
void perform_hash(void);

/* Puts the input's HMAC-SHA-256, under the root secret, in micro_tpm_digest. */
void perform_derive(void);

/* Puts random words in micro_tpm_digest. */
void perform_draw(void);

/* Has the TPM quote the input's SHA-256. Returns PENDING or FAILED, or else answers the input and
 * the quote and returns OK. */
uint64_t perform_quote(void);

/* Returns OK if the TPM holds this entry of micro_tpm_counters as it is now or, for
 * MICRO_TPM_COUNTER_COUNT, every entry and the floor. Else it moves the writing on, and returns
 * PENDING or FAILED. An entry is written whole, and after any earlier rise of the floor. */
uint64_t perform_settle(uint64_t entry);

/* Adds a word to the answer, which never gets more than five in this way. */
void perform_answer(uint64_t word);

#endif
