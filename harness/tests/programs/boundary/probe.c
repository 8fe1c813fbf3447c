/* Linked into the real runtime, it lets a program send any form across, on handles of its own. */
#include "probe.h"

#include <errno.h>

#include "common/rules.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"

int64_t __wrap_call_getpriority(const uint64_t *argument);

int64_t __wrap_call_getpriority(const uint64_t *argument)
{
    enum form_name name = (enum form_name)argument[0];
    uint64_t words[ARGUMENT_COUNT + 1];

    if (user_read(words, argument[1], sizeof words) != 0) {
        return -EFAULT;
    }
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        if (forms[name].arguments[index][COLUMN_KIND] == KIND_DESCRIPTOR) {
            /* It does nothing for a standard stream, which a descriptor names. */
            route_open(words[index], RULE_STREAM, rules_ask(0, stream_names[0]));
        }
    }
    FORWARD(FORM_INTERRUPT_CALL, PROBE_MARK);
    return forward_program(name, words);
}
