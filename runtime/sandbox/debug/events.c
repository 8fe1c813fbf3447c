/* The runtime's side of common/debug.h, and the counts of calls. */
#include <cpuid.h>
#include <errno.h>
#include <string.h>

#include "../hypervisor-glue/signature.h"
#include "sandbox/debug/internal.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"

bool has_gdb;
bool is_observed;
static bool is_traced;

uint64_t call_counts[FIRST_SERVICE];

/* A conversation keeps the runtime's lock, so one of each is enough. */
static struct debug_event event;
static struct debug_order order;

static bool flag_is_set(void)
{
    uint32_t flags;
    uint32_t unused;

    __cpuid(AMPHIBOX_CPUID_INTERFACE, unused, flags, unused, unused);
    return (flags & AMPHIBOX_DOMAIN_IS_DEBUG) != 0;
}

void debug_start(void)
{
    is_traced = manifest_next(RECORD_TRACE, NULL) != NULL;
    has_gdb = manifest_next(RECORD_GDB, NULL) != NULL;
    is_observed = is_traced || has_gdb;
    if (is_observed && !flag_is_set()) {
        finish(ENDING_NOT_DEBUG, 0);
    }
    if (has_gdb) {
        control_start();
    }
}

static void begin_event(enum event_kind kind, const struct thread *thread, uint32_t number,
                        int64_t result)
{
    memset(&event, 0, EVENT_HEADER_SIZE);
    event.kind = kind;
    event.process = (uint32_t)thread->process->id;
    event.thread = (uint32_t)thread->id;
    event.number = number;
    event.result = result;
}

/* Gives a negated error, or how many bytes it has put in the event. */
static int64_t obey(void)
{
    if (order.kind != ORDER_READ) {
        return has_gdb ? control_obey(&order, event.bytes) : -EPERM;
    }
    const struct thread *thread = thread_find((int)order.thread);

    if (thread == NULL || thread->process->space == NULL) {
        return -ESRCH;
    }
    return (int64_t)space_peek(thread->process->space, event.bytes, order.address, order.size);
}

/* Sends the event with `size` of its bytes. False if it is to be discarded. */
static bool converse(size_t size)
{
    for (bool is_kept = true;;) {
        int64_t length = FORWARD(FORM_DEBUG, POINTER(&event), EVENT_HEADER_SIZE + size,
                                 POINTER(&order), sizeof order);

        if (length < (int64_t)ORDER_HEADER_SIZE || order.size > DEBUG_BYTES_LIMIT) {
            finish(ENDING_IMPOSSIBLE_REPLY, FORM_DEBUG);
        }
        if (order.kind == ORDER_GO_ON) {
            return is_kept || !has_gdb;
        }
        int64_t result = order.kind == ORDER_DISCARD ? 0 : obey();

        is_kept = is_kept && order.kind != ORDER_DISCARD;
        memset(&event, 0, EVENT_HEADER_SIZE);
        event.kind = EVENT_ANSWER;
        event.result = result < 0 ? result : 0;
        size = result < 0 ? 0 : (size_t)result;
    }
}

bool event_tell(enum event_kind kind, const struct thread *thread, int64_t result)
{
    begin_event(kind, thread, 0, result);
    return converse(0);
}

bool event_tell_text(enum event_kind kind, uint32_t number, const char *text)
{
    size_t length = strnlen(text, DEBUG_BYTES_LIMIT - 1);

    begin_event(kind, current_thread(), number, 0);
    memcpy(event.bytes, text, length);
    event.bytes[length] = '\0';
    return converse(length + 1);
}

static void tell_of_call(enum event_kind kind, uint32_t number, const uint64_t *argument,
                         int64_t result)
{
    if (is_traced || (gdb_sees_current_thread() && call_may_fork(number))) {
        begin_event(kind, current_thread(), number, result);
        memcpy(event.arguments, argument, sizeof event.arguments);
        converse(0);
    }
}

void debug_call(uint32_t number, const uint64_t *argument)
{
    tell_of_call(EVENT_CALL, number, argument, 0);
}

void debug_return(uint32_t number, const uint64_t *argument, int64_t result)
{
    tell_of_call(EVENT_RETURN, number, argument, result);
    if (gdb_sees_current_thread() && (number == SYS_execve || number == SYS_execveat) &&
        result == 0) {
        control_program_started();
    }
}

void debug_denial(enum denial denial, const char *subject)
{
    if (is_traced) {
        event_tell_text(EVENT_DENIAL, denial, subject);
    }
}

void debug_use(enum path_use use, const char *path)
{
    if (is_traced) {
        event_tell_text(EVENT_USE, use, path != NULL ? path : "");
    }
}

void debug_process_end(enum ending ending, int code)
{
    if (is_traced || gdb_sees_current_thread()) {
        begin_event(EVENT_PROCESS_END, current_thread(), ending, code);
        converse(0);
    }
    if (current_process() == first_process && manifest_next(RECORD_COUNT_CALLS, NULL) != NULL) {
        FORWARD(FORM_REPORT_COUNTS, POINTER(call_counts), sizeof call_counts);
    }
}

bool debug_signal(const siginfo_t *information)
{
    if (gdb_sees_current_thread() && control_takes_signal(information->si_signo)) {
        return false;
    }
    if (!is_traced && !gdb_sees_current_thread()) {
        return true;
    }
    begin_event(EVENT_SIGNAL, current_thread(), (uint32_t)information->si_signo, 0);
    memcpy(event.bytes, information, sizeof *information);
    return converse(sizeof *information);
}
