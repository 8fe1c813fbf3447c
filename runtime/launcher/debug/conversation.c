/*
 * The `debug` service. An order travels as the reply to one request and its answer as the next
 * request, so an event's handler runs on a stack of its own, which waits in between.
 */
#include <string.h>
#include <ucontext.h>

#include "launcher/debug/debug.h"

#define HANDLER_STACK_SIZE (256 << 10)

static const struct options *options;

static ucontext_t server;
static ucontext_t handler;
static bool awaits_answer;

static struct debug_event event;
static struct debug_event answer;
static size_t answer_size;
static struct debug_order order;
static size_t order_size;

void debug_start(const struct options *chosen)
{
    options = chosen;
    if (options->learn != NULL) {
        learn_start(options->learn);
    }
    if (options->gdb_port != 0) {
        gdb_start(options->gdb_port);
    }
}

struct answer debug_order(enum order_kind kind, uint32_t thread, uint64_t address, size_t size,
                          const void *bytes)
{
    order.kind = kind;
    order.thread = thread;
    order.address = address;
    order.size = size;
    order_size = ORDER_HEADER_SIZE;
    if (bytes != NULL) {
        memcpy(order.bytes, bytes, size);
        order_size += size;
    }
    awaits_answer = true;
    swapcontext(&handler, &server);
    return (struct answer){answer.result, answer_size, answer.bytes};
}

size_t debug_read(uint32_t thread, void *destination, uint64_t address, size_t size)
{
    size_t wanted = size < DEBUG_BYTES_LIMIT ? size : DEBUG_BYTES_LIMIT;
    struct answer got = debug_order(ORDER_READ, thread, address, wanted, NULL);
    size_t count = got.size < wanted ? got.size : wanted;

    memcpy(destination, got.bytes, count);
    return count;
}

static void handle_event(void)
{
    if (options->learn != NULL) {
        learn_event(&event);
    } else if (options->trace) {
        trace_event(&event);
    }
    if (options->gdb_port != 0) {
        gdb_event(&event);
    }
    memset(&order, 0, ORDER_HEADER_SIZE);
    order.kind = ORDER_GO_ON;
    order_size = ORDER_HEADER_SIZE;
}

static void begin_handler(size_t size)
{
    static _Alignas(max_align_t) char stack[HANDLER_STACK_SIZE];

    memset(&event, 0, sizeof event);
    memcpy(&event, &answer, size);
    getcontext(&handler);
    handler.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    handler.uc_link = &server;
    makecontext(&handler, handle_event, 0);
}

int64_t debug_serve(const void *message, size_t size, void *reply, size_t capacity)
{
    if (options == NULL || !options_debug(options)) {
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: it is not a debug sandbox");
    }
    bool fits = size >= EVENT_HEADER_SIZE && size <= sizeof answer && capacity >= sizeof order;

    memcpy(&answer, message, fits ? size : 0);
    if (!fits || (answer.kind == EVENT_ANSWER && !awaits_answer)) {
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: malformed request: a bad debug event");
    }
    answer_size = size - EVENT_HEADER_SIZE;
    awaits_answer = false;
    if (answer.kind != EVENT_ANSWER) {
        begin_handler(size);
    }
    swapcontext(&server, &handler);
    memcpy(reply, &order, order_size);
    return (int64_t)order_size;
}
