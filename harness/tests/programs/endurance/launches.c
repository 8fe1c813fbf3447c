/* Runs in Linux, and starts launchers. A scenario's first argument is the path of `tenant`. */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <x86intrin.h>

#include "driver/amphibox_ioctl.h"
#include "endurance.h"
#include "hypercalls.h"

#define TEXT_SIZE 64
#define USUAL_LIMIT (512 * MEBIBYTE)
#define STATUS_SIGNAL_BASE 128
#define QUESTION_ROUNDS 10
#define CHURNING_AT_ONCE 4
#define ONE_KILLED_IN 8

struct sandbox {
    pid_t launcher;
    int input;
    int output;
};

struct plan {
    const char *tenant;
    const char *scenario;
    uint64_t limit;
    uint64_t vcpus;
    uint64_t mebibytes;
    uint64_t mark;
};

static struct plan usual_plan(const char *tenant, const char *scenario)
{
    return (struct plan){tenant, scenario, .limit = USUAL_LIMIT, .vcpus = 1, .mebibytes = 1};
}

static char *decimal(char *text, uint64_t number)
{
    snprintf(text, TEXT_SIZE, "%lu", number);
    return text;
}

#define DECIMAL(number) decimal((char[TEXT_SIZE]){0}, number)

static struct sandbox launch(struct plan plan)
{
    char *words[] = {
        "amphibox-launcher",
        "--runtime=/amphibox/runtime.bin",
        "--memory",
        DECIMAL(plan.limit),
        "--vcpus",
        DECIMAL(plan.vcpus),
        (char *)plan.tenant,
        (char *)plan.scenario,
        DECIMAL(plan.mebibytes),
        DECIMAL(plan.mark),
        NULL,
    };
    posix_spawn_file_actions_t actions;
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    pid_t launcher;

    CHECK(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    CHECK(posix_spawnp(&launcher, words[0], &actions, NULL, words, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    CHECK(close(input[0]) == 0 && close(output[1]) == 0);
    return (struct sandbox){launcher, input[1], output[0]};
}

static bool says(struct sandbox sandbox, const char *expected)
{
    char text[TEXT_SIZE] = "";

    read_whole(sandbox.output, text, strlen(expected));
    return strcmp(text, expected) == 0;
}

/* The launcher's status, as a shell gives it. By then the driver has destroyed the domain. */
static int await_end(struct sandbox sandbox)
{
    int status = next_status(sandbox.launcher);

    CHECK(close(sandbox.input) == 0 && close(sandbox.output) == 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}

static void end_by(struct sandbox sandbox, int signal)
{
    CHECK(kill(sandbox.launcher, signal) == 0);
    CHECK(await_end(sandbox) == STATUS_SIGNAL_BASE + signal);
}

/* All are asked before any answer is read, so they work at the same time. */
static void question(const struct sandbox *sandboxes, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        CHECK(write(sandboxes[index].input, "?", 1) == 1);
    }
    for (size_t index = 0; index < count; index++) {
        CHECK(says(sandboxes[index], DECIMAL(index)) && says(sandboxes[index], "\n"));
    }
}

/* Once the test has had its look and closed the input, each must still have its own memory. */
static void keep_residents(const struct sandbox *sandboxes, size_t count)
{
    printf("%zu running\n", count);
    getchar();
    for (int round = 0; round < QUESTION_ROUNDS; round++) {
        question(sandboxes, count);
    }
    for (size_t index = 0; index < count; index++) {
        CHECK(close(sandboxes[index].input) == 0);
    }
    for (size_t index = 0; index < count; index++) {
        CHECK(says(sandboxes[index], "passed\n") && next_status(sandboxes[index].launcher) == 0);
    }
}

/* TENANT COUNT. They all start at the same time. */
static void at_once(void)
{
    struct sandbox sandboxes[AMPHIBOX_DOMAIN_COUNT];
    struct plan plan = usual_plan(next_argument(), "resident");
    size_t count = next_number();

    CHECK(count <= COUNT_OF(sandboxes));
    for (plan.mark = 0; plan.mark < count; plan.mark++) {
        sandboxes[plan.mark] = launch(plan);
    }
    for (size_t index = 0; index < count; index++) {
        CHECK(says(sandboxes[index], READY));
    }
    keep_residents(sandboxes, count);
}

/* TENANT. One after another, until a launcher fails. */
static void until_refused(void)
{
    struct sandbox sandboxes[AMPHIBOX_DOMAIN_COUNT + 1];
    struct plan plan = usual_plan(next_argument(), "resident");

    for (;; plan.mark++) {
        CHECK(plan.mark < COUNT_OF(sandboxes));
        sandboxes[plan.mark] = launch(plan);
        if (!says(sandboxes[plan.mark], READY)) {
            break;
        }
    }
    printf("status %d\n", await_end(sandboxes[plan.mark]));
    keep_residents(sandboxes, plan.mark);
}

enum fate {
    FATE_FINISHED,
    FATE_KILLED_RUNNING,
    FATE_KILLED_STARTING,
    FATE_KILLED_WITHOUT_DEVICE,
    FATE_COUNT,
};

static const char *const fate_names[FATE_COUNT] = {
    [FATE_FINISHED] = "finished",
    [FATE_KILLED_RUNNING] = "killed_running",
    [FATE_KILLED_STARTING] = "killed_starting",
    [FATE_KILLED_WITHOUT_DEVICE] = "killed_without_device",
};

static bool holds_device(pid_t launcher)
{
    char pattern[TEXT_SIZE];
    glob_t links;
    bool holds = false;

    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", launcher);
    CHECK(glob(pattern, 0, NULL, &links) == 0);
    for (size_t index = 0; index < links.gl_pathc && !holds; index++) {
        char target[TEXT_SIZE] = "";

        holds = readlink(links.gl_pathv[index], target, sizeof target - 1) > 0 &&
                strcmp(target, AMPHIBOX_DEVICE_PATH) == 0;
    }
    globfree(&links);
    return holds;
}

static enum fate fate_if_killed(struct sandbox sandbox)
{
    if (poll(&(struct pollfd){.fd = sandbox.output, .events = POLLIN}, 1, 0) == 1) {
        return FATE_KILLED_RUNNING;
    }
    return holds_device(sandbox.launcher) ? FATE_KILLED_STARTING : FATE_KILLED_WITHOUT_DEVICE;
}

/* Gives the time that it took, which is the scale for the moments of the kills. */
static int64_t let_finish(const char *tenant)
{
    int64_t begun = now(CLOCK_MONOTONIC);
    struct sandbox sandbox = launch(usual_plan(tenant, "brief"));

    CHECK(says(sandbox, READY "passed\n") && await_end(sandbox) == 0);
    return now(CLOCK_MONOTONIC) - begun;
}

/* Half of the delays count from the launch, and half from the program's first words. */
static enum fate kill_at_random(const char *tenant, int64_t lifetime, uint64_t *random)
{
    struct plan plan = usual_plan(tenant, "restless");

    plan.vcpus = 1 + next_random(random) % 2;

    int signal = next_random(random) % 2 == 0 ? SIGKILL : SIGTERM;
    bool lets_start = next_random(random) % 2 == 0;
    double fraction = (double)next_random(random) / (double)UINT64_MAX;
    struct sandbox sandbox = launch(plan);

    CHECK(!lets_start || says(sandbox, READY));
    sleep_for((int64_t)(fraction * (double)lifetime));

    enum fate fate = lets_start ? FATE_KILLED_RUNNING : fate_if_killed(sandbox);

    end_by(sandbox, signal);
    return fate;
}

/* A launcher that is killed before it has opened the device does not count. */
static void churn_alone(const char *tenant, uint64_t count, uint64_t random, uint64_t *fates)
{
    int64_t lifetime = 0;

    while (count > 0) {
        enum fate fate = FATE_FINISHED;

        if (lifetime == 0 || next_random(&random) % ONE_KILLED_IN != 0) {
            lifetime = let_finish(tenant);
        } else {
            fate = kill_at_random(tenant, lifetime, &random);
        }
        __atomic_add_fetch(&fates[fate], 1, __ATOMIC_RELAXED);
        count -= fate != FATE_KILLED_WITHOUT_DEVICE;
    }
}

/* TENANT COUNT SEED */
static void churn(void)
{
    const char *tenant = next_argument();
    uint64_t count = next_number();
    uint64_t random = next_number();
    uint64_t *fates = shared_page();

    for (uint64_t index = 0; index < CHURNING_AT_ONCE; index++) {
        uint64_t seed = next_random(&random);

        IN_CHILD(churn_alone(tenant, (count + index) / CHURNING_AT_ONCE, seed, fates));
    }
    for (int status; wait(&status) > 0;) {
        CHECK(status == 0);
    }
    for (int fate = 0; fate < FATE_COUNT; fate++) {
        printf("%s %lu\n", fate_names[fate], fates[fate]);
    }
}

/* TENANT MEBIBYTES LIMIT. Prints the cycles from launch to READY, and from SIGKILL to the end. */
static void cost(void)
{
    struct plan plan = usual_plan(next_argument(), "resident");

    plan.mebibytes = next_number();
    plan.limit = next_number();

    uint64_t begun = __rdtsc();
    struct sandbox sandbox = launch(plan);

    CHECK(says(sandbox, READY));

    uint64_t started = __rdtsc();

    end_by(sandbox, SIGKILL);

    uint64_t ended = __rdtsc();

    printf("start %lu\ndestruction %lu\n", started - begun, ended - started);
}

/* It takes no argument, and holds each domain until it exits. */
static void free_domains(void)
{
    struct amphibox_create request = {.kind = AMPHIBOX_KIND_PROGRAM};
    int count = 0;

    while (ioctl(open(AMPHIBOX_DEVICE_PATH, O_RDWR), AMPHIBOX_IOCTL_CREATE, &request) == 0) {
        count++;
    }
    CHECK(errno == EBUSY);
    printf("domains %d\n", count);
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"at_once", at_once}, {"until_refused", until_refused}, {"churn", churn},
        {"cost", cost},       {"free_domains", free_domains},
    };

    return run_with_arguments(count, words, scenarios, COUNT_OF(scenarios));
}
