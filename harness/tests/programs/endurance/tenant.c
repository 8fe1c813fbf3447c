/* What the sandboxes do when there are many of them, or when their cost is measured. */
#include "endurance.h"

/* More than the runtime keeps as spares, so that frames go back to Linux. */
#define RESTLESS_SIZE (24 * MEBIBYTE)

static uint64_t *occupy(size_t size, uint64_t mark)
{
    uint64_t *words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(words != MAP_FAILED);
    for (size_t index = 0; index < size / sizeof *words; index += PAGE / sizeof *words) {
        words[index] = mark + index;
    }
    return words;
}

static void brief(void)
{
    fputs(READY, stdout);
}

/* MEBIBYTES MARK. For each byte of input it checks all its pages, and answers with its mark. */
static void resident(void)
{
    size_t size = next_number() * MEBIBYTE;
    uint64_t mark = next_number();
    const volatile uint64_t *words = occupy(size, mark);

    fputs(READY, stdout);
    while (getchar() != EOF) {
        for (size_t index = 0; index < size / sizeof *words; index += PAGE / sizeof *words) {
            CHECK(words[index] == mark + index);
        }
        printf("%lu\n", mark);
    }
}

static void *await_input(void *unused)
{
    getchar();
    return unused;
}

/* Whenever it is killed, it is taking or releasing frames, forking, or waiting for Linux. */
static void restless(void)
{
    start(await_input, NULL);
    fputs(READY, stdout);
    for (;;) {
        CHECK(next_status(IN_CHILD()) == 0);
        sleep_for(MILLISECOND);
        CHECK(munmap(occupy(RESTLESS_SIZE, 0), RESTLESS_SIZE) == 0);
    }
}

/* It never stops forking. The first process to be refused says so. */
static void fork_bomb(void)
{
    bool *has_told = shared_page();

    for (;;) {
        if (fork() < 0 && !__atomic_test_and_set(has_told, __ATOMIC_SEQ_CST)) {
            puts(strerrorname_np(errno));
        }
    }
}

/* After a byte of input, its first process also takes memory without end. */
static void greedy_fork_bomb(void)
{
    IN_CHILD(fork_bomb());
    getchar();
    for (;;) {
        occupy(MEBIBYTE, 0);
    }
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"brief", brief},
        {"resident", resident},
        {"restless", restless},
        {"fork_bomb", fork_bomb},
        {"greedy_fork_bomb", greedy_fork_bomb},
    };

    return run_with_arguments(count, words, scenarios, COUNT_OF(scenarios));
}
