/* How a component starts, starts again and ends. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "component/host/internal.h"

/* Hashing and loading the libraries come on top of the time limit. */
#define START_ALLOWANCE (120000 * MILLISECOND)
#define EXIT_ALLOWANCE (10000 * MILLISECOND)

void component_dismantle(struct amphibox_component *component)
{
    launcher_end(&component->launcher);
    backend_close(&component->backend);
}

static void forget(struct amphibox_component *component)
{
    for (struct symbol *symbol; (symbol = component->symbols) != NULL;) {
        component->symbols = symbol->next;
        free(symbol);
    }
    memset(component->callbacks, 0, sizeof component->callbacks);
    component->callback_count = 0;
}

/* A lane's first outcome says only that it is ready. All use the first one's buffer until then. */
static status await_lane(struct lane *lane)
{
    const struct backend *backend = &lane->component->backend;
    const int error = backend_attach(backend, lane->run.vcpu);

    if (error != 0) {
        return stop(lane->component, AMPHIBOX_FAILED, "cannot create a timer: %s", strerror(error));
    }
    lane->buffer = lane->component->lanes[0].buffer;

    const status step = vcpu_run(lane);

    backend_detach(backend, lane->run.vcpu);
    if (lane->run.vcpu != 0) {
        lane->buffer = NULL;
    }
    return step;
}

static status load(struct lane *lane, uint64_t index)
{
    char complaint[SERVER_COMPLAINT_SIZE + 1] = "";
    amphibox_address place = 0;
    const status step = order_call(lane, SERVER_LOAD, &index, 1, &place);

    if (step != AMPHIBOX_SUCCESS || place == 0) {
        return step;
    }
    order_fetch(lane, place, complaint, SERVER_COMPLAINT_SIZE);
    return stop(lane->component, AMPHIBOX_BAD_LIBRARY, "cannot load %s: %s",
                lane->component->names[index], complaint);
}

static status load_all(struct lane *lane)
{
    struct amphibox_component *component = lane->component;
    const int error = backend_attach(&component->backend, lane->run.vcpu);
    status step = AMPHIBOX_SUCCESS;

    if (error != 0) {
        return stop(component, AMPHIBOX_FAILED, "cannot create a timer: %s", strerror(error));
    }
    for (uint64_t index = 0; step == AMPHIBOX_SUCCESS && component->names[index] != NULL; index++) {
        step = load(lane, index);
    }
    backend_detach(&component->backend, lane->run.vcpu);
    return step;
}

/* No other thread has a lane. */
static status build(struct amphibox_component *component)
{
    const uint64_t deadline =
        component->time_limit != 0 ? now() + START_ALLOWANCE + component->time_limit : NO_DEADLINE;
    char complaint[COMPLAINT_SIZE];

    for (unsigned number = 0; number < component->lane_count; number++) {
        component->lanes[number] = (struct lane){
            .component = component,
            .run = {.vcpu = number, .flags = AMPHIBOX_RUN_ONCE},
            .deadline = deadline,
        };
    }
    if (!backend_open(&component->backend, component->uses_kvm, complaint)) {
        return stop(component, AMPHIBOX_NO_BACKEND, "%s%s", complaint,
                    component->uses_kvm ? ""
                                        : " (Without the hypervisor, set AMPHIBOX_BACKEND=kvm, or "
                                          "run this program under `amphibox os`.)");
    }
    status step = launcher_start(component);

    if (step == AMPHIBOX_SUCCESS) {
        step = link_build(&component->lanes[0]);
    }
    for (unsigned number = 0; step == AMPHIBOX_SUCCESS && number < component->lane_count;
         number++) {
        step = await_lane(&component->lanes[number]);
    }
    return step == AMPHIBOX_SUCCESS ? load_all(&component->lanes[0]) : step;
}

static status start(struct amphibox_component *component)
{
    const status step = build(component);

    if (step != AMPHIBOX_SUCCESS) {
        component_dismantle(component);
    }
    return step;
}

static void discard(struct amphibox_component *component)
{
    forget(component);
    command_free(component);
    free(component);
}

status amphibox_open(const char *library, const struct amphibox_options *options,
                     struct amphibox_component **opened)
{
    if (library == NULL || opened == NULL) {
        return refuse(AMPHIBOX_INVALID, "the library, or the place for the component, is null");
    }
    struct amphibox_component *component = malloc(sizeof *component);

    *opened = NULL;
    if (component == NULL) {
        return refuse(AMPHIBOX_NO_MEMORY, "%s", strerror(errno));
    }
    *component = (struct amphibox_component){
        .folder = -1,
        .backend.device = -1,
        .launcher = {-1, -1, -1, PTHREAD_MUTEX_INITIALIZER},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    lanes_watch_forks(component);

    status step = command_build(component, library, options != NULL ? options : &AMPHIBOX_OPTIONS);

    if (step == AMPHIBOX_SUCCESS && (step = start(component)) == AMPHIBOX_SUCCESS) {
        *opened = component;
    } else {
        discard(component);
    }
    return step;
}

/* With the lock. */
static void evict_callers(struct amphibox_component *component)
{
    while (component->is_resetting) {
        pthread_cond_wait(&component->changed, &component->lock);
    }
    component->is_resetting = true;
    pthread_mutex_unlock(&component->lock);
    stop(component, AMPHIBOX_WAS_RESET, "%s was reset during the call", component->names[0]);
    pthread_mutex_lock(&component->lock);
    while (component->busy_count > 0) {
        pthread_cond_wait(&component->changed, &component->lock);
    }
}

status amphibox_reset(struct amphibox_component *component)
{
    if (component == NULL || is_inherited(component)) {
        return refuse(AMPHIBOX_INVALID, "the component is null, or another process's");
    }
    pthread_mutex_lock(&component->lock);
    if (lane_held(component) != NULL) {
        pthread_mutex_unlock(&component->lock);
        return refuse(AMPHIBOX_INVALID, "a callback cannot reset its own component");
    }
    evict_callers(component);
    component_dismantle(component);
    forget(component);
    component->instance++;
    component->failure = AMPHIBOX_SUCCESS;
    pthread_mutex_unlock(&component->lock);

    const status step = start(component);

    pthread_mutex_lock(&component->lock);
    component->is_resetting = false;
    pthread_cond_broadcast(&component->changed);
    pthread_mutex_unlock(&component->lock);
    return step;
}

/* Its buffered output is written. The host's callbacks may be gone by now, so none is called. */
static void let_exit(struct amphibox_component *component)
{
    char former[CAUSE_SIZE];
    struct lane *lane = NULL;
    uint64_t unused = 0;

    memcpy(former, amphibox_error(), sizeof former);
    forget(component);
    if (lane_take(component, &lane) == AMPHIBOX_SUCCESS) {
        lane->deadline = now() + EXIT_ALLOWANCE;
        order_call(lane, SERVER_EXIT, &unused, 0, &unused);
        lane_return(lane);
    }
    refuse(AMPHIBOX_SUCCESS, "%s", former);
}

void amphibox_close(struct amphibox_component *component)
{
    if (component == NULL) {
        return;
    }
    if (is_inherited(component)) {
        close(component->launcher.process);
        component->launcher.process = -1;
        component->backend.kvm = NULL; /* its frames were not inherited */
    } else if (component->may_write && component->failure == AMPHIBOX_SUCCESS) {
        let_exit(component);
    }
    component_dismantle(component);
    discard(component);
}
