/* Shared by the files of this folder. Errors are negated error numbers. */
#ifndef AMPHIBOX_ATTESTATION_INTERNAL_H
#define AMPHIBOX_ATTESTATION_INTERNAL_H

#include "sandbox/attestation.h"

/* The runtime extends it with the free arguments, and the program cannot. */
#define FREE_ARGUMENT_REGISTER 0

/* evidence.c */

#define CLAIM_SIZE_LIMIT 4096
#define EVIDENCE_OVERHEAD (28 + QUOTE_SIZE) /* with the header and two sections' own */

/* The hypervisor quotes either with the hash of the claim, so neither can pass for the other. */
enum speaker {
    SPEAKER_RUNTIME,
    SPEAKER_PROGRAM
};

void digest_of(const void *bytes, size_t size, uint8_t digest[DIGEST_SIZE]);

/* `evidence` holds `size` + EVIDENCE_OVERHEAD bytes. Gives how many it takes. */
int64_t evidence_make(enum speaker speaker, const void *claim, size_t size, uint8_t *evidence);

/* seal.c: each gives the size of its output. */

#define SEAL_SIZE_LIMIT 65536
#define SEAL_OVERHEAD 64

/* `sealed` holds `size` + SEAL_OVERHEAD bytes. `number` is a register to bind, or NO_REGISTER. */
int64_t seal(unsigned number, const void *secret, size_t size, uint8_t *sealed);

/* `secret` holds `size` bytes. -EINVAL for another format, -EBADMSG for another key or a change. */
int64_t unseal(const uint8_t *sealed, size_t size, void *secret);

#endif
