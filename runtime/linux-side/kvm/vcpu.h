/* A vCPU of KVM, in the state in which the hypervisor would start it. */
#ifndef AMPHIBOX_KVM_VCPU_H
#define AMPHIBOX_KVM_VCPU_H

#include <linux/kvm.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct vcpu_order {
    int system; /* /dev/kvm */
    int machine;
    uint64_t number;
    uint64_t entry;
    bool is_debug;
};

struct vcpu_handle {
    struct kvm_run *shared; /* null while there is no vCPU */
    size_t shared_size;
    int descriptor;
};

/* Gives 0 or an error number. */
int kvm_vcpu_create(struct vcpu_handle *vcpu, struct vcpu_order order);
void kvm_vcpu_destroy(struct vcpu_handle *vcpu);

#endif
