/* Handlers run inside. The launcher only measures what they need, and says why one has failed. */
#include "common/handlers.h"

#include <string.h>

#include "common/rules.h"
#include "launcher/launcher.h"

void handlers_trust(const struct options *options)
{
    for (const char *target = NULL; (target = image_next_record(RECORD_ROUTE_TARGET, target));) {
        const char *library = text_after(target, "handler:");

        if (library != NULL && !libraries_add_loaded(options, library)) {
            fail(STATUS_OWN_FAILURE,
                 "the handler %s is not an x86-64 shared object; build it with -shared -fPIC",
                 library);
        }
    }
}

void handlers_check(void)
{
    const char *libraries[HANDLER_LIMIT];

    if (handlers_list(libraries) > HANDLER_LIMIT) {
        fail(STATUS_OWN_FAILURE, "the routes name more than %d handlers", HANDLER_LIMIT);
    }
}

static const char *failure_text(unsigned cause)
{
    switch (cause) {
    case HANDLER_NOT_LOADED:
        return "cannot be loaded: a symbol or a library that it needs is missing";
    case HANDLER_WITHOUT_TABLE:
        return "lacks the symbol amphibox_handler";
    case HANDLER_WRONG_TABLE:
        return "has a symbol amphibox_handler that is not the table of <amphibox/handler.h>";
    case HANDLER_NOT_STARTED:
        return "cannot be started, as it needs glibc's loader";
    case HANDLER_EXITED:
        return "has called exit, or its process could not load the C library";
    case HANDLER_OUT_OF_MEMORY:
        return "was killed: the sandbox needs more than --memory";
    case HANDLER_IMPOSSIBLE_RESULT:
        return "gave a result that is neither possible for the call nor a negated error number";
    case HANDLER_STUCK:
        return "was still busy long after the program had ended";
    default:
        return "has failed";
    }
}

void handlers_report_ending(uint64_t ending, unsigned code)
{
    const char *libraries[HANDLER_LIMIT];
    unsigned number = code / HANDLER_CAUSE_COUNT;
    unsigned cause = code % HANDLER_CAUSE_COUNT;
    const char *library = number < handlers_list(libraries) ? libraries[number] : "?";

    if (ending == ENDING_HANDLER_KILLED) {
        fail(STATUS_OWN_FAILURE, "the sandbox stopped: the handler %s was killed by SIG%s", library,
             cause != 0 ? sigabbrev_np((int)cause) : "RT");
    }
    fail(STATUS_OWN_FAILURE, "the sandbox stopped: the handler %s %s", library,
         failure_text(cause));
}
