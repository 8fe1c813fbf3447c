#include "linux-side/backend.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux-side/devices.h"
#include "linux-side/filter.h"
#include "linux-side/kvm/domain.h"

bool backend_open(struct backend *backend, bool uses_kvm, char complaint[COMPLAINT_SIZE])
{
    *backend = (struct backend){.device = -1};
    if (uses_kvm) {
        backend->kvm = kvm_domain_open(complaint);
    } else {
        backend->device = driver_open(complaint);
    }
    return backend->kvm != NULL || backend->device >= 0;
}

void backend_close(struct backend *backend)
{
    if (backend->kvm != NULL) {
        kvm_domain_close(backend->kvm);
    } else if (backend->device >= 0) {
        for (unsigned vcpu = 0; vcpu < AMPHIBOX_VCPU_COUNT; vcpu++) {
            if (backend->buffers[vcpu] != NULL) {
                munmap(backend->buffers[vcpu], AMPHIBOX_BUFFER_SIZE);
            }
        }
        close(backend->device);
    }
    *backend = (struct backend){.device = -1};
}

void *backend_buffer(struct backend *backend, unsigned vcpu)
{
    if (backend->kvm != NULL) {
        return kvm_domain_buffer(backend->kvm, vcpu);
    }
    if (backend->buffers[vcpu] == NULL) {
        void *mapped = mmap(NULL, AMPHIBOX_BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                            backend->device, (off_t)(vcpu * AMPHIBOX_BUFFER_SIZE));

        backend->buffers[vcpu] = mapped == MAP_FAILED ? NULL : mapped;
    }
    return backend->buffers[vcpu];
}

int backend_control(const struct backend *backend, unsigned long request, void *argument)
{
    if (backend->kvm != NULL) {
        return kvm_domain_control(backend->kvm, request, argument);
    }
    return ioctl(backend->device, request, argument) == 0 ? 0 : errno;
}

int backend_attach(const struct backend *backend, unsigned vcpu)
{
    return backend->kvm != NULL ? kvm_domain_attach(backend->kvm, vcpu) : 0;
}

void backend_detach(const struct backend *backend, unsigned vcpu)
{
    if (backend->kvm != NULL) {
        kvm_domain_detach(backend->kvm, vcpu);
    }
}

void backend_allow_calls(const struct backend *backend)
{
    if (backend->kvm != NULL) {
        kvm_allow_calls();
        return;
    }
    filter_allow_command(SYS_ioctl, 1, AMPHIBOX_IOCTL_RUN);
    filter_allow_command(SYS_ioctl, 1, AMPHIBOX_IOCTL_REPLY_FROM);
}
