/* Sends /dev/amphibox wrong requests among right ones, and prints "WHAT: ERRNO" for each. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "amphibox_ioctl.h"
#include "hypercalls.h"

static const uint8_t halt_instruction = 0xF4;
static int device;

static void report(const char *what, int failed)
{
    printf("%s: %s\n", what, failed ? strerrorname_np(errno) : "ok");
}

static void create(const char *what, uint32_t kind, uint64_t frame_limit)
{
    const struct amphibox_create request = {.kind = kind, .frame_limit = frame_limit};

    report(what, ioctl(device, AMPHIBOX_IOCTL_CREATE, &request));
}

static void load(const char *what, uint64_t page, const void *source, uint64_t length)
{
    const struct amphibox_load request = {page, (uintptr_t)source, length};

    report(what, ioctl(device, AMPHIBOX_IOCTL_LOAD, &request));
}

static void launch(const char *what, uint64_t vcpus)
{
    const struct amphibox_launch request = {.vcpus = vcpus};

    report(what, ioctl(device, AMPHIBOX_IOCTL_LAUNCH, &request));
}

static void run(const char *what, uint32_t vcpu, uint32_t flags)
{
    struct amphibox_run request = {.vcpu = vcpu, .flags = flags};

    report(what, ioctl(device, AMPHIBOX_IOCTL_RUN, &request));
}

static void map(const char *what, size_t length, off_t offset)
{
    void *buffer = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, device, offset);

    report(what, buffer == MAP_FAILED);
}

int main(void)
{
    device = open(AMPHIBOX_DEVICE_PATH, O_RDWR);
    report("open", device < 0);
    report("unknown request", ioctl(device, _IO(AMPHIBOX_IOCTL_TYPE, 0)));
    report("null request", ioctl(device, AMPHIBOX_IOCTL_CREATE, NULL));
    load("load before create", 0, &halt_instruction, 1);
    launch("launch before create", 1);
    run("run before create", 0, 0);
    map("map before create", AMPHIBOX_BUFFER_SIZE, 0);

    create("unknown kind", UINT32_MAX, 2);
    create("huge limit", AMPHIBOX_KIND_PROGRAM, UINT64_MAX);
    create("create", AMPHIBOX_KIND_PROGRAM, 2);
    create("create again", AMPHIBOX_KIND_PROGRAM, 2);
    map("map too much", 2 * AMPHIBOX_BUFFER_SIZE, 0);
    map("map past the buffer", AMPHIBOX_BUFFER_SIZE, AMPHIBOX_BUFFER_SIZE);
    map("map", AMPHIBOX_BUFFER_SIZE, 0);

    load("load from null", 0, NULL, 1);
    load("load too much", 0, &halt_instruction, AMPHIBOX_FRAME_SIZE + 1);
    load("load no such page", AMPHIBOX_PAGE_COUNT, &halt_instruction, 1);
    load("load", 0, &halt_instruction, 1);
    load("load again", 0, &halt_instruction, 1);
    load("load up to the limit", 1, NULL, 0);
    load("load past the limit", 2, NULL, 0);

    run("run before launch", 0, 0);
    launch("launch no vcpu", 0);
    launch("launch", 1);
    run("run no such vcpu", 1, 0);
    run("run with unknown flag", 0, 1U << 31);
    run("run", 0, 0);
    run("reply to no request", 0, AMPHIBOX_RUN_REPLY);
    return EXIT_SUCCESS;
}
