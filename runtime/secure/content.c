/* The bytes of files, a block to a step. Whatever a block holds past the file's size is zero. */
#include "secure/engine.h"

/* Begins a step at one block of an inode. */
static bool locate(struct secure *folder, uint64_t inode, uint64_t index, struct held *held,
                   uint64_t *gap)
{
    step_begin(folder);
    return inode_hold(folder, inode, held) &&
           tree_gap(folder, held->block, &held->inode->content, index, gap);
}

static int hold_file(struct secure *folder, uint64_t inode, struct held *held)
{
    step_begin(folder);
    if (!inode_hold(folder, inode, held)) {
        return -EIO;
    }
    if (S_ISREG(held->inode->mode)) {
        return 0;
    }
    return S_ISDIR(held->inode->mode) ? -EISDIR : -EINVAL;
}

/* The part of a range that lies in the block where it starts. */
static size_t piece_size(uint64_t offset, uint64_t size)
{
    return lesser(size, SECURE_BLOCK_SIZE - offset % SECURE_BLOCK_SIZE);
}

/* Only an owner, who changes nothing, reads a state in which a hole is half made. */
static bool awaits_trimming(const struct secure *folder, struct held held, uint64_t index)
{
    return held.number == folder->state.trimming && index >= held.inode->trim_start &&
           index < held.inode->trim_end;
}

static bool read_piece(struct secure *folder, uint64_t inode, uint8_t *bytes, size_t size,
                       uint64_t offset, size_t run)
{
    uint64_t index = offset / SECURE_BLOCK_SIZE;
    struct held held;
    struct block *block;
    uint64_t gap;

    if (!locate(folder, inode, index, &held, &gap)) {
        return false;
    }
    if (gap > 0 || awaits_trimming(folder, held, index)) {
        memset(bytes, 0, size);
        return true;
    }
    block = tree_read(folder, held.block, &held.inode->content, index, run);
    if (block != NULL) {
        memcpy(bytes, block->bytes + offset % SECURE_BLOCK_SIZE, size);
    }
    return block != NULL;
}

/* Damage fails the whole call, as a short count could pass for the end of the file. */
int64_t secure_read(struct secure *folder, uint64_t inode, void *bytes, size_t size,
                    uint64_t offset)
{
    bool is_sequential = inode == folder->next_read_inode && offset == folder->next_read_offset;
    struct held held;

    step_begin(folder);
    if (!inode_hold(folder, inode, &held)) {
        return -EIO;
    }
    if (S_ISDIR(held.inode->mode)) {
        return -EISDIR;
    }
    size = offset < held.inode->size ? lesser(size, held.inode->size - offset) : 0;
    for (size_t done = 0; done < size;) {
        uint64_t here = offset + done;
        size_t piece = piece_size(here, size - done);
        size_t run = is_sequential ? SECURE_BATCH_BLOCKS
                                   : blocks_for(offset + size) - here / SECURE_BLOCK_SIZE;

        if (!read_piece(folder, inode, (uint8_t *)bytes + done, piece, here, run)) {
            return -EIO;
        }
        done += piece;
    }
    folder->next_read_inode = inode;
    folder->next_read_offset = offset + size;
    return (int64_t)size;
}

static int write_piece(struct secure *folder, uint64_t inode, const uint8_t *bytes, size_t size,
                       uint64_t offset, bool is_first)
{
    uint64_t index = offset / SECURE_BLOCK_SIZE;
    struct held held;
    struct block *block;
    uint64_t gap;
    int result = locate(folder, inode, index, &held, &gap) ? step_prepare(folder, gap > 0) : -EIO;

    if (result != 0) {
        return result;
    }
    block = tree_change(folder, held.block, &held.inode->content, index, size == SECURE_BLOCK_SIZE);
    if (block == NULL || (is_first && !inode_touch(folder, held, true))) {
        return step_abandon(folder);
    }
    memcpy(block->bytes + offset % SECURE_BLOCK_SIZE, bytes, size);
    if (offset + size > held.inode->size) {
        held.inode->size = offset + size;
    }
    return 0;
}

int64_t secure_write(struct secure *folder, uint64_t inode, const void *bytes, size_t size,
                     uint64_t offset)
{
    struct held held;
    int result = hold_file(folder, inode, &held);

    if (result != 0 || size == 0) {
        return result;
    }
    if (offset >= SECURE_SIZE_LIMIT) {
        return -EFBIG;
    }
    size = lesser(size, SECURE_SIZE_LIMIT - offset);
    for (size_t done = 0; done < size;) {
        size_t piece = piece_size(offset + done, size - done);

        result = write_piece(folder, inode, (const uint8_t *)bytes + done, piece, offset + done,
                             done == 0);
        if (result != 0) {
            return result == -ENOSPC && done > 0 ? (int64_t)done : result;
        }
        done += piece;
    }
    return (int64_t)size;
}

static int remove_blocks(struct secure *folder, uint64_t inode, uint64_t index, uint64_t end)
{
    while (index < end) {
        struct held held;
        uint64_t gap;
        int result;

        if (!locate(folder, inode, index, &held, &gap)) {
            return -EIO;
        }
        if (gap > 0) {
            index += gap;
            continue;
        }
        result = step_prepare(folder, false);
        if (result != 0) {
            return result;
        }
        if (!tree_prune(folder, held.block, &held.inode->content, index++)) {
            return step_abandon(folder);
        }
    }
    return 0;
}

int content_trim(struct secure *folder)
{
    struct held held;

    step_begin(folder);
    if (!inode_hold(folder, folder->state.trimming, &held) ||
        remove_blocks(folder, held.number, held.inode->trim_start,
                      lesser(held.inode->trim_end, LEAF_LIMIT)) != 0) {
        return step_abandon(folder);
    }
    folder->state.trimming = 0;
    return 0;
}

int content_drop(struct secure *folder, struct held held, uint64_t index, uint64_t end)
{
    held.inode->trim_start = (uint32_t)index;
    held.inode->trim_end = (uint32_t)end;
    folder->state.trimming = held.number;
    return content_trim(folder);
}

/* Zeroes a range within one block. */
static bool zero_piece(struct secure *folder, struct held held, uint64_t start, uint64_t end)
{
    uint64_t index = start / SECURE_BLOCK_SIZE;
    struct block *block;
    uint64_t gap;

    if (start == end) {
        return true;
    }
    if (!tree_gap(folder, held.block, &held.inode->content, index, &gap)) {
        return false;
    }
    if (gap > 0) {
        return true;
    }
    block = tree_change(folder, held.block, &held.inode->content, index, false);
    if (block != NULL) {
        memset(block->bytes + start % SECURE_BLOCK_SIZE, 0, end - start);
    }
    return block != NULL;
}

/*
 * Makes a range a hole and sets the size, in the step that holds the file. The steps that follow
 * only free blocks. If a commit falls among them, opening finishes them.
 */
static int cut_out(struct secure *folder, struct held held, uint64_t start, uint64_t end,
                   uint64_t size)
{
    uint64_t whole_start = lesser(blocks_for(start) * SECURE_BLOCK_SIZE, end);
    uint64_t whole_end = whole_start == end ? end : end - end % SECURE_BLOCK_SIZE;
    int result = step_prepare(folder, false);

    if (result != 0) {
        return result;
    }
    if (!zero_piece(folder, held, start, whole_start) ||
        !zero_piece(folder, held, whole_end, end) || !inode_touch(folder, held, true)) {
        return step_abandon(folder);
    }
    held.inode->size = size;
    if (whole_start == whole_end) {
        return 0;
    }
    return content_drop(folder, held, blocks_for(whole_start), blocks_for(whole_end));
}

int secure_truncate(struct secure *folder, uint64_t inode, uint64_t size)
{
    struct held held;
    int result = hold_file(folder, inode, &held);

    if (result != 0 || size > SECURE_SIZE_LIMIT) {
        return result != 0 ? result : -EFBIG;
    }
    return cut_out(folder, held, size, size > held.inode->size ? size : SECURE_SIZE_LIMIT, size);
}

int secure_punch(struct secure *folder, uint64_t inode, uint64_t start, uint64_t end)
{
    struct held held;
    int result = hold_file(folder, inode, &held);

    end = lesser(end, SECURE_SIZE_LIMIT);
    if (result != 0 || start >= end) {
        return result;
    }
    return cut_out(folder, held, start, end, held.inode->size);
}

int secure_reserve(struct secure *folder, uint64_t inode, uint64_t start, uint64_t end)
{
    struct held held;
    int result = hold_file(folder, inode, &held);

    if (result == 0 && end > SECURE_SIZE_LIMIT) {
        return -EFBIG;
    }
    for (uint64_t index = start / SECURE_BLOCK_SIZE; result == 0 && index < blocks_for(end);
         index++) {
        uint64_t gap;

        if (!locate(folder, inode, index, &held, &gap)) {
            return -EIO;
        }
        if (gap == 0) {
            continue;
        }
        result = step_prepare(folder, true);
        if (result == 0 &&
            tree_change(folder, held.block, &held.inode->content, index, false) == NULL) {
            return step_abandon(folder);
        }
    }
    return result;
}

int64_t secure_seek(struct secure *folder, uint64_t inode, uint64_t offset, bool wants_data)
{
    struct held held;
    int result = hold_file(folder, inode, &held);
    uint64_t size;

    if (result != 0 || offset >= held.inode->size) {
        return result != 0 ? result : -ENXIO;
    }
    size = held.inode->size;
    while (offset < size) {
        uint64_t index = offset / SECURE_BLOCK_SIZE;
        uint64_t gap;

        if (!locate(folder, inode, index, &held, &gap)) {
            return -EIO;
        }
        if ((gap == 0) == wants_data) {
            return (int64_t)offset;
        }
        offset = (index + (gap > 0 ? gap : 1)) * SECURE_BLOCK_SIZE;
    }
    return wants_data ? -ENXIO : (int64_t)size;
}
