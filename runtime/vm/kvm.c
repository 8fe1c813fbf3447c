/* The same virtual machine on stock KVM. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "linux-side/devices.h"
#include "linux-side/kvm/vcpu.h"
#include "vm/host.h"

/* So often the monitor gets to look at its streams. */
#define TICK_MICROSECONDS 10000

static int machine;
static struct vcpu_handle vcpu;

static void on_tick(int number)
{
    (void)number;
}

static bool start_ticks(void)
{
    const struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    const struct timeval period = {.tv_usec = TICK_MICROSECONDS};
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, SIGALRM);
    return sigaction(SIGALRM, &action, NULL) == 0 && sigprocmask(SIG_UNBLOCK, &only, NULL) == 0 &&
           setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0;
}

static bool add_memory(struct vm_plan *plan)
{
    uint8_t *room = mmap(NULL, plan->size + AMPHIBOX_FRAME_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (room == MAP_FAILED) {
        return false;
    }
    plan->memory = room + -(uintptr_t)room % AMPHIBOX_FRAME_SIZE;
    madvise(plan->memory, plan->size, MADV_HUGEPAGE);

    const struct kvm_userspace_memory_region slot = {.memory_size = plan->size,
                                                     .userspace_addr = (uintptr_t)plan->memory};

    return ioctl(machine, KVM_SET_USER_MEMORY_REGION, &slot) == 0;
}

static bool build(int system, struct vm_plan *plan)
{
    const struct kvm_pit_config timer = {.flags = KVM_PIT_SPEAKER_DUMMY};

    machine = (int)TEMP_FAILURE_RETRY(ioctl(system, KVM_CREATE_VM, 0));
    if (machine < 0 || !add_memory(plan) || ioctl(machine, KVM_CREATE_IRQCHIP, 0) != 0 ||
        ioctl(machine, KVM_CREATE_PIT2, &timer) != 0) {
        return false;
    }
    errno = kvm_vcpu_create(&vcpu, (struct vcpu_order){system, machine, .entry = plan->entry});
    if (errno != 0) {
        return false;
    }
    plan->tsc_kilohertz = (uint32_t)ioctl(vcpu.descriptor, KVM_GET_TSC_KHZ, 0);
    return start_ticks();
}

bool kvm_create(struct vm_plan *plan, char complaint[COMPLAINT_SIZE])
{
    const int system = kvm_open(complaint);

    if (system >= 0 && !build(system, plan)) {
        snprintf(complaint, COMPLAINT_SIZE, "KVM cannot build the virtual machine: %s",
                 strerror(errno));
        return false;
    }
    return system >= 0;
}

static void *port_bytes(void)
{
    return (char *)vcpu.shared + vcpu.shared->io.data_offset;
}

static struct vm_exit port_access(void)
{
    const struct kvm_run *shared = vcpu.shared;
    struct vm_exit exit = {.port = shared->io.port, .width = shared->io.size};

    if (shared->io.count != 1) {
        exit.event = VM_FORBIDDEN;
    } else if (shared->io.direction == KVM_EXIT_IO_IN) {
        exit.event = VM_READS_PORT;
    } else {
        exit.event = VM_WRITES_PORT;
        memcpy(&exit.value, port_bytes(), exit.width);
    }
    return exit;
}

static bool has_halted_for_good(void)
{
    struct kvm_mp_state state;

    return !vcpu.shared->if_flag && ioctl(vcpu.descriptor, KVM_GET_MP_STATE, &state) == 0 &&
           state.mp_state == KVM_MP_STATE_HALTED;
}

struct vm_exit kvm_run(const uint64_t *answer)
{
    const struct kvm_run *shared = vcpu.shared;

    if (answer != NULL && shared->exit_reason == KVM_EXIT_IO) {
        memcpy(port_bytes(), answer, shared->io.size);
    }
    if (ioctl(vcpu.descriptor, KVM_RUN, 0) != 0) {
        if (errno != EINTR) {
            return (struct vm_exit){.event = VM_FAILED, .value = (uint64_t)errno};
        }
        return (struct vm_exit){.event =
                                    has_halted_for_good() ? VM_HALTED_FOR_GOOD : VM_INTERRUPTED};
    }
    switch (shared->exit_reason) {
    case KVM_EXIT_IO:
        return port_access();
    case KVM_EXIT_MMIO:
        return (struct vm_exit){.event = VM_BAD_ACCESS};
    case KVM_EXIT_SHUTDOWN:
        return (struct vm_exit){.event = VM_TRIPLE_FAULT};
    default:
        return (struct vm_exit){.event = VM_FORBIDDEN};
    }
}

void kvm_pulse(uint8_t line)
{
    ioctl(machine, KVM_IRQ_LINE, &(struct kvm_irq_level){.irq = line, .level = 1});
    ioctl(machine, KVM_IRQ_LINE, &(struct kvm_irq_level){.irq = line, .level = 0});
}
