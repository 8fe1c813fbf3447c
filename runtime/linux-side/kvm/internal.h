/*
 * One extracted monitor serves all the domains of this process. Its physical memory is this
 * process's, a frame for each mapping, and it is told of a CPU for each thread that runs a vCPU.
 */
#ifndef AMPHIBOX_KVM_INTERNAL_H
#define AMPHIBOX_KVM_INTERNAL_H

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "linux-side/kvm/domain.h"
#include "linux-side/kvm/vcpu.h"

/* Frame 0 is the monitor's own, and this CPU never runs a vCPU. */
#define NO_FRAME 0
#define OS_CPU 0

struct vcpu {
    struct vcpu_handle handle;
    uint64_t buffer; /* a frame */
    uint64_t ending; /* the code of a yield after which it never runs again, or 0 */
    bool timer_is_due;
    atomic_bool must_flush;
    atomic_bool is_inside; /* KVM_RUN, or about to be. It then waits for no lock */

    /* Of the thread that is attached. */
    pid_t thread;
    timer_t ticks;
    bool had_ticks_blocked;
};

/* The monitor's lock covers all but a running vCPU's own fields. */
struct kvm_domain {
    int system, machine;
    uint64_t number;
    bool is_created, is_debug, is_ending;
    int failure; /* the error of an effect that KVM refused. The domain then runs no more */
    uint64_t frame_limit, frame_count;
    uint64_t frames[AMPHIBOX_PAGE_COUNT];
    struct vcpu vcpus[AMPHIBOX_VCPU_COUNT];
};

struct hypercall {
    uint64_t number;
    uint64_t arguments[4];
};

/* effects.c. All but the first three need the lock. */

bool monitor_start(void);
void monitor_lock(void);
void monitor_unlock(void);

extern struct kvm_domain *domains[AMPHIBOX_DOMAIN_COUNT];

/* Gives the status. A vCPU that leaves sets the reason and the words of `run`. */
uint64_t monitor_call(uint64_t cpu, struct hypercall call, struct amphibox_run *run);

/* A zeroed one, or NO_FRAME. */
uint64_t frame_create(void);
void frame_destroy(uint64_t frame);
char *frame_bytes(uint64_t frame);

/* domain.c. These need the lock too. The others give 0 or an error number. */

void domain_drop_frame(struct kvm_domain *domain, uint64_t page);
int domain_grant(struct kvm_domain *domain, uint64_t page);
int domain_reply(struct kvm_domain *domain, uint64_t vcpu, struct amphibox_reply reply);
uint64_t domain_buffer_address(const struct kvm_domain *domain, uint64_t vcpu);
int error_of(uint64_t status);

/* run.c */

int domain_run(struct kvm_domain *domain, struct amphibox_run *run);
int vcpu_prepare(struct vcpu *vcpu);

/* Under the lock. Makes a vCPU leave KVM_RUN. */
void vcpu_kick(const struct vcpu *vcpu);

#endif
