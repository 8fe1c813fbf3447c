/* What passes between libamphibox, a component's launcher, its runtime and its server. */
#ifndef AMPHIBOX_COMMON_COMPONENT_H
#define AMPHIBOX_COMMON_COMPONENT_H

#include "hypercalls.h"
#include "orders.h"

/*
 * A lane is a vCPU, the thread of the server that is bound to it, and a slot. The runtime's request
 * in that slot is the outcome of one order, and the host's reply to it is the next order.
 */
#define LANE_SLOT(vcpu) (AMPHIBOX_SLOT_COUNT - 1 - (vcpu))

/* Each is followed by its payload. */
struct order_header {
    uint64_t sequence;
    uint64_t name;
    uint64_t size;
    uint64_t capacity; /* of the outcome's payload */
    uint64_t values[ARGUMENT_COUNT];
};

struct outcome_header {
    uint64_t answers; /* the complement of the order's sequence */
    int64_t result;
};

#define LANE_MESSAGE_LIMIT (sizeof(struct order_header) + PIECE_LIMIT)

/* The server's two system calls. The first takes a lane, and binds the thread to it. */
#define COMPONENT_JOIN 0x1000

/*
 * The second takes the result of spec/Syscalls/Orders.v and this structure, whose first words go
 * with that result. It gives ORDER_CALL or ORDER_RESUME, and fills the structure in.
 */
#define COMPONENT_EXCHANGE 0x1001

struct server_order {
    uint64_t target; /* a function, or a callback's value */
    uint64_t words[ORDER_WORD_LIMIT];
};

/* Targets in the first page, where no function lies, are the server's own. */
#define SERVER_FUNCTION_LIMIT 4096

enum server_function {
    SERVER_LOAD =
        1,       /* the Nth library. Gives 0, or where SERVER_COMPLAINT_SIZE bytes say why not */
    SERVER_FIND, /* a symbol. Gives its address or 0 */
    SERVER_ALLOCATE,
    SERVER_FREE,
    SERVER_CALLBACK, /* the Nth. Gives its address */
    SERVER_EXIT,
};

#define SERVER_COMPLAINT_SIZE 512

/*
 * A component's launcher has no domain. It sends the host each request for the driver: this header,
 * the request's structure, and the bytes to load or to reply with. The host answers only RUN, with
 * that structure and any request of the runtime's.
 */
#define LINK_DESCRIPTOR 3
#define REPORT_DESCRIPTOR 4

struct link_header {
    uint64_t request;
    uint64_t size; /* of those bytes */
};

#endif
