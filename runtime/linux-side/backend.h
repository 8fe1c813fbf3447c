/*
 * What runs a domain: the hypervisor, through its driver, or KVM, through the monitor in this
 * process. Both take the requests of driver/amphibox_ioctl.h, but KVM runs no jail.
 */
#ifndef AMPHIBOX_LINUX_BACKEND_H
#define AMPHIBOX_LINUX_BACKEND_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "driver/amphibox_ioctl.h"
#include "hypercalls.h"

#define COMPLAINT_SIZE 256

struct backend {
    int device;             /* the driver, or -1 */
    struct kvm_domain *kvm; /* or else this */
    void *buffers[AMPHIBOX_VCPU_COUNT];
};

/* If it cannot, `complaint` gives the cause and the remedy. */
bool backend_open(struct backend *backend, bool uses_kvm, char complaint[COMPLAINT_SIZE]);

/* No vCPU may be running. */
void backend_close(struct backend *backend);

/* A vCPU's own part of the call buffer. Null after an error. */
void *backend_buffer(struct backend *backend, unsigned vcpu);

/* The rest gives 0 or an error number. */
int backend_control(const struct backend *backend, unsigned long request, void *argument);

/* A thread runs a vCPU only between these two. */
int backend_attach(const struct backend *backend, unsigned vcpu);
void backend_detach(const struct backend *backend, unsigned vcpu);

/* Adds to the filter what running a launched domain needs, but for threads and their memory. */
void backend_allow_calls(const struct backend *backend);

#endif
