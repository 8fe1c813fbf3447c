/* The C library's ways to start a program. /bin/sh is a host process that copies its input. */
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "check.h"
#include "common/host_process.h"

#define COPIER_STATUS 7

static pid_t spawn(const char *path, int input, int *error)
{
    posix_spawn_file_actions_t actions;
    pid_t child = 0;

    CHECK(posix_spawn_file_actions_init(&actions) == 0);
    CHECK(posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0);
    *error = posix_spawn(&child, path, &actions, NULL, (char *[]){"name", NULL}, environ);
    return child;
}

static int status_of(pid_t child)
{
    int status = 0;

    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

// NOLINTBEGIN(cert-env33-c): these calls are what is tested.
static void library_calls(void)
{
    FILE *copier = popen("ignored", "w");

    CHECK(copier != NULL && fputs("through popen\n", copier) >= 0);
    CHECK(pclose(copier) == W_EXITCODE(COPIER_STATUS, 0));
    CHECK(system("exit 1") == W_EXITCODE(COPIER_STATUS, 0));
}
// NOLINTEND(cert-env33-c)

static void failures(void)
{
    int error = 0;

    spawn("/bin/garbage", STDIN_FILENO, &error);
    CHECK(error == ENOEXEC);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, 4}) == 0);
    CHECK_ERROR(execl("/bin/sh", "sh", NULL), EMFILE);
}

static void crowd(void)
{
    pid_t children[HOST_RUNNING_LIMIT];
    int ends[2];
    int error = 0;

    CHECK(pipe(ends) == 0);
    for (size_t index = 0; index < COUNT_OF(children); index++) {
        children[index] = spawn("/bin/sh", ends[0], &error);
        CHECK(error == 0);
    }
    spawn("/bin/sh", ends[0], &error);
    CHECK(error == EAGAIN);

    /* Killing the process inside frees its place outside, a moment later. */
    CHECK(kill(children[0], SIGKILL) == 0 && status_of(children[0]) == SIGKILL);
    while (error == EAGAIN) {
        usleep(10000);
        children[0] = spawn("/bin/sh", ends[0], &error);
    }
    CHECK(error == 0 && close(ends[1]) == 0);
    for (size_t index = 0; index < COUNT_OF(children); index++) {
        CHECK(status_of(children[index]) == W_EXITCODE(COPIER_STATUS, 0));
    }
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"library_calls", library_calls},
        {"failures", failures},
        {"crowd", crowd},
    };

    return run_scenario(count, words, scenarios, COUNT_OF(scenarios));
}
