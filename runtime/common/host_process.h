/*
 * What the broker and the relay of a host process say to each other, through its control socket.
 * The relay sends a byte, the number of a signal. The broker sends one struct host_ending.
 */
#ifndef AMPHIBOX_HOST_PROCESS_H
#define AMPHIBOX_HOST_PROCESS_H

#include "common/protocol.h"

#define HOST_RULE_LIMIT 64
#define HOST_WORD_LIMIT 256
#define HOST_RUNNING_LIMIT 64

/* The broker passes on no other. Closing the control socket does the work of SIGKILL. */
#define HOST_SIGNALS                                                                               \
    (SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM) |         \
     SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2) | SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGWINCH))

/* A pipe for each standard stream, and then the control socket. */
#define HOST_CONTROL STANDARD_STREAM_COUNT
#define HOST_END_COUNT (HOST_CONTROL + 1)

/* The relay finds them in that order, after its own standard streams. */
#define HOST_FIRST_DESCRIPTOR STANDARD_STREAM_COUNT

struct host_ending {
    uint8_t signal; /* that killed it, or 0 */
    uint8_t status;
};

static inline bool host_signal_is_listed(unsigned number)
{
    return number >= 1 && number <= SIGSYS && (SIGNAL_BIT(number) & HOST_SIGNALS) != 0;
}

#endif
