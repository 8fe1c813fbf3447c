/* What a host does with an open component. Each function holds a lane from start to end. */
#include <stdlib.h>

#include "component/host/internal.h"

#define BUFFER_ALIGNMENT 16
#define BUFFERS_LIMIT (AMPHIBOX_PAGE_COUNT * AMPHIBOX_FRAME_SIZE)
#define NAME_LIMIT 4096

#define RETURN_WITH_LANE(component, use)                                                           \
    do {                                                                                           \
        struct lane *lane = NULL;                                                                  \
        status outcome = lane_take(component, &lane);                                              \
                                                                                                   \
        if (outcome == AMPHIBOX_SUCCESS) {                                                         \
            outcome = (use);                                                                       \
            lane_return(lane);                                                                     \
        }                                                                                          \
        return outcome;                                                                            \
    } while (false)

static status ask_server(struct lane *lane, enum server_function function, uint64_t word,
                         uint64_t *result)
{
    return order_call(lane, function, &word, 1, result);
}

static status allocate(struct lane *lane, size_t size, amphibox_address *allocated)
{
    const status step = ask_server(lane, SERVER_ALLOCATE, size, allocated);

    if (step == AMPHIBOX_SUCCESS && *allocated == 0) {
        return refuse(AMPHIBOX_NO_MEMORY, "%s cannot allocate %zu bytes", lane->component->names[0],
                      size);
    }
    return step;
}

static bool is_buffer(const struct amphibox_argument *argument)
{
    return argument->source != NULL || argument->destination != NULL;
}

/* The buffers share one block. Their words are offsets into it at first. */
static status call_with_buffers(struct lane *lane, uint64_t function,
                                const struct amphibox_argument *arguments, uint64_t *words,
                                size_t count, size_t size, uint64_t *result)
{
    amphibox_address block = 0;
    status step = allocate(lane, size, &block);

    for (size_t index = 0; step == AMPHIBOX_SUCCESS && index < count; index++) {
        words[index] += is_buffer(&arguments[index]) ? block : 0;
        if (arguments[index].source != NULL) {
            step = order_store(lane, words[index], arguments[index].source, arguments[index].value);
        }
    }
    if (step == AMPHIBOX_SUCCESS) {
        step = order_call(lane, function, words, count, result);
    }
    for (size_t index = 0; step == AMPHIBOX_SUCCESS && index < count; index++) {
        if (arguments[index].destination != NULL) {
            step = order_fetch(lane, words[index], arguments[index].destination,
                               arguments[index].value);
        }
    }
    if (block == 0 || lane->component->failure != AMPHIBOX_SUCCESS) {
        return step != AMPHIBOX_SUCCESS ? step : recall_failure(lane->component);
    }
    const status freeing = ask_server(lane, SERVER_FREE, block, &block);

    return freeing != AMPHIBOX_SUCCESS ? freeing : step;
}

static status call(struct lane *lane, uint64_t function, const struct amphibox_argument *arguments,
                   size_t count, uint64_t *result)
{
    uint64_t words[AMPHIBOX_ARGUMENT_LIMIT];
    uint64_t unwanted;
    size_t size = 0;

    if (count > AMPHIBOX_ARGUMENT_LIMIT || (count > 0 && arguments == NULL)) {
        return refuse(AMPHIBOX_INVALID, "a call needs an array of at most %d arguments",
                      AMPHIBOX_ARGUMENT_LIMIT);
    }
    for (size_t index = 0; index < count; index++) {
        words[index] = is_buffer(&arguments[index]) ? size : arguments[index].value;
        if (is_buffer(&arguments[index])) {
            if (arguments[index].value > BUFFERS_LIMIT) {
                return refuse(AMPHIBOX_INVALID, "argument %zu is larger than any component", index);
            }
            size += (arguments[index].value / BUFFER_ALIGNMENT + 1) * BUFFER_ALIGNMENT;
        }
    }
    result = result != NULL ? result : &unwanted;
    return size == 0 ? order_call(lane, function, words, count, result)
                     : call_with_buffers(lane, function, arguments, words, count, size, result);
}

static void remember(struct amphibox_component *component, const char *name,
                     amphibox_address address)
{
    struct symbol *symbol = malloc(sizeof *symbol + strlen(name) + 1);

    if (symbol != NULL) {
        symbol->address = address;
        memcpy(symbol->name, name, strlen(name) + 1);
        pthread_mutex_lock(&component->lock);
        symbol->next = component->symbols;
        component->symbols = symbol;
        pthread_mutex_unlock(&component->lock);
    }
}

static status find(struct lane *lane, const char *name, amphibox_address *found)
{
    struct amphibox_component *component = lane->component;

    if (name == NULL || found == NULL) {
        return refuse(AMPHIBOX_INVALID, "a symbol needs a name, and a place for its address");
    }
    for (const struct symbol *symbol = component->symbols; symbol != NULL; symbol = symbol->next) {
        if (strcmp(symbol->name, name) == 0) {
            *found = symbol->address;
            return AMPHIBOX_SUCCESS;
        }
    }
    const struct amphibox_argument text = amphibox_text(name);

    if (text.value > NAME_LIMIT) {
        return refuse(AMPHIBOX_INVALID, "a symbol's name has at most %d bytes", NAME_LIMIT - 1);
    }
    const status step = call(lane, SERVER_FIND, &text, 1, found);

    if (step != AMPHIBOX_SUCCESS) {
        return step;
    }
    if (*found < SERVER_FUNCTION_LIMIT) {
        return refuse(AMPHIBOX_NO_SYMBOL, "%s has no symbol %s", component->names[0], name);
    }
    remember(component, name, *found);
    return AMPHIBOX_SUCCESS;
}

static status call_named(struct lane *lane, const char *name,
                         const struct amphibox_argument *arguments, size_t count, uint64_t *result)
{
    amphibox_address function = 0;
    const status step = find(lane, name, &function);

    return step == AMPHIBOX_SUCCESS ? call(lane, function, arguments, count, result) : step;
}

static status enrol(struct lane *lane, amphibox_callback *function, void *context,
                    amphibox_address *pointer)
{
    struct amphibox_component *component = lane->component;

    pthread_mutex_lock(&component->lock);

    const unsigned number = component->callback_count;

    if (number < CALLBACK_LIMIT) {
        component->callbacks[number].function = function;
        component->callbacks[number].context = context;
        component->callback_count++;
    }
    pthread_mutex_unlock(&component->lock);
    if (number == CALLBACK_LIMIT) {
        return refuse(AMPHIBOX_INVALID, "a component has at most %d callbacks", CALLBACK_LIMIT);
    }
    return ask_server(lane, SERVER_CALLBACK, number, pointer);
}

static status refuse_null(const char *what)
{
    return refuse(AMPHIBOX_INVALID, "%s is null", what);
}

status amphibox_symbol(struct amphibox_component *component, const char *name,
                       amphibox_address *found)
{
    RETURN_WITH_LANE(component, find(lane, name, found));
}

status amphibox_call(struct amphibox_component *component, const char *name,
                     const struct amphibox_argument *arguments, size_t count, uint64_t *result)
{
    RETURN_WITH_LANE(component, call_named(lane, name, arguments, count, result));
}

status amphibox_call_at(struct amphibox_component *component, amphibox_address function,
                        const struct amphibox_argument *arguments, size_t count, uint64_t *result)
{
    if (function < SERVER_FUNCTION_LIMIT) {
        return refuse(AMPHIBOX_BAD_ADDRESS, "no function lies at %#lx", function);
    }
    RETURN_WITH_LANE(component, call(lane, function, arguments, count, result));
}

status amphibox_allocate(struct amphibox_component *component, size_t size,
                         amphibox_address *allocated)
{
    if (allocated == NULL) {
        return refuse_null("the place for the address");
    }
    RETURN_WITH_LANE(component, allocate(lane, size, allocated));
}

status amphibox_free(struct amphibox_component *component, amphibox_address address)
{
    RETURN_WITH_LANE(component, ask_server(lane, SERVER_FREE, address, &address));
}

status amphibox_read(struct amphibox_component *component, amphibox_address address, void *bytes,
                     size_t size)
{
    if (bytes == NULL && size > 0) {
        return refuse_null("the buffer");
    }
    RETURN_WITH_LANE(component, order_fetch(lane, address, bytes, size));
}

status amphibox_write(struct amphibox_component *component, amphibox_address address,
                      const void *bytes, size_t size)
{
    if (bytes == NULL && size > 0) {
        return refuse_null("the buffer");
    }
    RETURN_WITH_LANE(component, order_store(lane, address, bytes, size));
}

status amphibox_register(struct amphibox_component *component, amphibox_callback *callback,
                         void *context, amphibox_address *pointer)
{
    if (callback == NULL || pointer == NULL) {
        return refuse_null("the callback, or the place for its pointer,");
    }
    RETURN_WITH_LANE(component, enrol(lane, callback, context, pointer));
}
