/*
 * The parts of the launcher that serve a running sandbox. Their caller has the turn, but for
 * call_perform in a worker and where a comment says otherwise.
 */
#ifndef AMPHIBOX_SERVE_H
#define AMPHIBOX_SERVE_H

#include <poll.h>

#include "common/endpoint.h"
#include "launcher/launcher.h"

#define SET_WORD_BITS 64

/* The handles that one call uses. None of them can be closed or given out until it lets go. */
struct handle_set {
    uint64_t words[HANDLE_LIMIT / SET_WORD_BITS];
    uint64_t words_in_use; /* a bit for each */
};

_Static_assert(HANDLE_LIMIT / SET_WORD_BITS <= SET_WORD_BITS, "one word has a bit for each word");

struct opened_path {
    const struct grant *grant; /* null if nothing is open */
    int parent;
    int object; /* -1 unless the path is used as an object */
    char object_name[sizeof "/proc/self/fd/2147483647"];
};

/* The call buffer can change under the launcher, so only the copies here are checked and used. */
struct call {
    const struct form *form;
    struct marshal_frame frame;
    bool is_accepted; /* by the marshaler */
    int64_t result;
    uint32_t new_handle;
    uint64_t created_rights;
    struct handle_set handles;
    struct opened_path paths[ARGUMENT_COUNT];
    union socket_address address; /* in place of the one in the request */
    int reached_socket;           /* the open path that it names, or negative */
    _Alignas(uint64_t) uint8_t kept[KEPT_LIMIT];
    _Alignas(uint64_t) uint8_t request[PAYLOAD_LIMIT];
    _Alignas(uint64_t) uint8_t reply[PAYLOAD_LIMIT];
};

/* transport.c */

/* A request that the real runtime could not have made ends the sandbox. */
void require_of_request(bool condition, const char *fault);

/* serve.c: a call is prepared, then performed unless it is refused, and then finished. */

struct call *call_create(void);

/* Copies and checks a request, of at most PAYLOAD_LIMIT bytes. False if the policy refuses it. */
bool call_prepare(struct call *call, const struct request_header *header, const void *payload,
                  size_t size, size_t reply_capacity);

bool call_suits_worker(const struct call *call);
void call_perform(struct call *call);

/* Lets go of what the call used, and writes its part of a reply whose header starts as zero. */
void call_finish(struct call *call, struct reply_header *header, void *payload);

/* policy.c: errors are negated. */

/* The error for a call one of whose handles lacks a right. */
int policy_explain_denial(const struct call *call);

/* Puts in the call's words what Linux is to get for each path and address. Gives 0 or an error. */
int policy_admit(struct call *call);

/* Follows each policy_admit, once the call has its result. */
void policy_conclude(struct call *call);

/* network.c: the parts of those two that concern sockets. */

/* For any call. It also gives a handle that comes from no path the rights of a socket. */
int network_admit(struct call *call);
int network_bind_address(struct call *call, size_t index);
void network_conclude(struct call *call);

/* services.c */

int64_t service_perform(enum form_name form, const uint64_t *words);

/* handles.c: the sandbox's names for the launcher's descriptors. */

/* As the marshaler reads them. A handle that is closed has no right, and poll ignores it. */
extern uint64_t handle_rights[HANDLE_LIMIT];
extern uint64_t handle_descriptors[HANDLE_LIMIT];

void handle_use(struct handle_set *set, uint64_t number);

/* For a call that will create the handle. It must be neither open nor in use. */
void handle_reserve(struct handle_set *set, uint64_t number);
void handle_open(uint64_t number, int descriptor, uint64_t rights);

/* For a call that uses the handle and will close its descriptor. No other may be using it. */
void handle_close(uint64_t number);

void handles_release(struct handle_set *set);

/* workers.c */

/* False if no thread can be started. */
bool worker_give(uint64_t slot, struct call *call);
bool worker_is_busy(uint64_t slot);

/* Frees the first worker from `*slot` on that has finished its call. False if there is none. */
bool workers_take_finished(uint64_t *slot);

/* Makes the slot's call give EINTR, or what it has done so far, if it blocks. */
void worker_interrupt(uint64_t slot);

/* Repeats each worker_interrupt that has yet to work. False if there is none. */
bool workers_repeat_interrupts(void);

/* Whether workers_take_finished would find one. It needs no turn. */
bool workers_have_finished(void);

/* waiting.c */

/* Interrupts a worker's call, or the wait of a vCPU's thread. It does not queue. */
#define NUDGE_SIGNAL SIGURG

void waiting_start(unsigned vcpu_count);

/* As ppoll, but it ends early, with 0, when a worker finishes or a signal comes. */
int64_t events_await(struct pollfd *records, size_t count, uint64_t nanoseconds);

/* Returns once no idle vCPU's poll keeps the file open. */
void events_forget(int descriptor);

/* The rest needs no turn. This is for a worker that has finished. */
void events_announce(void);

/* The hints of amphibox_hints.h. The first two are for the vCPU's own thread. */
void vcpu_sleep(unsigned number);
void vcpu_idle(unsigned number, uint64_t nanoseconds);
void vcpu_wake(unsigned number);

#endif
