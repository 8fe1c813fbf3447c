/* What the rest of the runtime needs of sockets. The code is in sockets/. */
#ifndef AMPHIBOX_SOCKETS_H
#define AMPHIBOX_SOCKETS_H

#include <stdbool.h>

/* Puts the sockets that rules name in the view. Call it once the view has its grants. */
void sockets_start(void);

/* Whether a rule lets a socket be bound at this canonical path. No grant supplies it. */
bool path_is_listened(const char *path);

#endif
