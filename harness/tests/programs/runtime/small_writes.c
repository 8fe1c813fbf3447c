/* Runs of writes so small that a sandbox holds them back. Each is in the current folder. */
#include <sys/mman.h>

#include "file_check.h"

#define RECORD "thirty-two bytes in each record\n"
#define RECORD_SIZE 32
#define RUN 100
#define RUN_SIZE ((off_t)RUN * RECORD_SIZE)

static int write_run(int file, int count)
{
    while (count-- > 0) {
        CHECK(write(file, RECORD, RECORD_SIZE) == RECORD_SIZE);
    }
    return file;
}

static bool has_record_before(int file, off_t end)
{
    char bytes[RECORD_SIZE];

    return pread(file, bytes, RECORD_SIZE, end - RECORD_SIZE) == RECORD_SIZE &&
           memcmp(bytes, RECORD, RECORD_SIZE) == 0;
}

static void seen_at_once(void)
{
    const int file = create("file", "");
    const int reader = open("file", O_RDONLY);
    const int appender = open("file", O_WRONLY | O_APPEND);
    struct stat status;
    off_t size = RUN_SIZE;

    write_run(file, RUN);
    CHECK(has_record_before(reader, size));
    write_run(file, RUN);
    CHECK(stat("file", &status) == 0 && status.st_size == (size += RUN_SIZE));
    CHECK(lseek(write_run(file, RUN), 0, SEEK_CUR) == (size += RUN_SIZE));
    write_run(file, RUN);
    CHECK(succeeds(IN_CHILD(CHECK(has_record_before(reader, size + RUN_SIZE)))));
    CHECK(succeeds(IN_CHILD(write_run(file, RUN))));
    CHECK(write(appender, "!", 1) == 1);
    CHECK(fstat(reader, &status) == 0 && status.st_size == (size += 2 * RUN_SIZE) + 1);
    write_run(file, RUN);

    const char *mapped = mmap(NULL, MEBIBYTE, PROT_READ, MAP_SHARED, reader, 0);

    CHECK(memcmp(mapped + (size += RUN_SIZE) - RECORD_SIZE, RECORD, RECORD_SIZE) == 0);
    for (int index = 0; index < RUN; index++, size += RECORD_SIZE) {
        write_run(file, 1);
        CHECK(memcmp(mapped + size, RECORD, RECORD_SIZE) == 0);
    }
}

/* A reader that reads ahead follows a writer, in runs of seeded lengths and sizes. */
static void followed(void)
{
    static char model[8 * MEBIBYTE];
    static char piece[2 * PAGE];
    const int file = create("file", "");
    const int reader = open("file", O_RDONLY);
    uint64_t seed = 1;
    size_t written = 0;
    size_t read_so_far = 0;

    for (int round = 0; round < 60; round++) {
        const size_t largest = 1 + next_random(&seed) % 1100;

        for (uint64_t left = next_random(&seed) % 200; left > 0; left--) {
            const size_t size = 1 + next_random(&seed) % largest;

            memset(model + written, (int)next_random(&seed), size);
            CHECK(write(file, model + written, size) == (ssize_t)size);
            written += size;
        }
        for (uint64_t left = next_random(&seed) % 20; left > 0 && read_so_far < written; left--) {
            const ssize_t size = read(reader, piece, sizeof piece);

            CHECK(size > 0 && memcmp(piece, model + read_so_far, (size_t)size) == 0);
            read_so_far += (size_t)size;
        }
    }
    CHECK(lseek(reader, 0, SEEK_END) == (off_t)written);
}

static void many(void)
{
    write_run(create("file", ""), 100 * RUN);
}

static void exits(void)
{
    write_run(create("file", ""), RUN);
    _exit(0);
}

static void crashes(void)
{
    write_run(create("file", ""), RUN);
    __builtin_trap();
}

static void computes(void)
{
    write_run(create("file", ""), RUN);
    for (;;) {
        __asm__ volatile("");
    }
}

static void never_ends(void)
{
    for (const int file = create("file", "");;) {
        write_run(file, 1);
    }
}

/* The file system has room for one page. Gives 0, or the error of a write. */
static int overfill(int file)
{
    for (size_t done = 0; done < PAGE + RECORD_SIZE; done += RECORD_SIZE) {
        if (write(file, RECORD, RECORD_SIZE) < 0) {
            return errno;
        }
    }
    return 0;
}

static void told_of_no_space(void)
{
    int file = create("file", "");

    CHECK(overfill(file) == ENOSPC || (fsync(file) < 0 && errno == ENOSPC));
    CHECK(close(file) == 0);
    file = create("file", "");
    CHECK(overfill(file) == ENOSPC || (close(file) < 0 && errno == ENOSPC));
    file = create("file", "");
    for (int count = 0; write(file, RECORD, RECORD_SIZE) == RECORD_SIZE; count++) {
        CHECK(count < 100 * RUN);
    }
    CHECK(errno == ENOSPC);
}

static void never_asks(void)
{
    _exit(overfill(create("file", "")));
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"seen_at_once", seen_at_once},
        {"followed", followed},
        {"many", many},
        {"exits", exits},
        {"crashes", crashes},
        {"computes", computes},
        {"never_ends", never_ends},
        {"told_of_no_space", told_of_no_space},
        {"never_asks", never_asks},
    };

    return run_scenario(count, words, scenarios, COUNT_OF(scenarios));
}
