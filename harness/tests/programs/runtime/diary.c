/*
 * Usage: diary FOLDER SEED sync|pretend
 *
 * Checks that the folder holds the outcome of the first steps of a seeded, endless series of
 * changes, and prints their number. Then it goes on with the series, and prints the number of steps
 * after each fsync. With `pretend` it prints the same, and does not sync.
 */
#include <sys/mman.h>

#include "file_check.h"

#define FILE_COUNT 6
#define FILE_SIZE_LIMIT (160 * PAGE)
#define CHANGE_SIZE_LIMIT (10 * PAGE)
#define STEPS_FOR_A_SYNC 3
#define PROGRESS "progress"

enum action {
    ACTION_REMOVE,
    ACTION_RENAME,
    ACTION_TRUNCATE,
    ACTION_STORE, /* through a mapping */
    ACTION_WRITE, /* and so is any higher number */
    ACTION_COUNT = 12,
};

struct model {
    bool exists;
    size_t size;
    char *bytes; /* zero from `size` on */
};

static const char *const names[FILE_COUNT] = {"a", "b", "c", "d", "e", "f"};
static struct model models[FILE_COUNT];
static uint64_t seed;

/* Otherwise only the model changes. */
static bool is_real;

static void resize(struct model *model, size_t size)
{
    if (size < model->size) {
        memset(model->bytes + size, 0, model->size - size);
    }
    model->size = size;
}

static void write_range(size_t number, size_t start, size_t end, bool by_mapping, uint64_t *state)
{
    struct model *model = &models[number];

    for (size_t offset = start; offset < end; offset += sizeof(uint64_t)) {
        uint64_t word = next_random(state);

        memcpy(model->bytes + offset, &word,
               end - offset < sizeof word ? end - offset : sizeof word);
    }
    model->size = end > model->size ? end : model->size;
    if (!is_real) {
        return;
    }
    int file = open(names[number], O_RDWR);

    if (by_mapping) {
        char *mapped = mmap(NULL, end, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

        CHECK(mapped != MAP_FAILED);
        memcpy(mapped + start, model->bytes + start, end - start);
        CHECK(munmap(mapped, end) == 0);
    } else {
        CHECK(pwrite(file, model->bytes + start, end - start, (off_t)start) ==
              (ssize_t)(end - start));
    }
    CHECK(close(file) == 0);
}

static void move(size_t number, size_t other)
{
    struct model replaced = models[other];

    CHECK(!is_real || rename(names[number], names[other]) == 0);
    if (other != number) {
        resize(&replaced, 0);
        replaced.exists = false;
        models[other] = models[number];
        models[number] = replaced;
    }
}

/* A step changes the folder by one call or one store, so no commit divides it. */
static void take_step(uint64_t step)
{
    uint64_t state = seed << 32 | step;
    size_t number = next_random(&state) % FILE_COUNT;
    size_t start = next_random(&state) % (FILE_SIZE_LIMIT - CHANGE_SIZE_LIMIT);
    size_t end = start + 1 + next_random(&state) % CHANGE_SIZE_LIMIT;
    uint64_t action = next_random(&state) % ACTION_COUNT;
    struct model *model = &models[number];

    if (!model->exists) {
        model->exists = true;
        CHECK(!is_real || close(creat(names[number], 0600)) == 0);
    } else if (action == ACTION_REMOVE) {
        model->exists = false;
        resize(model, 0);
        CHECK(!is_real || unlink(names[number]) == 0);
    } else if (action == ACTION_RENAME) {
        move(number, next_random(&state) % FILE_COUNT);
    } else if (action == ACTION_TRUNCATE) {
        resize(model, start);
        CHECK(!is_real || truncate(names[number], (off_t)start) == 0);
    } else if (action == ACTION_STORE && start < model->size) {
        write_range(number, start, start + 1, true, &state);
    } else {
        write_range(number, start, end, false, &state);
    }
}

static bool file_matches(size_t number)
{
    static char bytes[FILE_SIZE_LIMIT + 1];
    const struct model *model = &models[number];
    int file = open(names[number], O_RDONLY);

    if (file < 0) {
        CHECK(errno == ENOENT);
        return !model->exists;
    }
    ssize_t size = read(file, bytes, sizeof bytes);

    CHECK(size >= 0 && close(file) == 0);
    return model->exists && (size_t)size == model->size &&
           memcmp(bytes, model->bytes, model->size) == 0;
}

static bool folder_matches(void)
{
    for (size_t number = 0; number < FILE_COUNT; number++) {
        if (!file_matches(number)) {
            return false;
        }
    }
    return true;
}

/* The progress is written after its step, so the files may be one step ahead of it. */
static uint64_t recover(int progress)
{
    uint64_t count = 0;

    CHECK(read(progress, &count, sizeof count) >= 0);
    for (uint64_t step = 0; step < count; step++) {
        take_step(step);
    }
    if (!folder_matches()) {
        take_step(count++);
        CHECK(folder_matches());
    }
    return count;
}

int main(int count, char **words)
{
    CHECK(count == 4 && chdir(words[1]) == 0 && setvbuf(stdout, NULL, _IOLBF, 0) == 0);
    seed = strtoull(words[2], NULL, 10);
    for (size_t number = 0; number < FILE_COUNT; number++) {
        models[number].bytes = calloc(1, FILE_SIZE_LIMIT);
    }
    int progress = open(PROGRESS, O_RDWR | O_CREAT, 0600);
    uint64_t done = recover(progress);

    printf("found %lu\n", done);
    for (is_real = true;; take_step(done++)) {
        uint64_t state = done;

        CHECK(pwrite(progress, &done, sizeof done, 0) == sizeof done);
        if (next_random(&state) % STEPS_FOR_A_SYNC == 0) {
            CHECK(strcmp(words[3], "pretend") == 0 || fsync(progress) == 0);
            printf("synced %lu\n", done);
        }
    }
}
