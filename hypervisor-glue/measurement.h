#ifndef AMPHIBOX_MEASUREMENT_H
#define AMPHIBOX_MEASUREMENT_H

#include <stdbool.h>
#include <stdint.h>

/* The flag is read from what was hashed, so a domain cannot be told one and measured with another.
 */
bool measurement_is_jail(uint64_t domain);
bool measurement_is_debug(uint64_t domain);

/* The SHA-256 of all that has been measured, which is final once the domain is launched. */
void measurement_read(uint64_t domain, void *digest);

#endif
