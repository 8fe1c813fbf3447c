/* The root secret, the floor and the counters, in NV indices that only this boot's PCRs open. */
#ifndef AMPHIBOX_TPM_STORAGE_H
#define AMPHIBOX_TPM_STORAGE_H

#include <stdbool.h>
#include <stdint.h>

/* Fills the micro-TPM's counters and floor, and sets the root secret. The first boot makes them. */
void storage_start(void);

/* Whether the TPM holds this entry as it is now or, for the count of entries, the whole table. */
bool storage_is_settled(uint64_t entry);

/* A write takes two commands, which the first two of these build. */
void storage_begin_policy(void);
void storage_begin_write(void);
void storage_end_write(void);

/* For the boot: one more index, for the console. The first is false if it was never written. */
bool storage_read_phrase(void *bytes, uint16_t size);
void storage_write_phrase(const void *bytes, uint16_t size);

#endif
