/* The real launcher, which asks the broker for more than the rules give, as $GREED says. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/broker/broker.h"

void __real_broker_start(void);
void __wrap_broker_start(void);
void __real_confine(void);
void __wrap_confine(void);

static bool greed_is(const char *name)
{
    const char *greed = getenv("GREED");

    return greed != NULL && strcmp(greed, name) == 0;
}

static void rewrite_rule(void)
{
    host_rules[0].command[1] = "rewritten";
}

/* The control: before the fork, the launcher's rules are still the broker's. */
void __wrap_broker_start(void)
{
    if (greed_is("rewrite-early")) {
        rewrite_rule();
    }
    __real_broker_start();
}

void __wrap_confine(void)
{
    const struct {
        broker_request index;
        char argument[sizeof "more"];
    } longer = {0, "more"};

    __real_confine();
    if (greed_is("rewrite")) {
        rewrite_rule();
    } else if (greed_is("long") || greed_is("short")) {
        write_whole(broker_channel(), &longer, greed_is("long") ? sizeof longer : 1);
    } else if (greed_is("execute")) {
        execv(host_rules[0].program, host_rules[0].command);
    }
}
