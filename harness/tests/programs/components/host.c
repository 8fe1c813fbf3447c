/* host FOLDER SCENE...: uses the libraries in that folder. It names each scene that it completes.
 */
#include <amphibox/component.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define SUCCEEDS(use) EXPECT((use) == AMPHIBOX_SUCCESS)
#define FAILS(use, status, words)                                                                  \
    EXPECT((use) == (status) && strstr(amphibox_error(), words) != NULL)
#define CALL(name, ...) AMPHIBOX_CALL(subject, &result, name, __VA_ARGS__)
#define NUMBER amphibox_integer

#define THREADS 4
#define ROUNDS 50
#define LARGE 300001 /* several pieces */

static const char *folder;
static struct amphibox_component *subject;
static _Thread_local uint64_t result;
static sem_t entered;

static void expect(bool holds, const char *text, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s; the last error was: %s\n", line, text, amphibox_error());
        exit(1);
    }
}

static char *beside(const char *name)
{
    char *path = NULL;

    EXPECT(asprintf(&path, "%s/%s", folder, name) > 0);
    return path;
}

static void open_subject(struct amphibox_options options)
{
    amphibox_close(subject);
    SUCCEEDS(amphibox_open(beside("subject.so"), &options, &subject));
}

static amphibox_address pointer_to(amphibox_callback *function)
{
    amphibox_address pointer = 0;

    SUCCEEDS(amphibox_register(subject, function, &entered, &pointer));
    return pointer;
}

static void calls(void)
{
    const char *const shims[] = {beside("shim.so"), NULL};
    struct amphibox_options options = AMPHIBOX_OPTIONS;
    struct amphibox_argument many[AMPHIBOX_ARGUMENT_LIMIT + 1] = {NUMBER(15)};
    uint64_t weight = 0;

    options.shims = shims;
    open_subject(options);
    EXPECT(CALL("count", NUMBER(0)) == 0 && result == 1);
    EXPECT(CALL("count_twice", NUMBER(0)) == 0 && result == 3);
    EXPECT(CALL("which", NUMBER(0)) == 0 && result == 2);
    for (uint64_t index = 1; index < AMPHIBOX_ARGUMENT_LIMIT; index++) {
        many[index] = NUMBER(index << 59 | index);
        weight = weight * 3 + many[index].value;
    }
    EXPECT(amphibox_call(subject, "weigh", many, 16, &result) == 0 && result == weight);
    EXPECT(CALL("weigh", NUMBER(1), NUMBER(-14)) == 0 && (int64_t)result == -14);
    EXPECT(CALL("weigh", NUMBER(1), amphibox_in(NULL, 9)) == 0 && result == 0);
    EXPECT(CALL("use_port", NUMBER(0)) == 0 && result == 7);
    FAILS(amphibox_call(subject, "weigh", many, 17, &result), AMPHIBOX_INVALID, "at most 16");
    FAILS(CALL("no_such\033thing", NUMBER(0)), AMPHIBOX_NO_SYMBOL, "no symbol no_such?thing");
    FAILS(amphibox_call_at(subject, 0, NULL, 0, NULL), AMPHIBOX_BAD_ADDRESS, "no function");
}

static void buffers(void)
{
    static uint8_t in[LARGE], out[LARGE], both[LARGE];
    char guarded[] = "....guarded.";

    for (size_t index = 0; index < LARGE; index++) {
        in[index] = (uint8_t)(index % 251);
        both[index] = (uint8_t)(index % 241);
        out[index] = 99;
    }
    SUCCEEDS(CALL("mix", amphibox_in(in, LARGE), amphibox_out(out, LARGE),
                  amphibox_in_out(both, LARGE), NUMBER(LARGE)));
    for (size_t index = 0; index < LARGE; index++) {
        EXPECT(out[index] == (index % 251 ^ index % 241) && both[index] == index % 241 + 1);
    }
    SUCCEEDS(CALL("overrun", amphibox_out(guarded, 4), NUMBER(4)));
    EXPECT(strcmp(guarded, "xxxxguarded.") == 0);
}

static void memory(void)
{
    static char secret[] = "the host's own";
    amphibox_address place = 0;
    char text[sizeof secret] = "";

    SUCCEEDS(amphibox_allocate(subject, sizeof text, &place));
    SUCCEEDS(amphibox_write(subject, place, "kept", 4));
    EXPECT(CALL("strlen", NUMBER(place)) == 0 && result == 4);
    EXPECT(amphibox_read(subject, place, text, sizeof text) == 0 && strcmp(text, "kept") == 0);
    SUCCEEDS(amphibox_free(subject, place));
    SUCCEEDS(amphibox_symbol(subject, "count", &place));
    FAILS(amphibox_write(subject, place, "code", 4), AMPHIBOX_BAD_ADDRESS, "4 writable bytes");
    FAILS(amphibox_read(subject, 0xffffffff80000000, text, 1), AMPHIBOX_BAD_ADDRESS, "readable");
    amphibox_read(subject, (uintptr_t)secret, text, sizeof text);
    EXPECT(memcmp(text, secret, sizeof text) != 0);
    FAILS(amphibox_allocate(subject, SIZE_MAX, &place), AMPHIBOX_NO_MEMORY, "cannot allocate");
    SUCCEEDS(amphibox_symbol(subject, "count", &place));
    SUCCEEDS(amphibox_call_at(subject, place, NULL, 0, NULL));
}

static amphibox_address descent;

static uint64_t descend(struct amphibox_component *component, void *context, const uint64_t *words)
{
    EXPECT(component == subject && context == &entered && words[1] == 2 && words[5] == 6);
    if (words[0] == 0) {
        FAILS(amphibox_reset(subject), AMPHIBOX_INVALID, "callback");
        return 100;
    }
    return CALL("relay", NUMBER(descent), NUMBER(words[0] - 1)) == 0 ? result : 0;
}

static uint64_t peek(struct amphibox_component *component, void *context, const uint64_t *words)
{
    uint64_t seen = 0;

    (void)context;
    FAILS(CALL("count", NUMBER(0)), AMPHIBOX_INVALID, "thread of the library's own");
    SUCCEEDS(amphibox_read(component, words[0], &seen, sizeof seen));
    return seen;
}

static void callbacks(void)
{
    const uint64_t word = 0x1234567890;

    descent = pointer_to(descend);
    EXPECT(CALL("relay", NUMBER(descent), NUMBER(10)) == 0 && result == 111);
    SUCCEEDS(CALL("relay_by_thread", NUMBER(pointer_to(peek)), amphibox_in(&word, sizeof word)));
    EXPECT(result == word);
}

static void *work(void *meets)
{
    if (meets != NULL) {
        SUCCEEDS(CALL("meet", NUMBER(THREADS)));
    }
    for (uint64_t round = 0; round < ROUNDS; round++) {
        const uint64_t own = (uintptr_t)&result + round;

        EXPECT(CALL("weigh", NUMBER(1), NUMBER(own)) == 0 && result == own);
        SUCCEEDS(CALL("count", NUMBER(0)));
    }
    return NULL;
}

/* Four must be inside at once, and two more find no lane at first. */
/* It has another vCPU than the library's oldest thread, which does not run meanwhile. */
static void *signal_from_second_thread(void *unused)
{
    EXPECT(CALL("signal_own_process", NUMBER(0)) == 0 && result == SIGUSR1);
    return unused;
}

static void threads(void)
{
    pthread_t workers[THREADS + 2];

    EXPECT(pthread_create(workers, NULL, signal_from_second_thread, NULL) == 0);
    pthread_join(workers[0], NULL);
    SUCCEEDS(CALL("count", NUMBER(0)));

    const uint64_t before = result;

    for (size_t index = 0; index < THREADS + 2; index++) {
        EXPECT(pthread_create(&workers[index], NULL, work, index < THREADS ? workers : NULL) == 0);
    }
    for (size_t index = 0; index < THREADS + 2; index++) {
        pthread_join(workers[index], NULL);
    }
    EXPECT(CALL("count", NUMBER(0)) == 0 &&
           result == before + (uint64_t)(THREADS + 2) * ROUNDS + 1);
}

static void nothing_granted(void)
{
    int status = 0;

    EXPECT(CALL("try_file", amphibox_text(beside("host")), NUMBER(O_RDONLY)) == 0);
    EXPECT((int)result == ENOENT);
    EXPECT(CALL("try_server", NUMBER(0)) == 0 && (int)result != 0);
    EXPECT(CALL("echo", amphibox_text("/absent/file")) == 0 && result == strlen("heard "));
    SUCCEEDS(CALL("usleep", NUMBER(20000)));
    if (fork() == 0) {
        FAILS(CALL("count", NUMBER(0)), AMPHIBOX_INVALID, "process that opened it");
        amphibox_close(subject);
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
    SUCCEEDS(CALL("count", NUMBER(0)));
}

/* In the current folder. */
static void granted(void)
{
    const char *const read_only[] = {folder, NULL};
    const char *const read_write[] = {".", NULL};
    const char *const environment[] = {"COLOUR=sky blue", NULL};
    struct amphibox_options options = AMPHIBOX_OPTIONS;

    options.read_only = read_only;
    options.read_write = read_write;
    options.environment = environment;
    options.flags = AMPHIBOX_SHARE_STREAMS;
    options.threads = 1;
    open_subject(options);
    EXPECT(CALL("try_file", amphibox_text(beside("host")), NUMBER(O_RDONLY)) == 0 && result == 0);
    EXPECT(CALL("try_file", amphibox_text(beside("host")), NUMBER(O_WRONLY)) == 0 && result != 0);
    EXPECT(CALL("getenv", amphibox_text("COLOUR")) == 0 && CALL("strlen", NUMBER(result)) == 0);
    EXPECT(result == strlen("sky blue"));
    SUCCEEDS(CALL("echo", amphibox_text("heard.txt")));
    amphibox_close(subject);
    subject = NULL;
}

static void ends(const char *function, uint64_t argument, enum amphibox_status status,
                 const char *words)
{
    SUCCEEDS(CALL("count", NUMBER(0)));
    FAILS(CALL(function, NUMBER(argument)), status, words);
    FAILS(CALL("count", NUMBER(0)), status, words);
    SUCCEEDS(amphibox_reset(subject));
    EXPECT(CALL("count", NUMBER(0)) == 0 && result == 1);
}

static void open_with_limits(void)
{
    struct amphibox_options options = AMPHIBOX_OPTIONS;

    options.memory_limit = 24 << 20;
    options.time_limit = 3000;
    open_subject(options);
}

static uint64_t note_entry(struct amphibox_component *component, void *context,
                           const uint64_t *words)
{
    (void)component;
    (void)words;
    return (uint64_t)sem_post(context);
}

static uint64_t dawdle(struct amphibox_component *component, void *context, const uint64_t *words)
{
    (void)component;
    (void)context;
    return sleep((unsigned)words[0]);
}

static void endings(void)
{
    open_with_limits();
    ends("use_port", 1, AMPHIBOX_PRIVILEGED, "subject.so executed a privileged instruction");
    ends("store_wildly", 0, AMPHIBOX_CRASHED, "crashed: Segmentation fault (SIGSEGV)");
    ends("spin", 0, AMPHIBOX_TIMED_OUT, "time limit of 3000 ms");
}

static void more_endings(void)
{
    open_with_limits();
    ends("jump_into_instruction", 0, AMPHIBOX_CRASHED, "SIGTRAP");
    ends("store_wildly", 1UL << 63, AMPHIBOX_CRASHED, "SIGSEGV");
    ends("exit", 3, AMPHIBOX_EXITED, "exited with status 3");
    ends("pthread_exit", 0, AMPHIBOX_EXITED, "exited");
    ends("abort", 0, AMPHIBOX_ABORTED, "aborted");
    ends("abort_by_thread", 0, AMPHIBOX_ABORTED, "aborted");
    ends("hoard", 0, AMPHIBOX_MEMORY_LIMIT, "more than its memory limit");
    ends("pause", 0, AMPHIBOX_TIMED_OUT, "time limit");
    ends("pester", pointer_to(note_entry), AMPHIBOX_TIMED_OUT, "time limit");
    ends("spin", pointer_to(note_entry) + 16, AMPHIBOX_CRASHED, "not registered");
    SUCCEEDS(CALL("relay", NUMBER(pointer_to(dawdle)), NUMBER(4)));
    descent = pointer_to(descend);
    FAILS(CALL("relay", NUMBER(descent), NUMBER(1000)), AMPHIBOX_CRASHED, "more than 64 deep");
}

static void *spin_until(void *status)
{
    EXPECT(CALL("spin", NUMBER(pointer_to(note_entry))) == (uintptr_t)status);
    return NULL;
}

static void *count_in_vain(void *unused)
{
    sem_post(&entered);
    FAILS(CALL("count", NUMBER(0)), AMPHIBOX_WAS_RESET, "was reset");
    return unused;
}

static void reset_with_a_call_waiting(void)
{
    struct amphibox_options options = AMPHIBOX_OPTIONS;
    pthread_t spinner;
    pthread_t waiter;

    options.threads = 1;
    open_subject(options);
    pthread_create(&spinner, NULL, spin_until, (void *)AMPHIBOX_WAS_RESET);
    sem_wait(&entered);
    pthread_create(&waiter, NULL, count_in_vain, NULL);
    sem_wait(&entered);
    sleep(1);
    SUCCEEDS(amphibox_reset(subject));
    pthread_join(spinner, NULL);
    pthread_join(waiter, NULL);
    EXPECT(CALL("count", NUMBER(0)) == 0 && result == 1);
}

static void interruptions(void)
{
    pthread_t spinner;

    sem_init(&entered, 0, 0);
    reset_with_a_call_waiting();
    open_subject(AMPHIBOX_OPTIONS);
    pthread_create(&spinner, NULL, spin_until, (void *)AMPHIBOX_WAS_RESET);
    sem_wait(&entered);
    SUCCEEDS(amphibox_reset(subject));
    pthread_join(spinner, NULL);
    pthread_create(&spinner, NULL, spin_until, (void *)AMPHIBOX_ABORTED);
    sem_wait(&entered);
    FAILS(CALL("abort", NUMBER(0)), AMPHIBOX_ABORTED, "aborted");
    pthread_join(spinner, NULL);
}

static void refusals(void)
{
    const char *const absent[] = {"/absent", NULL};
    struct amphibox_options options = AMPHIBOX_OPTIONS;
    struct amphibox_component *none = subject;

    FAILS(amphibox_open("libabsent.so.9", NULL, &none), AMPHIBOX_BAD_LIBRARY, "libabsent.so.9: no");
    EXPECT(none == NULL);
    FAILS(amphibox_open("/proc/version", NULL, &none), AMPHIBOX_BAD_LIBRARY, "/proc/version: not");
    options.shims = absent;
    FAILS(amphibox_open("libz.so.1", &options, &none), AMPHIBOX_BAD_LIBRARY, "/absent: No such");
    options = AMPHIBOX_OPTIONS;
    options.read_only = absent;
    FAILS(amphibox_open("libz.so.1", &options, &none), AMPHIBOX_FAILED, "/absent");
    options.threads = 17;
    FAILS(amphibox_open("libz.so.1", &options, &none), AMPHIBOX_INVALID, "at most 16");
    FAILS(amphibox_open(beside("unresolved.so"), NULL, &none), AMPHIBOX_BAD_LIBRARY,
          "undefined symbol: absent_function");
}

/* With lying_runtime.S in the runtime's place. */
static void lies(void)
{
    static const uint64_t untrue[] = {9 << 16 | 9, 4096 << 16 | 8, 7 << 16 | 8, 7 << 16 | 7};
    struct amphibox_options options = AMPHIBOX_OPTIONS;
    char room[] = "........guarded.";

    options.threads = 1;
    open_subject(options);
    for (size_t index = 0; index < sizeof untrue / sizeof *untrue; index++) {
        FAILS(amphibox_read(subject, untrue[index], room, 8), AMPHIBOX_FAILED, "impossible answer");
        EXPECT(strcmp(room + 7, ".guarded.") == 0);
        SUCCEEDS(amphibox_reset(subject));
    }
    SUCCEEDS(amphibox_read(subject, 8 << 16 | 8, room, 8));
    EXPECT(strcmp(room, "xxxxxxxxguarded.") == 0);
}

static size_t count_descriptors(void)
{
    struct dirent **entries = NULL;

    return (size_t)scandir("/proc/self/fd", &entries, NULL, NULL);
}

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    {"calls", calls},
    {"buffers", buffers},
    {"memory", memory},
    {"callbacks", callbacks},
    {"threads", threads},
    {"nothing-granted", nothing_granted},
    {"granted", granted},
    {"endings", endings},
    {"more-endings", more_endings},
    {"interruptions", interruptions},
    {"refusals", refusals},
    {"lies", lies},
};

int main(int count, char **words)
{
    const size_t descriptors = count_descriptors();

    folder = words[1];
    for (int word = 2; word < count; word++) {
        for (size_t index = 0; index < sizeof scenes / sizeof *scenes; index++) {
            if (strcmp(words[word], scenes[index].name) == 0) {
                scenes[index].play();
                dprintf(STDOUT_FILENO, "%s\n", words[word]);
            }
        }
    }
    amphibox_close(subject);
    EXPECT(count_descriptors() == descriptors && wait(NULL) < 0);
    return 0;
}
