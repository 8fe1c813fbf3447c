/* One program that takes much of something. Each scenario also runs on Linux. */
#include <fcntl.h>
#include <malloc.h>
#include <spawn.h>

#include "endurance.h"

#define WORD sizeof(uint64_t)
#define PATTERN_STEP UINT64_C(0x9e3779b97f4a7c15)
#define PIECE_SIZE_BITS 19
#define BLOCK_WORDS (MEBIBYTE / WORD)
#define LONGEST_TRANSFER (MEBIBYTE / 4)
#define RING_LAPS 20
#define SPAWNING_THREADS 3
#define SPAWNED_STATUS 7

/* The step is odd, so no two positions have the same word. */
static void fill(uint64_t *words, size_t count, uint64_t position)
{
    for (size_t index = 0; index < count; index++) {
        words[index] = (position + index) * PATTERN_STEP;
    }
}

static bool is_filled(const uint64_t *words, size_t count, uint64_t position)
{
    uint64_t difference = 0;

    for (size_t index = 0; index < count; index++) {
        difference |= words[index] ^ (position + index) * PATTERN_STEP;
    }
    return difference == 0;
}

struct piece {
    struct piece *previous;
    uint64_t position;
    size_t count;
    uint64_t words[];
};

static void check_pieces(const struct piece *piece)
{
    for (; piece != NULL; piece = piece->previous) {
        CHECK(is_filled(piece->words, piece->count, piece->position));
    }
}

/* MEBIBYTES. The pieces have from 8 bytes to 2 MiB, so malloc uses both brk and mmap. */
static void heap(void)
{
    uint64_t total = next_number() * BLOCK_WORDS;
    uint64_t random = 0;
    struct piece *last = NULL;

    CHECK(total > 0);
    for (uint64_t position = 0; position < total; position += last->count) {
        size_t most = (size_t)1 << next_random(&random) % PIECE_SIZE_BITS;
        size_t count = 1 + next_random(&random) % most;
        struct piece *piece = malloc(sizeof *piece + count * WORD);

        CHECK(piece != NULL);
        *piece = (struct piece){last, position, count};
        fill(piece->words, count, position);
        last = piece;
    }
    CHECK(mallinfo2().arena > 0 && mallinfo2().hblkhd > 0);
    CHECK(next_status(IN_CHILD(check_pieces(last); fill(last->words, last->count, 1))) == 0);
    check_pieces(last);
    while (last != NULL) {
        struct piece *previous = last->previous;

        free(last);
        last = previous;
    }
    malloc_trim(0);
}

static uint64_t block[BLOCK_WORDS];

/* Transfers start and end at any byte, and the two sides divide the stream differently. */
static size_t transfer_size(size_t done, uint64_t *random)
{
    size_t size = 1 + next_random(random) % LONGEST_TRANSFER;

    return size < sizeof block - done ? size : sizeof block - done;
}

static void send_blocks(int descriptor, uint64_t count)
{
    uint64_t random = 1;

    for (uint64_t index = 0; index < count; index++) {
        fill(block, BLOCK_WORDS, index * BLOCK_WORDS);
        for (size_t done = 0; done < sizeof block;) {
            ssize_t size = write(descriptor, (char *)block + done, transfer_size(done, &random));

            CHECK(size > 0);
            done += (size_t)size;
        }
    }
}

static void receive_blocks(int descriptor, uint64_t count)
{
    uint64_t random = 2;

    for (uint64_t index = 0; index < count; index++) {
        for (size_t done = 0; done < sizeof block;) {
            ssize_t size = read(descriptor, (char *)block + done, transfer_size(done, &random));

            CHECK(size > 0);
            done += (size_t)size;
        }
        CHECK(is_filled(block, BLOCK_WORDS, index * BLOCK_WORDS));
    }
    CHECK(read(descriptor, block, 1) == 0);
}

/* MEBIBYTES, for each of these three. */
static void source(void)
{
    send_blocks(STDOUT_FILENO, next_number());
    exit(EXIT_SUCCESS);
}

static void sink(void)
{
    receive_blocks(STDIN_FILENO, next_number());
}

static void own_pipe(void)
{
    uint64_t count = next_number();
    int ends[2];

    CHECK(pipe(ends) == 0);

    pid_t writer = IN_CHILD(close(ends[0]); send_blocks(ends[1], count));

    CHECK(close(ends[1]) == 0);
    receive_blocks(ends[0], count);
    CHECK(next_status(writer) == 0);
}

struct member {
    pthread_t thread;
    pthread_cond_t has_turn;
};

static struct {
    struct member *members;
    size_t size;
    pthread_barrier_t barrier;
    pthread_mutex_t lock;
    size_t turn;
} ring = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local volatile size_t own_place;
static _Thread_local volatile sig_atomic_t signals_taken;

static void count_signal(int number)
{
    (void)number;
    signals_taken++;
}

static void take_turn(size_t turn)
{
    struct member *next = &ring.members[(own_place + 1) % ring.size];

    pthread_mutex_lock(&ring.lock);
    while (ring.turn != turn) {
        pthread_cond_wait(&ring.members[own_place].has_turn, &ring.lock);
    }
    CHECK(pthread_kill(next->thread, SIGRTMIN) == 0);
    ring.turn++;
    pthread_cond_signal(&next->has_turn);
    pthread_mutex_unlock(&ring.lock);
}

static void *run_laps(void *place)
{
    own_place = (size_t)place;
    pthread_barrier_wait(&ring.barrier);
    for (size_t lap = 0; lap < RING_LAPS; lap++) {
        take_turn(lap * ring.size + own_place);
        usleep(own_place);
        pthread_barrier_wait(&ring.barrier);
    }
    while (signals_taken < RING_LAPS) {
        sched_yield();
    }
    CHECK(signals_taken == RING_LAPS);
    return (void *)own_place;
}

/* COUNT. They have the usual stacks, and pass a turn and a signal round a ring. */
static void threads(void)
{
    ring.size = next_number();
    ring.members = calloc(ring.size, sizeof *ring.members);
    CHECK(ring.members != NULL && signal(SIGRTMIN, count_signal) != SIG_ERR);
    CHECK(pthread_barrier_init(&ring.barrier, NULL, ring.size) == 0);
    pthread_mutex_lock(&ring.lock);
    for (size_t place = 0; place < ring.size; place++) {
        CHECK(pthread_cond_init(&ring.members[place].has_turn, NULL) == 0);
        ring.members[place].thread = start(run_laps, (void *)place);
    }
    pthread_mutex_unlock(&ring.lock);
    for (size_t place = 0; place < ring.size; place++) {
        CHECK(join(ring.members[place].thread) == (long)place);
    }
    CHECK(ring.turn == RING_LAPS * ring.size);
}

static void spawned(void)
{
    pid_t own = getpid();

    CHECK(write(STDOUT_FILENO, &own, sizeof own) == sizeof own);
    exit(SPAWNED_STATUS);
}

/* The attributes that CPython's tests of posix_spawn try. */
static int spawn(pid_t *child, const char *path, int output, uint64_t choice)
{
    static const short flags[] = {
        0,
        POSIX_SPAWN_SETSID,
        POSIX_SPAWN_SETPGROUP,
        POSIX_SPAWN_RESETIDS,
        POSIX_SPAWN_SETSIGMASK,
        POSIX_SPAWN_SETSIGDEF,
        POSIX_SPAWN_SETSCHEDULER,
    };
    sigset_t signals = only(SIGUSR1);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, flags[choice % COUNT_OF(flags)]);
    posix_spawnattr_setsigmask(&attributes, &signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    int error =
        posix_spawn(child, path, &actions, &attributes, (char *[]){"large", "spawned", NULL}, NULL);

    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* As CPython's tests wait. */
static int poll_for_status(pid_t child)
{
    int status;
    pid_t found;

    while ((found = waitpid(child, &status, WNOHANG)) == 0) {
        sleep_for(MILLISECOND);
    }
    CHECK(found == child);
    return status;
}

static void spawn_once(uint64_t *random)
{
    enum {
        ABSENT,
        KILLED,
        POLLED,
        AWAITED,
        KIND_COUNT
    };
    int kind = (int)(next_random(random) % KIND_COUNT);
    const char *path = kind == ABSENT ? "/absent" : "/proc/self/exe";
    int ends[2];
    pid_t child;
    pid_t told = 0;

    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    CHECK(spawn(&child, path, ends[1], next_random(random)) == (kind == ABSENT ? ENOENT : 0));
    CHECK(close(ends[1]) == 0);
    if (kind == KILLED) {
        CHECK(kill(child, SIGKILL) == 0);

        int status = next_status(child);

        CHECK(status == W_EXITCODE(0, SIGKILL) || status == W_EXITCODE(SPAWNED_STATUS, 0));
    } else if (kind != ABSENT) {
        int status = kind == POLLED ? poll_for_status(child) : next_status(child);

        CHECK(status == W_EXITCODE(SPAWNED_STATUS, 0));
        CHECK(read_whole(ends[0], &told, sizeof told) == sizeof told && told == child);
    }
    CHECK(close(ends[0]) == 0);
}

static int64_t spawns_left;

static void *keep_spawning(void *seed)
{
    uint64_t random = (uint64_t)seed;

    while (__atomic_sub_fetch(&spawns_left, 1, __ATOMIC_RELAXED) >= 0) {
        spawn_once(&random);
    }
    return NULL;
}

/* COUNT */
static void spawns(void)
{
    pthread_t spawners[SPAWNING_THREADS];

    spawns_left = (int64_t)next_number();
    for (size_t index = 0; index < COUNT_OF(spawners); index++) {
        spawners[index] = start(keep_spawning, (void *)index);
    }
    for (size_t index = 0; index < COUNT_OF(spawners); index++) {
        join(spawners[index]);
    }
    CHECK_ERROR(wait(NULL), ECHILD);
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"heap", heap},       {"source", source}, {"sink", sink},       {"own_pipe", own_pipe},
        {"threads", threads}, {"spawns", spawns}, {"spawned", spawned},
    };

    return run_with_arguments(count, words, scenarios, COUNT_OF(scenarios));
}
