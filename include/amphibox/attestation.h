/*
 * The micro-TPM of an Amphibox sandbox, for C and C++. There is nothing to link: each function
 * opens a file of /dev/attestation for itself, so threads and processes may call them at once.
 *
 * Each gives 0, or the size of its output, or else -1 and sets errno: ENOENT outside a sandbox,
 * ENODEV on a machine with no TPM, EIO if the TPM fails, EFBIG for too long an input and ERANGE for
 * too little room for the output. docs/attestation.md has the rest.
 */
#ifndef AMPHIBOX_ATTESTATION_H
#define AMPHIBOX_ATTESTATION_H

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>
#include <unistd.h>

#define AMPHIBOX_DIGEST_SIZE 32
#define AMPHIBOX_REGISTER_COUNT 8
#define AMPHIBOX_NO_REGISTER AMPHIBOX_REGISTER_COUNT

/* An output is longer than its input by the overhead. */
#define AMPHIBOX_QUOTE_DATA_LIMIT 4096
#define AMPHIBOX_QUOTE_OVERHEAD 780
#define AMPHIBOX_SEAL_LIMIT 65536
#define AMPHIBOX_SEAL_OVERHEAD 64

/* Names that end in an underscore are not part of the interface. */

#define AMPHIBOX_LINE_SIZE_ 80

/* Strict ISO C hides the flag. */
#ifdef O_CLOEXEC
#define AMPHIBOX_OPEN_FLAGS_ O_CLOEXEC
#else
#define AMPHIBOX_OPEN_FLAGS_ 0
#endif

static inline int amphibox_open_(const char *name, unsigned number, int mode)
{
    char path[AMPHIBOX_LINE_SIZE_];

    if (number > AMPHIBOX_NO_REGISTER) {
        errno = EINVAL;
        return -1;
    }
    if (number == AMPHIBOX_NO_REGISTER) {
        snprintf(path, sizeof path, "/dev/attestation/%s", name);
    } else {
        snprintf(path, sizeof path, "/dev/attestation/%s/%u", name, number);
    }
    return open(path, mode | AMPHIBOX_OPEN_FLAGS_);
}

static inline ssize_t amphibox_close_(int file, ssize_t result)
{
    int error = errno;

    close(file);
    errno = error;
    return result;
}

/* A write takes all or nothing, and a read gives as much of the answer as fits. */
static inline ssize_t amphibox_ask_(const char *name, unsigned number, const void *request,
                                    size_t size, void *answer, size_t capacity)
{
    int file = amphibox_open_(name, number, size > 0 ? O_RDWR : O_RDONLY);
    char more;

    if (file < 0) {
        return -1;
    }
    if (size > 0 && write(file, request, size) < 0) {
        return amphibox_close_(file, -1);
    }
    ssize_t count = read(file, answer, capacity);

    if (count >= 0 && read(file, &more, sizeof more) != 0) {
        errno = ERANGE;
        count = -1;
    }
    return amphibox_close_(file, count);
}

static inline int amphibox_ask_digest_(const char *name, unsigned number, const void *request,
                                       size_t size, uint8_t *digest)
{
    char line[AMPHIBOX_LINE_SIZE_] = "";

    if (amphibox_ask_(name, number, request, size, line, sizeof line) < 0) {
        return -1;
    }
    for (size_t position = 0; position < AMPHIBOX_DIGEST_SIZE; position++) {
        const char digits[] = {line[2 * position], line[2 * position + 1], '\0'};

        digest[position] = (uint8_t)strtoul(digits, NULL, 16);
    }
    return 0;
}

static inline int amphibox_ask_register_(unsigned number, const void *request, size_t size,
                                         uint8_t *value)
{
    if (number >= AMPHIBOX_REGISTER_COUNT) {
        errno = EINVAL;
        return -1;
    }
    return amphibox_ask_digest_("registers", number, request, size, value);
}

static inline int amphibox_ask_counter_(const char *order, size_t size, uint64_t *value)
{
    char line[AMPHIBOX_LINE_SIZE_] = "";

    if (amphibox_ask_("counter", AMPHIBOX_NO_REGISTER, order, size, line, sizeof line - 1) < 0) {
        return -1;
    }
    *value = strtoull(line, NULL, 10);
    return 0;
}

/* What `amphibox measure` prints for this sandbox. */
static inline int amphibox_measurement(uint8_t measurement[AMPHIBOX_DIGEST_SIZE])
{
    return amphibox_ask_digest_("measurement", AMPHIBOX_NO_REGISTER, NULL, 0, measurement);
}

static inline int amphibox_register_read(unsigned number, uint8_t value[AMPHIBOX_DIGEST_SIZE])
{
    return amphibox_ask_register_(number, NULL, 0, value);
}

/* The register becomes the SHA-256 of its value and the digest. Register 0 gives EPERM. */
static inline int amphibox_register_extend(unsigned number,
                                           const uint8_t digest[AMPHIBOX_DIGEST_SIZE])
{
    uint8_t value[AMPHIBOX_DIGEST_SIZE];

    return amphibox_ask_register_(number, digest, AMPHIBOX_DIGEST_SIZE, value);
}

/* Binds the data to the measurement and the registers, for `amphibox verify --data`. */
static inline ssize_t amphibox_quote(const void *data, size_t size, void *quote, size_t capacity)
{
    return amphibox_ask_("quote", AMPHIBOX_NO_REGISTER, data, size, quote, capacity);
}

/* To the measurement, and unless `number` is AMPHIBOX_NO_REGISTER to that register's value. */
static inline ssize_t amphibox_seal(unsigned number, const void *secret, size_t size, void *sealed,
                                    size_t capacity)
{
    const char *name = number == AMPHIBOX_NO_REGISTER ? "seal" : "seal-to-register";

    return amphibox_ask_(name, number, secret, size, sealed, capacity);
}

/* EBADMSG if it was changed or sealed for another, and EINVAL if it is not sealed data. */
static inline ssize_t amphibox_unseal(const void *sealed, size_t size, void *secret,
                                      size_t capacity)
{
    return amphibox_ask_("unseal", AMPHIBOX_NO_REGISTER, sealed, size, secret, capacity);
}

static inline int amphibox_random(void *bytes, size_t size)
{
    int file = amphibox_open_("random", AMPHIBOX_NO_REGISTER, O_RDONLY);
    ssize_t count = 0;

    if (file < 0) {
        return -1;
    }
    for (size_t done = 0; done < size && count >= 0; done += (size_t)count) {
        count = read(file, (char *)bytes + done, size - done);
    }
    return (int)amphibox_close_(file, count < 0 ? -1 : 0);
}

/* The counter of this measurement on this machine. It never falls. */
static inline int amphibox_counter_read(uint64_t *value)
{
    return amphibox_ask_counter_(NULL, 0, value);
}

/* Returns once the TPM has the new value. EBUSY if another sandbox holds the counter. */
static inline int amphibox_counter_advance(uint64_t *value)
{
    return amphibox_ask_counter_("advance", sizeof "advance" - 1, value);
}

/* Frees its place in the TPM, which has few. That raises it too. */
static inline int amphibox_counter_forget(uint64_t *value)
{
    return amphibox_ask_counter_("forget", sizeof "forget" - 1, value);
}

#endif
