/* The slots of a folder, and the table that finds them by a keyed hash of the name. */
#include "secure/engine.h"

/* A chain is at most two slots long on average, and nobody can aim at one. */
#define CHAIN_LIMIT 48

/* A field that holds the number of a slot, and the block that holds the field. */
struct link {
    uint32_t *field;
    struct block *block;
};

/* Where a name is in its chain, or where the chain ends if `slot` is null. */
struct finding {
    uint32_t hash;
    struct link link;
    struct slot *slot;
    struct block *block;
};

bool entry_name_is_valid(const char *text, size_t length)
{
    size_t dots = 0;

    for (size_t index = 0; index < length; index++) {
        if (text[index] == '/' || text[index] == '\0') {
            return false;
        }
        dots += text[index] == '.';
    }
    return dots < length || dots > 2;
}

static uint32_t hash_of(const struct secure *folder, struct secure_name name)
{
    uint32_t digest[SECURE_KEY_SIZE / sizeof(uint32_t)];
    br_sha256_context hash;

    br_sha256_init(&hash);
    br_sha256_update(&hash, folder->state.name_salt, sizeof folder->state.name_salt);
    br_sha256_update(&hash, name.text, name.length);
    br_sha256_out(&hash, digest);
    return digest[0];
}

/* The slot that heads the chain of a hash, among `count`, which is not 0. */
static uint32_t bucket_of(uint32_t hash, uint32_t count)
{
    uint64_t range = 1;

    while (range < count) {
        range *= 2;
    }
    return (uint32_t)(hash % range < count ? hash % range : hash % (range / 2)) + 1;
}

static struct slot *slot_at(struct secure *folder, struct held parent, uint32_t number,
                            struct block **block)
{
    if (number == 0 || number > parent.inode->slot_count) {
        return NULL;
    }
    *block =
        tree_read(folder, parent.block, &parent.inode->content, (number - 1) / SLOTS_PER_BLOCK, 1);
    return *block != NULL ? &(*block)->slots[(number - 1) % SLOTS_PER_BLOCK] : NULL;
}

static bool chain_start(struct secure *folder, struct held parent, uint32_t bucket,
                        struct link *link)
{
    struct slot *slot = slot_at(folder, parent, bucket, &link->block);

    link->field = slot != NULL ? &slot->bucket : NULL;
    return slot != NULL;
}

static bool set_link(struct secure *folder, struct link link, uint32_t number)
{
    *link.field = number;
    return cache_change(folder, link.block);
}

static bool search(struct secure *folder, struct held parent, struct secure_name name,
                   struct finding *finding)
{
    *finding = (struct finding){.hash = hash_of(folder, name)};
    if (parent.inode->slot_count == 0) {
        return true;
    }
    if (!chain_start(folder, parent, bucket_of(finding->hash, parent.inode->slot_count),
                     &finding->link)) {
        return false;
    }
    for (unsigned walked = 0; *finding->link.field != 0; walked++) {
        struct slot *slot = slot_at(folder, parent, *finding->link.field, &finding->block);

        if (slot == NULL || walked == CHAIN_LIMIT) {
            return false;
        }
        if (slot->length == name.length && memcmp(slot->name, name.text, name.length) == 0) {
            finding->slot = slot;
            break;
        }
        finding->link = (struct link){&slot->next, finding->block};
    }
    return true;
}

bool entry_find(struct secure *folder, struct held parent, struct secure_name name,
                struct slot **slot)
{
    struct finding finding;
    bool is_intact = search(folder, parent, name, &finding);

    *slot = finding.slot;
    return is_intact;
}

/* Puts a slot at the front of a chain. */
static bool push(struct secure *folder, struct link start, uint32_t number, struct link next)
{
    return set_link(folder, next, *start.field) && set_link(folder, start, number);
}

/* The last slot is new. Its chain gets its share of the one that stood in for it. */
static bool split(struct secure *folder, struct held parent)
{
    uint32_t count = parent.inode->slot_count;
    struct link from;
    struct link to;

    if (!chain_start(folder, parent, bucket_of(count - 1, count - 1), &from) ||
        !chain_start(folder, parent, count, &to)) {
        return false;
    }
    for (unsigned walked = 0; *from.field != 0; walked++) {
        uint32_t number = *from.field;
        struct link next;
        struct slot *slot = slot_at(folder, parent, number, &next.block);

        if (slot == NULL || walked == CHAIN_LIMIT) {
            return false;
        }
        next.field = &slot->next;
        if (bucket_of(slot->hash, count) != count) {
            from = next;
        } else if (!set_link(folder, from, slot->next) || !push(folder, to, number, next)) {
            return false;
        }
    }
    return true;
}

static bool add_free_slot(struct secure *folder, struct held parent)
{
    struct inode *inode = parent.inode;
    uint64_t index = inode->slot_count / SLOTS_PER_BLOCK;

    if (tree_change(folder, parent.block, &inode->content, index, false) == NULL) {
        return false;
    }
    inode->size = (index + 1) * SECURE_BLOCK_SIZE;
    inode->free_slot = ++inode->slot_count;
    return inode->slot_count == 1 || split(folder, parent);
}

static bool add(struct secure *folder, struct held parent, struct secure_name name,
                struct finding *finding)
{
    struct inode *inode = parent.inode;
    struct link start;
    struct slot *slot;
    uint32_t number;

    if (inode->free_slot == 0 && !add_free_slot(folder, parent)) {
        return false;
    }
    number = inode->free_slot;
    slot = slot_at(folder, parent, number, &finding->block);
    if (slot == NULL ||
        !chain_start(folder, parent, bucket_of(finding->hash, inode->slot_count), &start)) {
        return false;
    }
    inode->free_slot = slot->next;
    inode->entry_count++;
    slot->hash = finding->hash;
    slot->length = (uint8_t)name.length;
    memcpy(slot->name, name.text, name.length);
    finding->slot = slot;
    return push(folder, start, number, (struct link){&slot->next, finding->block});
}

bool entry_set(struct secure *folder, struct held parent, struct secure_name name,
               struct held child)
{
    struct finding finding;

    if (!search(folder, parent, name, &finding) ||
        (finding.slot == NULL && !add(folder, parent, name, &finding))) {
        return false;
    }
    finding.slot->inode = child.number;
    finding.slot->type = child.inode->mode & S_IFMT;
    return cache_change(folder, finding.block) && inode_touch(folder, parent, true);
}

bool entry_remove(struct secure *folder, struct held parent, struct secure_name name)
{
    struct finding finding;
    uint32_t number;

    if (!search(folder, parent, name, &finding) || finding.slot == NULL) {
        return false;
    }
    number = *finding.link.field;
    if (!set_link(folder, finding.link, finding.slot->next)) {
        return false;
    }
    *finding.slot = (struct slot){.next = parent.inode->free_slot, .bucket = finding.slot->bucket};
    parent.inode->free_slot = number;
    parent.inode->entry_count--;
    return cache_change(folder, finding.block) && inode_touch(folder, parent, true);
}

int secure_list(struct secure *folder, uint64_t inode, uint64_t *position,
                struct secure_entry *entry)
{
    for (;; ++*position) {
        struct held parent;
        struct block *block;
        const struct slot *slot;

        step_begin(folder);
        if (!inode_hold(folder, inode, &parent)) {
            return -EIO;
        }
        if (!S_ISDIR(parent.inode->mode)) {
            return -ENOTDIR;
        }
        if (*position >= parent.inode->slot_count || parent.inode->entry_count == 0) {
            return 0;
        }
        slot = slot_at(folder, parent, (uint32_t)*position + 1, &block);
        if (slot == NULL || (slot->inode != 0 && !entry_name_is_valid(slot->name, slot->length))) {
            return -EIO;
        }
        if (slot->inode != 0) {
            *entry = (struct secure_entry){slot->inode, slot->type, slot->length, {0}};
            memcpy(entry->name, slot->name, slot->length);
            ++*position;
            return 1;
        }
    }
}
