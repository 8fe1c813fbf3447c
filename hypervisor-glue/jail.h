/* What a jail has beyond a sandbox: the OS hears of its accesses, and may play the devices. */
#ifndef AMPHIBOX_JAIL_H
#define AMPHIBOX_JAIL_H

#include "backend.h"

/* Both need the vCPU loaded. The first gives the detail for an exit that ends its run. */
uint64_t jail_describe(struct vcpu *vcpu, enum exit_kind kind);

/* Precedes each entry. An access that has no answer is tried again. */
void jail_take_answer(struct vcpu *vcpu);

#endif
