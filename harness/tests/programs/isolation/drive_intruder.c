/*
 * drive_intruder FILE: runs an intruder on /dev/amphibox, in place of the launcher. Prints
 * "reached TARGET" or "refused YIELD_CODE" for each attempt.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "amphibox_ioctl.h"
#include "hypercalls.h"
#include "intruder.h"

#define FRAME_LIMIT 4
#define IMAGE_LIMIT 4096

static void command(int device, unsigned long request, void *argument)
{
    if (ioctl(device, request, argument) != 0) {
        err(EXIT_FAILURE, "ioctl %#lx", request);
    }
}

static int launch(const char *path)
{
    static char image[IMAGE_LIMIT];
    const int device = open(AMPHIBOX_DEVICE_PATH, O_RDWR);
    const ssize_t length = read(open(path, O_RDONLY), image, sizeof(image));
    struct amphibox_create create = {.kind = AMPHIBOX_KIND_PROGRAM, .frame_limit = FRAME_LIMIT};
    struct amphibox_load load = {.source = (__u64)image, .length = length};
    struct amphibox_launch start = {.vcpus = 1};

    if (device < 0 || length < 0) {
        err(EXIT_FAILURE, "%s", device < 0 ? AMPHIBOX_DEVICE_PATH : path);
    }
    command(device, AMPHIBOX_IOCTL_CREATE, &create);
    command(device, AMPHIBOX_IOCTL_LOAD, &load);
    command(device, AMPHIBOX_IOCTL_LAUNCH, &start);
    return device;
}

int main(int count, char **arguments)
{
    if (count != 2) {
        return EXIT_FAILURE;
    }

    const int device = launch(arguments[1]);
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
