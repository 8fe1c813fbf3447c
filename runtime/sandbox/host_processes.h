/* Executing a path that the policy gives to a program outside. The code is tasks/host_process.c. */
#ifndef AMPHIBOX_HOST_PROCESSES_H
#define AMPHIBOX_HOST_PROCESSES_H

#include "common/host_process.h"
#include "sandbox/files.h"

/* Zero holds nothing. */
struct host_ends {
    struct file *files[HOST_END_COUNT];
};

/* After view_start: puts the relay's file at each such path. */
void host_processes_provide(void);

/* Starts the command if `program` is one of those files. After an error `ends` holds nothing. */
int host_process_start(const struct node *program, struct host_ends *ends);

/* Once the relay is the current process's program. Does nothing if `ends` holds nothing. */
void host_process_hand_over(struct host_ends *ends);

#endif
