/* Where the launcher's requests go: to a back end, or for a component to its host. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/component.h"
#include "launcher/launcher.h"
#include "linux-side/backend.h"

static struct backend backend;
static bool has_host;
static char host_buffer[MESSAGE_LIMIT];

int device_open(const struct options *options)
{
    char complaint[COMPLAINT_SIZE];

    has_host = options->is_component;
    if (!has_host && !backend_open(&backend, options->uses_kvm, complaint)) {
        fail(STATUS_OWN_FAILURE, "%s", complaint);
    }
    return has_host ? LINK_DESCRIPTOR : backend.device;
}

/* The launcher lasts as long as its host wants it. */
static void receive(int link, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(link, (char *)bytes + done, size - done);

        if (count == 0 || (count < 0 && errno != EINTR)) {
            leave(0);
        }
        done += count > 0 ? (size_t)count : 0;
    }
}

static void ask_host(int link, unsigned long request, void *argument)
{
    const struct amphibox_load *load = argument;
    const struct amphibox_reply_from *answer = argument;
    struct amphibox_run *run = argument;
    struct link_header header = {.request = request};
    const void *bytes = host_buffer;

    if (request == AMPHIBOX_IOCTL_LOAD) {
        header.size = load->length;
        bytes = (const void *)load->source;
    } else if (request == AMPHIBOX_IOCTL_REPLY_FROM) {
        header.size = answer->reply.length;
    } else if (request == AMPHIBOX_IOCTL_RUN && (run->flags & AMPHIBOX_RUN_REPLY) != 0) {
        header.size = run->reply_length;
    }
    if (!write_whole(link, &header, sizeof header) ||
        !write_whole(link, argument, _IOC_SIZE(request)) ||
        !write_whole(link, bytes, header.size)) {
        leave(0);
    }
    if (request == AMPHIBOX_IOCTL_RUN) {
        receive(link, run, sizeof *run);
        if (run->reason == AMPHIBOX_EXIT_REQUEST && run->second <= sizeof host_buffer) {
            receive(link, host_buffer, run->second);
        }
    }
}

void device_control(int device, unsigned long request, void *argument, const char *purpose)
{
    if (has_host) {
        ask_host(device, request, argument);
        return;
    }
    for (int error; (error = backend_control(&backend, request, argument)) != 0;) {
        if (error == EBUSY && request == AMPHIBOX_IOCTL_CREATE) {
            fail(STATUS_OWN_FAILURE, "all %d domains are in use", (int)AMPHIBOX_DOMAIN_COUNT);
        }
        if (error != EINTR) {
            fail(STATUS_OWN_FAILURE, "cannot %s the sandbox: %s", purpose,
                 error == ENOMEM ? NO_FREE_FRAME : strerror(error));
        }
    }
}

char *device_buffer(unsigned vcpu)
{
    char *buffer = has_host ? host_buffer : backend_buffer(&backend, vcpu);

    if (buffer == NULL) {
        fail(STATUS_OWN_FAILURE, "cannot map the call buffer: %s",
             errno == ENOMEM ? NO_FREE_FRAME : strerror(errno));
    }
    return buffer;
}

void device_attach(unsigned vcpu)
{
    int error = has_host ? 0 : backend_attach(&backend, vcpu);

    if (error != 0) {
        fail(STATUS_OWN_FAILURE, "cannot create a timer: %s", strerror(error));
    }
}

void device_allow_calls(void)
{
    if (!has_host) {
        backend_allow_calls(&backend);
    }
}
