/* Uses amphibox/attestation.h in a sandbox, on a machine with a TPM. */
#include <amphibox/attestation.h>
#include <pthread.h>
#include <sys/wait.h>

#include "../runtime/check.h"

#define WORKER_COUNT 4
#define ROUNDS 8
#define SHARED_REGISTER 3
#define SERIAL_REGISTER 4
#define LARGEST_SEALED (AMPHIBOX_SEAL_LIMIT + AMPHIBOX_SEAL_OVERHEAD)

static const uint8_t event[AMPHIBOX_DIGEST_SIZE] = "an event";

static uint8_t secret[AMPHIBOX_SEAL_LIMIT + 1];
static uint8_t sealed[LARGEST_SEALED + 1];
static uint8_t opened[AMPHIBOX_SEAL_LIMIT];

static void sealing(void)
{
    CHECK(amphibox_random(secret, sizeof secret) == 0);
    CHECK(memcmp(secret, secret + PAGE, PAGE) != 0);
    CHECK(amphibox_seal(AMPHIBOX_NO_REGISTER, secret, AMPHIBOX_SEAL_LIMIT, sealed, sizeof sealed) ==
          LARGEST_SEALED);
    CHECK(memmem(sealed, sizeof sealed, secret, AMPHIBOX_DIGEST_SIZE) == NULL);
    CHECK(amphibox_unseal(sealed, LARGEST_SEALED, opened, sizeof opened) == AMPHIBOX_SEAL_LIMIT);
    CHECK(memcmp(opened, secret, sizeof opened) == 0);
    CHECK_ERROR(amphibox_unseal(sealed, LARGEST_SEALED, opened, sizeof opened - 1), ERANGE);
    CHECK_ERROR(amphibox_unseal(sealed, LARGEST_SEALED - 1, opened, sizeof opened), EBADMSG);
    CHECK_ERROR(amphibox_unseal(sealed, LARGEST_SEALED + 1, opened, sizeof opened), EFBIG);
    CHECK_ERROR(amphibox_unseal(secret, PAGE, opened, sizeof opened), EINVAL);
    CHECK_ERROR(amphibox_seal(AMPHIBOX_NO_REGISTER, secret, sizeof secret, sealed, sizeof sealed),
                EFBIG);
    CHECK(amphibox_seal(AMPHIBOX_NO_REGISTER, NULL, 0, sealed, sizeof sealed) ==
          AMPHIBOX_SEAL_OVERHEAD);
    CHECK(amphibox_unseal(sealed, AMPHIBOX_SEAL_OVERHEAD, opened, sizeof opened) == 0);
}

static void sealing_to_a_register(void)
{
    uint8_t unbound[AMPHIBOX_SEAL_OVERHEAD + 1];
    uint8_t bound[sizeof unbound];

    CHECK(amphibox_seal(AMPHIBOX_NO_REGISTER, "x", 1, unbound, sizeof unbound) == sizeof unbound);
    CHECK(amphibox_seal(1, "x", 1, bound, sizeof bound) == sizeof bound);
    CHECK(amphibox_register_extend(2, event) == 0);
    CHECK(amphibox_unseal(bound, sizeof bound, opened, 1) == 1);
    CHECK(amphibox_register_extend(1, event) == 0);
    CHECK_ERROR(amphibox_unseal(bound, sizeof bound, opened, 1), EBADMSG);
    CHECK(amphibox_unseal(unbound, sizeof unbound, opened, 1) == 1);
}

static void refusals(void)
{
    uint8_t value[AMPHIBOX_DIGEST_SIZE];
    int file = open("/dev/attestation/seal", O_RDWR);

    CHECK_ERROR(amphibox_register_extend(0, event), EPERM);
    CHECK_ERROR(amphibox_register_read(AMPHIBOX_REGISTER_COUNT, value), EINVAL);
    CHECK_ERROR(amphibox_quote(secret, AMPHIBOX_QUOTE_DATA_LIMIT + 1, sealed, sizeof sealed),
                EFBIG);
    CHECK(amphibox_quote(secret, AMPHIBOX_QUOTE_DATA_LIMIT, sealed, sizeof sealed) ==
          AMPHIBOX_QUOTE_DATA_LIMIT + AMPHIBOX_QUOTE_OVERHEAD);
    CHECK_ERROR(open("/dev/attestation/measurement", O_WRONLY), EACCES);

    /* The part that fitted is not sealed as if it were the whole. The next request starts anew. */
    CHECK(write(file, secret, AMPHIBOX_SEAL_LIMIT) == AMPHIBOX_SEAL_LIMIT);
    CHECK_ERROR(write(file, secret, 1), EFBIG);
    CHECK_ERROR(read(file, sealed, sizeof sealed), EFBIG);
    CHECK(write(file, secret, 1) == 1);
    CHECK(read(file, sealed, sizeof sealed) == 1 + AMPHIBOX_SEAL_OVERHEAD);
}

/* Returns the sum of the counter's values that it was given. */
static void *work(void *unused)
{
    uint64_t sum = 0;

    (void)unused;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t own = 0;
        uint64_t back = 0;
        uint8_t box[sizeof own + AMPHIBOX_SEAL_OVERHEAD];

        CHECK(amphibox_counter_advance(&own) == 0);
        CHECK(amphibox_seal(AMPHIBOX_NO_REGISTER, &own, sizeof own, box, sizeof box) == sizeof box);
        sched_yield();
        CHECK(amphibox_register_extend(SHARED_REGISTER, event) == 0);
        CHECK(amphibox_unseal(box, sizeof box, &back, sizeof back) == sizeof back && back == own);
        sum += own;
    }
    return (void *)sum;
}

static uint64_t work_in_threads(void)
{
    pthread_t threads[WORKER_COUNT / 2];
    uint64_t sum = 0;

    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        CHECK(pthread_create(&threads[index], NULL, work, NULL) == 0);
    }
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        void *part = NULL;

        CHECK(pthread_join(threads[index], &part) == 0);
        sum += (uint64_t)part;
    }
    return sum;
}

/* Two threads in each of two processes. No extension is lost, and no value is given twice. */
static void crowd(void)
{
    const uint64_t total = (uint64_t)WORKER_COUNT * ROUNDS;
    uint8_t shared[AMPHIBOX_DIGEST_SIZE];
    uint8_t serial[AMPHIBOX_DIGEST_SIZE];
    uint64_t first = 0;
    uint64_t last = 0;
    uint64_t others = 0;
    int ends[2];

    CHECK(amphibox_counter_advance(&first) == 0 && pipe(ends) == 0);

    pid_t child = fork();
    uint64_t sum = work_in_threads();

    if (child == 0) {
        _exit(write(ends[1], &sum, sizeof sum) != sizeof sum);
    }
    CHECK(close(ends[1]) == 0 && read(ends[0], &others, sizeof others) == sizeof others);
    CHECK(sum + others == total * first + total * (total + 1) / 2);
    CHECK(amphibox_counter_read(&last) == 0 && last == first + total);
    CHECK(amphibox_counter_forget(&last) == 0 && last > first + total);
    for (uint64_t done = 0; done < total; done++) {
        CHECK(amphibox_register_extend(SERIAL_REGISTER, event) == 0);
    }
    CHECK(amphibox_register_read(SHARED_REGISTER, shared) == 0);
    CHECK(amphibox_register_read(SERIAL_REGISTER, serial) == 0);
    CHECK(memcmp(shared, serial, sizeof shared) == 0);
    CHECK(amphibox_register_read(SERIAL_REGISTER + 1, serial) == 0);
    CHECK(memcmp(shared, serial, sizeof shared) != 0);
}

static void measurement(void)
{
    uint8_t digest[AMPHIBOX_DIGEST_SIZE];

    CHECK(amphibox_measurement(digest) == 0);
    for (size_t index = 0; index < sizeof digest; index++) {
        printf("%02x", digest[index]);
    }
    printf("\n");
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"sealing", sealing},         {"sealing_to_a_register", sealing_to_a_register},
        {"refusals", refusals},       {"crowd", crowd},
        {"measurement", measurement},
    };

    return run_scenario(count, words, scenarios, COUNT_OF(scenarios));
}
