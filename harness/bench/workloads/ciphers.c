/* Work that makes no system call. */
#include <bearssl.h>

#include "all.h"

#define AES_SIZE 16
#define NONCE_SIZE 12
#define BLOCK_SIZE 4096
#define THOUSAND 1000

/* FIPS 197, appendix C.1. */
static const uint8_t known_key[AES_SIZE] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const uint8_t known_plain[AES_SIZE] = {0x00, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77,
                                              0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff};
static const uint8_t known_cipher[AES_SIZE] = {0x69, 0xc4, 0xe0, 0xd8, 0x6a, 0x7b, 0x04, 0x30,
                                               0xd8, 0xcd, 0xb7, 0x80, 0x70, 0xb4, 0xc5, 0x5a};

/* FIPS 180-2, appendix B.3: a million times the letter a. */
static const uint8_t known_digest[br_sha256_SIZE] = {
    0xcd, 0xc7, 0x6e, 0x5c, 0x99, 0x14, 0xfb, 0x92, 0x81, 0xa1, 0xc7, 0xe2, 0x84, 0xd7, 0x3e, 0x67,
    0xf1, 0x80, 0x9a, 0x48, 0xa4, 0x97, 0x20, 0x0e, 0x04, 0x6d, 0x39, 0xcc, 0xc7, 0x11, 0x2c, 0xd0};

static void require_instructions(void)
{
    require(br_aes_x86ni_ctr_get_vtable() != NULL && br_ghash_pclmul_get() != 0,
            "finding AES-NI and PCLMULQDQ");
}

static bool is_the_key(uint32_t difference)
{
    br_aes_x86ni_cbcenc_keys schedule;
    uint8_t key[AES_SIZE];
    uint8_t block[AES_SIZE];
    uint8_t chain[AES_SIZE] = {0};
    uint32_t word = 0;

    memcpy(key, known_key, sizeof key);
    memcpy(&word, key, sizeof word);
    word ^= difference;
    memcpy(key, &word, sizeof word);
    memcpy(block, known_plain, sizeof block);
    br_aes_x86ni_cbcenc_init(&schedule, key, sizeof key);
    br_aes_x86ni_cbcenc_run(&schedule, chain, block, sizeof block);
    return memcmp(block, known_cipher, sizeof block) == 0;
}

/* The last key that is tried is the right one. */
static void search_keys(unsigned count)
{
    while (count-- > 0) {
        require(is_the_key(count) == (count == 0), "finding the one key");
    }
}

static void hash_millions(unsigned count)
{
    uint8_t letters[THOUSAND];
    uint8_t digest[br_sha256_SIZE];
    br_sha256_context context;

    memset(letters, 'a', sizeof letters);
    for (unsigned round = 0; round < count; round++) {
        br_sha256_init(&context);
        for (unsigned part = 0; part < THOUSAND; part++) {
            br_sha256_update(&context, letters, sizeof letters);
        }
        br_sha256_out(&context, digest);
        require(memcmp(digest, known_digest, sizeof digest) == 0, "getting the known digest");
    }
}

static void run_gcm(br_gcm_context *gcm, const uint8_t *nonce, bool encrypts, void *block)
{
    br_gcm_reset(gcm, nonce, NONCE_SIZE);
    br_gcm_flip(gcm);
    br_gcm_run(gcm, encrypts, block, BLOCK_SIZE);
}

/* What a block of a secure file needs at least, to be written once and read once. */
static void seal_and_open(unsigned count)
{
    static uint32_t block[BLOCK_SIZE / sizeof(uint32_t)];
    const uint8_t key[2 * AES_SIZE] = {1};
    uint8_t nonce[NONCE_SIZE] = {0};
    uint8_t tag[AES_SIZE];
    br_aes_x86ni_ctr_keys schedule;
    br_gcm_context gcm;

    br_aes_x86ni_ctr_init(&schedule, key, sizeof key);
    br_gcm_init(&gcm, &schedule.vtable, br_ghash_pclmul);
    for (uint32_t number = 0; number < count; number++) {
        memcpy(nonce, &number, sizeof number);
        block[0] = number;
        run_gcm(&gcm, nonce, true, block);
        br_gcm_get_tag(&gcm, tag);
        run_gcm(&gcm, nonce, false, block);
        require(br_gcm_check_tag(&gcm, tag) == 1 && block[0] == number, "opening a block");
    }
}

const struct workload key_search = {
    .name = "aes",
    .warm_up = 1,
    .prepare = require_instructions,
    .perform = search_keys,
};

const struct workload hashing = {.name = "sha256", .perform = hash_millions};

const struct workload bare_cipher = {
    .name = "cipher",
    .warm_up = 1,
    .prepare = require_instructions,
    .perform = seal_and_open,
};
