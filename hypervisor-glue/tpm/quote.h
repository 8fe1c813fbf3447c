/* The attestation key, and its quotes of the boot's PCRs. */
#ifndef AMPHIBOX_TPM_QUOTE_H
#define AMPHIBOX_TPM_QUOTE_H

#include <stdbool.h>
#include <stdint.h>

#include "tpm/command.h"

#define SIGNED_QUOTE_SIZE 224

/* As a sandbox gets it. */
struct quote {
    uint8_t pcrs[BOOT_PCR_COUNT][TPM_DIGEST_SIZE];
    uint8_t signed_quote[SIGNED_QUOTE_SIZE]; /* a TPM2B_ATTEST, a TPMT_SIGNATURE and zeros */
};

/* Stops the machine unless the boot was measured. Prints the platform key. */
void quote_start(void);

/* Builds the command. */
void quote_begin(const void *qualifying_data);

/* Reads its response. If that is malformed, gives false and leaves the quote as it was. */
bool quote_end(struct quote *quote);

#endif
