/* The monitor's hash effects: one running SHA-256 for each domain, computed by BearSSL. */
#include "measurement.h"

#include <bearssl/bearssl_hash.h>

#include "memory.h"
#include "monitor.h"
#include "x86.h"

#define CANARY_OFFSET 0x28

/* A measurement opens with the domain's kind and its debug flag. */
#define DEBUG_WORD_OFFSET sizeof(uint64_t)

/*
 * Debian builds BearSSL for user space. It uses SSE registers and reads its stack canary through
 * FS, both of which still hold the calling guest's values, so they are set aside for each call.
 * Its red zone is safe, as the hypervisor takes no interrupt.
 */
struct guest_state {
    struct sse_state sse;
    uint64_t fs_base;
};

/* The canary is a constant: it catches accidents, and the monitor chooses every length. */
static const struct {
    uint8_t unused[CANARY_OFFSET];
    uint64_t canary;
} thread_block = {.canary = 0x6F62696870AD0A00};

SECRET static br_sha256_context measurements[AMPHIBOX_DOMAIN_COUNT];
static bool debug_flags[AMPHIBOX_DOMAIN_COUNT];

static void enter_library(struct guest_state *saved)
{
    save_sse(&saved->sse);
    saved->fs_base = read_msr(MSR_FS_BASE);
    write_msr(MSR_FS_BASE, physical_address(&thread_block));
}

static void leave_library(const struct guest_state *saved)
{
    write_msr(MSR_FS_BASE, saved->fs_base);
    load_sse(&saved->sse);
}

static void hash_bytes(uint64_t domain, const void *bytes, size_t length)
{
    struct guest_state saved;

    enter_library(&saved);
    br_sha256_update(&measurements[domain], bytes, length);
    leave_library(&saved);
}

void effect_hash_start(uint64_t domain)
{
    struct guest_state saved;

    zero_bytes(&measurements[domain], sizeof(measurements[domain]));
    enter_library(&saved);
    br_sha256_init(&measurements[domain]);
    leave_library(&saved);
}

void effect_hash_word(uint64_t domain, uint64_t word)
{
    if (measurements[domain].count == DEBUG_WORD_OFFSET) {
        debug_flags[domain] = word != 0;
    }
    hash_bytes(domain, &word, sizeof(word));
}

bool measurement_is_debug(uint64_t domain)
{
    return debug_flags[domain];
}

/* Linux can leave one content in a clean cache line, to be measured, and another in the RAM. */
void effect_hash_frame(uint64_t domain, uint64_t frame)
{
    write_back(at_physical(frame * AMPHIBOX_FRAME_SIZE), AMPHIBOX_FRAME_SIZE);
    hash_bytes(domain, at_physical(frame * AMPHIBOX_FRAME_SIZE), AMPHIBOX_FRAME_SIZE);
}
