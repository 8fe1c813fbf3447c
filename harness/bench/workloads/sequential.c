/* Writing a new file from start to end and reading it back. An operation is one block of it. */
#include <unistd.h>

#include "all.h"
#include "whole_file.h"

#define BLOCK_SIZE 4096
#define BLOCKS_PER_CALL 16
#define NAME "sequential"

static struct {
    uint64_t number;
    uint8_t rest[BLOCK_SIZE - sizeof(uint64_t)];
} blocks[BLOCKS_PER_CALL];

static size_t next_length(unsigned remaining)
{
    return remaining < BLOCKS_PER_CALL ? remaining : BLOCKS_PER_CALL;
}

static void fill(void)
{
    memset(blocks, 'x', sizeof blocks);
}

static void write_blocks(unsigned count)
{
    const int file = create_file(NAME);

    for (unsigned first = 0; first < count; first += BLOCKS_PER_CALL) {
        const size_t length = next_length(count - first);

        for (size_t index = 0; index < length; index++) {
            blocks[index].number = first + index;
        }
        require(write(file, blocks, length * BLOCK_SIZE) == (ssize_t)length * BLOCK_SIZE, "write");
    }
    require(close(file) == 0, "close");
}

static void read_blocks(unsigned count)
{
    const int file = open_to_read(NAME);

    for (unsigned first = 0; first < count; first += BLOCKS_PER_CALL) {
        const size_t length = next_length(count - first);

        require(read(file, blocks, sizeof blocks) == (ssize_t)length * BLOCK_SIZE, "read");
        for (size_t index = 0; index < length; index++) {
            require(blocks[index].number == first + index, "reading the right block");
        }
    }
    require(close(file) == 0, "close");
}

static void write_and_read(unsigned count)
{
    write_blocks(count);
    read_blocks(count);
}

static void remove_file(unsigned count)
{
    require(count == 0 || unlink(NAME) == 0, "removing the file");
}

const struct workload sequential_file = {
    .name = "sequential",
    .prepare = fill,
    .perform = write_and_read,
    .check = remove_file,
};
