/*
 * The table of routing rules, as the runtime and the launcher fill it. The extracted matcher holds
 * it and makes every decision; spec/Routing/Rules.v says how.
 */
#ifndef AMPHIBOX_RULES_H
#define AMPHIBOX_RULES_H

#include "common/manifest.h"
#include "common/protocol.h"
#include "routes.h"

#define ROUTE_LIMIT 256

/* A route of the policy. Its strings are in the manifest. */
struct routed {
    uint64_t kind; /* RULE_PATH, RULE_STREAM, RULE_UNIX, RULE_SERVER or RULE_PORT */
    const char *name;
    uint64_t target;
    const char *detail; /* a handler's library, a secure folder or a path in one; else empty */
    bool is_single;     /* a private file and not a folder, or a link into a secure folder */
};

extern const char *const stream_names[STANDARD_STREAM_COUNT];

/* Null unless the text starts so. */
const char *text_after(const char *text, const char *prefix);

/* From the texts of RECORD_ROUTE and RECORD_ROUTE_TARGET. False unless they go together. */
bool routed_parse(struct routed *rule, const char *resource, const char *target);

/* Starts a table with only the sandbox's own places. */
void rules_start(struct rule_room *room);

/* A later rule for a name replaces an earlier one. False if there is no room. */
bool rule_add(uint64_t kind, const char *name, uint64_t target, uint64_t number);

/* Adds what a manifest's records say, and keeps them. False if they are malformed or too many. */
bool rules_load(const char *records, size_t size);

/* Only chooses the records whose routes are listed, which rules_load does too. */
void routed_read_from(const char *records, size_t size);

/* Puts a name where the extracted code looks for it, and returns its size. */
uint64_t rules_ask(unsigned row, const char *name);

uint64_t route_find(uint64_t kind, const char *name);

static inline uint64_t route_target(uint64_t route)
{
    return route % TARGET_LIMIT;
}

static inline uint64_t route_number(uint64_t route)
{
    return route / TARGET_LIMIT;
}

/* The rest are for a loaded table. */

/* The name in a route's rule. `*source` is its record's kind, or 0 if it is built in. */
const char *route_origin(uint64_t route, char *source);

/* False unless the route comes from a RECORD_ROUTE. */
bool routed_of(uint64_t route, struct routed *rule);

/* The policy's routes to a target, or to any with TO_NOTHING. `*cursor` starts as null. */
bool routed_next(uint64_t target, const char **cursor, struct routed *rule);

/* Where the sandbox sees a secure folder. */
const char *mount_path_of(const char *folder);

#endif
