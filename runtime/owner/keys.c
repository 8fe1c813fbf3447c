/* The owner's keys, and the identities and releases that are made with them. */
#include "owner/owner.h"

static void signing_keys(const struct owner *owner, uint8_t *private_key, uint8_t *public_key)
{
    uint8_t seed[SECURE_KEY_SIZE];

    cipher_derive(owner->secret, "signing", "", 0, seed);
    key_pair(seed, private_key, public_key);
}

static void head_key(const struct owner *owner, const struct epoch *epoch, uint8_t *key)
{
    uint8_t folder_key[SECURE_KEY_SIZE];

    cipher_derive(owner->secret, "folder", &owner->identity, sizeof owner->identity, folder_key);
    cipher_derive(folder_key, "heads", epoch, sizeof *epoch, key);
}

static void draw(const struct secure *folder, void *bytes, size_t size)
{
    folder->host.random(folder->host.context, bytes, size);
}

int owner_create(struct owner *owner, struct secure *folder)
{
    const struct secure_attributes attributes = {.mode = S_IFDIR | S_IRWXU};
    uint8_t private_key[SECURE_KEY_SIZE];
    struct held root;
    int result;

    owner->identity = (struct identity){.stamp = {IDENTITY_MAGIC, SECURE_VERSION}};
    draw(folder, owner->identity.random, sizeof owner->identity.random);
    signing_keys(owner, private_key, owner->identity.owner);
    draw(folder, folder->epoch.salt, sizeof folder->epoch.salt);
    head_key(owner, &folder->epoch, folder->key);
    folder->state =
        (struct state){.length = HEAD_SLOTS, .used_end = HEAD_SLOTS, .inode_end = SECURE_ROOT};
    draw(folder, folder->state.name_salt, sizeof folder->state.name_salt);
    step_begin(folder);
    result = step_prepare(folder, true);
    if (result != 0) {
        return result;
    }
    if (!inode_create(folder, &attributes, &root) ||
        !inode_set_links(folder, root, EMPTY_FOLDER_LINKS)) {
        return step_abandon(folder);
    }
    root.inode->parent = SECURE_ROOT;
    return 0;
}

bool owner_has_identity(const struct owner *owner)
{
    uint8_t private_key[SECURE_KEY_SIZE];
    uint8_t public_key[SECURE_PUBLIC_KEY_SIZE];

    signing_keys(owner, private_key, public_key);
    return memcmp(public_key, owner->identity.owner, sizeof public_key) == 0;
}

enum slot_content owner_open_head(const struct owner *owner, const struct secure *folder,
                                  struct head *head, struct known_head *known)
{
    static const struct head erased;
    uint8_t key[SECURE_KEY_SIZE];

    if (memcmp(head, &erased, sizeof erased) == 0) {
        return SLOT_ERASED;
    }
    if (memcmp(head->stamp.magic, HEAD_MAGIC, sizeof HEAD_MAGIC) == 0 &&
        head->stamp.version != SECURE_VERSION) {
        return SLOT_OTHER_VERSION;
    }
    head_tag(head, known->tag);
    head_key(owner, &head->epoch, key);
    if (!head_open(folder, head, key)) {
        return SLOT_DAMAGED;
    }
    known->epoch = head->epoch;
    known->state = head->state;
    return SLOT_HEAD;
}

static void sign(const struct owner *owner, struct release *release)
{
    uint8_t private_key[SECURE_KEY_SIZE];
    uint8_t public_key[SECURE_PUBLIC_KEY_SIZE];
    uint8_t digest[SECURE_KEY_SIZE];
    br_ec_private_key key = {BR_EC_secp256r1, private_key, sizeof private_key};

    signing_keys(owner, private_key, public_key);
    cipher_hash(release, offsetof(struct release, signature), digest);
    br_ecdsa_i31_sign_raw(CURVE, &br_sha256_vtable, digest, &key, release->signature);
}

bool owner_release(const struct owner *owner, const struct secure *folder,
                   const struct grant *grant, struct release *release)
{
    struct terms *terms = &release->terms;
    uint8_t seed[SECURE_KEY_SIZE];
    uint8_t private_key[SECURE_KEY_SIZE];
    uint8_t key[SECURE_KEY_SIZE];
    struct envelope envelope;

    *release = (struct release){
        .stamp = {RELEASE_MAGIC, SECURE_VERSION},
        .identity = owner->identity,
        .epoch.serial = grant->serial,
        .terms = {.purpose = PURPOSE_FORGET, .expected = grant->expected},
    };
    draw(folder, release->epoch.salt, sizeof release->epoch.salt);
    cipher_derive(owner->secret, "counter", &owner->identity, sizeof owner->identity, terms->label);
    if (grant->base != NULL) {
        terms->purpose = PURPOSE_RUN;
        head_key(owner, &release->epoch, terms->key);
        memcpy(terms->base_tag, grant->base->tag, sizeof terms->base_tag);
        terms->base = grant->base->state;
    }
    draw(folder, seed, sizeof seed);
    key_pair(seed, private_key, release->ephemeral);
    if (!release_envelope(release, private_key, grant->recipient, grant->recipient, key,
                          &envelope)) {
        return false;
    }
    cipher_seal(&folder->cipher, envelope);
    sign(owner, release);
    return true;
}
