/*
 * The files of /dev/attestation. Each open file has its own request and its own answer, and no
 * operation sleeps, so threads and processes that open a file for themselves never meet.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/manifest.h"
#include "sandbox/attestation/internal.h"
#include "sandbox/files.h"
#include "sandbox/memory.h"

#define FOLDER "/dev/attestation/"
#define DIGEST_DIGITS (2 * (size_t)DIGEST_SIZE)
#define RANDOM_READ_LIMIT 4096
#define LINE_SIZE (DIGEST_DIGITS + sizeof "\n")

struct session {
    const struct device *device;
    unsigned number;    /* of a register */
    bool is_collecting; /* written to since the last read */
    uint8_t *request;
    size_t request_size;
    int refusal;     /* of a part of the request, so that the rest is never taken for the whole */
    uint8_t *answer; /* null until a read needs it */
    size_t answer_size;
    size_t position;
};

/* A device either collects a request of up to `request_limit` bytes, or obeys each write. */
struct device {
    const char *path;
    size_t request_limit;
    size_t overhead; /* by which an answer may exceed its request */
    int64_t (*answer)(const struct session *session);
    int (*obey)(struct session *session, const char *text, size_t size);
};

/* Linux's devices.txt leaves the majors from here on to local use. A minor is a register. */
#define FIRST_MAJOR 240
#define MINOR_COUNT 256

static const struct counter_name own_counter = {.label = "amphibox program counter 1"};

static int64_t answer_digest(const struct session *session, int error, const uint8_t *digest)
{
    if (error != 0) {
        return error;
    }
    hexadecimal_encode(digest, DIGEST_SIZE, (char *)session->answer);
    session->answer[DIGEST_DIGITS] = '\n';
    return DIGEST_DIGITS + 1;
}

static int64_t answer_measurement(const struct session *session)
{
    uint8_t digest[DIGEST_SIZE];

    return answer_digest(session, micro_tpm_measurement(digest), digest);
}

static int64_t answer_register(const struct session *session)
{
    uint8_t digest[DIGEST_SIZE];

    return answer_digest(session, micro_tpm_read(session->number, digest), digest);
}

static int64_t answer_quote(const struct session *session)
{
    return evidence_make(SPEAKER_PROGRAM, session->request, session->request_size, session->answer);
}

static int64_t answer_seal(const struct session *session)
{
    return seal(session->number, session->request, session->request_size, session->answer);
}

static int64_t answer_unseal(const struct session *session)
{
    return unseal(session->request, session->request_size, session->answer);
}

static int64_t answer_counter(const struct session *session)
{
    struct counter_state state;
    int error = counter_read(&own_counter, &state);

    if (error != 0) {
        return error;
    }
    size_t length = format_decimal((char *)session->answer, state.value);

    session->answer[length] = '\n';
    return (int64_t)length + 1;
}

static void drop_answer(struct session *session)
{
    runtime_free(session->answer);
    session->answer = NULL;
    session->answer_size = 0;
    session->position = 0;
}

static int prepare_answer(struct session *session)
{
    session->is_collecting = false;
    if (session->refusal != 0) {
        return session->refusal;
    }
    session->answer = runtime_allocate(session->request_size + session->device->overhead);

    int64_t size = session->answer != NULL ? session->device->answer(session) : -ENOMEM;

    if (size < 0) {
        drop_answer(session);
        return (int)size;
    }
    session->answer_size = (size_t)size;
    return 0;
}

static size_t line_length(const char *text, size_t size)
{
    return text[size - 1] == '\n' ? size - 1 : size;
}

static bool line_is(const char *text, size_t size, const char *word)
{
    return line_length(text, size) == strlen(word) && memcmp(text, word, strlen(word)) == 0;
}

static int obey_register(struct session *session, const char *text, size_t size)
{
    char digits[DIGEST_DIGITS + 1] = "";
    uint8_t digest[DIGEST_SIZE];

    if (session->number == FREE_ARGUMENT_REGISTER) {
        return -EPERM;
    }
    if (size == DIGEST_SIZE) {
        return micro_tpm_extend(session->number, (const uint8_t *)text);
    }
    if (line_length(text, size) == DIGEST_DIGITS) {
        memcpy(digits, text, DIGEST_DIGITS);
    }
    return hexadecimal_decode(digest, sizeof digest, digits)
               ? micro_tpm_extend(session->number, digest)
               : -EINVAL;
}

/* The answer is made at once: that waits for the TPM, and gives this writer its own value. */
static int obey_counter(struct session *session, const char *text, size_t size)
{
    bool advances = line_is(text, size, "advance");
    struct counter_state state;

    if (!advances && !line_is(text, size, "forget")) {
        return -EINVAL;
    }
    int error = counter_claim(&own_counter, &state);

    if (error == 0) {
        error = advances ? counter_advance(&own_counter, state.tag) : counter_forget(&own_counter);
    }
    return error != 0 ? error : prepare_answer(session);
}

static int collect(struct session *session, const void *bytes, size_t size)
{
    size_t limit = session->device->request_limit;

    if (!session->is_collecting) {
        session->is_collecting = true;
        session->request_size = 0;
        session->refusal = 0;
    }
    if (session->request == NULL) {
        session->request = runtime_allocate(limit);
    }
    if (session->request == NULL || size > limit - session->request_size) {
        session->refusal = session->request == NULL ? -ENOMEM : -EFBIG;
    }
    if (session->refusal == 0) {
        memcpy(session->request + session->request_size, bytes, size);
        session->request_size += size;
    }
    return session->refusal;
}

static int64_t write_device(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    struct session *session = file->object;

    if (offset != CURRENT_OFFSET || size == 0) {
        return size == 0 ? 0 : -ESPIPE;
    }
    drop_answer(session);

    int error = session->device->obey != NULL ? session->device->obey(session, buffer, size)
                                              : collect(session, buffer, size);

    return error != 0 ? error : (int64_t)size;
}

static int64_t read_device(struct file *file, void *buffer, size_t size, int64_t offset)
{
    struct session *session = file->object;

    if (offset != CURRENT_OFFSET) {
        return -ESPIPE;
    }
    int error = session->answer == NULL ? prepare_answer(session) : 0;

    if (error != 0) {
        return error;
    }
    size = smaller(size, session->answer_size - session->position);
    memcpy(buffer, session->answer + session->position, size);
    session->position += size;
    return (int64_t)size;
}

/* Within the answer, as buffered streams need. A seek to the start asks for it anew. */
static int64_t seek_device(struct file *file, int64_t offset, int whence)
{
    struct session *session = file->object;
    int64_t base = whence == SEEK_CUR ? (int64_t)session->position : 0;

    if ((whence != SEEK_CUR && whence != SEEK_SET) || offset < -base ||
        offset > (int64_t)session->answer_size - base) {
        return -ESPIPE;
    }
    session->position = (size_t)(base + offset);
    if (whence == SEEK_SET && offset == 0) {
        drop_answer(session);
    }
    return (int64_t)session->position;
}

static void release_device(struct file *file)
{
    struct session *session = file->object;

    drop_answer(session);
    runtime_free(session->request);
    runtime_free(session);
}

static int64_t read_random(struct file *file, void *buffer, size_t size, int64_t offset)
{
    uint8_t drawn[DIGEST_SIZE];

    (void)file;
    (void)offset;
    size = smaller(size, RANDOM_READ_LIMIT);
    for (size_t done = 0; done < size; done += sizeof drawn) {
        int error = micro_tpm_random(drawn);

        if (error != 0) {
            return error;
        }
        memcpy((char *)buffer + done, drawn, smaller(size - done, sizeof drawn));
    }
    return (int64_t)size;
}

static const struct file_operations random_operations = {.read = read_random};

static const struct file_operations session_operations = {
    .read = read_device,
    .write = write_device,
    .seek = seek_device,
    .release = release_device,
};

/* A path that ends in a slash is a folder, with one file for each register. */
static const struct device devices[] = {
    {FOLDER "random", 0, 0, NULL, NULL},
    {FOLDER "measurement", 0, LINE_SIZE, answer_measurement, NULL},
    {FOLDER "registers/", 0, LINE_SIZE, answer_register, obey_register},
    {FOLDER "counter", 0, LINE_SIZE, answer_counter, obey_counter},
    {FOLDER "quote", CLAIM_SIZE_LIMIT, EVIDENCE_OVERHEAD, answer_quote, NULL},
    {FOLDER "seal", SEAL_SIZE_LIMIT, SEAL_OVERHEAD, answer_seal, NULL},
    {FOLDER "seal-to-register/", SEAL_SIZE_LIMIT, SEAL_OVERHEAD, answer_seal, NULL},
    {FOLDER "unseal", SEAL_SIZE_LIMIT + SEAL_OVERHEAD, 1, answer_unseal, NULL},
};

static bool takes_writes(const struct device *device)
{
    return device->request_limit > 0 || device->obey != NULL;
}

static int open_device(struct file *file, struct node *node)
{
    const struct device *device = &devices[node->status.st_rdev / MINOR_COUNT - FIRST_MAJOR];
    uint8_t measurement[DIGEST_SIZE];

    if (micro_tpm_measurement(measurement) == -ENODEV) {
        denial_note(DENIAL_TPM, file->path, "");
        return -ENODEV;
    }
    if (file_writes(file) && !takes_writes(device)) {
        return -EACCES;
    }
    if (device->answer == NULL) {
        file_open_inside(file, node, &random_operations);
        return 0;
    }
    struct session *session = runtime_allocate(sizeof *session);

    if (session == NULL) {
        return -ENOMEM;
    }
    session->device = device;
    session->number = node->status.st_rdev % MINOR_COUNT;
    file->object = session;
    file_open_inside(file, node, &session_operations);
    return 0;
}

/* As a measured node, it gives way to no grant. */
static void provide_device(const char *path, const struct device *device, unsigned number)
{
    mode_t mode = S_IFCHR | (takes_writes(device) ? DEFFILEMODE : S_IRUSR | S_IRGRP | S_IROTH);
    struct node *node = view_provide(path, mode);

    node->status.st_mode = mode;
    node->status.st_rdev = DEVICE((dev_t)(device - devices) + FIRST_MAJOR, number);
    node->measured = true;
    node->open = open_device;
}

void attestation_provide_devices(void)
{
    char path[NAME_MAX];

    for (const struct device *device = devices; device < devices + COUNT_OF(devices); device++) {
        size_t length = strlen(device->path);

        if (device->path[length - 1] != '/') {
            provide_device(device->path, device, NO_REGISTER);
            continue;
        }
        memcpy(path, device->path, length);
        for (unsigned number = 0; number < REGISTER_COUNT; number++) {
            format_decimal(path + length, number);
            provide_device(path, device, number);
        }
    }
}
