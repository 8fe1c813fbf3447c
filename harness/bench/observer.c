/*
 * Usage: observer counting|timing COMMAND...
 *
 * Runs a command that speaks as timing.c does, from outside whatever confines it, and repeats its
 * lines. Each "@done" is followed by "@busy TICKS": how many passed since the command was released.
 * A counting machine's TSC skips ahead while its CPU is idle, so there that time is taken off. Only
 * root can learn it.
 */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define LINE_SIZE 1024
#define SETTLING_MICROSECONDS 2000
#define STATUS_SIGNAL_BASE 128

static bool begins(const char *line, const char *word)
{
    return strncmp(line, word, strlen(word)) == 0;
}

/* /proc/stat has the same, but in hundredths of a second. */
static uint64_t idle_nanoseconds(void)
{
    FILE *timers = fopen("/proc/timer_list", "re");
    char line[LINE_SIZE];
    const char *value = NULL;

    require(timers != NULL, "opening /proc/timer_list");
    uint64_t total = 0;

    while (fgets(line, sizeof line, timers) != NULL) {
        if (begins(line, "  .idle_sleeptime") || begins(line, "  .iowait_sleeptime")) {
            value = strchr(line, ':');
            require(value != NULL, "parsing /proc/timer_list");
            total += strtoull(value + 1, NULL, DECIMAL);
        }
    }
    require(value != NULL, "finding the idle time");
    fclose(timers);
    return total;
}

static pid_t start(char **command, int *orders, FILE **lines)
{
    posix_spawn_file_actions_t actions;
    int input[2];
    int output[2];
    pid_t child = 0;

    require(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0, "making pipes");
    require(posix_spawn_file_actions_init(&actions) == 0 &&
                posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO) == 0 &&
                posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) == 0,
            "arranging the streams");
    errno = posix_spawnp(&child, command[0], &actions, NULL, command, environ);
    require(errno == 0, command[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    *orders = input[1];
    *lines = fdopen(output[0], "r");
    require(*lines != NULL, "reading the command's output");
    return child;
}

/* Lets whoever carries the line away, and the command too, come to rest. */
static void repeat_and_settle(const char *line)
{
    fputs(line, stdout);
    usleep(SETTLING_MICROSECONDS);
}

static void release(int orders)
{
    require(write(orders, "\n", 1) == 1, "releasing the command");
}

int main(int count, char **words)
{
    require(count > 2, "reading the arguments");

    const bool is_counting = strcmp(words[1], "counting") == 0;
    char line[LINE_SIZE];
    FILE *lines = NULL;
    uint64_t idle = 0;
    uint64_t released = 0;
    int orders = -1;
    int status = 0;
    const pid_t child = start(words + 2, &orders, &lines);

    setvbuf(stdout, NULL, _IOLBF, 0);
    while (fgets(line, sizeof line, lines) != NULL) {
        if (begins(line, "@ready")) {
            repeat_and_settle(line);
            idle = is_counting ? idle_nanoseconds() : 0;
            released = read_ticks();
            release(orders);
        } else if (begins(line, "@done")) {
            const uint64_t passed = read_ticks() - released;

            idle = is_counting ? idle_nanoseconds() - idle : 0;
            repeat_and_settle(line);
            printf("@busy %lu\n", passed > idle ? passed - idle : 0);
            release(orders);
        } else if (begins(line, "@finished")) {
            release(orders);
        } else {
            fputs(line, stdout);
        }
    }
    require(waitpid(child, &status, 0) == child, "waiting for the command");
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}
