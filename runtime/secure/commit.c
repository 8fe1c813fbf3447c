/* Heads, the commit that makes one the folder's state, and the protocol that finds it again. */
#include "secure/engine.h"

#define LENGTH_LIMIT (UINT64_C(1) << 48)

_Static_assert((SECURE_LEAST_MEMORY - sizeof(struct secure)) / sizeof(struct block) * 2 / 3 >
                   STEP_BLOCKS,
               "a step fits beside the dirty blocks");

void engine_start(struct secure *folder, size_t size, const struct secure_host *host)
{
    uint8_t seed[SECURE_KEY_SIZE];

    memset(folder, 0, sizeof *folder);
    folder->host = *host;
    folder->cipher = cipher_choose();
    folder->block_count = (size - sizeof *folder) / sizeof(struct block);
    for (size_t index = 0; index < folder->block_count; index++) {
        memset(&folder->blocks[index].pointer, 0, sizeof(struct block) - SECURE_BLOCK_SIZE);
    }
    host->random(host->context, seed, sizeof seed);
    cipher_seed_keys(&folder->cipher, seed, &folder->key_source);
}

static struct envelope envelope_of(struct head *head, const uint8_t *key)
{
    return (struct envelope){
        .key = key,
        .nonce = head->nonce,
        .associated = head,
        .associated_size = offsetof(struct head, state),
        .bytes = &head->state,
        .size = offsetof(struct head, tag) - offsetof(struct head, state),
        .tag = head->tag,
    };
}

void head_tag(const struct head *head, uint8_t *tag)
{
    uint8_t digest[SECURE_KEY_SIZE];

    cipher_hash(head, sizeof *head, digest);
    memcpy(tag, digest, SECURE_TAG_SIZE);
}

bool head_open(const struct secure *folder, struct head *head, const uint8_t *key)
{
    return cipher_open(&folder->cipher, envelope_of(head, key));
}

static bool is_same(const struct secure_counter *first, const struct secure_counter *second)
{
    return first->value == second->value && memcmp(first->tag, second->tag, SECURE_TAG_SIZE) == 0;
}

static bool is_absent(const struct secure_counter *counter)
{
    return is_same(counter, &(struct secure_counter){.value = counter->value});
}

static int command(struct secure *folder, enum secure_command what, struct secure_counter *counter)
{
    return folder->host.counter(folder->host.context, what, folder->label, counter);
}

static int write_head(struct secure *folder, struct secure_counter *counter)
{
    struct head *head = &folder->staging.heads[0];

    memset(head, 0, sizeof *head);
    head->stamp = (struct stamp){HEAD_MAGIC, SECURE_VERSION};
    head->epoch = folder->epoch;
    head->state = folder->state;
    head->state.sequence = open_version(folder);
    head->state.counter_value = counter->value;
    folder->host.random(folder->host.context, head->nonce, sizeof head->nonce);
    cipher_seal(&folder->cipher, envelope_of(head, folder->key));
    head_tag(head, counter->tag);
    return block_write(folder, open_version(folder) % HEAD_SLOTS, 1, head);
}

/*
 * The counter has no need of this. It spares an owner who has no evidence the choice between two
 * heads, so that damage to the later one cannot pass for an interrupted commit.
 */
static void erase_other_head(struct secure *folder)
{
    memset(&folder->staging, 0, SECURE_BLOCK_SIZE);
    folder->host.write(folder->host.context, open_version(folder) % HEAD_SLOTS, 1,
                       &folder->staging);
}

static bool advance(struct secure *folder, const struct secure_counter *wanted)
{
    struct secure_counter counter = *wanted;

    return command(folder, SECURE_COUNTER_ADVANCE, &counter) == 0 && is_same(&counter, wanted);
}

bool secure_has_changes(const struct secure *folder)
{
    return folder->has_changes;
}

int secure_commit(struct secure *folder)
{
    struct secure_counter counter = {.value = folder->state.counter_value + 1};
    int result;

    if (folder->is_broken || !folder->has_changes) {
        return folder->is_broken ? -EIO : 0;
    }
    result = cache_flush(folder);
    result = result != 0 ? result : space_write_freed(folder);
    result = result != 0 ? result : write_head(folder, &counter);
    if (result != 0) {
        return result;
    }

    /* After a failed fsync Linux may have dropped the pages, so a second proves nothing. */
    if (folder->host.sync(folder->host.context) != 0 ||
        (folder->host.counter != NULL && !advance(folder, &counter))) {
        return step_abandon(folder);
    }
    folder->state.sequence++;
    folder->state.counter_value = counter.value;
    folder->ready = folder->state.giving;
    folder->has_changes = false;
    erase_other_head(folder);
    return 0;
}

enum secure_refusal engine_adopt(struct secure *folder, const struct state *state)
{
    struct held root;

    if (state->length > LENGTH_LIMIT || state->used_end > state->length ||
        state->used_end < HEAD_SLOTS || state->taking.count > state->used_end ||
        state->giving.count > state->used_end ||
        state->inode_end / INODES_PER_BLOCK > state->used_end) {
        return SECURE_DAMAGED;
    }
    folder->state = *state;
    folder->ready = state->giving;
    if (folder->host.read(folder->host.context, folder->state.length - 1, 1, &folder->staging)) {
        return SECURE_TRUNCATED;
    }
    step_begin(folder);
    return inode_hold(folder, SECURE_ROOT, &root) && S_ISDIR(root.inode->mode) ? SECURE_ACCEPTED
                                                                               : SECURE_DAMAGED;
}

/* A bit for each slot that holds the head with that tag. */
static unsigned find_head(const struct secure *folder, const uint8_t *wanted)
{
    unsigned slots = 0;

    for (size_t slot = 0; slot < HEAD_SLOTS; slot++) {
        uint8_t tag[SECURE_TAG_SIZE];

        head_tag(&folder->staging.heads[slot], tag);
        if (memcmp(tag, wanted, sizeof tag) == 0) {
            slots |= 1U << slot;
        }
    }
    return slots;
}

/* The other slot is about to be overwritten, so it must not hold the only head. */
static enum secure_refusal adopt_from(struct secure *folder, unsigned slots,
                                      const struct state *state)
{
    bool is_in_place = (slots & 1U << state->sequence % HEAD_SLOTS) != 0;

    return is_in_place ? engine_adopt(folder, state) : SECURE_MISPLACED_HEAD;
}

/* The first start of a release. Its commit retires every other. */
static enum secure_refusal take_over(struct secure *folder, const struct terms *terms)
{
    unsigned slots = find_head(folder, terms->base_tag);
    enum secure_refusal refusal;

    if (slots == 0) {
        return SECURE_OTHER_STATE;
    }
    refusal = adopt_from(folder, slots, &terms->base);
    if (refusal != SECURE_ACCEPTED) {
        return refusal;
    }
    folder->state.counter_value = terms->expected.value;
    folder->has_changes = true;
    return secure_commit(folder) == 0 ? SECURE_ACCEPTED : SECURE_UNWRITABLE;
}

static enum secure_refusal resume(struct secure *folder, const struct secure_counter *counter)
{
    unsigned slots = find_head(folder, counter->tag);
    struct head *head = &folder->staging.heads[(slots & 1U) != 0 ? 0 : 1];
    enum secure_refusal refusal;

    if (slots == 0) {
        return SECURE_ROLLED_BACK;
    }
    if (memcmp(&head->epoch, &folder->epoch, sizeof head->epoch) != 0) {
        return head->epoch.serial > folder->epoch.serial ? SECURE_RETIRED : SECURE_RELEASE_OUTDATED;
    }
    if (!head_open(folder, head, folder->key) || head->state.counter_value != counter->value) {
        return SECURE_ROLLED_BACK;
    }
    refusal = adopt_from(folder, slots, &head->state);
    if (refusal == SECURE_ACCEPTED) {
        erase_other_head(folder);
    }
    return refusal;
}

/* Finishes what a crash, or the end of the last sandbox, left undone. */
static bool tidy(struct secure *folder)
{
    if (folder->state.trimming != 0 && content_trim(folder) != 0) {
        return false;
    }
    while (folder->state.first_orphan != 0) {
        uint64_t orphan = folder->state.first_orphan;

        if (secure_collect(folder, orphan) != 0 || folder->state.first_orphan == orphan) {
            return false;
        }
    }
    return true;
}

static enum secure_refusal claim(struct secure *folder, struct secure_counter *counter)
{
    int result = command(folder, SECURE_COUNTER_CLAIM, counter);

    if (result == -EBUSY || result == -ENOSPC) {
        return result == -EBUSY ? SECURE_IN_USE : SECURE_NO_COUNTER_LEFT;
    }
    return result == 0 ? SECURE_ACCEPTED : SECURE_COUNTER_FAILED;
}

/* A claim takes one of the machine's few counters, so a release that must fail makes none. */
static enum secure_refusal claim_if_plausible(struct secure *folder, const struct terms *terms,
                                              struct secure_counter *counter)
{
    if (command(folder, SECURE_COUNTER_READ, counter) != 0) {
        return SECURE_COUNTER_FAILED;
    }
    if (is_absent(counter) && !is_same(counter, &terms->expected)) {
        return is_absent(&terms->expected) ? SECURE_FLOOR_MOVED : SECURE_COUNTER_ABSENT;
    }
    return claim(folder, counter);
}

/*
 * No reading ever returns, so the release cannot be replayed on a later counter. One that was
 * claimed and never advanced reads as absent, and must go too.
 */
static enum secure_refusal forget(struct secure *folder, const struct terms *terms)
{
    struct secure_counter counter;
    enum secure_refusal refusal = claim_if_plausible(folder, terms, &counter);

    if (refusal == SECURE_FLOOR_MOVED || refusal == SECURE_COUNTER_ABSENT ||
        (refusal == SECURE_ACCEPTED && !is_same(&counter, &terms->expected))) {
        return SECURE_FORGET_OUTDATED;
    }
    if (refusal != SECURE_ACCEPTED) {
        return refusal == SECURE_NO_COUNTER_LEFT ? SECURE_FORGOTTEN : refusal;
    }
    return command(folder, SECURE_COUNTER_FORGET, &counter) == 0 ? SECURE_FORGOTTEN
                                                                 : SECURE_COUNTER_FAILED;
}

static enum secure_refusal start(struct secure *folder, const struct terms *terms)
{
    struct secure_counter counter;
    enum secure_refusal refusal = claim_if_plausible(folder, terms, &counter);

    if (refusal != SECURE_ACCEPTED) {
        return refusal;
    }
    if (folder->host.read(folder->host.context, 0, HEAD_SLOTS, folder->staging.heads) != 0) {
        return SECURE_TRUNCATED;
    }
    return is_same(&counter, &terms->expected) ? take_over(folder, terms)
                                               : resume(folder, &counter);
}

enum secure_refusal secure_open(struct secure *folder, size_t size, const struct secure_host *host,
                                const struct secure_credentials *credentials)
{
    struct release release;
    enum secure_refusal refusal = release_unwrap(&release, credentials);

    engine_start(folder, size, host);
    if (refusal == SECURE_ACCEPTED) {
        folder->epoch = release.epoch;
        memcpy(folder->key, release.terms.key, sizeof folder->key);
        memcpy(folder->label, release.terms.label, sizeof folder->label);
        refusal = release.terms.purpose == PURPOSE_FORGET ? forget(folder, &release.terms)
                                                          : start(folder, &release.terms);
    }
    if (refusal == SECURE_ACCEPTED && !tidy(folder)) {
        refusal = SECURE_DAMAGED;
    }
    folder->is_broken = refusal != SECURE_ACCEPTED;
    return refusal;
}
