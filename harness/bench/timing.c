/*
 * Usage: PROGRAM FOLDER WORKLOAD COUNT [WORKLOAD COUNT]...
 *
 * For each workload it says "@ready", waits for a line from the observer, works, and says
 * "@done TICKS NANOSECONDS". After another line it checks the result, and says "@checked".
 */
#include <sys/reboot.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define FIRST_JOB 2
#define INIT 1

static const struct workload *find(const char *name)
{
    const struct workload *const *entry = workloads;

    while (*entry != NULL && strcmp((*entry)->name, name) != 0) {
        entry++;
    }
    require(*entry != NULL, "finding the workload");
    return *entry;
}

static void await_observer(void)
{
    char byte = 0;

    require(fflush(stdout) == 0, "writing to the observer");
    while (byte != '\n') {
        require(read(STDIN_FILENO, &byte, 1) == 1, "waiting for the observer");
    }
}

static void measure(const struct workload *workload, unsigned count)
{
    if (workload->prepare != NULL) {
        workload->prepare();
    }
    if (workload->warm_up > 0) {
        workload->perform(workload->warm_up);
    }
    puts("@ready");
    await_observer();

    const uint64_t start_time = read_nanoseconds();
    const uint64_t start = read_ticks();

    if (count > 0) {
        workload->perform(count);
    }
    uint64_t ticks = read_ticks() - start;
    const uint64_t nanoseconds = read_nanoseconds() - start_time;

    if (workload->own_ticks != NULL) {
        ticks = workload->own_ticks(count);
    }
    printf("@done %lu %lu\n", ticks, nanoseconds);
    await_observer();
    if (workload->check != NULL) {
        workload->check(count);
    }
    puts("@checked");
    require(fflush(stdout) == 0, "writing to the observer");
}

/* So that no workload inherits the heap or the descriptors of another. */
static void measure_apart(const struct workload *workload, unsigned count)
{
    const pid_t child = fork();
    int status = 0;

    require(child >= 0, "fork");
    if (child == 0) {
        measure(workload, count);
        exit(EXIT_SUCCESS);
    }
    require(waitpid(child, &status, 0) == child && status == 0, workload->name);
}

int main(int count, char **words)
{
    require(count > FIRST_JOB && count % 2 == 0, "reading the arguments");
    require(chdir(words[1]) == 0, "entering the folder");
    if (count == FIRST_JOB + 2) {
        measure(find(words[FIRST_JOB]), parse_number(words[FIRST_JOB + 1]));
    } else {
        for (int job = FIRST_JOB; job < count; job += 2) {
            measure_apart(find(words[job]), parse_number(words[job + 1]));
        }
    }
    /* Only a virtual machine's initrd has it under this name. */
    if (getpid() == INIT && strcmp(words[0], "/init") == 0) {
        puts("@finished");
        await_observer();
        reboot(RB_POWER_OFF);
    }
    return EXIT_SUCCESS;
}
