/* --explain: five terminated fields for each resource, as docs/routing.md lists them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/routes.h"

static const char *const target_words[TARGET_LIMIT] = {
    [TO_NOTHING] = "none",    [TO_LINUX] = "linux",     [TO_PRIVATE] = "private",
    [TO_OWN] = "own",         [TO_TRUSTED] = "trusted", [TO_SECURE] = "secure",
    [TO_CONSOLE] = "console", [TO_HANDLER] = "handler", [TO_DENY] = "deny",
    [TO_REFUSAL] = "none",
};

static const char *source_word(char source)
{
    switch (source) {
    case '\0':
    case RECORD_ABSENT:
        return "built-in";
    case RECORD_READ_ONLY:
        return "ro";
    case RECORD_READ_WRITE:
        return "rw";
    case RECORD_SECURE:
        return "secure";
    case RECORD_LISTEN:
        return "listen";
    case RECORD_CONNECT:
        return "connect";
    case RECORD_HOST_PROCESS:
        return "host-process";
    case RECORD_ROUTE:
        return "route";
    default:
        return "trust";
    }
}

/* A socket's path may have a rule for binding, for connecting, or only as a path. */
static uint64_t route_for(const struct routed *asked)
{
    uint64_t route = route_find(asked->kind, asked->name);

    if (asked->kind == RULE_UNIX && route == TO_NOTHING) {
        route = route_find(RULE_UNIX_LISTENER, asked->name);
    }
    if (asked->kind == RULE_UNIX && route == TO_NOTHING) {
        route = route_find(RULE_PATH, asked->name);
        return route_target(route) == TO_LINUX ? TO_NOTHING : route;
    }
    return route;
}

void routes_explain(char *const *resources)
{
    for (; *resources != NULL; resources++) {
        char *canonical = routes_spell(*resources, LINKS_MEASURED);
        struct routed asked;
        char source;

        routed_parse(&asked, canonical, "deny");

        uint64_t route = route_for(&asked);
        const char *rule = route_origin(route, &source);

        printf("%s%c%s%c%s%c%s%c%s%c", asked.name, 0, target_words[route_target(route)], 0, rule, 0,
               rule[0] != '\0' ? source_word(source) : "", 0,
               source == RECORD_ROUTE ? image_next_record(RECORD_ROUTE_TARGET, rule) : "", 0);
        free(canonical);
    }
    if (fflush(stdout) != 0) {
        fail(STATUS_OWN_FAILURE, "--explain: %s", strerror(errno));
    }
}
