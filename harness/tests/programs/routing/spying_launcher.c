/* The real launcher, but it copies the payload of every request to the file $SPY. */
#include <fcntl.h>
#include <stdlib.h>

#include "launcher/serve.h"

static int notes;

int __real_policy_admit(struct call *call);
int __wrap_policy_admit(struct call *call);

__attribute__((constructor)) static void open_notes(void)
{
    const char *path = getenv("SPY");

    notes = path != NULL ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644) : -1;
}

/* Before the launcher's own policy, which a hostile Linux would not apply. */
int __wrap_policy_admit(struct call *call)
{
    if (!write_whole(notes, call->request, call->frame.input_places[ARGUMENT_COUNT])) {
        fail(EXIT_FAILURE, "the spying launcher cannot write to $SPY");
    }
    return __real_policy_admit(call);
}
