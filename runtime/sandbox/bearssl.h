/*
 * Debian builds BearSSL for user space. It uses SSE registers and reads its stack canary through
 * FS, both of which hold the program's values, so they are set aside. Its red zone is safe, as the
 * runtime takes no interrupt.
 */
#ifndef AMPHIBOX_BEARSSL_H
#define AMPHIBOX_BEARSSL_H

/* Every use of BearSSL lies between these two, and nothing between them sleeps. They may nest. */
void bearssl_enter(void);
void bearssl_leave(void);

#endif
