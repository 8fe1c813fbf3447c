/* The least that KVM can do for a program: enter a guest, and come back for a write to a port. */
#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "all.h"

#define PAGE_SIZE 4096
#define PORT 0x10
#define WARM_UP 16
#define FLAGS_RESERVED 2
#define TASK_STATE_ADDRESS 0xfffbd000UL /* for real mode on Intel's older CPUs */

/* In real mode: out PORT, al; inc ax; jmp to the start. */
static const uint8_t guest_code[] = {0xe6, PORT, 0x40, 0xeb, 0xfb};

static int vcpu;
static struct kvm_run *run;
static uint8_t next_value;

static void give_memory(int machine)
{
    void *page = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct kvm_userspace_memory_region region = {
        .memory_size = PAGE_SIZE,
        .userspace_addr = (uintptr_t)page,
    };

    require(page != MAP_FAILED, "mapping the guest's memory");
    memcpy(page, guest_code, sizeof guest_code);
    require(ioctl(machine, KVM_SET_USER_MEMORY_REGION, &region) == 0 &&
                ioctl(machine, KVM_SET_TSS_ADDR, TASK_STATE_ADDRESS) == 0,
            "giving the guest memory");
}

static void start_at_zero(void)
{
    const struct kvm_regs registers = {.rflags = FLAGS_RESERVED};
    struct kvm_sregs special;

    require(ioctl(vcpu, KVM_GET_SREGS, &special) == 0, "reading the guest's registers");
    special.cs.base = 0;
    special.cs.selector = 0;
    require(ioctl(vcpu, KVM_SET_SREGS, &special) == 0 && ioctl(vcpu, KVM_SET_REGS, &registers) == 0,
            "setting the guest's registers");
}

static void create_guest(void)
{
    const int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);

    require(kvm >= 0, "opening /dev/kvm");

    const int machine = ioctl(kvm, KVM_CREATE_VM, 0);
    const int run_size = ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0);

    require(machine >= 0 && run_size > 0, "creating a virtual machine");
    give_memory(machine);
    vcpu = ioctl(machine, KVM_CREATE_VCPU, 0);
    require(vcpu >= 0, "creating a vCPU");
    run = mmap(NULL, (size_t)run_size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu, 0);
    require(run != MAP_FAILED, "mapping the vCPU");
    start_at_zero();
}

static void enter_and_exit(unsigned count)
{
    for (unsigned round = 0; round < count; round++) {
        require(ioctl(vcpu, KVM_RUN, 0) == 0 && run->exit_reason == KVM_EXIT_IO, "KVM_RUN");
        require(((uint8_t *)run)[run->io.data_offset] == next_value++, "getting the next value");
    }
}

const struct workload kvm_exit = {
    .name = "kvm-exit",
    .warm_up = WARM_UP,
    .prepare = create_guest,
    .perform = enter_and_exit,
};
