/* The micro-TPM's cryptography, by BearSSL. A digest has TPM_DIGEST_SIZE bytes. */
#ifndef AMPHIBOX_TPM_KEYS_H
#define AMPHIBOX_TPM_KEYS_H

#include <stddef.h>

/* Seeds the random numbers from the TPM. */
void keys_start(void);
void keys_set_root(const void *secret, size_t size);

void keys_draw(void *bytes, size_t size);
void keys_hash(const void *input, size_t size, void *digest);
void keys_derive(const void *input, size_t size, void *digest);

/* Zeroes what the calls above, made from no deeper than the caller's callees, left on the stack. */
void keys_wipe_stack(void);

#endif
