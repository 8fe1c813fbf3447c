/* File calls in the current folder, which starts empty. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "check.h"

static int create(const char *path, const char *text)
{
    int file = open(path, O_RDWR | O_CREAT | O_EXCL, 0644);

    CHECK(file >= 0 && write(file, text, strlen(text)) == (ssize_t)strlen(text));
    return file;
}

static bool holds(const char *path, const char *text)
{
    char found[64] = {0};
    int file = open(path, O_RDONLY);

    return read(file, found, sizeof found - 1) >= 0 && close(file) == 0 && strcmp(found, text) == 0;
}

static void rename_while_open(void)
{
    int first = create("a", "old");

    CHECK(rename("a", "b") == 0);
    create("a", "new");
    CHECK(write(first, "er", 2) == 2 && holds("a", "new") && holds("b", "older"));
}

static void rename_an_open_folder(void)
{
    CHECK(mkdir("before", 0755) == 0 && close(create("before/file", "text")) == 0);

    int folder = open("before", O_RDONLY | O_DIRECTORY);

    CHECK(chdir("before") == 0 && rename("../before", "../after") == 0);
    CHECK(faccessat(folder, "file", R_OK, 0) == 0 && holds("file", "text"));
    CHECK(holds("../after/file", "text"));
}

static void sizes(void)
{
    int file = create("a", "prefix and more");
    char bytes[4] = "xxx";

    CHECK(truncate("a", 6) == 0 && holds("a", "prefix"));
    CHECK(ftruncate(file, 10) == 0 && pread(file, bytes, 4, 7) == 3);
    CHECK(memcmp(bytes, "\0\0\0", 3) == 0);
    CHECK(pwrite(file, "end", 3, 5 * MEBIBYTE) == 3);
    CHECK(lseek(file, 0, SEEK_END) == 5 * MEBIBYTE + 3);
    CHECK(ftruncate(file, 3) == 0 && ftruncate(file, 6 * MEBIBYTE) == 0);
    CHECK(pread(file, bytes, 3, 5 * MEBIBYTE) == 3 && bytes[0] == 0 && holds("a", "pre"));
    CHECK_ERROR(ftruncate(file, -1), EINVAL);
    CHECK_ERROR(lseek(file, -1, SEEK_SET), EINVAL);
}

static void long_transfers(void)
{
    static char written[700001];
    static char found[sizeof written + 1];
    const struct iovec parts[] = {{found, 3}, {NULL, 0}, {found + 3, sizeof found - 3}};
    int file = create("a", "");
    uint64_t seed = 1;

    for (size_t index = 0; index < sizeof written; index++) {
        written[index] = (char)next_random(&seed);
    }
    CHECK(write(file, written, sizeof written) == sizeof written && lseek(file, 0, SEEK_SET) == 0);
    CHECK(readv(file, parts, COUNT_OF(parts)) == sizeof written);
    CHECK(memcmp(written, found, sizeof written) == 0);

    char *mapped = mmap(NULL, sizeof written - PAGE, PROT_READ, MAP_PRIVATE, file, PAGE);

    CHECK(mapped != MAP_FAILED && memcmp(mapped, written + PAGE, sizeof written - PAGE) == 0);
}

static void shared_offsets(void)
{
    int file = create("a", "one");
    int copy = fcntl(file, F_DUPFD_CLOEXEC, 20);

    CHECK(copy == 20 && fcntl(copy, F_GETFD) == FD_CLOEXEC && fcntl(file, F_GETFD) == 0);
    CHECK(close(file) == 0 && write(copy, " two", 4) == 4 && lseek(copy, 0, SEEK_SET) == 0);
    CHECK(fcntl(copy, F_SETFL, O_APPEND) == 0 && (fcntl(copy, F_GETFL) & O_APPEND) != 0);
    CHECK(lseek(copy, 0, SEEK_END) == 7 && write(copy, "!", 1) == 1 && holds("a", "one two!"));
}

/* The runtime reads ahead, which none of this may reveal. */
static void small_reads_see_changes(void)
{
    int writer = create("a", "0123456789");
    int reader = open("a", O_RDONLY);
    char found[16] = {0};

    CHECK(read(reader, found, 1) == 1 && read(reader, found + 1, 1) == 1);
    CHECK(pwrite(writer, "x", 1, 2) == 1 && read(reader, found + 2, 1) == 1);
    CHECK(lseek(reader, 0, SEEK_CUR) == 3);
    CHECK(read(reader, found + 3, 1) == 1 && read(reader, found + 4, 1) == 1);
    CHECK(truncate("a", 7) == 0 && read(reader, found + 5, 1) == 1);
    CHECK(read(reader, found + 6, 9) == 1 && strcmp(found, "01x3456") == 0);
    CHECK(lseek(reader, 0, SEEK_SET) == 0);
    CHECK(read(reader, found, 1) == 1 && read(reader, found, 1) == 1);
    CHECK(open("a", O_WRONLY | O_TRUNC) >= 0 && read(reader, found, 1) == 0);
}

static void attributes(void)
{
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {1000000000, 5000}};
    struct flock lock = {.l_type = F_WRLCK};
    struct stat status;

    umask(027);

    int file = create("a", "text");

    CHECK(fstat(file, &status) == 0 && status.st_mode == (S_IFREG | 0640) && status.st_size == 4);
    CHECK(symlink("a", "link") == 0 && chmod("link", 0604) == 0);
    CHECK(utimensat(AT_FDCWD, "link", times, 0) == 0 && stat("a", &status) == 0);
    CHECK(status.st_mode == (S_IFREG | 0604) && status.st_mtim.tv_sec == times[1].tv_sec);
    CHECK(fchmod(file, 0600) == 0 && fchown(file, getuid(), -1) == 0 && fsync(file) == 0);
    CHECK(fcntl(file, F_SETLK, &lock) == 0);
    CHECK(fcntl(file, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK);
    CHECK(!isatty(file) && errno == ENOTTY);
}

static void removal_while_listing(void)
{
    int removed = 0;

    for (int number = 0; number < 40; number++) {
        char name[64];

        snprintf(name, sizeof name, "file %d", number);
        CHECK(close(create(name, "")) == 0);
    }
    DIR *listing = opendir(".");

    CHECK(listing != NULL);
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        removed += entry->d_type == DT_REG && unlink(entry->d_name) == 0;
    }
    CHECK(removed == 40 && closedir(listing) == 0);
}

static void link_to_a_stream(void)
{
    CHECK(symlink("/dev/stderr", "errors") == 0);
    CHECK(write(open("errors", O_WRONLY), "through a link\n", 15) == 15);
}

static void readiness(void)
{
    int ends[2];
    struct timeval brief = {.tv_usec = 20000};
    fd_set readable;

    CHECK(pipe(ends) == 0);

    struct pollfd records[] = {{create("a", ""), POLLIN, 0},
                               {ends[0], POLLIN, 0},
                               {STDOUT_FILENO, POLLOUT, 0},
                               {99, POLLIN, 0},
                               {-1, POLLIN, 0}};

    CHECK(poll(records, COUNT_OF(records), -1) == 3 && records[0].revents == POLLIN);
    CHECK(records[1].revents == 0 && records[2].revents == POLLOUT);
    CHECK(records[3].revents == POLLNVAL && records[4].revents == 0);
    FD_ZERO(&readable);
    FD_SET(ends[0], &readable);
    CHECK(select(ends[0] + 1, &readable, NULL, NULL, &brief) == 0 && brief.tv_usec == 0);
    FD_SET(ends[0], &readable);
    CHECK(write(ends[1], "x", 1) == 1 && select(ends[0] + 1, &readable, NULL, NULL, NULL) == 1);
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"rename_while_open", rename_while_open},
        {"rename_an_open_folder", rename_an_open_folder},
        {"sizes", sizes},
        {"long_transfers", long_transfers},
        {"shared_offsets", shared_offsets},
        {"small_reads_see_changes", small_reads_see_changes},
        {"attributes", attributes},
        {"removal_while_listing", removal_while_listing},
        {"link_to_a_stream", link_to_a_stream},
        {"readiness", readiness},
    };

    if (count > 2) {
        CHECK(chdir(words[2]) == 0);
    }
    return run_scenario(count, words, scenarios, COUNT_OF(scenarios));
}
