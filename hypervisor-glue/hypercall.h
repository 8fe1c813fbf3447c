/* The only ways into the monitor once it has booted. Each takes the lock, and switches worlds if
 * the monitor says so. */
#ifndef AMPHIBOX_HYPERCALL_H
#define AMPHIBOX_HYPERCALL_H

#include <stdint.h>

#include "vcpu.h"

/* Serves the current vCPU's hypercall instruction. */
void hypercall_serve(struct cpu *cpu);

/* Yields on behalf of the current vCPU, which is a domain's, and changes none of its registers. */
void hypercall_yield(struct cpu *cpu, uint64_t code, uint64_t detail);

#endif
