/* The host's end of the link of common/component.h. It makes the launcher's requests for it. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/protocol.h"
#include "component/host/internal.h"

#define CHECK_MILLISECONDS 50

union link_request {
    struct amphibox_create create;
    struct amphibox_load load;
    struct amphibox_launch launch;
    struct amphibox_reply_from answer;
    struct amphibox_run run;
};

/* Linux may stall a launcher, on a slow file system for one, so the time limit holds here too. */
static status transfer(struct lane *lane, short way, void *bytes, size_t size)
{
    const int link = lane->component->launcher.link;
    status step = AMPHIBOX_SUCCESS;

    for (size_t done = 0; done < size && step == AMPHIBOX_SUCCESS;) {
        char *rest = (char *)bytes + done;
        const ssize_t count = way == POLLIN
                                  ? recv(link, rest, size - done, MSG_DONTWAIT)
                                  : send(link, rest, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);

        if (count > 0) {
            done += (size_t)count;
        } else if (count < 0 && errno == EAGAIN) {
            poll(&(struct pollfd){link, way, 0}, 1, CHECK_MILLISECONDS);
            step = lane_check(lane);
        } else {
            step = launcher_explain(lane->component);
        }
    }
    return step;
}

static status stop_for_nonsense(struct lane *lane)
{
    return stop(lane->component, AMPHIBOX_FAILED, "%s talks nonsense; is it of this build?",
                lane->component->command[0]);
}

/* Its bytes go to `bytes`, which holds a frame. */
static status receive(struct lane *lane, struct link_header *header, union link_request *request,
                      void *bytes)
{
    status step = transfer(lane, POLLIN, header, sizeof *header);

    if (step != AMPHIBOX_SUCCESS) {
        return step;
    }
    if (_IOC_SIZE(header->request) > sizeof *request || header->size > AMPHIBOX_FRAME_SIZE) {
        return stop_for_nonsense(lane);
    }
    step = transfer(lane, POLLIN, request, _IOC_SIZE(header->request));
    return step == AMPHIBOX_SUCCESS ? transfer(lane, POLLIN, bytes, header->size) : step;
}

static status control(struct lane *lane, unsigned long request, void *argument)
{
    struct amphibox_component *component = lane->component;
    const int error = backend_control(&component->backend, request, argument);

    if (error == 0) {
        return AMPHIBOX_SUCCESS;
    }
    if (error == EBUSY && request == AMPHIBOX_IOCTL_CREATE) {
        return stop(component, AMPHIBOX_FAILED, "all %lu domains are in use",
                    AMPHIBOX_DOMAIN_COUNT);
    }
    return stop(component, AMPHIBOX_FAILED, "the back end refuses the domain of %s: %s",
                component->names[0], strerror(error));
}

static status build_through(struct lane *lane, void *page)
{
    struct link_header header = {0};
    union link_request request = {0};
    status step;

    while ((step = receive(lane, &header, &request, page)) == AMPHIBOX_SUCCESS &&
           header.request != AMPHIBOX_IOCTL_RUN) {
        if (header.request == AMPHIBOX_IOCTL_LOAD) {
            request.load = (struct amphibox_load){request.load.page, (uintptr_t)page, header.size};
        }
        if ((step = control(lane, header.request, &request)) != AMPHIBOX_SUCCESS) {
            break;
        }
    }
    return step;
}

/* The launcher asks for its first run once it has confined itself. */
status link_build(struct lane *lane)
{
    struct amphibox_component *component = lane->component;
    void *page = malloc(AMPHIBOX_FRAME_SIZE);
    const status step = page != NULL ? build_through(lane, page) : AMPHIBOX_SUCCESS;

    free(page);
    if (step == AMPHIBOX_SUCCESS &&
        (page == NULL || (lane->buffer = backend_buffer(&component->backend, 0)) == NULL)) {
        return stop(component, AMPHIBOX_FAILED, "cannot start %s: %s", component->names[0],
                    strerror(ENOMEM));
    }
    return step;
}

/* The launcher knows of one vCPU, and ends at a request that is too long for it. */
static status send_exit(struct lane *lane)
{
    struct amphibox_run exit = {.reason = lane->run.reason,
                                .first = lane->run.first,
                                .second = lane->run.second,
                                .third = lane->run.third};
    const bool has_bytes = exit.reason == AMPHIBOX_EXIT_REQUEST && exit.second <= MESSAGE_LIMIT;
    const status step = transfer(lane, POLLOUT, &exit, sizeof exit);

    return step == AMPHIBOX_SUCCESS && has_bytes
               ? transfer(lane, POLLOUT, lane->buffer, exit.second)
               : step;
}

/* Replies to earlier requests may come first. */
static status serve_in_turn(struct lane *lane)
{
    struct link_header header = {0};
    union link_request request = {0};
    status step = lane_check(lane);

    if (step == AMPHIBOX_SUCCESS) {
        step = send_exit(lane);
    }
    while (step == AMPHIBOX_SUCCESS &&
           (step = receive(lane, &header, &request, lane->buffer)) == AMPHIBOX_SUCCESS) {
        if (header.request == AMPHIBOX_IOCTL_RUN) {
            lane->run.flags |= request.run.flags & AMPHIBOX_RUN_REPLY;
            lane->run.reply_slot = request.run.reply_slot;
            lane->run.reply_length = header.size;
            break;
        }
        request.answer.vcpu = lane->run.vcpu;
        request.answer.reply.length = header.size;
        step = header.request == AMPHIBOX_IOCTL_REPLY_FROM ? control(lane, header.request, &request)
                                                           : stop_for_nonsense(lane);
    }
    return step;
}

status link_serve(struct lane *lane)
{
    pthread_mutex_t *turn = &lane->component->launcher.turn;

    pthread_mutex_lock(turn);

    const status step = serve_in_turn(lane);

    pthread_mutex_unlock(turn);
    return step;
}
