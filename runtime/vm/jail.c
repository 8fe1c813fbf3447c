/* A virtual machine in a jail of the hypervisor. */
#include <cpuid.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../hypervisor-glue/jail_exits.h"
#include "../hypervisor-glue/signature.h"
#include "linux-side/devices.h"
#include "vm/host.h"

static int device;

static bool control(unsigned long request, void *argument)
{
    return TEMP_FAILURE_RETRY(ioctl(device, request, argument)) == 0;
}

static bool build(struct vm_plan *plan)
{
    struct amphibox_create create = {AMPHIBOX_KIND_JAIL, 0, plan->size / AMPHIBOX_FRAME_SIZE};
    struct amphibox_launch launch = {.entry = plan->entry, .vcpus = 1};
    bool is_built = control(AMPHIBOX_IOCTL_CREATE, &create);

    for (struct amphibox_lend loan = {0}; is_built && loan.page < create.frame_limit; loan.page++) {
        is_built = control(AMPHIBOX_IOCTL_LEND, &loan);
    }
    if (!is_built || !control(AMPHIBOX_IOCTL_LAUNCH, &launch)) {
        return false;
    }
    plan->memory =
        mmap(NULL, plan->size, PROT_READ | PROT_WRITE, MAP_SHARED, device, AMPHIBOX_MEMORY_OFFSET);
    return plan->memory != MAP_FAILED;
}

bool jail_create(struct vm_plan *plan, char complaint[COMPLAINT_SIZE])
{
    uint32_t unused;

    device = driver_open(complaint);
    if (device < 0) {
        return false;
    }
    if (!build(plan)) {
        snprintf(complaint, COMPLAINT_SIZE, "cannot build the virtual machine: %s",
                 errno == ENOMEM  ? "Linux has too few free 2 MiB blocks for its --memory"
                 : errno == EBUSY ? "all domains are in use"
                                  : strerror(errno));
        return false;
    }
    __cpuid(AMPHIBOX_CPUID_INTERFACE, unused, unused, unused, plan->tsc_kilohertz);
    return true;
}

static enum vm_event event_of_access(uint64_t detail)
{
    switch (detail >> AMPHIBOX_ACCESS_KIND_SHIFT) {
    case AMPHIBOX_ACCESS_READ_PORT:
        return VM_READS_PORT;
    case AMPHIBOX_ACCESS_WRITE_PORT:
        return VM_WRITES_PORT;
    case AMPHIBOX_ACCESS_READ_MSR:
        return VM_READS_MSR;
    case AMPHIBOX_ACCESS_WRITE_MSR:
    case AMPHIBOX_ACCESS_OTHER:
        return VM_DISPENSABLE;
    default:
        return VM_FORBIDDEN;
    }
}

struct vm_exit jail_run(const uint64_t *answer, uint8_t vector)
{
    struct amphibox_run_jail run = {
        .flags = (answer != NULL ? AMPHIBOX_JAIL_ANSWER : 0) |
                 (vector != 0 ? AMPHIBOX_JAIL_INTERRUPT : 0),
        .answer = answer != NULL ? *answer : 0,
        .vector = vector,
    };

    if (ioctl(device, AMPHIBOX_IOCTL_RUN_JAIL, &run) != 0) {
        return (struct vm_exit){.event = VM_FAILED, .value = (uint64_t)errno};
    }
    switch (run.code) {
    case AMPHIBOX_YIELD_INTERRUPTED:
        return (struct vm_exit){.event = VM_INTERRUPTED};
    case AMPHIBOX_YIELD_HALTED:
        return (struct vm_exit){.event = run.detail != 0 ? VM_HALTED : VM_HALTED_FOR_GOOD};
    case AMPHIBOX_YIELD_BAD_ACCESS:
        return (struct vm_exit){.event = VM_BAD_ACCESS};
    case AMPHIBOX_YIELD_SHUTDOWN:
        return (struct vm_exit){.event = VM_TRIPLE_FAULT};
    case AMPHIBOX_YIELD_FORBIDDEN:
        return (struct vm_exit){
            .event = event_of_access(run.detail),
            .value = run.detail % (UINT64_C(1) << AMPHIBOX_ACCESS_VALUE_BITS),
            .port = (uint16_t)(run.detail >> AMPHIBOX_ACCESS_PORT_SHIFT),
            .width = (uint8_t)(run.detail >> AMPHIBOX_ACCESS_WIDTH_SHIFT),
        };
    default:
        return (struct vm_exit){.event = VM_FORBIDDEN};
    }
}
