/* The TPM's registers, as the TCG PC Client Platform TPM Profile (PTP) has them, at locality 0. */
#ifndef AMPHIBOX_TPM_DEVICE_H
#define AMPHIBOX_TPM_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of all five localities. */
#define TPM_REGISTERS 0xFED40000
#define TPM_REGISTERS_SIZE 0x5000

/* The longest command or response. */
#define TPM_BUFFER_SIZE 1024

/* False if no TPM answers there, or if it keeps its buffers elsewhere. */
bool device_start(void);

/* Starts a command, and does not wait for its end. False if the TPM does not take it. */
bool device_send(const uint8_t *command, size_t size);

bool device_has_response(void);

/* Fills at most TPM_BUFFER_SIZE bytes, and returns how many. The TPM keeps no copy. */
size_t device_receive(uint8_t *response);

#endif
