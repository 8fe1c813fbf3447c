/* Does for a domain on KVM what the driver does: gives it frames, and takes them back. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../hypervisor-glue/x86.h"
#include "linux-side/devices.h"
#include "linux-side/filter.h"
#include "linux-side/kvm/internal.h"

int error_of(uint64_t status)
{
    if (status == AMPHIBOX_OK) {
        return 0;
    }
    return status == AMPHIBOX_ERROR_BUSY ? EBUSY : EINVAL;
}

static int call(const struct kvm_domain *domain, uint64_t number, uint64_t second, uint64_t third,
                uint64_t fourth)
{
    const struct hypercall asked = {number, {domain->number, second, third, fourth}};
    const int error = error_of(monitor_call(OS_CPU, asked, NULL));

    return error != 0 ? error : domain->failure;
}

/* As under the hypervisor, any other MSR ends the run. */
static bool restrict_msrs(int machine)
{
    static uint8_t allowed[sizeof(uint64_t)] = {UINT8_MAX};
    const uint32_t both_ways = KVM_MSR_FILTER_READ | KVM_MSR_FILTER_WRITE;
    const struct kvm_enable_cap exits = {.cap = KVM_CAP_X86_USER_SPACE_MSR,
                                         .args = {KVM_MSR_EXIT_REASON_FILTER}};
    const struct kvm_msr_filter filter = {
        .flags = KVM_MSR_FILTER_DEFAULT_DENY,
        .ranges = {{both_ways, MSR_SFMASK - MSR_EFER + 1, MSR_EFER, allowed},
                   {both_ways, MSR_KERNEL_GS_BASE - MSR_FS_BASE + 1, MSR_FS_BASE, allowed}},
    };

    return ioctl(machine, KVM_ENABLE_CAP, &exits) == 0 &&
           ioctl(machine, KVM_X86_SET_MSR_FILTER, &filter) == 0;
}

struct kvm_domain *kvm_domain_open(char complaint[COMPLAINT_SIZE])
{
    const int system = kvm_open(complaint);

    if (system < 0) {
        return NULL;
    }
    struct kvm_domain *domain = calloc(1, sizeof *domain);
    const int machine = (int)TEMP_FAILURE_RETRY(ioctl(system, KVM_CREATE_VM, 0));

    if (domain == NULL || machine < 0 || !restrict_msrs(machine) || !monitor_start()) {
        snprintf(complaint, COMPLAINT_SIZE, "KVM cannot create a machine: %s", strerror(errno));
        free(domain);
        close(machine);
        close(system);
        return NULL;
    }
    domain->system = system;
    domain->machine = machine;
    return domain;
}

static int add_buffer(struct vcpu *vcpu)
{
    if (vcpu->buffer == NO_FRAME) {
        vcpu->buffer = frame_create();
    }
    return vcpu->buffer != NO_FRAME ? 0 : ENOMEM;
}

void *kvm_domain_buffer(struct kvm_domain *domain, unsigned vcpu)
{
    monitor_lock();

    const int error = add_buffer(&domain->vcpus[vcpu]);
    void *bytes = frame_bytes(domain->vcpus[vcpu].buffer);

    monitor_unlock();
    errno = error;
    return bytes;
}

uint64_t domain_buffer_address(const struct kvm_domain *domain, uint64_t vcpu)
{
    const uint64_t own = domain->vcpus[vcpu].buffer;

    return (own != NO_FRAME ? own : domain->vcpus[0].buffer) * AMPHIBOX_FRAME_SIZE;
}

static int create(struct kvm_domain *domain, const struct amphibox_create *asked)
{
    if (domain->is_created || asked->kind >= AMPHIBOX_KIND_JAIL || asked->debug > 1 ||
        asked->frame_limit > AMPHIBOX_PAGE_COUNT) {
        return EINVAL;
    }
    for (domain->number = 0; domains[domain->number] != NULL;) {
        if (++domain->number == AMPHIBOX_DOMAIN_COUNT) {
            return EBUSY;
        }
    }
    if (add_buffer(&domain->vcpus[0]) != 0) {
        return ENOMEM;
    }
    domains[domain->number] = domain;
    domain->is_created = true;
    domain->is_debug = asked->debug;
    domain->frame_limit = asked->frame_limit;
    return call(domain, AMPHIBOX_CALL_CREATE, asked->kind, asked->debug, 0);
}

/* A frame that the monitor has taken stays until it is reclaimed, even if KVM refused its slot. */
static int give_frame(struct kvm_domain *domain, uint64_t number, const struct amphibox_load *what)
{
    if (what->page >= AMPHIBOX_PAGE_COUNT || what->length > AMPHIBOX_FRAME_SIZE) {
        return EINVAL;
    }
    if (domain->frame_count >= domain->frame_limit) {
        return EDQUOT;
    }
    if (domain->frames[what->page] != NO_FRAME) {
        return EEXIST;
    }
    const uint64_t frame = frame_create();
    const struct hypercall gift = {number, {domain->number, what->page, frame}};

    if (frame == NO_FRAME) {
        return ENOMEM;
    }
    if (what->length > 0) {
        memcpy(frame_bytes(frame), (const void *)what->source, what->length);
    }
    if (monitor_call(OS_CPU, gift, NULL) != AMPHIBOX_OK) {
        frame_destroy(frame);
        return EINVAL;
    }
    domain->frames[what->page] = frame;
    domain->frame_count++;
    return domain->failure;
}

int domain_grant(struct kvm_domain *domain, uint64_t page)
{
    return give_frame(domain, AMPHIBOX_CALL_GRANT, &(struct amphibox_load){.page = page});
}

/* If KVM kept its slot, the address must never come to hold anything else of this process. */
void domain_drop_frame(struct kvm_domain *domain, uint64_t page)
{
    if (domain->failure == 0 || domain->is_ending) {
        frame_destroy(domain->frames[page]);
    }
    domain->frames[page] = NO_FRAME;
    domain->frame_count--;
}

int domain_reply(struct kvm_domain *domain, uint64_t vcpu, struct amphibox_reply reply)
{
    if (vcpu >= AMPHIBOX_VCPU_COUNT) {
        return EINVAL;
    }
    return call(domain, AMPHIBOX_CALL_REPLY, reply.slot, domain_buffer_address(domain, vcpu),
                reply.length);
}

static int control_locked(struct kvm_domain *domain, unsigned long request, const void *argument)
{
    const struct amphibox_launch *launch = argument;
    const struct amphibox_reply_from *answer = argument;

    if (!domain->is_created) {
        return request == AMPHIBOX_IOCTL_CREATE ? create(domain, argument) : EINVAL;
    }
    switch (request) {
    case AMPHIBOX_IOCTL_LOAD:
        return give_frame(domain, AMPHIBOX_CALL_LOAD, argument);
    case AMPHIBOX_IOCTL_LAUNCH:
        return call(domain, AMPHIBOX_CALL_LAUNCH, launch->entry, launch->vcpus, 0);
    case AMPHIBOX_IOCTL_REPLY_FROM:
        return domain_reply(domain, answer->vcpu, answer->reply);
    default:
        return EINVAL;
    }
}

int kvm_domain_control(struct kvm_domain *domain, unsigned long request, void *argument)
{
    if (request == AMPHIBOX_IOCTL_RUN) {
        return domain_run(domain, argument);
    }
    monitor_lock();

    const int error = control_locked(domain, request, argument);

    monitor_unlock();
    return error;
}

/* The machine will never run again, so its slots can go with it, all at once. */
static void destroy(struct kvm_domain *domain)
{
    domain->is_ending = true;
    call(domain, AMPHIBOX_CALL_STOP, 0, 0, 0);
    for (uint64_t page = 0; page < AMPHIBOX_PAGE_COUNT; page++) {
        if (domain->frames[page] != NO_FRAME) {
            call(domain, AMPHIBOX_CALL_RECLAIM, page, 0, 0);
            domain_drop_frame(domain, page);
        }
    }
    call(domain, AMPHIBOX_CALL_DESTROY, 0, 0, 0);
    for (unsigned vcpu = 0; vcpu < AMPHIBOX_VCPU_COUNT; vcpu++) {
        if (domain->vcpus[vcpu].buffer != NO_FRAME) {
            frame_destroy(domain->vcpus[vcpu].buffer);
        }
    }
    domains[domain->number] = NULL;
}

void kvm_domain_close(struct kvm_domain *domain)
{
    if (domain->is_created) {
        monitor_lock();
        destroy(domain);
        monitor_unlock();
    }
    close(domain->machine);
    close(domain->system);
    free(domain);
}

void kvm_allow_calls(void)
{
    static const uint32_t requests[] = {KVM_RUN, KVM_INTERRUPT, KVM_GET_SREGS, KVM_SET_SREGS,
                                        KVM_SET_USER_MEMORY_REGION};
    static const uint32_t advice[] = {MADV_DONTNEED, MADV_HUGEPAGE, MADV_DONTFORK};

    for (size_t index = 0; index < COUNT_OF(requests); index++) {
        filter_allow_command(SYS_ioctl, 1, requests[index]);
    }
    for (size_t index = 0; index < COUNT_OF(advice); index++) {
        filter_allow_command(SYS_madvise, 2, advice[index]);
    }
    filter_allow(SYS_timer_create);
    filter_allow(SYS_rt_sigtimedwait);
    filter_allow(SYS_sched_yield);
}
