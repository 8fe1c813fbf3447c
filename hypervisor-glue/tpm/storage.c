/*
 * The table is split into parts, each an NV index that one command writes whole or not at all.
 * Whoever boots another system can remove an index, and the next boot makes it anew. So each part
 * has a share of the root secret: no counter can be lost while the secret stays.
 */
#include "tpm/storage.h"

#include "console.h"
#include "memory.h"
#include "micro_tpm.h"
#include "tpm/command.h"
#include "tpm/keys.h"
#include "x86.h"

#define TPM_CC_NV_DEFINE_SPACE 0x12A
#define TPM_CC_NV_WRITE 0x137
#define TPM_CC_NV_READ 0x14E
#define TPM_CC_NV_READ_PUBLIC 0x169
#define TPM_CC_START_AUTH_SESSION 0x176
#define TPM_CC_POLICY_PCR 0x17F
#define TPM_CC_POLICY_RESTART 0x180
#define TPM_CC_POLICY_GET_DIGEST 0x189
#define TPM_RH_OWNER 0x40000001
#define TPM_RH_NULL 0x40000007
#define TPM_SE_POLICY 1
#define TPM_RC_NO_SUCH_HANDLE 0x18B
#define TPM_RC_NV_SPACE 0x14B

#define TPMA_NV_POLICYWRITE BIT(3)
#define TPMA_NV_POLICYREAD BIT(19)
#define TPMA_NV_NO_DA BIT(25)
#define TPMA_NV_WRITTEN BIT(29)
#define ATTRIBUTES (TPMA_NV_POLICYWRITE | TPMA_NV_POLICYREAD | TPMA_NV_NO_DA)
#define NV_PUBLIC_SIZE (14 + TPM_DIGEST_SIZE)

/* The TCG's registry of handles leaves this range to the TPM's owner. */
#define OWNER_INDICES 0x01000000
#define OWNER_INDEX_COUNT 0x400000
#define PHRASE_INDEX_DISTANCE 0x800000

#define PART_COUNT 4
#define PART_ENTRIES (MICRO_TPM_COUNTER_COUNT / PART_COUNT)
#define SHARE_SIZE 16
#define SMALLEST_NV_BUFFER 512

/* The machine's floor is the highest of the parts', so it is written with the entry that it
 * replaces. */
struct content {
    uint64_t floor;
    uint64_t entries[PART_ENTRIES][MICRO_TPM_COUNTER_WORDS];
};

struct part {
    uint8_t share[SHARE_SIZE];
    struct content content;
};

_Static_assert(MICRO_TPM_COUNTER_COUNT % PART_COUNT == 0, "every entry is in a part");
_Static_assert(sizeof(struct part) <= SMALLEST_NV_BUFFER, "one command writes a part");

static uint32_t session;
static uint8_t policy[TPM_DIGEST_SIZE];
static uint32_t first_index;

/* What the TPM holds, and what a write in flight may have put in place of one part. */
static struct content kept[PART_COUNT];
static uint64_t kept_floor;
static struct content outgoing;
static size_t outgoing_part;
static bool is_writing;

void storage_begin_policy(void)
{
    command_begin(TPM_CC_POLICY_PCR);
    put_32(session);
    put_16(0);
    put_boot_pcrs();
}

static void begin_access(uint32_t code, uint32_t index)
{
    command_begin(code);
    put_32(index);
    put_32(index);
    command_session(session);
}

/* Each use of the session resets its policy. */
static void satisfy_policy(void)
{
    storage_begin_policy();
    command_require("the TPM refused a policy over its PCRs, with code");
}

/* The policy chooses the indices, so another hypervisor's secret stays where it is. */
static void start_session(void)
{
    const uint8_t nonce[TPM_DIGEST_SIZE] = {0};
    uint32_t choice;

    command_begin(TPM_CC_START_AUTH_SESSION);
    put_32(TPM_RH_NULL);
    put_32(TPM_RH_NULL);
    put_sized(nonce, sizeof(nonce));
    put_16(0);
    put_8(TPM_SE_POLICY);
    put_16(TPM_ALG_NULL);
    put_16(TPM_ALG_SHA256);
    command_require("the TPM started no session, with code");
    session = take_number(sizeof(session));
    command_finish();

    satisfy_policy();
    command_begin(TPM_CC_POLICY_GET_DIGEST);
    put_32(session);
    command_require("the TPM did not show its policy, with code");
    take_sized(policy, sizeof(policy));
    command_finish();
    copy_bytes(&choice, policy, sizeof(choice));
    first_index = OWNER_INDICES + choice % (OWNER_INDEX_COUNT / PART_COUNT) * PART_COUNT;

    command_begin(TPM_CC_POLICY_RESTART);
    put_32(session);
    command_require("the TPM did not restart its policy, with code");
}

static void define_index(uint32_t index, uint16_t size)
{
    command_begin(TPM_CC_NV_DEFINE_SPACE);
    put_32(TPM_RH_OWNER);
    command_session(TPM_RS_PW);
    put_16(0);
    put_16(NV_PUBLIC_SIZE);
    put_32(index);
    put_16(TPM_ALG_SHA256);
    put_32(ATTRIBUTES);
    put_sized(policy, sizeof(policy));
    put_16(size);

    const uint32_t code = command_await();

    if (code == TPM_RC_NV_SPACE) {
        stop_machine("the TPM is full (docs/tpm.md says how to make room), and cannot define index",
                     index);
    }
    if (code != TPM_RC_SUCCESS) {
        stop_machine("the TPM defined no index (has its owner a password?), with code", code);
    }
}

/* Anyone can define an index like this one, but only a boot like this one can have written it. */
static bool is_written(uint32_t index, uint16_t size)
{
    uint8_t found_policy[TPM_DIGEST_SIZE];

    command_begin(TPM_CC_NV_READ_PUBLIC);
    put_32(index);

    const uint32_t code = command_await();

    if (code == TPM_RC_NO_SUCH_HANDLE) {
        define_index(index, size);
        return false;
    }
    if (code != TPM_RC_SUCCESS) {
        stop_machine("the TPM did not describe an index, with code", code);
    }
    skip_bytes(sizeof(uint16_t) + sizeof(index));

    const uint32_t algorithm = take_number(sizeof(uint16_t));
    const uint32_t attributes = take_number(sizeof(attributes));

    take_sized(found_policy, sizeof(found_policy));
    if (algorithm != TPM_ALG_SHA256 || (attributes & ~TPMA_NV_WRITTEN) != ATTRIBUTES ||
        !bytes_are_equal(found_policy, policy, sizeof(policy)) ||
        take_number(sizeof(uint16_t)) != size) {
        stop_machine("something else has defined the TPM's index", index);
    }
    return (attributes & TPMA_NV_WRITTEN) != 0;
}

static bool read_index(uint32_t index, void *bytes, uint16_t size)
{
    if (!is_written(index, size)) {
        return false;
    }
    satisfy_policy();
    begin_access(TPM_CC_NV_READ, index);
    put_16(size);
    put_16(0);
    command_require("the TPM did not read an index, with code");
    skip_bytes(sizeof(uint32_t));
    take_sized(bytes, size);
    command_finish();
    return true;
}

static void write_index(uint32_t index, const void *bytes, uint16_t size)
{
    satisfy_policy();
    begin_access(TPM_CC_NV_WRITE, index);
    put_sized(bytes, size);
    put_16(0);
    command_require("the TPM did not write an index, with code");
    command_finish();
}

static void load_part(uint32_t index, struct part *part)
{
    if (!read_index(index, part, sizeof(*part))) {
        zero_bytes(part, sizeof(*part));
        keys_draw(part->share, sizeof(part->share));
        write_index(index, part, sizeof(*part));
    }
}

bool storage_read_phrase(void *bytes, uint16_t size)
{
    return read_index(first_index + PHRASE_INDEX_DISTANCE, bytes, size);
}

void storage_write_phrase(const void *bytes, uint16_t size)
{
    write_index(first_index + PHRASE_INDEX_DISTANCE, bytes, size);
}

void storage_start(void)
{
    uint8_t root_secret[PART_COUNT][SHARE_SIZE];
    struct part part;

    start_session();
    for (uint32_t number = 0; number < PART_COUNT; number++) {
        load_part(first_index + number, &part);
        copy_bytes(root_secret[number], part.share, SHARE_SIZE);
        copy_bytes(micro_tpm_counters[number * PART_ENTRIES], part.content.entries,
                   sizeof(part.content.entries));
        kept[number] = part.content;
        kept_floor = part.content.floor > kept_floor ? part.content.floor : kept_floor;
    }
    micro_tpm_floor = kept_floor;
    keys_set_root(root_secret, sizeof(root_secret));
    zero_bytes(root_secret, sizeof(root_secret));
    zero_bytes(&part, sizeof(part));
    console_text("amphibox: root secret in the TPM's four indices from ");
    console_hexadecimal(first_index);
    console_text("\n");
}

static bool holds(const struct content *content, size_t entry)
{
    return bytes_are_equal(content->entries[entry % PART_ENTRIES], micro_tpm_counters[entry],
                           sizeof(micro_tpm_counters[entry]));
}

/* A power cut during a write leaves either content. */
static bool are_settled(size_t first, size_t count)
{
    for (size_t entry = first; entry < first + count; entry++) {
        const size_t part = entry / PART_ENTRIES;

        if (!holds(&kept[part], entry) ||
            (is_writing && part == outgoing_part && !holds(&outgoing, entry))) {
            return false;
        }
    }
    return true;
}

bool storage_is_settled(uint64_t entry)
{
    return entry < MICRO_TPM_COUNTER_COUNT
               ? are_settled(entry, 1)
               : kept_floor == micro_tpm_floor && are_settled(0, MICRO_TPM_COUNTER_COUNT);
}

/* The parts take turns. If only the floor has changed, any of them serves. */
void storage_begin_write(void)
{
    for (size_t tried = 0; tried < PART_COUNT; tried++) {
        outgoing_part = (outgoing_part + 1) % PART_COUNT;
        if (!are_settled(outgoing_part * PART_ENTRIES, PART_ENTRIES)) {
            break;
        }
    }
    outgoing.floor = micro_tpm_floor;
    copy_bytes(outgoing.entries, micro_tpm_counters[outgoing_part * PART_ENTRIES],
               sizeof(outgoing.entries));
    is_writing = true;
    begin_access(TPM_CC_NV_WRITE, first_index + (uint32_t)outgoing_part);
    put_sized(&outgoing, sizeof(outgoing));
    put_16(offsetof(struct part, content));
}

void storage_end_write(void)
{
    kept[outgoing_part] = outgoing;
    kept_floor = outgoing.floor;
    is_writing = false;
}
