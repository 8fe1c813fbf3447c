/* The trusted console: devices that only the hypervisor drives, lent to one sandbox at a time. */
#ifndef AMPHIBOX_TERMINAL_TERMINAL_H
#define AMPHIBOX_TERMINAL_TERMINAL_H

#include "boot/boot.h"

/*
 * Before guards_start: takes from Linux the devices that the options name, or refuses to boot.
 * Returns the channels for monitor_boot.
 */
uint64_t terminal_detect(struct boot_information *boot);

/* After tpm_start, and before Linux starts. It waits for a phrase if the TPM keeps none. */
void terminal_start(void);

/* The monitor's two channel effects. */
void terminal_send(uint64_t domain, uint64_t address, uint64_t length);
void terminal_receive(uint64_t address, uint64_t capacity);

/* A domain's number is free, or names a new domain. */
void terminal_release(uint64_t domain);

/* Blanks both screens, which outlast a reset. It reads no SECRET. */
void terminal_clear(void);

#endif
