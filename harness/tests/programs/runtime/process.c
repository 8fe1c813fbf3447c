/* What a program learns of itself and its machine. */
#include <cpuid.h>
#include <immintrin.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "check.h"

#define X32_CALL_BIT 0x40000000
#define NANOSECONDS_PER_SECOND 1000000000L

static void auxiliary_vector(void)
{
    errno = 0;
    CHECK(strcmp((const char *)getauxval(AT_PLATFORM), "x86_64") == 0);
    CHECK(getauxval(AT_RANDOM) != 0 && getauxval(AT_PAGESZ) == PAGE);
    CHECK(getauxval(AT_UID) == getuid() && getauxval(AT_SECURE) == 0 && errno == 0);
}

static void randomness(void)
{
    static unsigned char bytes[65536 + 3];
    unsigned counts[256] = {0};

    CHECK(getrandom(bytes, sizeof bytes - 1, 0) == sizeof bytes - 1);
    CHECK(bytes[sizeof bytes - 1] == 0);
    for (size_t index = 0; index < sizeof bytes; index++) {
        counts[bytes[index]]++;
    }
    /* Eight standard deviations each way. */
    for (size_t value = 0; value < COUNT_OF(counts); value++) {
        CHECK(counts[value] > 128 && counts[value] < 384);
    }
    CHECK_ERROR(getrandom(bytes, 1, 0x100), EINVAL);
    CHECK_ERROR(syscall(SYS_getrandom, 8, 1, 0), EFAULT);
}

static void unknown_calls(void)
{
    static const long numbers[] = {SYS_tuxcall, 400, 511, 512, 513, 100000, -1, X32_CALL_BIT + 999};

    for (size_t index = 0; index < COUNT_OF(numbers); index++) {
        CHECK_ERROR(syscall(numbers[index], 0, "/"), ENOSYS);
    }
}

__attribute__((target("avx2"))) static bool wide_register_survives_a_call(void)
{
    __m256i value = _mm256_set1_epi64x(0x1122334455667788);
    long number = SYS_fsync;

    __asm__ volatile("syscall" : "+a"(number), "+x"(value) : "D"(1) : "rcx", "r11", "memory");
    return _mm256_extract_epi64(value, 3) == 0x1122334455667788;
}

static void cpu_features(void)
{
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    volatile long double third = 1.0L;

    __cpuid(1, eax, ebx, ecx, edx);
    CHECK((ecx & bit_OSXSAVE) != 0);
    __cpuid_count(7, 0, eax, ebx, ecx, edx);
    CHECK((ebx & bit_AVX2) == 0 || wide_register_survives_a_call());
    third /= 3;
    CHECK(third != (double)third);
}

static void clocks(void)
{
    const struct timespec pause = {.tv_nsec = NANOSECONDS_PER_SECOND / 50};
    const struct timespec invalid = {.tv_nsec = NANOSECONDS_PER_SECOND};
    struct timespec before;
    struct timespec after;

    CHECK(clock_gettime(CLOCK_MONOTONIC, &before) == 0 && nanosleep(&pause, NULL) == 0);
    CHECK(clock_gettime(CLOCK_MONOTONIC, &after) == 0);
    CHECK((after.tv_sec - before.tv_sec) * NANOSECONDS_PER_SECOND + after.tv_nsec -
              before.tv_nsec >=
          pause.tv_nsec);
    CHECK(time(NULL) > 1600000000);
    CHECK_ERROR(nanosleep(&invalid, NULL), EINVAL);
    CHECK_ERROR(clock_gettime(99, &after), EINVAL);
}

static void descriptor_numbers(void)
{
    const struct rlimit few = {8, 8};

    CHECK(setrlimit(RLIMIT_NOFILE, &few) == 0);
    CHECK(dup(1) == 3 && dup2(1, 5) == 5 && dup(1) == 4 && dup(1) == 6 && dup(1) == 7);
    CHECK_ERROR(dup(1), EMFILE);
    CHECK_ERROR(dup2(1, 8), EBADF);
    CHECK(close(0) == 0 && dup(5) == 0 && close(4) == 0);
    CHECK_ERROR(close(4), EBADF);
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"auxiliary_vector", auxiliary_vector},
        {"randomness", randomness},
        {"unknown_calls", unknown_calls},
        {"cpu_features", cpu_features},
        {"clocks", clocks},
        {"descriptor_numbers", descriptor_numbers},
    };

    return run_scenario(count, words, scenarios, COUNT_OF(scenarios));
}
