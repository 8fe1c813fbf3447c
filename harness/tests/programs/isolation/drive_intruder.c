/*
 * drive_intruder FILE: runs an intruder on /dev/amphibox, in place of the launcher. Prints
 * "reached TARGET" or "refused YIELD_CODE" for each attempt.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "driving.h"
#include "intruder.h"

int main(int count, char **arguments)
{
    if (count != 2) {
        return EXIT_FAILURE;
    }

    const int device = launch(arguments[1], false);
    char *buffer = mmap(NULL, AMPHIBOX_BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
    struct amphibox_run run = {.reply_length = ATTEMPT_SIZE};

    if (buffer == MAP_FAILED) {
        err(EXIT_FAILURE, "mmap");
    }
    memset(buffer, OPCODE_NOP, ATTEMPT_SIZE);
    for (;;) {
        command(device, AMPHIBOX_IOCTL_RUN, &run);
        if (run.reason == AMPHIBOX_EXIT_REQUEST) {
            continue;
        }
        if (run.first == AMPHIBOX_YIELD_FINISHED) {
            return (int)run.second;
        }
        if (run.first == YIELD_REACHED) {
            printf("reached %llu\n", run.second);
        } else {
            printf("refused %llu\n", run.first);
            run.flags = AMPHIBOX_RUN_REPLY;
        }
    }
}
