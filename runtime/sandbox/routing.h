/* Where each path, endpoint and standard stream goes. docs/routing.md describes the rules. */
#ifndef AMPHIBOX_ROUTING_H
#define AMPHIBOX_ROUTING_H

#include "common/rules.h"
#include "sandbox/files.h"

struct socket;

/* routing.c */

/* Call it once there is a heap, and before any path or handle is forwarded. */
void routing_start(const struct manifest *manifest);

/* Puts the policy's paths in the view, but for secure folders. */
void routing_provide(void);

/* Opens the standard streams that are not Linux's, once the secure folders are open. */
void routing_open_streams(void);

static inline uint64_t target_for(uint64_t kind, const char *name)
{
    return route_target(route_find(kind, name));
}

/* Whether any route of the policy has this target. */
bool routes_use(uint64_t target);

/* Whether the user has named a path that Linux must not see: anywhere, or at or beneath a path. */
bool private_paths_exist(void);
bool path_holds_private_path(const char *path);

/* Each is like a node's `open`. A stream is opened once, before the program is loaded. */
int console_open(struct file *file, struct node *node, const struct routed *rule);
int handler_open(struct file *file, struct node *node, const struct routed *rule);

/* For a stream socket that is not connected. After 0 it is. */
int handler_connect(struct socket *socket, const struct routed *rule);

#endif
