/* What a sandbox is told at its start, outside its measurement, and the evidence that it gives. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/launcher.h"

static struct {
    const void *bytes;
    size_t size;
} inputs[START_FIRST_ARGUMENT + FREE_ARGUMENT_LIMIT];

static int evidence_file = -1;

static void take_free_arguments(const struct options *options)
{
    size_t index = START_FIRST_ARGUMENT;

    for (size_t position = 0; options->command[position] != NULL; position++) {
        if (!options_argument_is_free(options, position)) {
            continue;
        }
        inputs[index].bytes = options->command[position];
        inputs[index].size = strlen(options->command[position]);
        if (inputs[index++].size > FREE_VALUE_LIMIT) {
            fail(STATUS_OWN_FAILURE, "--free-argument %zu: its value has more than %d bytes",
                 position, FREE_VALUE_LIMIT);
        }
    }
}

static void take_nonce(const char *digits)
{
    static uint8_t nonce[NONCE_SIZE_LIMIT];
    size_t size = strlen(digits) / 2;

    if (size == 0 || size > sizeof nonce || !hexadecimal_decode(nonce, size, digits)) {
        fail(STATUS_OWN_FAILURE, "--nonce %s: expected 1 to %zu bytes in lower-case hexadecimal",
             digits, sizeof nonce);
    }
    inputs[START_NONCE].bytes = nonce;
    inputs[START_NONCE].size = size;
}

void attest_start(const struct options *options)
{
    take_free_arguments(options);
    if (options->nonce == NULL) {
        return;
    }
    take_nonce(options->nonce);
    evidence_file =
        open(options->evidence, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, DEFFILEMODE);
    if (evidence_file < 0) {
        fail(STATUS_OWN_FAILURE, "--evidence %s: %s", options->evidence, strerror(errno));
    }
}

int64_t attest_read_start(uint64_t index, void *buffer, size_t capacity)
{
    if (index >= sizeof inputs / sizeof *inputs || inputs[index].size > capacity) {
        return -EINVAL;
    }
    if (inputs[index].size > 0) {
        memcpy(buffer, inputs[index].bytes, inputs[index].size);
    }
    return (int64_t)inputs[index].size;
}

/* Only once, so that a hostile runtime cannot fill a disk. */
int attest_accept_evidence(const void *evidence, size_t size)
{
    if (evidence_file < 0) {
        return -EPERM;
    }
    if (!write_whole(evidence_file, evidence, size) || close(evidence_file) != 0) {
        fail(STATUS_OWN_FAILURE, "cannot write the evidence: %s", strerror(errno));
    }
    evidence_file = -1;
    return 0;
}
