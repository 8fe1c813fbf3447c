/* Both interfaces of the PTP: the FIFO, also called TIS, and the command response buffer. */
#include "tpm/device.h"

#include "memory.h"
#include "tsc.h"
#include "x86.h"

/* The PTP's longest time for a handshake, TIMEOUT_B. */
#define HANDSHAKE_MILLISECONDS 2000

#define INTERFACE_ID 0x30
#define INTERFACE_TYPE 0xF
#define INTERFACE_IS_CRB 1

#define FIFO_ACCESS 0x00
#define FIFO_STATUS 0x18
#define FIFO_DATA 0x24
#define ACCESS_REQUEST BIT(1)
#define ACCESS_ACTIVE BIT(5)
#define STATUS_HAS_DATA BIT(4)
#define STATUS_GO BIT(5)
#define STATUS_READY BIT(6)
#define STATUS_VALID BIT(7)
#define STATUS_BURST_COUNT 0xFFFF00

#define CRB_LOCALITY_CONTROL 0x08
#define CRB_LOCALITY_STATUS 0x0C
#define CRB_REQUEST 0x40
#define CRB_START 0x4C
#define CRB_COMMAND_SIZE 0x58
#define CRB_COMMAND_ADDRESS 0x5C
#define CRB_RESPONSE_SIZE 0x64
#define CRB_RESPONSE_ADDRESS 0x68
#define CRB_BUFFER 0x80
#define LOCALITY_REQUEST BIT(0)
#define LOCALITY_GRANTED BIT(0)
#define REQUEST_READY BIT(0)
#define START_RUNNING BIT(0)

static bool is_crb;

static volatile uint8_t *byte_at(uint64_t offset)
{
    return at_physical(TPM_REGISTERS + offset);
}

static volatile uint32_t *word_at(uint64_t offset)
{
    return at_physical(TPM_REGISTERS + offset);
}

/* Waits until a register has one of these bits, or until it has none. */
static bool await(uint64_t offset, uint32_t bits, bool is_set)
{
    const uint64_t deadline = tsc_after(HANDSHAKE_MILLISECONDS);
    bool is_late = false;

    /* An emulator's host may take the CPU away, so the last look comes after the deadline. */
    while (((*word_at(offset) & bits) != 0) != is_set) {
        if (is_late) {
            return false;
        }
        is_late = read_tsc() > deadline;
    }
    return true;
}

/* A buffer that lay elsewhere would not be hidden from Linux. */
static bool is_own_buffer(uint64_t size_offset, uint64_t address_offset)
{
    return *word_at(size_offset) >= TPM_BUFFER_SIZE &&
           *word_at(address_offset) == TPM_REGISTERS + CRB_BUFFER &&
           *word_at(address_offset + sizeof(uint32_t)) == 0;
}

bool device_start(void)
{
    is_crb = (*word_at(INTERFACE_ID) & INTERFACE_TYPE) == INTERFACE_IS_CRB;
    if (is_crb) {
        *word_at(CRB_LOCALITY_CONTROL) = LOCALITY_REQUEST;
        return await(CRB_LOCALITY_STATUS, LOCALITY_GRANTED, true) &&
               is_own_buffer(CRB_COMMAND_SIZE, CRB_COMMAND_ADDRESS) &&
               is_own_buffer(CRB_RESPONSE_SIZE, CRB_RESPONSE_ADDRESS);
    }
    *byte_at(FIFO_ACCESS) = ACCESS_REQUEST;
    return *byte_at(FIFO_ACCESS) != UINT8_MAX && await(FIFO_ACCESS, ACCESS_ACTIVE, true);
}

static bool send_to_buffer(const uint8_t *command, size_t size)
{
    *word_at(CRB_REQUEST) = REQUEST_READY;
    if (!await(CRB_REQUEST, REQUEST_READY, false)) {
        return false;
    }
    for (size_t index = 0; index < size; index++) {
        *byte_at(CRB_BUFFER + index) = command[index];
    }
    *word_at(CRB_START) = START_RUNNING;
    return true;
}

static bool send_to_fifo(const uint8_t *command, size_t size)
{
    *byte_at(FIFO_STATUS) = STATUS_READY;
    if (!await(FIFO_STATUS, STATUS_READY, true)) {
        return false;
    }
    for (size_t index = 0; index < size; index++) {
        if (!await(FIFO_STATUS, STATUS_BURST_COUNT, true)) {
            return false;
        }
        *byte_at(FIFO_DATA) = command[index];
    }
    if (!await(FIFO_STATUS, STATUS_VALID, true)) {
        return false;
    }
    *byte_at(FIFO_STATUS) = STATUS_GO;
    return true;
}

bool device_send(const uint8_t *command, size_t size)
{
    return is_crb ? send_to_buffer(command, size) : send_to_fifo(command, size);
}

bool device_has_response(void)
{
    const uint32_t available = STATUS_VALID | STATUS_HAS_DATA;

    return is_crb ? !(*word_at(CRB_START) & START_RUNNING)
                  : (*word_at(FIFO_STATUS) & available) == available;
}

/* The buffer may outlast a reset, after which another system could read it. */
static size_t receive_from_buffer(uint8_t *response)
{
    for (size_t offset = 0; offset < TPM_BUFFER_SIZE; offset += sizeof(uint32_t)) {
        const uint32_t word = *word_at(CRB_BUFFER + offset);

        copy_bytes(response + offset, &word, sizeof(word));
        *word_at(CRB_BUFFER + offset) = 0;
    }
    return TPM_BUFFER_SIZE;
}

static size_t receive_from_fifo(uint8_t *response)
{
    size_t size = 0;

    while (size < TPM_BUFFER_SIZE && await(FIFO_STATUS, STATUS_VALID, true) &&
           device_has_response() && await(FIFO_STATUS, STATUS_BURST_COUNT, true)) {
        response[size++] = *byte_at(FIFO_DATA);
    }
    *byte_at(FIFO_STATUS) = STATUS_READY;
    return size;
}

size_t device_receive(uint8_t *response)
{
    return is_crb ? receive_from_buffer(response) : receive_from_fifo(response);
}
