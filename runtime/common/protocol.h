/* What passes between the service runtime and the launcher. */
#ifndef AMPHIBOX_PROTOCOL_H
#define AMPHIBOX_PROTOCOL_H

#include <signal.h>
#include <stddef.h>

#include "common/signature.h"

#define STANDARD_STREAM_COUNT 3

/* A request in this slot is answered before the vCPU runs again. */
#define PROMPT_SLOT 0

/* A message is a header and then a payload. spec/Syscalls/Messages.v says what they may hold. */
struct request_header {
    uint64_t sequence;
    uint16_t form;
    uint16_t rider_count;
    uint32_t new_handle;
    uint64_t values[ARGUMENT_COUNT];
};

/*
 * Several calls in one switch: riders follow a request's payload, and are made before it, in their
 * order. Each is the header of a call that has no payload and gets no reply.
 */
#define RIDER_LIMIT 8
#define RIDERS_SIZE_LIMIT (RIDER_LIMIT * sizeof(struct request_header))

/* The reply overwrites the request, which `answers` makes evident. */
struct reply_header {
    uint64_t answers; /* the complement of the request's sequence */
    int64_t result;
    uint64_t signals;
    uint64_t size; /* of the payload */
    uint64_t lengths[ARGUMENT_COUNT];
};

_Static_assert(sizeof(struct request_header) == 64, "the header has no padding");
_Static_assert(sizeof(struct reply_header) == 80, "the header has no padding");

#define MESSAGE_LIMIT (sizeof(struct reply_header) + PAYLOAD_LIMIT + RIDERS_SIZE_LIMIT)

#define VCPU_BIT(number) (UINT64_C(1) << (number))

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* Those from Linux that end a process by default. */
#define ENDING_SIGNALS (OUTSIDE_SIGNALS & ~(SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGWINCH)))

enum denial {
    DENIAL_READ,
    DENIAL_CHANGE,
    DENIAL_CREATE,
    DENIAL_EXECUTE, /* a file that is not trusted */
    DENIAL_JIT,     /* other memory; the path means nothing */
    DENIAL_LISTEN,  /* a Unix socket's path, or an endpoint as the manifest spells it */
    DENIAL_CONNECT,
    DENIAL_TPM, /* a file of /dev/attestation, on a machine with no TPM */
};

#define DENIAL_LIMIT 12

/* What read_start gives. The nonce is empty when the program is to run. */
#define START_NONCE 0
#define START_FIRST_ARGUMENT 1

#define NONCE_SIZE_LIMIT 64
#define FREE_ARGUMENT_LIMIT 16
#define FREE_VALUE_LIMIT 65536

/* The detail of YIELD_FINISHED is an ending above a code of 8 bits. */
#define ENDING_SHIFT 8
#define ENDING_CODE_MASK 0xff

/* The code of an ending about a secure folder is the folder's number times this, and a cause. */
#define FOLDER_CAUSE_COUNT 32

enum ending {
    ENDING_EXIT,             /* code: the exit status */
    ENDING_SIGNAL,           /* code: the signal */
    ENDING_OUT_OF_MEMORY,    /* the program touched more than its limit */
    ENDING_IMPOSSIBLE_REPLY, /* code: the form */
    ENDING_BAD_MANIFEST,
    ENDING_UNSUITABLE_CPU,
    ENDING_RUNTIME_FAULT, /* code: the exception */
    ENDING_CHANGED_FILE,  /* the trusted file last read; code: why it could not be, or 0 */
    ENDING_BAD_INTERPRETER,
    ENDING_NOT_DEBUG,          /* the manifest asks for debugging, but the domain lacks the flag */
    ENDING_NO_TPM,             /* code: ENODEV, or else how it failed */
    ENDING_FOLDER_REFUSED,     /* cause: an enum secure_refusal */
    ENDING_FOLDER_WITHOUT_TPM, /* cause: ENODEV or EIO */
    ENDING_FOLDER_IN_DEBUG,
    ENDING_FOLDER_FAILED,  /* cause: ENOSPC or EIO */
    ENDING_STREAM_FAILED,  /* code: the standard stream */
    ENDING_NO_CONSOLE,     /* code: ENODEV, or EBUSY if another sandbox holds it */
    ENDING_HANDLER_KILLED, /* cause: the signal; see common/handlers.h */
    ENDING_HANDLER_FAILED, /* cause: an enum handler_failure */
    ENDING_BAD_ORDER,      /* from a component's host */
    ENDING_PRIVILEGED,     /* a component's SIGSEGV for an instruction that needs ring 0 */
    ENDING_WRITE_LOST,     /* code: the error of a write that had been held back */
};

_Static_assert(FORM_COUNT <= ENDING_CODE_MASK, "a form fits in an ending's code");

#endif
