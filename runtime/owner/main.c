/*
 * amphibox-owner: the cryptography behind `amphibox secure`, which is its only caller and makes the
 * decisions. The owner's secret comes on standard input, and bytes are given in hexadecimal.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "owner/owner.h"

#define FILE_MODE (S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH)

struct opened {
    struct owner owner;
    struct secure *folder;
    int directory;
    int blocks;
    enum slot_content contents[HEAD_SLOTS];
    struct known_head heads[HEAD_SLOTS];
};

static void parse_bytes(const char *text, uint8_t *bytes, size_t size)
{
    if (strlen(text) != 2 * size || strspn(text, "0123456789abcdef") != 2 * size) {
        stop(STATUS_FAILED, text, "it is not hexadecimal of the right length");
    }
    for (size_t index = 0; index < size; index++) {
        char digits[] = {text[2 * index], text[2 * index + 1], '\0'};

        bytes[index] = (uint8_t)strtoul(digits, NULL, 16);
    }
}

static void read_secret(struct owner *owner)
{
    if (fread(owner->secret, sizeof owner->secret, 1, stdin) != 1) {
        stop(STATUS_FAILED, NULL, "the owner's secret is needed on standard input");
    }
}

static int open_directory(const char *path)
{
    return (int)system_checked(open(path, O_RDONLY | O_DIRECTORY), path);
}

/* -1 if it is absent. Whoever sent the folder may have put a link or a FIFO there. */
static int open_part(int directory, const char *name)
{
    struct stat status;
    int result = fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW);

    if (result != 0 && errno == ENOENT) {
        return -1;
    }
    system_checked(result, name);
    if (!S_ISREG(status.st_mode)) {
        stop(STATUS_REFUSED, name, "it is not a regular file");
    }
    return (int)system_checked(openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK), name);
}

/* The size, which is one more than `capacity` for a file that is too long. */
static size_t read_part(int directory, const char *name, void *bytes, size_t capacity)
{
    int file = open_part(directory, name);
    char more;
    size_t size;

    if (file < 0) {
        return 0;
    }
    size = system_checked(read(file, bytes, capacity), name);
    size += system_checked(read(file, &more, sizeof more), name);
    close(file);
    return size;
}

static void open_identity(struct opened *opened, const char *path)
{
    struct identity *identity = &opened->owner.identity;

    read_secret(&opened->owner);
    opened->directory = open_directory(path);
    if (read_part(opened->directory, SECURE_IDENTITY_FILE, identity, sizeof *identity) !=
            sizeof *identity ||
        !owner_has_identity(&opened->owner)) {
        stop(STATUS_REFUSED, NULL, "the folder was not packed with this owner's key");
    }
    opened->folder = disk_start(&opened->blocks);
}

static void open_folder(struct opened *opened, const char *path)
{
    struct head heads[HEAD_SLOTS];

    open_identity(opened, path);
    opened->blocks = open_part(opened->directory, SECURE_BLOCKS_FILE);
    if (opened->folder->host.read(&opened->blocks, 0, HEAD_SLOTS, heads) != 0) {
        stop(STATUS_REFUSED, NULL, secure_refusal_text(SECURE_TRUNCATED));
    }
    for (size_t slot = 0; slot < HEAD_SLOTS; slot++) {
        opened->contents[slot] =
            owner_open_head(&opened->owner, opened->folder, &heads[slot], &opened->heads[slot]);
    }
}

static const struct known_head *choose_head(const struct opened *opened, const char *text)
{
    uint8_t tag[SECURE_TAG_SIZE];

    parse_bytes(text, tag, sizeof tag);
    for (size_t slot = 0; slot < HEAD_SLOTS; slot++) {
        if (opened->contents[slot] == SLOT_HEAD &&
            memcmp(opened->heads[slot].tag, tag, sizeof tag) == 0) {
            return &opened->heads[slot];
        }
    }
    stop(STATUS_REFUSED, NULL, "the folder changed while it was read");
}

static void check_head(const struct opened *opened, const char *tag)
{
    enum secure_refusal refusal = engine_adopt(opened->folder, &choose_head(opened, tag)->state);
    struct census census;
    const char *problem;

    if (refusal != SECURE_ACCEPTED) {
        stop(STATUS_REFUSED, NULL, secure_refusal_text(refusal));
    }
    problem = owner_check(opened->folder, &census);
    if (problem != NULL) {
        stop(STATUS_REFUSED, NULL, problem);
    }
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", census.files, census.folders, census.bytes);
}

/* POINT DIGEST SIGNATURE */
static void run_is_signed(char **arguments, struct opened *opened)
{
    uint8_t point[SECURE_PUBLIC_KEY_SIZE];
    uint8_t digest[SECURE_KEY_SIZE];
    uint8_t signature[SIGNATURE_SIZE];

    (void)opened;
    parse_bytes(arguments[0], point, sizeof point);
    parse_bytes(arguments[1], digest, sizeof digest);
    parse_bytes(arguments[2], signature, sizeof signature);
    puts(key_has_signed(point, digest, signature) ? "yes" : "no");
}

static int create_part(int directory, const char *name)
{
    return (int)system_checked(openat(directory, name, O_RDWR | O_CREAT | O_EXCL, FILE_MODE), name);
}

/* DIR SOURCE, which is empty for none */
static void run_pack(char **arguments, struct opened *opened)
{
    int directory = open_directory(arguments[0]);
    int identity = create_part(directory, SECURE_IDENTITY_FILE);
    ssize_t written;

    read_secret(&opened->owner);
    opened->blocks = create_part(directory, SECURE_BLOCKS_FILE);
    opened->folder = disk_start(&opened->blocks);
    engine_checked(owner_create(&opened->owner, opened->folder), NULL);
    if (arguments[1][0] != '\0') {
        owner_pack(opened->folder, arguments[1]);
    }
    engine_checked(secure_commit(opened->folder), NULL);
    written = write(identity, &opened->owner.identity, sizeof(struct identity));
    engine_checked(system_checked(written, NULL) == sizeof(struct identity) ? 0 : -ENOSPC, NULL);
    system_checked(fsync(identity), NULL);
}

/* DIR */
static void run_owns(char **arguments, struct opened *opened)
{
    open_identity(opened, arguments[0]);
}

/* DIR: a line for each slot and one for the release. */
static void run_inspect(char **arguments, struct opened *opened)
{
    static const char *const words[] = {
        [SLOT_ERASED] = "erased",
        [SLOT_HEAD] = "head",
        [SLOT_OTHER_VERSION] = "other-version",
        [SLOT_DAMAGED] = "damaged",
    };
    uint8_t identity[SECURE_KEY_SIZE];
    struct release file;
    struct release release;
    enum secure_refusal refusal;

    open_folder(opened, arguments[0]);
    for (size_t slot = 0; slot < HEAD_SLOTS; slot++) {
        const struct known_head *head = &opened->heads[slot];

        printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " ", words[opened->contents[slot]],
               head->epoch.serial, head->state.sequence, head->state.counter_value);
        for (size_t index = 0; index < sizeof head->tag; index++) {
            printf("%02x", head->tag[index]);
        }
        putchar('\n');
    }
    cipher_hash(&opened->owner.identity, sizeof(struct identity), identity);
    refusal = release_verify(&release, &file,
                             read_part(opened->directory, SECURE_RELEASE_FILE, &file, sizeof file),
                             identity);
    if (refusal == SECURE_ACCEPTED) {
        printf("%" PRIu64 "\n", release.epoch.serial);
    } else {
        puts(refusal == SECURE_NO_RELEASE ? "0" : secure_refusal_text(refusal));
    }
}

/* DIR TAG */
static void run_check(char **arguments, struct opened *opened)
{
    open_folder(opened, arguments[0]);
    check_head(opened, arguments[1]);
}

/* DIR TAG TARGET SCRATCH */
static void run_unpack(char **arguments, struct opened *opened)
{
    run_check(arguments, opened);
    owner_unpack(opened->folder, open_directory(arguments[2]), open_directory(arguments[3]));
}

static void print_release(const struct opened *opened, char **arguments,
                          const struct known_head *base)
{
    struct grant grant = {.base = base};
    struct release release;

    grant.serial = strtoull(arguments[1], NULL, 10);
    parse_bytes(arguments[2], grant.recipient, sizeof grant.recipient);
    grant.expected.value = strtoull(arguments[3], NULL, 10);
    parse_bytes(arguments[4], grant.expected.tag, sizeof grant.expected.tag);
    if (!owner_release(&opened->owner, opened->folder, &grant, &release)) {
        stop(STATUS_REFUSED, NULL, "the key in the evidence is no point of P-256");
    }
    fwrite(&release, sizeof release, 1, stdout);
}

/* DIR SERIAL RECIPIENT COUNTER-VALUE COUNTER-TAG TAG */
static void run_release(char **arguments, struct opened *opened)
{
    open_folder(opened, arguments[0]);
    print_release(opened, arguments, choose_head(opened, arguments[5]));
}

/* DIR SERIAL RECIPIENT COUNTER-VALUE COUNTER-TAG */
static void run_forget(char **arguments, struct opened *opened)
{
    open_identity(opened, arguments[0]);
    print_release(opened, arguments, NULL);
}

static const struct {
    const char *name;
    int argument_count;
    void (*run)(char **arguments, struct opened *opened);
} commands[] = {
    {"is-signed", 3, run_is_signed}, {"pack", 2, run_pack},     {"inspect", 1, run_inspect},
    {"check", 2, run_check},         {"unpack", 4, run_unpack}, {"release", 6, run_release},
    {"forget", 5, run_forget},       {"owns", 1, run_owns},
};

int main(int count, char **arguments)
{
    static struct opened opened;

    /* A core file would hold the secret. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t index = 0; index < sizeof commands / sizeof commands[0]; index++) {
        if (count == 2 + commands[index].argument_count &&
            strcmp(arguments[1], commands[index].name) == 0) {
            commands[index].run(arguments + 2, &opened);
            return (int)system_checked(fflush(stdout), NULL);
        }
    }
    stop(STATUS_FAILED, NULL, "this program is a part of `amphibox secure`\n");
}
