#include "tpm/command.h"

#include "console.h"
#include "cpus.h"
#include "memory.h"
#include "tpm/device.h"
#include "tsc.h"
#include "x86.h"

#define TPM_ST_NO_SESSIONS 0x8001
#define TPM_ST_SESSIONS 0x8002
#define SIZE_OFFSET 2
#define SESSION_SIZE 9
#define CONTINUE_SESSION 1
#define PCR_SELECT_SIZE 3

/* Warnings after which the same command may succeed. */
#define TPM_RC_YIELDED 0x908
#define TPM_RC_TESTING 0x90A
#define TPM_RC_NV_RATE 0x920
#define TPM_RC_RETRY 0x922

/* A TPM may test itself or tidy its flash first, and an emulated one has a busy host. */
#define PATIENCE_MILLISECONDS 300000

struct buffer {
    uint8_t bytes[TPM_BUFFER_SIZE];
    size_t size;
};

SECRET static struct buffer command;
SECRET static struct buffer response;
static size_t taken;
static bool is_spoiled;
static bool is_in_flight;
static uint64_t deadline;

static void store_number(size_t offset, uint32_t value, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        command.bytes[offset + index] = (uint8_t)(value >> (size - 1 - index) * BYTE_BITS);
    }
}

/* No size depends on a guest or on the TPM, so a command that is too long is a bug. */
static size_t reserve(size_t size)
{
    if (size > TPM_BUFFER_SIZE - command.size) {
        stop_machine("a command for the TPM is too long by", size);
    }
    command.size += size;
    return command.size - size;
}

void put_8(uint8_t value)
{
    store_number(reserve(sizeof(value)), value, sizeof(value));
}

void put_16(uint16_t value)
{
    store_number(reserve(sizeof(value)), value, sizeof(value));
}

void put_32(uint32_t value)
{
    store_number(reserve(sizeof(value)), value, sizeof(value));
}

void put_bytes(const void *bytes, size_t size)
{
    copy_bytes(command.bytes + reserve(size), bytes, size);
}

void put_sized(const void *bytes, uint16_t size)
{
    put_16(size);
    put_bytes(bytes, size);
}

/* A TPML_PCR_SELECTION of one bank, whose bitmap starts with the lowest PCR. */
void put_boot_pcrs(void)
{
    const uint32_t bitmap = BOOT_PCRS;

    put_32(1);
    put_16(TPM_ALG_SHA256);
    put_8(PCR_SELECT_SIZE);
    put_bytes(&bitmap, PCR_SELECT_SIZE);
}

void command_begin(uint32_t code)
{
    command.size = 0;
    put_16(TPM_ST_NO_SESSIONS);
    put_32(0);
    put_32(code);
}

/* With no nonce and no HMAC: the password is empty, and the policy asks only for PCRs. */
void command_session(uint32_t session)
{
    store_number(0, TPM_ST_SESSIONS, sizeof(uint16_t));
    put_32(SESSION_SIZE);
    put_32(session);
    put_16(0);
    put_8(CONTINUE_SESSION);
    put_16(0);
}

void skip_bytes(size_t size)
{
    if (size > response.size - taken) {
        is_spoiled = true;
    } else {
        taken += size;
    }
}

void take_bytes(void *bytes, size_t size)
{
    const size_t start = taken;

    skip_bytes(size);
    if (is_spoiled) {
        zero_bytes(bytes, size);
    } else {
        copy_bytes(bytes, response.bytes + start, size);
    }
}

uint32_t take_number(size_t size)
{
    uint32_t value = 0;

    for (size_t index = 0; index < size; index++) {
        uint8_t byte;

        take_bytes(&byte, sizeof(byte));
        value = value << BYTE_BITS | byte;
    }
    return value;
}

void take_sized(void *bytes, uint16_t size)
{
    if (take_number(sizeof(size)) != size) {
        is_spoiled = true;
    }
    take_bytes(bytes, size);
}

bool response_is_spoiled(void)
{
    return is_spoiled;
}

static uint32_t receive(void)
{
    response.size = device_receive(response.bytes);
    taken = 0;
    is_spoiled = false;
    skip_bytes(SIZE_OFFSET);

    const uint32_t size = take_number(sizeof(size));
    const uint32_t code = take_number(sizeof(code));

    if (is_spoiled || size < taken || size > response.size) {
        return TPM_RC_BROKEN;
    }
    response.size = size;
    return code == TPM_RC_YIELDED || code == TPM_RC_TESTING || code == TPM_RC_NV_RATE ||
                   code == TPM_RC_RETRY
               ? TPM_RC_NONE_YET
               : code;
}

uint32_t command_poll(void)
{
    const uint64_t now = tsc_common_time(this_cpu(), read_tsc());

    if (!is_in_flight) {
        store_number(SIZE_OFFSET, (uint32_t)command.size, sizeof(uint32_t));
        deadline = now + (uint64_t)PATIENCE_MILLISECONDS * tsc_kilohertz();
        is_in_flight = device_send(command.bytes, command.size);
        return is_in_flight ? TPM_RC_NONE_YET : TPM_RC_BROKEN;
    }
    if (!device_has_response()) {
        return now > deadline ? TPM_RC_BROKEN : TPM_RC_NONE_YET;
    }
    is_in_flight = false;
    return receive();
}

uint32_t command_await(void)
{
    const uint64_t end = tsc_after(PATIENCE_MILLISECONDS);
    uint32_t code = command_poll();

    while (code == TPM_RC_NONE_YET && read_tsc() < end) {
        relax();
        code = command_poll();
    }
    return code;
}

void command_require(const char *cause)
{
    const uint32_t code = command_await();

    if (code != TPM_RC_SUCCESS) {
        stop_machine(cause, code);
    }
}

void command_finish(void)
{
    if (is_spoiled) {
        stop_machine("the TPM gave a malformed response of size", response.size);
    }
    zero_bytes(&command, sizeof(command));
    zero_bytes(response.bytes, sizeof(response.bytes));
}
