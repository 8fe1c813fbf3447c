/* A domain that runs a library for a host. docs/components.md describes the whole. */
#ifndef AMPHIBOX_COMPONENT_H
#define AMPHIBOX_COMPONENT_H

#include "sandbox/machine.h"

struct thread;

/* Its vCPUs stand still between the host's calls, so none may wait for another or for Linux. */
extern bool is_component;

/* Before the first thread is made. */
void component_start(void);

/* The system calls of common/component.h. ENOSYS for any other number, or in a program. */
int64_t component_call(uint32_t number, const uint64_t *argument);

/* For each fault of the program, so that an ending can name a privileged instruction. */
void component_note_fault(const struct registers *registers);

/* For each thread that ends. It ends the domain if the host would otherwise wait for ever. */
void component_end_thread(const struct thread *thread);

#endif
