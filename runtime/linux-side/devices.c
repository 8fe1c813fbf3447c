#include "linux-side/devices.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../hypervisor-glue/x86.h"

static const struct {
    int capability;
    int least;
} needs[] = {
    {KVM_CAP_NR_MEMSLOTS, AMPHIBOX_PAGE_COUNT},
    {KVM_CAP_SYNC_REGS, 1},
    {KVM_CAP_X86_USER_SPACE_MSR, 1},
    {KVM_CAP_X86_MSR_FILTER, 1},
    {KVM_CAP_VCPU_ATTRIBUTES, 1},
};

static int open_device(const char *path, const char *if_absent, const char *group, char *complaint)
{
    int device = open(path, O_RDWR | O_CLOEXEC);

    if (device < 0 && errno == EACCES) {
        snprintf(complaint, COMPLAINT_SIZE,
                 "%s: %s; as root, run `adduser USER %s`, and then log in again", path,
                 strerror(errno), group);
    } else if (device < 0) {
        snprintf(complaint, COMPLAINT_SIZE, "%s: %s%s", path, strerror(errno),
                 errno == ENOENT ? if_absent : "");
    }
    return device;
}

int driver_open(char complaint[COMPLAINT_SIZE])
{
    return open_device(AMPHIBOX_DEVICE_PATH,
                       "; is Linux running under Amphibox, with its driver loaded?", "amphibox",
                       complaint);
}

static bool cpu_shows(uint32_t leaf, uint32_t bit_of_ecx)
{
    uint32_t unused;
    uint32_t features;

    __cpuid(leaf, unused, unused, features, unused);
    return (features & bit_of_ecx) != 0;
}

/* On a CPU with neither extension, a device of that name is some imitation. */
int kvm_open(char complaint[COMPLAINT_SIZE])
{
    if (!cpu_shows(CPUID_FEATURES, FEATURES_ECX_VMX) &&
        !cpu_shows(CPUID_EXTENDED_FEATURES, EXTENDED_ECX_SVM)) {
        snprintf(complaint, COMPLAINT_SIZE,
                 "KVM needs SVM or VMX, and this CPU shows neither; enable it in the firmware, or "
                 "in a virtual machine enable nesting");
        return -1;
    }
    int device = open_device(KVM_DEVICE_PATH, "; as root, run `modprobe kvm_amd` or `kvm_intel`",
                             "kvm", complaint);

    for (size_t index = 0; device >= 0 && index < COUNT_OF(needs); index++) {
        if (ioctl(device, KVM_CHECK_EXTENSION, needs[index].capability) < needs[index].least) {
            snprintf(complaint, COMPLAINT_SIZE,
                     "this KVM lacks capability %d; Linux 5.16 and later have it",
                     needs[index].capability);
            close(device);
            device = -1;
        }
    }
    return device;
}
