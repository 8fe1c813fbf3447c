/* Making a process that ends at once, and waiting for it. */
#include <sys/wait.h>
#include <unistd.h>

#include "all.h"

#define STATUS_COUNT 100

static void fork_and_wait(unsigned count)
{
    for (unsigned round = 0; round < count; round++) {
        const int wanted = (int)(round % STATUS_COUNT);
        const pid_t child = fork();
        int status = 0;

        if (child == 0) {
            _exit(wanted);
        }
        require(child > 0 && waitpid(child, &status, 0) == child, "fork and wait");
        require(WIFEXITED(status) && WEXITSTATUS(status) == wanted, "getting the child's status");
    }
}

const struct workload forking = {.name = "fork", .warm_up = 2, .perform = fork_and_wait};
