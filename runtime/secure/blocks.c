/* One block between its plain form and the disk. */
#include "secure/engine.h"

static struct envelope envelope_of(struct pointer *pointer, void *bytes)
{
    return (struct envelope){
        .key = pointer->key,
        .associated = pointer,
        .associated_size = offsetof(struct pointer, key),
        .bytes = bytes,
        .size = SECURE_BLOCK_SIZE,
        .tag = pointer->tag,
    };
}

bool block_is_in_use(const struct secure *folder, uint64_t address)
{
    return address >= HEAD_SLOTS && address < folder->state.used_end;
}

void block_seal(struct secure *folder, struct pointer *pointer, void *bytes)
{
    cipher_draw_key(&folder->key_source, folder->keys_drawn++, pointer->key);
    cipher_seal(&folder->cipher, envelope_of(pointer, bytes));
}

bool block_open(const struct secure *folder, struct pointer *pointer, void *bytes)
{
    return cipher_open(&folder->cipher, envelope_of(pointer, bytes));
}

bool block_read(const struct secure *folder, struct pointer *pointer, void *bytes)
{
    return block_is_in_use(folder, pointer->address) &&
           folder->host.read(folder->host.context, pointer->address, 1, bytes) == 0 &&
           block_open(folder, pointer, bytes);
}

int block_write(struct secure *folder, uint64_t first, size_t count, const void *bytes)
{
    int result = folder->host.write(folder->host.context, first, count, bytes);

    if (result == -ENOSPC || result == -EDQUOT) {
        return -ENOSPC;
    }
    return result == 0 ? 0 : step_abandon(folder);
}
