/*
 * Debian builds BearSSL for user space. It uses SSE registers and reads its stack canary through
 * FS, both of which still hold the calling guest's values, so they are set aside for each call.
 * Its red zone is safe, as the hypervisor takes no interrupt.
 */
#ifndef AMPHIBOX_LIBRARY_H
#define AMPHIBOX_LIBRARY_H

/* Every use of BearSSL lies between these two, in the boot or under the monitor's lock. */
void library_enter(void);
void library_leave(void);

#endif
