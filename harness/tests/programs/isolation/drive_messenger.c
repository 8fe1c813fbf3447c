/*
 * drive_messenger FILE [debug]: runs messenger_runtime.S. Gives it each block of the standard
 * input, and writes the block that comes back.
 */
#include <stdio.h>
#include <sys/mman.h>

#include "driving.h"
#include "messenger.h"

int main(int count, char **arguments)
{
    if (count < 2) {
        return EXIT_FAILURE;
    }

    const int device = launch(arguments[1], count > 2);
    char *buffer = mmap(NULL, AMPHIBOX_BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
    struct amphibox_run run = {.reply_length = BLOCK_SIZE};

    if (buffer == MAP_FAILED) {
        err(EXIT_FAILURE, "mmap");
    }
    command(device, AMPHIBOX_IOCTL_RUN, &run);
    while (fread(buffer, BLOCK_SIZE, 1, stdin) == 1) {
        run.flags = AMPHIBOX_RUN_REPLY;
        command(device, AMPHIBOX_IOCTL_RUN, &run);
        if (run.reason != AMPHIBOX_EXIT_REQUEST) {
            errx(EXIT_FAILURE, "the runtime yielded with code %llu", run.first);
        }
        if (fwrite(buffer, BLOCK_SIZE, 1, stdout) != 1 || fflush(stdout) != 0) {
            err(EXIT_FAILURE, "write");
        }
    }
    return EXIT_SUCCESS;
}
