/* Runs a lane's vCPU, and serves the exits that concern the other vCPUs or the component's end. */
#include <errno.h>
#include <time.h>

#include "common/protocol.h"
#include "component/host/internal.h"
#include "driver/amphibox_hints.h"

/* The launcher's events reach no idle vCPU, so that looks for them, less and less often. */
#define LEAST_PATIENCE (MILLISECOND / 8)
#define MOST_PATIENCE (16 * MILLISECOND)

/* The runtime takes an early return for a wake-up that came for no reason. */
static void rest(struct lane *lane, uint64_t nanoseconds)
{
    struct amphibox_component *component = lane->component;
    const uint64_t until = now() + (nanoseconds < lane->patience ? nanoseconds : lane->patience);
    const struct timespec limit = {(time_t)(until / (1000 * MILLISECOND)),
                                   (long)(until % (1000 * MILLISECOND))};
    int error = 0;

    lane->patience *= lane->patience < MOST_PATIENCE ? 2 : 1;
    pthread_mutex_lock(&component->lock);
    while (!lane->is_woken && component->failure == AMPHIBOX_SUCCESS && error == 0) {
        error =
            pthread_cond_clockwait(&component->changed, &component->lock, CLOCK_MONOTONIC, &limit);
    }
    lane->is_woken = false;
    pthread_mutex_unlock(&component->lock);
}

static void wake(struct amphibox_component *component, uint64_t set)
{
    pthread_mutex_lock(&component->lock);
    for (unsigned number = 0; number < component->lane_count; number++) {
        component->lanes[number].is_woken |= (set & VCPU_BIT(number)) != 0;
    }
    pthread_cond_broadcast(&component->changed);
    pthread_mutex_unlock(&component->lock);
}

static status stop_for_signal(struct amphibox_component *component, int number)
{
    const char *name = sigabbrev_np(number);

    if (number == SIGABRT) {
        return stop(component, AMPHIBOX_ABORTED, "%s aborted (SIGABRT)", component->names[0]);
    }
    return stop(component, AMPHIBOX_CRASHED, "%s crashed: %s (SIG%s)", component->names[0],
                name != NULL ? sigdescr_np(number) : "Real-time signal",
                name != NULL ? name : "RT");
}

/* The launcher knows the words for any other ending. */
static status serve_ending(struct lane *lane, uint64_t ending, int code)
{
    struct amphibox_component *component = lane->component;
    const char *library = component->names[0];

    switch (ending) {
    case ENDING_EXIT:
        return stop(component, AMPHIBOX_EXITED, "%s exited with status %d", library, code);
    case ENDING_SIGNAL:
        return stop_for_signal(component, code);
    case ENDING_PRIVILEGED:
        return stop(component, AMPHIBOX_PRIVILEGED, "%s executed a privileged instruction",
                    library);
    case ENDING_OUT_OF_MEMORY:
        return stop(component, AMPHIBOX_MEMORY_LIMIT, "%s needs more than its memory limit",
                    library);
    default:
        return link_serve(lane);
    }
}

static status serve_yield(struct lane *lane)
{
    const struct amphibox_run *run = &lane->run;

    switch (run->first) {
    case AMPHIBOX_HINT_WAKE:
        wake(lane->component, run->second);
        return AMPHIBOX_SUCCESS;
    case AMPHIBOX_HINT_SLEEP:
        rest(lane, MOST_PATIENCE);
        return AMPHIBOX_SUCCESS;
    case AMPHIBOX_HINT_IDLE:
        rest(lane, run->second);
        return AMPHIBOX_SUCCESS;
    case AMPHIBOX_YIELD_FINISHED:
        return serve_ending(lane, run->second >> ENDING_SHIFT,
                            (int)(run->second & ENDING_CODE_MASK));
    case AMPHIBOX_YIELD_NEED_FRAME:
        return run->third == EDQUOT ? serve_ending(lane, ENDING_OUT_OF_MEMORY, 0)
                                    : link_serve(lane);
    default:
        return link_serve(lane);
    }
}

status vcpu_run(struct lane *lane)
{
    struct amphibox_component *component = lane->component;
    struct amphibox_run *run = &lane->run;
    status result = AMPHIBOX_SUCCESS;

    lane->patience = LEAST_PATIENCE;
    while (result == AMPHIBOX_SUCCESS) {
        const int error = backend_control(&component->backend, AMPHIBOX_IOCTL_RUN, run);

        if (error == 0 && run->reason == AMPHIBOX_EXIT_REQUEST) {
            if (run->first == LANE_SLOT(run->vcpu)) {
                return AMPHIBOX_SUCCESS;
            }
            result = link_serve(lane);
        } else if (error == 0) {
            result = serve_yield(lane);
        } else if (error != EINTR) {
            result = stop(component, AMPHIBOX_FAILED, "cannot run %s: %s", component->names[0],
                          strerror(error));
        }
        if (result == AMPHIBOX_SUCCESS) {
            result = lane_check(lane);
        }
    }
    return result;
}
