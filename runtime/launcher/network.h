/* The launcher's policy for sockets. */
#ifndef AMPHIBOX_LAUNCHER_NETWORK_H
#define AMPHIBOX_LAUNCHER_NETWORK_H

#include "common/endpoint.h"
#include "launcher/launcher.h"

/* endpoints.c */

/* One --listen or --connect. */
struct permit {
    const char *flag;
    const char *option;
    bool listens;
    struct endpoint endpoint; /* zero for a path; only a port for --listen */
    const char *path;         /* canonical, or null */
    int parent;               /* the open folder in which `name` is that path's socket */
    const char *name;
};

extern struct permit permits[ENDPOINT_LIMIT];
extern size_t permit_count;

void endpoint_add(const char *option, bool listens);
void endpoint_add_name(const char *setting);

/* Spells a port, or an address and a port, as a record does. Fails in the name of the flag. */
void endpoint_spell(const char *flag, const char *option, bool is_port, char *text);

/* Fails if a --listen address is in use. With `stand_ins` the Nth path's socket is `stand_ins`/N.
 */
void endpoints_open(const char *stand_ins);

/* An address for a path that passes no link on the way. Returns its length, or 0 if too long. */
size_t permit_address(const struct permit *permit, union socket_address *address);

/*
 * A sandbox may not change what is at a socket's path, or move a folder on the way: it could put
 * another server there, or its own in another's place. The entry is known by its open folder, which
 * a grant may reach by another path.
 */
bool holds_a_permit(const char *path);
bool is_a_permits_entry(int parent, const char *name);

/* network.c */

/* As denial_advise, for DENIAL_LISTEN or DENIAL_CONNECT. */
bool network_advise(bool listens, const char *subject, char *advice);

#endif
