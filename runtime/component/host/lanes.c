/* Which of the host's threads runs which vCPU, and for how long. */
#include <errno.h>
#include <time.h>

#include "component/host/internal.h"

static unsigned fork_count;

uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000 * MILLISECOND + (uint64_t)time.tv_nsec;
}

static void count_fork(void)
{
    fork_count++;
}

static void register_counting(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

void lanes_watch_forks(struct amphibox_component *component)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, register_counting);
    component->fork_count = fork_count;
}

bool is_inherited(const struct amphibox_component *component)
{
    return component->fork_count != fork_count;
}

struct lane *lane_held(struct amphibox_component *component)
{
    for (unsigned number = 0; component->busy_count > 0 && number < component->lane_count;
         number++) {
        struct lane *lane = &component->lanes[number];

        if (lane->depth > 0 && pthread_equal(lane->user, pthread_self())) {
            return lane;
        }
    }
    return NULL;
}

/* By choice the one that this thread had last, and else one that none has had. There is one. */
static struct lane *choose_free(struct amphibox_component *component)
{
    struct lane *chosen = NULL;

    for (struct lane *lane = component->lanes; lane < component->lanes + component->lane_count;
         lane++) {
        if (lane->depth == 0 && pthread_equal(lane->user, pthread_self())) {
            return lane;
        }
        if (lane->depth == 0 && (chosen == NULL || (chosen->user != 0 && lane->user == 0))) {
            chosen = lane;
        }
    }
    return chosen;
}

/*
 * With the lock. Null if the component has stopped, or has been reset meanwhile, which makes the
 * caller's addresses void. None waits for a reset that evicts, as a callback may be waiting for it.
 */
static struct lane *await_free(struct amphibox_component *component)
{
    const uint64_t instance = component->instance;

    while (component->failure == AMPHIBOX_SUCCESS && component->instance == instance &&
           (component->is_resetting || component->busy_count == component->lane_count)) {
        pthread_cond_wait(&component->changed, &component->lock);
    }
    if (component->failure != AMPHIBOX_SUCCESS || component->instance != instance) {
        return NULL;
    }
    component->busy_count++;
    return choose_free(component);
}

static void let_go(struct lane *lane)
{
    struct amphibox_component *component = lane->component;

    pthread_mutex_lock(&component->lock);
    if (--lane->depth == 0) {
        if (--component->busy_count == 0 && component->failure != AMPHIBOX_SUCCESS) {
            component_dismantle(component);
        }
        pthread_cond_broadcast(&component->changed);
    }
    pthread_mutex_unlock(&component->lock);
}

static status prepare(struct lane *lane)
{
    struct amphibox_component *component = lane->component;
    int error;

    lane->deadline = component->time_limit != 0 ? now() + component->time_limit : NO_DEADLINE;
    if (lane->buffer == NULL) {
        lane->buffer = backend_buffer(&component->backend, lane->run.vcpu);
    }
    error = lane->buffer != NULL ? backend_attach(&component->backend, lane->run.vcpu) : errno;
    if (error != 0) {
        let_go(lane);
        return refuse(AMPHIBOX_NO_MEMORY, "cannot run the component in this thread: %s",
                      strerror(error));
    }
    return AMPHIBOX_SUCCESS;
}

status lane_take(struct amphibox_component *component, struct lane **taken)
{
    if (component == NULL || is_inherited(component)) {
        return refuse(AMPHIBOX_INVALID, "%s",
                      component == NULL ? "the component is null"
                                        : "a component stays with the process that opened it");
    }
    pthread_mutex_lock(&component->lock);

    struct lane *lane = lane_held(component);

    if (lane == NULL) {
        lane = await_free(component);
    }
    const status failure = component->failure;

    if (failure != AMPHIBOX_SUCCESS) {
        refuse(failure, "%s", component->cause);
        pthread_mutex_unlock(&component->lock);
        return failure;
    }
    if (lane == NULL) {
        pthread_mutex_unlock(&component->lock);
        return refuse(AMPHIBOX_WAS_RESET, "%s was reset during the call", component->names[0]);
    }
    lane->user = pthread_self();
    lane->depth++;
    pthread_mutex_unlock(&component->lock);
    *taken = lane;
    if (lane->depth == 1) {
        return prepare(lane);
    }
    lane_resume(lane);
    return AMPHIBOX_SUCCESS;
}

void lane_return(struct lane *lane)
{
    if (lane->depth == 1) {
        backend_detach(&lane->component->backend, lane->run.vcpu);
    } else {
        lane_pause(lane);
    }
    let_go(lane);
}

void lane_pause(struct lane *lane)
{
    if (lane->deadline != NO_DEADLINE) {
        lane->paused_at = now();
    }
}

void lane_resume(struct lane *lane)
{
    if (lane->deadline != NO_DEADLINE) {
        lane->deadline += now() - lane->paused_at;
    }
}

status lane_check(struct lane *lane)
{
    struct amphibox_component *component = lane->component;

    if (component->failure != AMPHIBOX_SUCCESS) {
        return recall_failure(component);
    }
    if (lane->deadline != NO_DEADLINE && now() >= lane->deadline) {
        return stop(component, AMPHIBOX_TIMED_OUT, "%s ran past its time limit of %lu ms",
                    component->names[0], component->time_limit / MILLISECOND);
    }
    return AMPHIBOX_SUCCESS;
}
