#ifndef AMPHIBOX_CPUID_H
#define AMPHIBOX_CPUID_H

#include <stdbool.h>

#include "vcpu.h"

/* Answers the loaded vCPU's CPUID instruction. */
void cpuid_serve(struct vcpu *vcpu, bool for_os);

#endif
