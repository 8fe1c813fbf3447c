/* The micro-TPM: registers, keys, quotes and counters. Generated from extracted/MicroTpm by `make
 * generate`: do not edit. */

#include "micro_tpm.h"

#define NAME_LOW 0UL
#define NAME_HIGH 1UL
#define VALUE 2UL
#define TAG_LOW 3UL
#define TAG_HIGH 4UL
#define COUNTER_LIMIT 0x8000000000000000UL
#define DOMAIN_COUNT 128UL

uint64_t micro_tpm_message[10];
uint64_t micro_tpm_digest[4];
static uint64_t micro_tpm_registers[128][32];
uint64_t micro_tpm_counters[48][5];
uint64_t micro_tpm_floor;
static uint64_t micro_tpm_holders[48];

/* Gives the caller the glue's last digest. */
static void answer_digest(void)
{
    for (uint64_t word = 0; word < MICRO_TPM_DIGEST_WORDS; word++) {
        perform_answer(micro_tpm_digest[word]);
    }
}

/* Answers the caller's flags and measurement. */
static uint64_t identify(uint64_t domain)
{
    const uint64_t flags = perform_identify(domain);
    perform_answer(flags);
    answer_digest();
    return MICRO_TPM_OK;
}

/* Answers one of the caller's registers. */
static uint64_t read_register(uint64_t domain, uint64_t selector)
{
    if (selector >= MICRO_TPM_REGISTER_COUNT) {
        return MICRO_TPM_BAD_MESSAGE;
    }
    for (uint64_t word = 0; word < MICRO_TPM_DIGEST_WORDS; word++) {
        perform_answer(micro_tpm_registers[domain][selector * MICRO_TPM_DIGEST_WORDS + word]);
    }
    return MICRO_TPM_OK;
}

/* Some words of a domain's registers. */
static void absorb_registers(uint64_t domain, uint64_t first, uint64_t count)
{
    for (uint64_t word = 0; word < count; word++) {
        perform_absorb(micro_tpm_registers[domain][first + word]);
    }
}

/* The first words of the payload. */
static void absorb_payload(uint64_t count)
{
    for (uint64_t word = 0; word < count; word++) {
        perform_absorb(micro_tpm_message[MICRO_TPM_PAYLOAD_START + word]);
    }
}

/* Replaces one of the caller's registers with the hash of it and a digest. */
static uint64_t extend_register(uint64_t domain, uint64_t selector)
{
    if (selector >= MICRO_TPM_REGISTER_COUNT) {
        return MICRO_TPM_BAD_MESSAGE;
    }
    absorb_registers(domain, selector * MICRO_TPM_DIGEST_WORDS, MICRO_TPM_DIGEST_WORDS);
    absorb_payload(MICRO_TPM_DIGEST_WORDS);
    perform_hash();
    for (uint64_t word = 0; word < MICRO_TPM_DIGEST_WORDS; word++) {
        micro_tpm_registers[domain][selector * MICRO_TPM_DIGEST_WORDS + word] =
            micro_tpm_digest[word];
    }
    return MICRO_TPM_OK;
}

/* The glue's last digest. */
static void absorb_digest(void)
{
    for (uint64_t word = 0; word < MICRO_TPM_DIGEST_WORDS; word++) {
        perform_absorb(micro_tpm_digest[word]);
    }
}

/* Answers a key for the caller's measurement, a label and at most one register. */
static uint64_t give_key(uint64_t domain, uint64_t selector)
{
    if (selector > MICRO_TPM_REGISTER_COUNT) {
        return MICRO_TPM_BAD_MESSAGE;
    }
    perform_identify(domain);
    absorb_digest();
    perform_absorb(selector);
    absorb_payload(MICRO_TPM_DIGEST_WORDS);
    if (selector < MICRO_TPM_REGISTER_COUNT) {
        absorb_registers(domain, selector * MICRO_TPM_DIGEST_WORDS, MICRO_TPM_DIGEST_WORDS);
    }
    perform_derive();
    answer_digest();
    return MICRO_TPM_OK;
}

/* Answers random words. */
static uint64_t give_random(void)
{
    perform_draw();
    answer_digest();
    return MICRO_TPM_OK;
}

/* Has the TPM sign a report of the caller. */
static uint64_t quote(uint64_t domain)
{
    const uint64_t flags = perform_identify(domain);
    perform_absorb(MICRO_TPM_REPORT_MAGIC);
    perform_absorb(flags);
    absorb_digest();
    absorb_registers(domain, 0UL, MICRO_TPM_REGISTER_COUNT * MICRO_TPM_DIGEST_WORDS);
    absorb_payload(MICRO_TPM_PAYLOAD_WORDS);
    const uint64_t status = perform_quote();
    return status;
}

/* The entry with this name, or MICRO_TPM_COUNTER_COUNT. A free one has the name zero. */
static uint64_t find_entry(uint64_t low, uint64_t high)
{
    for (uint64_t entry = 0; entry < MICRO_TPM_COUNTER_COUNT; entry++) {
        if (micro_tpm_counters[entry][NAME_LOW] == low &&
            micro_tpm_counters[entry][NAME_HIGH] == high) {
            return entry;
        }
    }
    return MICRO_TPM_COUNTER_COUNT;
}

/* Gives an entry a name and a value, with no tag. */
static void write_entry(uint64_t entry, uint64_t low, uint64_t high, uint64_t value)
{
    micro_tpm_counters[entry][NAME_LOW] = low;
    micro_tpm_counters[entry][NAME_HIGH] = high;
    micro_tpm_counters[entry][VALUE] = value;
    micro_tpm_counters[entry][TAG_LOW] = 0UL;
    micro_tpm_counters[entry][TAG_HIGH] = 0UL;
}

/* Advances or forgets a counter that the caller holds. */
static uint64_t change_counter(uint64_t domain, uint64_t command, uint64_t entry)
{
    if (entry >= MICRO_TPM_COUNTER_COUNT || micro_tpm_holders[entry] != domain + 1UL) {
        return MICRO_TPM_NOT_HELD;
    }
    if (micro_tpm_counters[entry][VALUE] >= COUNTER_LIMIT) {
        return MICRO_TPM_FULL;
    }
    const uint64_t following = micro_tpm_counters[entry][VALUE] + 1UL;
    if (command == MICRO_TPM_COUNTER_ADVANCE) {
        micro_tpm_counters[entry][VALUE] = following;
        micro_tpm_counters[entry][TAG_LOW] =
            micro_tpm_message[MICRO_TPM_PAYLOAD_START + MICRO_TPM_DIGEST_WORDS];
        micro_tpm_counters[entry][TAG_HIGH] =
            micro_tpm_message[MICRO_TPM_PAYLOAD_START + MICRO_TPM_DIGEST_WORDS + 1UL];
    } else {
        if (micro_tpm_floor < following) {
            micro_tpm_floor = following;
        }
        write_entry(entry, 0UL, 0UL, 0UL);
        micro_tpm_holders[entry] = 0UL;
    }
    return MICRO_TPM_OK;
}

/* Answers a value and a tag. Without an entry they are the floor and zero. */
static void answer_counter(uint64_t entry)
{
    if (entry < MICRO_TPM_COUNTER_COUNT) {
        perform_answer(micro_tpm_counters[entry][VALUE]);
        perform_answer(micro_tpm_counters[entry][TAG_LOW]);
        perform_answer(micro_tpm_counters[entry][TAG_HIGH]);
    } else {
        perform_answer(micro_tpm_floor);
        perform_answer(0UL);
        perform_answer(0UL);
    }
}

/* Makes the caller a counter's one holder, and gives the counter an entry if it has none. */
static uint64_t claim_counter(uint64_t domain, uint64_t entry, uint64_t low, uint64_t high)
{
    if (entry < MICRO_TPM_COUNTER_COUNT) {
        if (micro_tpm_holders[entry] != 0UL && micro_tpm_holders[entry] != domain + 1UL) {
            return MICRO_TPM_BUSY;
        }
        micro_tpm_holders[entry] = domain + 1UL;
    } else {
        const uint64_t unused = find_entry(0UL, 0UL);
        if (unused >= MICRO_TPM_COUNTER_COUNT) {
            return MICRO_TPM_FULL;
        }
        write_entry(unused, low, high, micro_tpm_floor);
        micro_tpm_holders[unused] = domain + 1UL;
    }
    answer_counter(entry);
    return MICRO_TPM_OK;
}

/* Names a counter, and performs a command on it. */
static uint64_t on_counter(uint64_t domain, uint64_t command, uint64_t selector)
{
    if (selector > MICRO_TPM_SHARED) {
        return MICRO_TPM_BAD_MESSAGE;
    }
    perform_absorb(selector);
    absorb_payload(MICRO_TPM_DIGEST_WORDS);
    if (selector == MICRO_TPM_OWN) {
        perform_identify(domain);
        absorb_digest();
    }
    perform_hash();
    const uint64_t low = micro_tpm_digest[0UL] % COUNTER_LIMIT + 1UL;
    const uint64_t high = micro_tpm_digest[1UL];
    const uint64_t entry = find_entry(low, high);
    if (command == MICRO_TPM_COUNTER_ADVANCE || command == MICRO_TPM_COUNTER_FORGET) {
        const uint64_t status = change_counter(domain, command, entry);
        return status;
    }
    const uint64_t progress = perform_settle(entry);
    if (progress != MICRO_TPM_OK) {
        return progress;
    }
    if (command == MICRO_TPM_COUNTER_CLAIM) {
        const uint64_t status = claim_counter(domain, entry, low, high);
        return status;
    }
    answer_counter(entry);
    return MICRO_TPM_OK;
}

/* Performs the command in micro_tpm_message for the domain that sent it, and returns its status. */
uint64_t micro_tpm_serve(uint64_t domain)
{
    if (domain >= DOMAIN_COUNT) {
        return MICRO_TPM_BAD_MESSAGE;
    }
    const uint64_t command = micro_tpm_message[0UL];
    const uint64_t selector = micro_tpm_message[1UL];
    if (command == MICRO_TPM_IDENTIFY) {
        const uint64_t status = identify(domain);
        return status;
    }
    if (command == MICRO_TPM_READ) {
        const uint64_t status = read_register(domain, selector);
        return status;
    }
    if (command == MICRO_TPM_EXTEND) {
        const uint64_t status = extend_register(domain, selector);
        return status;
    }
    if (command == MICRO_TPM_KEY) {
        const uint64_t status = give_key(domain, selector);
        return status;
    }
    if (command == MICRO_TPM_RANDOM) {
        const uint64_t status = give_random();
        return status;
    }
    if (command == MICRO_TPM_QUOTE) {
        const uint64_t status = quote(domain);
        return status;
    }
    if (command < MICRO_TPM_COUNTER_READ || command > MICRO_TPM_COUNTER_FORGET) {
        return MICRO_TPM_BAD_MESSAGE;
    }
    const uint64_t status = on_counter(domain, command, selector);
    return status;
}

/* Zeroes a domain's registers and ends its claims. Call it whenever its measurement starts anew. */
uint64_t micro_tpm_reset(uint64_t domain)
{
    if (domain >= DOMAIN_COUNT) {
        return MICRO_TPM_BAD_MESSAGE;
    }
    for (uint64_t word = 0; word < MICRO_TPM_REGISTER_COUNT * MICRO_TPM_DIGEST_WORDS; word++) {
        micro_tpm_registers[domain][word] = 0UL;
    }
    for (uint64_t entry = 0; entry < MICRO_TPM_COUNTER_COUNT; entry++) {
        if (micro_tpm_holders[entry] == domain + 1UL) {
            micro_tpm_holders[entry] = 0UL;
        }
    }
    return MICRO_TPM_OK;
}
