#ifndef AMPHIBOX_EXITS_H
#define AMPHIBOX_EXITS_H

#include "vcpu.h"

/* Runs the CPU's prepared OS vCPU, and from then on whichever vCPU the monitor chooses. */
_Noreturn void run_guests(struct cpu *cpu);

#endif
