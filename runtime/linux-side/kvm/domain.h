/* The part of backend.h that stands in for the driver and the glue, on KVM. */
#ifndef AMPHIBOX_KVM_DOMAIN_H
#define AMPHIBOX_KVM_DOMAIN_H

#include "linux-side/backend.h"

/* domain.c */
struct kvm_domain *kvm_domain_open(char complaint[COMPLAINT_SIZE]);
void kvm_domain_close(struct kvm_domain *domain);
void *kvm_domain_buffer(struct kvm_domain *domain, unsigned vcpu);
int kvm_domain_control(struct kvm_domain *domain, unsigned long request, void *argument);
void kvm_allow_calls(void);

/* run.c */
int kvm_domain_attach(struct kvm_domain *domain, unsigned vcpu);
void kvm_domain_detach(struct kvm_domain *domain, unsigned vcpu);

#endif
