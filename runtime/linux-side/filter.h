/* A process's seccomp filter. The first rule that fits a call decides, and with none it is killed.
 */
#ifndef AMPHIBOX_FILTER_H
#define AMPHIBOX_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void filter_allow(uint32_t number);

/* Only with this value in the low half of an argument, which is all that Linux reads of a command.
 */
void filter_allow_command(uint32_t number, size_t position, uint32_t command);

void filter_refuse(uint32_t number, int error);

/* For this thread and those that it starts. It needs no_new_privs. False after an error. */
bool filter_install(void);

#endif
