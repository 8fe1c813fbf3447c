/* The machine's TPM 2.0, which only the hypervisor reaches, and the micro-TPM's channel above it.
 */
#ifndef AMPHIBOX_TPM_TPM_H
#define AMPHIBOX_TPM_TPM_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Before the monitor boots: hides any TPM from Linux, and returns the channels for monitor_boot.
 * With the option `tpm`, refuses to boot unless the machine has a TPM that can be driven.
 */
uint64_t tpm_detect(bool is_uefi);

/* Once devices are confined, and before Linux starts. Stops the machine if the TPM fails. */
void tpm_start(void);

/* The monitor's two channel effects. */
void tpm_send(uint64_t domain, uint64_t address, uint64_t length);
void tpm_receive(uint64_t address, uint64_t capacity);

#endif
