/*
 * The detail with which the glue yields for a jail. Also for the monitor of a virtual machine.
 *
 *   YIELD_HALTED       1 if the vCPU takes interrupts, else 0
 *   YIELD_FORBIDDEN    an access, in the fields below, or 0 for what no `answer` can end
 */
#ifndef AMPHIBOX_JAIL_EXITS_H
#define AMPHIBOX_JAIL_EXITS_H

#define AMPHIBOX_ACCESS_VALUE_BITS 32 /* what goes to a port, or an MSR's number */
#define AMPHIBOX_ACCESS_PORT_SHIFT 32
#define AMPHIBOX_ACCESS_WIDTH_SHIFT 48 /* of a port's access, in bytes */
#define AMPHIBOX_ACCESS_KIND_SHIFT 56

#define AMPHIBOX_ACCESS_READ_PORT 1
#define AMPHIBOX_ACCESS_WRITE_PORT 2
#define AMPHIBOX_ACCESS_READ_MSR 3
#define AMPHIBOX_ACCESS_WRITE_MSR 4
#define AMPHIBOX_ACCESS_OTHER 5 /* to a debug register or the caches; an answer skips it */

#endif
