/* Reading and writing files 32 bytes at a time. Opening and closing are timed too, so that a buffer
 * is both filled and emptied within the measurement. */
#include <unistd.h>

#include "all.h"
#include "whole_file.h"

#define RECORDS_PER_FILE 2048
#define WARM_UP 16
#define NAME "records"

struct record {
    uint64_t number;
    uint64_t filler[3];
};

_Static_assert(sizeof(struct record) == 32, "the size that MiniBox measured");

static struct record records[RECORDS_PER_FILE];
static unsigned last_length;

static unsigned next_length(unsigned remaining)
{
    return remaining < RECORDS_PER_FILE ? remaining : RECORDS_PER_FILE;
}

static void write_at_once(void)
{
    for (unsigned index = 0; index < RECORDS_PER_FILE; index++) {
        records[index].number = index;
    }
    write_file(NAME, records, sizeof records);
}

static void read_records(unsigned count)
{
    for (; count > 0; count -= next_length(count)) {
        const int file = open_to_read(NAME);
        struct record record;

        for (unsigned index = 0; index < next_length(count); index++) {
            require(read(file, &record, sizeof record) == sizeof record, "read");
            require(record.number == index, "reading the right record");
        }
        require(close(file) == 0, "close");
    }
}

static void write_records(unsigned count)
{
    for (; count > 0; count -= last_length) {
        const int file = create_file(NAME);

        last_length = next_length(count);
        for (struct record record = {0}; record.number < last_length; record.number++) {
            require(write(file, &record, sizeof record) == sizeof record, "write");
        }
        require(close(file) == 0, "close");
    }
}

static void check_records(unsigned count)
{
    (void)count;
    require(read_file(NAME, records, sizeof records) == last_length * sizeof *records,
            "finding every record");
    for (unsigned index = 0; index < last_length; index++) {
        require(records[index].number == index, "finding the right record");
    }
}

const struct workload small_reads = {
    .name = "small-reads",
    .warm_up = WARM_UP,
    .prepare = write_at_once,
    .perform = read_records,
};

const struct workload small_writes = {
    .name = "small-writes",
    .warm_up = WARM_UP,
    .perform = write_records,
    .check = check_records,
};
