/* Starts a test runtime of one page on /dev/amphibox, in place of the launcher. */
#ifndef ISOLATION_DRIVING_H
#define ISOLATION_DRIVING_H

#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "amphibox_ioctl.h"
#include "hypercalls.h"

#define FRAME_LIMIT 4
#define IMAGE_LIMIT 4096

static inline void command(int device, unsigned long request, void *argument)
{
    if (ioctl(device, request, argument) != 0) {
        err(EXIT_FAILURE, "ioctl %#lx", request);
    }
}

static inline int launch(const char *path, bool is_debug)
{
    static char image[IMAGE_LIMIT];
    const int device = open(AMPHIBOX_DEVICE_PATH, O_RDWR);
    const ssize_t length = read(open(path, O_RDONLY), image, sizeof(image));
    struct amphibox_create create = {
        .kind = AMPHIBOX_KIND_PROGRAM, .debug = is_debug, .frame_limit = FRAME_LIMIT};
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

#endif
