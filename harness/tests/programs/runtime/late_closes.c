/* Closing files that were only read, which a sandbox leaves to its next request. */
#include "file_check.h"

#define ROUNDS 200
#define AT_ONCE 40

static void one_by_one(void)
{
    CHECK(close(create("file", "")) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(close(open("file", O_RDONLY)) == 0);
    }
}

/* More than fit in one switch. Each handle is then given to another file. */
static void many_at_once(void)
{
    const char *const names[] = {"a", "b"};
    int files[AT_ONCE];
    char byte = 0;

    CHECK(close(create("a", "a")) == 0 && close(create("b", "b")) == 0);
    for (int round = 0; round < ROUNDS / 10; round++) {
        for (int index = 0; index < AT_ONCE; index++) {
            const char *name = names[(round + index) % 2];

            files[index] = open(name, O_RDONLY);
            CHECK(read(files[index], &byte, 1) == 1 && byte == name[0]);
        }
        for (int index = 0; index < AT_ONCE; index++) {
            CHECK(close(files[index]) == 0);
        }
    }
}

static void computes(void)
{
    const int file = open("file", O_RDONLY);

    CHECK(file >= 0 && close(create("opened", "")) == 0 && close(file) == 0);
    for (;;) {
        __asm__ volatile("");
    }
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"one_by_one", one_by_one},
        {"many_at_once", many_at_once},
        {"computes", computes},
    };

    return run_scenario(count, words, scenarios, COUNT_OF(scenarios));
}
