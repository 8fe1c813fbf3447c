/*
 * One command at a time: its bytes, its flight and its response. Names and numbers are those of the
 * TPM 2.0 Library, part 2, and commands are laid out as in part 3. After the boot, every call needs
 * the monitor's lock.
 */
#ifndef AMPHIBOX_TPM_COMMAND_H
#define AMPHIBOX_TPM_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TPM_ALG_SHA256 0x000B
#define TPM_ALG_NULL 0x0010
#define TPM_RS_PW 0x40000009
#define TPM_DIGEST_SIZE 32

/* Response codes. No TPM gives the last two. */
#define TPM_RC_SUCCESS 0
#define TPM_RC_NONE_YET 0xFFFFFFFE
#define TPM_RC_BROKEN 0xFFFFFFFF

/* The firmware, its drivers, the boot loader, the loader's commands and the files that it read. */
#define BOOT_PCRS 0x315
#define BOOT_PCR_COUNT 5

/* Its time shows where they differ, so it is not for secrets. */
static inline bool bytes_are_equal(const void *first, const void *second, size_t length)
{
    for (size_t index = 0; index < length; index++) {
        if (((const uint8_t *)first)[index] != ((const uint8_t *)second)[index]) {
            return false;
        }
    }
    return true;
}

/* Only while no command is in flight. The handles follow, then any session, then the rest. */
void command_begin(uint32_t code);
void command_session(uint32_t session);

/* Each is appended with its most significant byte first. */
void put_8(uint8_t value);
void put_16(uint16_t value);
void put_32(uint32_t value);
void put_bytes(const void *bytes, size_t size);
void put_sized(const void *bytes, uint16_t size);
void put_boot_pcrs(void);

/* Sends the command if that is still to do, and gives its response code or TPM_RC_NONE_YET. */
uint32_t command_poll(void);

/* For the boot: waits for the response code. */
uint32_t command_await(void);

/* For the boot: stops the machine with this cause unless the command succeeds. */
void command_require(const char *cause);

/* These read the response from after its header. Past its end they give zeros, and spoil it. */
uint32_t take_number(size_t size);
void take_bytes(void *bytes, size_t size);
void skip_bytes(size_t size);

/* Any other size spoils the response. */
void take_sized(void *bytes, uint16_t size);

bool response_is_spoiled(void);

/* For the boot: wipes the command and the response, or stops the machine if that was spoiled. */
void command_finish(void);

#endif
