/* All that the monitor of a virtual machine asks of Linux's own interfaces. host.rs mirrors it. */
#ifndef AMPHIBOX_VM_HOST_H
#define AMPHIBOX_VM_HOST_H

#include "linux-side/backend.h"

enum vm_event {
    VM_INTERRUPTED,
    VM_HALTED,
    VM_HALTED_FOR_GOOD,
    VM_READS_PORT,
    VM_WRITES_PORT,
    VM_READS_MSR,
    VM_DISPENSABLE, /* an access that any answer ends */
    VM_BAD_ACCESS,
    VM_FORBIDDEN,
    VM_TRIPLE_FAULT,
    VM_FAILED,
};

struct vm_exit {
    uint64_t value; /* for the port; the MSR's number; the bad address; the error number */
    uint32_t event;
    uint16_t port;
    uint8_t width;
};

/* Whole frames. The last two fields are filled in. */
struct vm_plan {
    uint64_t size;
    uint64_t entry;
    uint8_t *memory;
    uint32_t tsc_kilohertz;
};

/* A process has one machine, of either kind. `vector` is 0 or an interrupt to inject first. */

/* jail.c */
bool jail_create(struct vm_plan *plan, char complaint[COMPLAINT_SIZE]);
struct vm_exit jail_run(const uint64_t *answer, uint8_t vector);

/* kvm.c. KVM itself is the interrupt controller and the timer, and waits in a halt. */
bool kvm_create(struct vm_plan *plan, char complaint[COMPLAINT_SIZE]);
struct vm_exit kvm_run(const uint64_t *answer);
void kvm_pulse(uint8_t line);

/* process.c */

/* Closes all but the standard streams. */
void process_start(void);

/* For good. False after an error. */
bool process_confine(bool uses_kvm);

/* Gives a bit for each descriptor that is ready. A negative one is left out. */
uint32_t process_wait(const int descriptors[2], bool for_writing, uint64_t nanoseconds);

#endif
