/* Calling a function of the library in $BENCH_LIBRARY, which runs as a component. */
#include <amphibox/component.h>

#include "workload.h"

#define WARM_UP 16

static struct amphibox_component *component;
static amphibox_address successor;

static void require_success(enum amphibox_status status)
{
    if (status != AMPHIBOX_SUCCESS) {
        require(false, amphibox_error());
    }
}

static void open_component(void)
{
    const char *library = getenv("BENCH_LIBRARY");

    require(library != NULL, "finding $BENCH_LIBRARY");
    require_success(amphibox_open(library, NULL, &component));
    require_success(amphibox_symbol(component, "successor", &successor));
}

static void call(unsigned count)
{
    for (uint64_t number = 0; number < count; number++) {
        const struct amphibox_argument argument = amphibox_integer(number);
        uint64_t result = 0;

        require_success(amphibox_call_at(component, successor, &argument, 1, &result));
        require(result == number + 1, "getting the successor");
    }
}

static void close_component(unsigned count)
{
    (void)count;
    amphibox_close(component);
}

static const struct workload component_call = {
    .name = "component-call",
    .warm_up = WARM_UP,
    .prepare = open_component,
    .perform = call,
    .check = close_component,
};

const struct workload *const workloads[] = {&component_call, NULL};
