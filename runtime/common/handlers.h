/* What the runtime, a handler's server and the launcher agree on. */
#ifndef AMPHIBOX_COMMON_HANDLERS_H
#define AMPHIBOX_COMMON_HANDLERS_H

#include <stdint.h>

#define HANDLER_LIMIT 8
#define HANDLER_TRANSFER_LIMIT 65536

/* How long the handlers may take to close their files after the program has ended. */
#define HANDLER_GRACE_SECONDS 10

/* The server's descriptor. Each read gives a message, and each write takes one. */
#define HANDLER_CHANNEL 3

/* Its ioctl, by which the server says that a file which gave EAGAIN may be tried again. */
#define HANDLER_NOTE_PROGRESS 0x414d

/* The code of an ending about a handler is its number times this, and a cause. */
#define HANDLER_CAUSE_COUNT 32

/* The server's first message has one of the first three as its value, or 0 if all is well. */
enum handler_failure {
    HANDLER_NOT_LOADED = 1,
    HANDLER_WITHOUT_TABLE,
    HANDLER_WRONG_TABLE,
    HANDLER_NOT_STARTED,
    HANDLER_EXITED,
    HANDLER_OUT_OF_MEMORY,
    HANDLER_IMPOSSIBLE_RESULT,
    HANDLER_STUCK,
};

enum handler_operation {
    HANDLER_OPEN_PATH,   /* option: the flags; bytes: the name */
    HANDLER_OPEN_STREAM, /* likewise */
    HANDLER_CONNECT,     /* option: the server's descriptor for the other end */
    HANDLER_READ,        /* value: the offset, or -1; size: how many bytes are wanted */
    HANDLER_WRITE,       /* value: the offset, or -1 */
    HANDLER_SEEK,        /* value: the offset; option: whence */
    HANDLER_CLOSE,       /* it gets no answer */
};

/* An answer has its result in `value`, and the bytes of a read. */
struct handler_header {
    uint32_t operation;
    uint32_t file; /* its handle */
    int32_t option;
    uint32_t size;
    int64_t value;
};

struct handler_message {
    struct handler_header header;
    char bytes[HANDLER_TRANSFER_LIMIT];
};

/*
 * Lists the libraries that the loaded rules name, each once, and returns their number. That is
 * HANDLER_LIMIT + 1 if there are too many.
 */
unsigned handlers_list(const char *libraries[HANDLER_LIMIT]);

#endif
