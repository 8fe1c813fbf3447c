/* The orders of spec/Syscalls/Orders.v. The extracted marshaler makes each, and judges its outcome.
 */
#include <errno.h>

#include "component/host/internal.h"

_Static_assert(AMPHIBOX_ARGUMENT_LIMIT == ORDER_WORD_LIMIT &&
                   AMPHIBOX_CALLBACK_ARGUMENTS == OUTCOME_WORDS &&
                   AMPHIBOX_CALLBACK_LIMIT == CALLBACK_LIMIT &&
                   AMPHIBOX_THREAD_LIMIT == AMPHIBOX_VCPU_COUNT,
               "the public header says the same");
_Static_assert(sizeof(struct order_header) + PAYLOAD_LIMIT + KEPT_LIMIT <= AMPHIBOX_BUFFER_SIZE,
               "the marshaler's arrays lie in the call buffer");

#define RETURNED 0

/* No order has a structure, a string or a descriptor. */
static const uint64_t no_fields[FIELD_LIMIT][FIELD_COLUMNS];
static const uint64_t no_rights[HANDLE_LIMIT];

uint64_t marshal_fetch(struct marshal_frame *frame, void *to, uint64_t size, uint64_t address)
{
    (void)frame;
    if (size > 0) {
        memcpy(to, (const void *)address, size);
    }
    return 0;
}

uint64_t marshal_deliver(struct marshal_frame *frame, const void *from, uint64_t size,
                         uint64_t address)
{
    (void)frame;
    memcpy((void *)address, from, size);
    return 0;
}

uint64_t marshal_measure(struct marshal_frame *frame, uint64_t address)
{
    (void)frame;
    return strnlen((const char *)address, TEXT_LIMIT) + 1;
}

static status stop_for_lie(struct lane *lane)
{
    return stop(lane->component, AMPHIBOX_FAILED, "%s gave an impossible answer",
                lane->component->names[0]);
}

/*
 * The lane's part of the call buffer changes only while its own vCPU runs, so the marshaler can
 * work in it. `result` is the order's, or a negated error.
 */
static status give(struct lane *lane, enum order_name name, const uint64_t words[ARGUMENT_COUNT],
                   int64_t *result)
{
    struct order_header *order = (struct order_header *)lane->buffer;
    const struct outcome_header *outcome = (const struct outcome_header *)lane->buffer;
    struct marshal_frame frame = {
        .arguments = orders[name].arguments,
        .fields = no_fields,
        .returns = orders[name].returns,
        .rights = no_rights,
        .request = (uint8_t *)(order + 1),
        .reply = (uint8_t *)(outcome + 1),
        .kept = lane->buffer + AMPHIBOX_BUFFER_SIZE - KEPT_LIMIT,
    };

    memcpy(frame.words, words, sizeof frame.words);
    if (marshal_request(&frame) != MARSHAL_OK) {
        return refuse(AMPHIBOX_INVALID, "the marshaler refuses the order");
    }
    order->sequence = ++lane->sequence;
    order->name = name;
    order->size = frame.input_places[ARGUMENT_COUNT];
    order->capacity = frame.output_places[ARGUMENT_COUNT];
    memcpy(order->values, frame.values, sizeof order->values);
    lane->run.flags |= AMPHIBOX_RUN_REPLY;
    lane->run.reply_slot = LANE_SLOT(lane->run.vcpu);
    lane->run.reply_length = sizeof *order + order->size;

    const status ran = vcpu_run(lane);

    if (ran != AMPHIBOX_SUCCESS) {
        return ran;
    }
    frame.received = lane->run.second - sizeof *outcome;
    *result = outcome->result;
    if (lane->run.second < sizeof *outcome ||
        frame.received > frame.output_places[ARGUMENT_COUNT] ||
        accept_reply(&frame, lane->sequence, outcome->answers, (uint64_t)*result, 0) !=
            MARSHAL_OK) {
        return stop_for_lie(lane);
    }
    return AMPHIBOX_SUCCESS;
}

/* Its time is not the component's. What it asks of the component is, and has what time is left. */
static status call_back(struct lane *lane, uint64_t number, const uint64_t *words, uint64_t *value)
{
    struct amphibox_component *component = lane->component;

    pthread_mutex_lock(&component->lock);

    amphibox_callback *function = component->callbacks[number].function;
    void *context = component->callbacks[number].context;

    pthread_mutex_unlock(&component->lock);
    if (function == NULL) {
        return stop(component, AMPHIBOX_CRASHED, "%s called a callback that was not registered",
                    component->names[0]);
    }
    if (lane->depth > AMPHIBOX_NESTING_LIMIT) {
        return stop(component, AMPHIBOX_CRASHED, "%s nested its callbacks more than %d deep",
                    component->names[0], AMPHIBOX_NESTING_LIMIT);
    }
    lane_pause(lane);
    *value = function(component, context, words);
    lane_resume(lane);
    return lane_check(lane);
}

status order_call(struct lane *lane, uint64_t function, const uint64_t *words, size_t count,
                  uint64_t *result)
{
    uint64_t outcome[OUTCOME_WORDS] = {0};
    const uint64_t call[ARGUMENT_COUNT] = {function, (uintptr_t)words, count * sizeof *words,
                                           (uintptr_t)outcome};
    uint64_t resumption[ARGUMENT_COUNT] = {0, (uintptr_t)outcome};
    int64_t event = RETURNED;
    status step = give(lane, ORDER_CALL, call, &event);

    if (step == AMPHIBOX_SUCCESS && event == -EDEADLK && lane->depth > 1) {
        return refuse(AMPHIBOX_INVALID,
                      "this callback comes from a thread of the library's own, so it can only "
                      "read and write the component's memory");
    }
    while (step == AMPHIBOX_SUCCESS && event > RETURNED) {
        step = call_back(lane, (uint64_t)event - 1, outcome, &resumption[0]);
        if (step == AMPHIBOX_SUCCESS) {
            step = give(lane, ORDER_RESUME, resumption, &event);
        }
    }
    if (step == AMPHIBOX_SUCCESS && event != RETURNED) {
        return stop_for_lie(lane);
    }
    *result = outcome[0];
    return step;
}

static status move(struct lane *lane, enum order_name name, amphibox_address address,
                   uintptr_t bytes, size_t size)
{
    status step = AMPHIBOX_SUCCESS;

    for (size_t done = 0; step == AMPHIBOX_SUCCESS && done < size; done += PIECE_LIMIT) {
        const size_t piece = size - done < PIECE_LIMIT ? size - done : PIECE_LIMIT;
        const uint64_t words[ARGUMENT_COUNT] = {address + done, bytes + done, piece};
        int64_t result = 0;

        step = give(lane, name, words, &result);
        if (step != AMPHIBOX_SUCCESS) {
            return step;
        }
        if (result < 0) {
            return refuse(AMPHIBOX_BAD_ADDRESS, "%s has no %zu %s bytes at %#lx",
                          lane->component->names[0], size,
                          name == ORDER_STORE ? "writable" : "readable", address);
        }
        step =
            name == ORDER_FETCH && (size_t)result != piece ? stop_for_lie(lane) : lane_check(lane);
    }
    return step;
}

status order_store(struct lane *lane, amphibox_address address, const void *bytes, size_t size)
{
    return move(lane, ORDER_STORE, address, (uintptr_t)bytes, size);
}

status order_fetch(struct lane *lane, amphibox_address address, void *bytes, size_t size)
{
    return move(lane, ORDER_FETCH, address, (uintptr_t)bytes, size);
}
