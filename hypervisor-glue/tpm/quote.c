#include "tpm/quote.h"

#include "console.h"
#include "memory.h"
#include "x86.h"

#define TPM_CC_CREATE_PRIMARY 0x131
#define TPM_CC_QUOTE 0x158
#define TPM_CC_PCR_READ 0x17E
#define TPM_RH_ENDORSEMENT 0x4000000B
#define TPM_ALG_ECDSA 0x0018
#define TPM_ALG_ECC 0x0023
#define TPM_ECC_NIST_P256 3

/* A restricted key signs no message from outside that looks like a quote. */
#define TPMA_OBJECT_FIXED (BIT(1) | BIT(4))
#define TPMA_OBJECT_SENSITIVE_DATA_ORIGIN BIT(5)
#define TPMA_OBJECT_USER_WITH_AUTH BIT(6)
#define TPMA_OBJECT_NO_DA BIT(10)
#define TPMA_OBJECT_RESTRICTED BIT(16)
#define TPMA_OBJECT_SIGN BIT(18)

/* Of the key's TPMT_PUBLIC, up to its point. */
#define TEMPLATE_SIZE 20
#define COORDINATE_SIZE 32
#define DIGEST_WORDS (TPM_DIGEST_SIZE / sizeof(uint64_t))

static uint64_t pcrs[BOOT_PCR_COUNT][DIGEST_WORDS];
static uint32_t key;

/* Nothing has extended a PCR that is still zero. */
static void read_pcrs(void)
{
    command_begin(TPM_CC_PCR_READ);
    put_boot_pcrs();
    command_require("the TPM did not read its PCRs, with code");
    skip_bytes(sizeof(uint32_t));
    if (take_number(sizeof(uint32_t)) == 1) {
        skip_bytes(sizeof(uint16_t));
        skip_bytes(take_number(sizeof(uint8_t)));
    }
    if (take_number(sizeof(uint32_t)) != BOOT_PCR_COUNT) {
        stop_machine("the firmware has not enabled the TPM's PCRs of SHA-256, algorithm",
                     TPM_ALG_SHA256);
    }
    for (size_t index = 0; index < BOOT_PCR_COUNT; index++) {
        take_sized(pcrs[index], TPM_DIGEST_SIZE);
        if (pcrs[index][0] == 0) {
            stop_machine("the firmware or the boot loader measured nothing into one of the PCRs",
                         BOOT_PCRS);
        }
    }
    command_finish();
}

/* The endorsement seed outlasts a clearing of the TPM, so this always gives the same key. */
static void create_key(void)
{
    command_begin(TPM_CC_CREATE_PRIMARY);
    put_32(TPM_RH_ENDORSEMENT);
    command_session(TPM_RS_PW);
    put_16(sizeof(uint32_t)); /* no password and no data */
    put_32(0);
    put_16(TEMPLATE_SIZE + sizeof(uint32_t));
    put_16(TPM_ALG_ECC);
    put_16(TPM_ALG_SHA256);
    put_32(TPMA_OBJECT_FIXED | TPMA_OBJECT_SENSITIVE_DATA_ORIGIN | TPMA_OBJECT_USER_WITH_AUTH |
           TPMA_OBJECT_NO_DA | TPMA_OBJECT_RESTRICTED | TPMA_OBJECT_SIGN);
    put_16(0);            /* no policy */
    put_16(TPM_ALG_NULL); /* no cipher */
    put_16(TPM_ALG_ECDSA);
    put_16(TPM_ALG_SHA256);
    put_16(TPM_ECC_NIST_P256);
    put_16(TPM_ALG_NULL); /* no derivation */
    put_32(0);            /* no point */
    put_16(0);            /* no outside information */
    put_32(0);            /* no PCRs */
    command_require("the TPM made no attestation key (has it an endorsement password?), with code");
}

static void print_words(const uint64_t *words, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        console_text(" ");
        console_hexadecimal(words[index]);
    }
}

/* Linux has not run yet, so the first such line of a boot is the hypervisor's. */
void quote_start(void)
{
    uint64_t point[2][COORDINATE_SIZE / sizeof(uint64_t)];

    read_pcrs();
    create_key();
    key = take_number(sizeof(key));
    skip_bytes(sizeof(uint32_t) + sizeof(uint16_t) + TEMPLATE_SIZE);
    take_sized(point[0], COORDINATE_SIZE);
    take_sized(point[1], COORDINATE_SIZE);
    command_finish();
    console_text("amphibox: platform");
    print_words(point[0], COUNT_OF(point[0]));
    print_words(point[1], COUNT_OF(point[1]));
    for (size_t index = 0; index < BOOT_PCR_COUNT; index++) {
        print_words(pcrs[index], DIGEST_WORDS);
    }
    console_text("\n");
}

void quote_begin(const void *qualifying_data)
{
    command_begin(TPM_CC_QUOTE);
    put_32(key);
    command_session(TPM_RS_PW);
    put_sized(qualifying_data, TPM_DIGEST_SIZE);
    put_16(TPM_ALG_NULL);
    put_boot_pcrs();
}

bool quote_end(struct quote *quote)
{
    const uint32_t size = take_number(sizeof(size));
    struct quote received;

    if (size > sizeof(received.signed_quote)) {
        return false;
    }
    zero_bytes(&received, sizeof(received));
    copy_bytes(received.pcrs, pcrs, sizeof(pcrs));
    take_bytes(received.signed_quote, size);
    if (response_is_spoiled()) {
        return false;
    }
    copy_bytes(quote, &received, sizeof(received));
    return true;
}
