/* The rows of spec/Syscalls/Rows/Services.v, which the launcher answers itself. */
#include <errno.h>

#include "launcher/broker/broker.h"
#include "launcher/serve.h"

int64_t service_perform(enum form_name form, const uint64_t *words)
{
    switch (form) {
    case FORM_REPORT_DENIAL:
        report_denial(words[0], (const char *)words[1]);
        return 0;
    case FORM_REPORT_MEMORY_LIMIT:
        report("a process was killed: the sandbox needs more than --memory");
        return 0;
    case FORM_WATCH_SIGNALS:
        signals_watch(words[0], words[1]);
        return 0;
    case FORM_COLLECT_SIGNALS:
        return 0;
    case FORM_SUSPEND:
        signals_suspend();
        return 0;
    case FORM_READ_TRUSTED:
        return supply_read(words[0], (void *)words[1], words[2], (int64_t)words[3]);
    case FORM_READ_START:
        return attest_read_start(words[0], (void *)words[1], words[2]);
    case FORM_REPORT_EVIDENCE:
        return attest_accept_evidence((const void *)words[0], words[1]);
    case FORM_START_HOST_PROCESS:
        return broker_start_process(words[0]);
    case FORM_TAKE_HOST_PIPE:
        return broker_take_pipe(words[0]);
    case FORM_DEBUG:
        return debug_serve((const void *)words[0], words[1], (void *)words[2], words[3]);
    case FORM_REPORT_COUNTS:
        return stats_accept_counts((const void *)words[0], words[1]);
    case FORM_AWAIT_EVENTS:
        return events_await((struct pollfd *)words[0], words[1], words[2]);
    case FORM_INTERRUPT_CALL:
        worker_interrupt(words[0]);
        return 0;
    default:
        return -ENOSYS;
    }
}
