/* What a secure folder needs beyond the scenarios that every kind of folder passes. */
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "file_check.h"

#define VECTOR_REGISTER_COUNT 16
#define VECTOR_SIZE 32
#define MANY_NAMES 2500
#define TIMED_WRITES 100
#define MEGABYTE 1000000

#define FOR_EACH_VECTOR(text) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" text "\n.endr\n"

static void call_among_vectors(long number, int file, void *buffer, size_t size)
{
    uint64_t before[VECTOR_REGISTER_COUNT * (VECTOR_SIZE / sizeof(uint64_t))];
    uint64_t after[COUNT_OF(before)] = {0};
    uint64_t state = (uint64_t)number;

    for (size_t index = 0; index < COUNT_OF(before); index++) {
        before[index] = next_random(&state);
    }
    __asm__ volatile(
        FOR_EACH_VECTOR("vmovdqu 32*\\n(%[before]), %%ymm\\n") "syscall\n" FOR_EACH_VECTOR(
            "vmovdqu %%ymm\\n, 32*\\n(%[after])")
        : "+a"(number)
        : "D"(file), "S"(buffer), "d"(size), [before] "r"(before), [after] "r"(after)
        : "rcx", "r11", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
          "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    CHECK(number == (long)size && memcmp(before, after, sizeof before) == 0);
}

/* errno lies behind FS, which BearSSL needs too. */
static void registers(void)
{
    static char bytes[64 * PAGE];
    int file = create("a", "");

    errno = EDOM;
    call_among_vectors(SYS_write, file, bytes, sizeof bytes);
    call_among_vectors(SYS_fsync, file, NULL, 0);
    call_among_vectors(SYS_read, open("a", O_RDONLY), bytes, sizeof bytes);
    CHECK(errno == EDOM);
}

/* More than the runtime keeps nodes for. One stays open, and one is locked through another name. */
static void many_names(void)
{
    int kept = create("kept", "text");
    char name[32];
    struct stat status;

    CHECK(lockf(kept, F_LOCK, 0) == 0 && link("kept", "other") == 0);
    for (int index = 0; index < MANY_NAMES; index++) {
        snprintf(name, sizeof name, "%d", index);
        CHECK(mknod(name, S_IFREG | 0600, 0) == 0);
    }
    CHECK(succeeds(IN_CHILD(CHECK(lockf(open("other", O_RDWR), F_TLOCK, 0) == -1))));
    for (int index = 0; index < MANY_NAMES; index++) {
        snprintf(name, sizeof name, "%d", index);
        CHECK(unlink(name) == 0);
    }
    CHECK(unlink("other") == 0 && fstat(kept, &status) == 0 && status.st_nlink == 1);
}

static void borders(void)
{
    CHECK(close(create("a", "")) == 0 && close(create("/tmp/b", "")) == 0);
    CHECK_ERROR(rename("a", "/tmp/a"), EXDEV);
    CHECK_ERROR(link("/tmp/b", "b"), EXDEV);
    CHECK_ERROR(open("../blocks", O_RDONLY), ENOENT);
    CHECK_ERROR(open("../release", O_RDONLY), ENOENT);
    CHECK_ERROR(rename("../..", "../../../moved"), EBUSY);
    CHECK_ERROR(rename("../../../middle", "../../../moved"), EBUSY);
    CHECK_ERROR(rmdir("../../vault"), EBUSY);
}

/* Each of these leaves "kept" in the file `a` in its own way, and then waits to be killed. */

static void await_the_end(void)
{
    CHECK(puts("waiting") >= 0 && fflush(stdout) == 0);
    for (;;) {
        pause();
    }
}

static char *stored_by_mapping(int file)
{
    char *mapped = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    CHECK(mapped != MAP_FAILED);
    return strcpy(mapped, "kept"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
}

static void by_close(void)
{
    CHECK(close(create("a", "kept")) == 0);
    await_the_end();
}

static void by_store(void)
{
    stored_by_mapping(create("a", "lost"));
    await_the_end();
}

static void by_fsync(void)
{
    int file = create("a", "lost");

    stored_by_mapping(file);
    CHECK(fsync(file) == 0);
    await_the_end();
}

static void by_msync(void)
{
    CHECK(msync(stored_by_mapping(create("a", "lost")), PAGE, MS_SYNC) == 0);
    await_the_end();
}

static void by_flag(void)
{
    CHECK(write(open("a", O_WRONLY | O_CREAT | O_SYNC, 0600), "kept", 4) == 4);
    await_the_end();
}

static void by_syncfs(void)
{
    CHECK(syncfs(create("a", "kept")) == 0);
    await_the_end();
}

static void by_sync(void)
{
    create("a", "kept");
    sync();
    await_the_end();
}

static uint64_t free_blocks(void)
{
    struct statfs system;

    CHECK(statfs(".", &system) == 0 && system.f_bsize == PAGE);
    return system.f_bavail;
}

/* Page N of the file is full of N. Gives the size at which the disk was full. */
static size_t fill(int file)
{
    uint64_t page[PAGE / sizeof(uint64_t)];

    for (size_t size = 0;; size += PAGE) {
        for (size_t index = 0; index < COUNT_OF(page); index++) {
            page[index] = size / PAGE;
        }
        if (write(file, page, PAGE) != PAGE) {
            CHECK(errno == ENOSPC);
            return size;
        }
    }
}

static void fill_the_disk(void)
{
    uint64_t room = free_blocks();
    int file = create("filler", "");
    size_t size = fill(file);

    CHECK(size > MEBIBYTE && size / PAGE < room && free_blocks() < room - size / PAGE);
    dprintf(STDOUT_FILENO, "%zu\n", size);
}

static void empty_the_disk(void)
{
    uint64_t page[PAGE / sizeof(uint64_t)];
    int file = open("filler", O_RDONLY);
    size_t size = 0;

    for (ssize_t count; (count = read(file, page, PAGE)) != 0; size += PAGE) {
        CHECK(count == PAGE && page[0] == size / PAGE && page[COUNT_OF(page) - 1] == page[0]);
    }
    dprintf(STDOUT_FILENO, "%zu\n", size);
    CHECK(close(file) == 0 && unlink("filler") == 0 && fill(create("again", "")) > size / 2);
}

/* Stores into a hole on a full disk stay in memory, until there is room. */
static void store_without_room(void)
{
    const size_t size = MEBIBYTE;
    int file = create("sparse", "");
    char last = 0;

    CHECK(ftruncate(file, (off_t)size) == 0);

    char *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int filler = create("filler", "");

    fill(filler);
    memset(mapped, 'x', size);
    CHECK_ERROR(msync(mapped, size, MS_SYNC), ENOSPC);
    CHECK_ERROR(pread(file, &last, 1, (off_t)size - 1), ENOSPC);
    CHECK(ftruncate(filler, 0) == 0 && fsync(file) == 0);
    CHECK(pread(file, &last, 1, (off_t)size - 1) == 1 && last == 'x');
}

static long microseconds(void)
{
    struct timespec now;

    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int compare_times(const void *first, const void *second)
{
    return (int)(*(const long *)first - *(const long *)second);
}

static long median(long *times)
{
    qsort(times, TIMED_WRITES, sizeof *times, compare_times);
    return times[TIMED_WRITES / 2];
}

/* Prints the medians for a write of one page anywhere in `a` and for its fsync, and the memory. */
static void write_cost(void)
{
    static const char page[PAGE] = "page";
    long writes[TIMED_WRITES];
    long syncs[TIMED_WRITES];
    int file = open("a", O_RDWR);
    uint64_t pages = (uint64_t)lseek(file, 0, SEEK_END) / PAGE;
    uint64_t state = 0;
    struct sysinfo memory;

    CHECK(file >= 0 && pages * PAGE > MEGABYTE);
    for (size_t index = 0; index < TIMED_WRITES; index++) {
        long start = microseconds();

        CHECK(pwrite(file, page, PAGE, (off_t)(next_random(&state) % pages * PAGE)) == PAGE);
        writes[index] = microseconds() - start;
        CHECK(fsync(file) == 0);
        syncs[index] = microseconds() - start - writes[index];
    }
    CHECK(sysinfo(&memory) == 0);
    printf("%ld %ld %lu\n", median(writes), median(syncs),
           (memory.totalram - memory.freeram) * memory.mem_unit);
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"registers", registers},
        {"many_names", many_names},
        {"borders", borders},
        {"by_close", by_close},
        {"by_store", by_store},
        {"by_fsync", by_fsync},
        {"by_msync", by_msync},
        {"by_flag", by_flag},
        {"by_syncfs", by_syncfs},
        {"by_sync", by_sync},
        {"fill_the_disk", fill_the_disk},
        {"empty_the_disk", empty_the_disk},
        {"store_without_room", store_without_room},
        {"write_cost", write_cost},
    };

    return run_in_folder(count, words, scenarios, COUNT_OF(scenarios));
}
