/* Which model-specific registers a guest may use. */
#ifndef AMPHIBOX_MSR_H
#define AMPHIBOX_MSR_H

#include <stdbool.h>
#include <stdint.h>

#include "vcpu.h"

/* Whether the access goes to the CPU with no exit. */
bool msr_is_direct(uint32_t number, bool for_os, bool write);

/* Emulates the loaded vCPU's RDMSR or WRMSR. False if it is denied, and nothing has changed. */
bool msr_serve(struct vcpu *vcpu, bool for_os, bool write);

#endif
