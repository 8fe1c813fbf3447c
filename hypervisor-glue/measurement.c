/* The monitor's hash effects: one running SHA-256 for each domain, computed by BearSSL. */
#include "measurement.h"

#include <bearssl/bearssl_hash.h>

#include "library.h"
#include "memory.h"
#include "micro_tpm.h"
#include "monitor.h"
#include "terminal/terminal.h"

/* A measurement opens with the domain's kind and its debug flag. */
#define KIND_WORD_OFFSET 0
#define DEBUG_WORD_OFFSET sizeof(uint64_t)

SECRET static br_sha256_context measurements[AMPHIBOX_DOMAIN_COUNT];
static bool jail_flags[AMPHIBOX_DOMAIN_COUNT];
static bool debug_flags[AMPHIBOX_DOMAIN_COUNT];

static void hash_bytes(uint64_t domain, const void *bytes, size_t length)
{
    library_enter();
    br_sha256_update(&measurements[domain], bytes, length);
    library_leave();
}

/* The monitor asks for this when it creates a domain, and when it destroys one. */
void effect_hash_start(uint64_t domain)
{
    zero_bytes(&measurements[domain], sizeof(measurements[domain]));
    library_enter();
    br_sha256_init(&measurements[domain]);
    library_leave();
    micro_tpm_reset(domain);
    terminal_release(domain);
}

void effect_hash_word(uint64_t domain, uint64_t word)
{
    if (measurements[domain].count == KIND_WORD_OFFSET) {
        jail_flags[domain] = word == AMPHIBOX_KIND_JAIL;
    }
    if (measurements[domain].count == DEBUG_WORD_OFFSET) {
        debug_flags[domain] = word != 0;
    }
    hash_bytes(domain, &word, sizeof(word));
}

bool measurement_is_jail(uint64_t domain)
{
    return jail_flags[domain];
}

bool measurement_is_debug(uint64_t domain)
{
    return debug_flags[domain];
}

void measurement_read(uint64_t domain, void *digest)
{
    library_enter();
    br_sha256_out(&measurements[domain], digest);
    library_leave();
}

/* Linux can leave one content in a clean cache line, to be measured, and another in the RAM. */
void effect_hash_frame(uint64_t domain, uint64_t frame)
{
    write_back(at_physical(frame * AMPHIBOX_FRAME_SIZE), AMPHIBOX_FRAME_SIZE);
    hash_bytes(domain, at_physical(frame * AMPHIBOX_FRAME_SIZE), AMPHIBOX_FRAME_SIZE);
}
