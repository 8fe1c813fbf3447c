/* Joins the extracted marshaler to the caller's memory and to the slots. */
#include "sandbox/forward.h"

#include <errno.h>
#include <string.h>

#include "common/rules.h"
#include "sandbox/boundary/slots.h"
#include "sandbox/files.h"
#include "sandbox/memory.h"
#include "sandbox/tasks.h"

/* A string of the program is measured in pieces, none of which spans two pages. */
#define TEXT_PIECE_SIZE 256

#define LONGEST_RIDER_DELAY (UINT64_C(10) * NANOSECONDS_PER_MILLISECOND)

enum manner {
    MAY_SLEEP = 1 << 0,
    PROGRAMS_POINTERS = 1 << 1,
    RIDES = 1 << 2,
};

/* Private memory. The marshaler never uses a request and a reply at once. */
struct workspace {
    uint8_t payload[PAYLOAD_LIMIT];
    uint8_t kept[KEPT_LIMIT];
};

struct call {
    struct marshal_frame frame;
    struct exchange exchange;
    bool has_programs_pointers;
    bool rides;
};

static struct workspace common_workspace;

/* A copy may touch a mapped file, whose page another call then reads, in a workspace of its own. */
static bool is_copying;
static struct workspace *inner_workspace;

uint64_t marshal_fetch(struct marshal_frame *frame, void *to, uint64_t size, uint64_t address)
{
    if (!CONTAINER_OF(frame, struct call, frame)->has_programs_pointers) {
        memcpy(to, (const void *)address, size);
        return 0;
    }
    is_copying = true;

    int error = user_read(to, address, size);

    is_copying = false;
    return error != 0;
}

uint64_t marshal_deliver(struct marshal_frame *frame, const void *from, uint64_t size,
                         uint64_t address)
{
    if (!CONTAINER_OF(frame, struct call, frame)->has_programs_pointers) {
        memcpy((void *)address, from, size);
        return 0;
    }
    is_copying = true;

    int error = user_write(address, from, size);

    is_copying = false;
    return error != 0;
}

/* A string that runs into a bad page is given a size that makes its fetch fail. */
uint64_t marshal_measure(struct marshal_frame *frame, uint64_t address)
{
    char piece[TEXT_PIECE_SIZE];
    uint64_t length = 0;

    if (!CONTAINER_OF(frame, struct call, frame)->has_programs_pointers) {
        return strnlen((const char *)address, TEXT_LIMIT) + 1;
    }
    for (bool goes_on = true; goes_on && length < TEXT_LIMIT;) {
        size_t size = sizeof piece - (address + length) % sizeof piece;
        size_t found =
            marshal_fetch(frame, piece, size, address + length) == 0 ? strnlen(piece, size) : 0;

        length += found;
        goes_on = found == size;
    }
    return length + 1;
}

static int refusal(uint64_t status)
{
    if (status == MARSHAL_FAULT) {
        return -EFAULT;
    }
    return status == MARSHAL_DENIED ? -EBADF : -EINVAL;
}

/* It judges the very bytes that would cross. The marshaler has found each path terminated. */
static bool paths_are_admitted(const struct form *form, const struct marshal_frame *frame)
{
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        enum policy_subject subject = form->policies[index].subject;
        const char *path = (const char *)frame->request + frame->input_places[index];

        if (subject != SUBJECT_NONE && subject != SUBJECT_ADDRESS &&
            rules_admit(rules_ask(0, path)) == 0) {
            return false;
        }
    }
    return true;
}

static int64_t cross(struct call *call, bool sleeps)
{
    struct marshal_frame *frame = &call->frame;
    struct exchange *exchange = &call->exchange;
    const struct reply_header *reply = &exchange->reply;
    uint64_t status = marshal_request(frame);

    if (status != MARSHAL_OK) {
        return refusal(status);
    }
    if (!paths_are_admitted(&forms[exchange->request.form], frame)) {
        return -ENOENT;
    }
    memcpy(exchange->request.values, frame->values, sizeof frame->values);
    if (call->rides) {
        rider_add(&exchange->request);
        return 0;
    }
    exchange->request_size = frame->input_places[ARGUMENT_COUNT];
    exchange->reply_capacity = frame->output_places[ARGUMENT_COUNT];
    if (sleeps) {
        int error = exchange_in_slot(exchange);

        if (error != 0) {
            return error;
        }
    } else {
        exchange_promptly(exchange);
    }
    memcpy(frame->lengths, reply->lengths, sizeof frame->lengths);
    frame->received = reply->size;
    status = accept_reply(frame, exchange->request.sequence, reply->answers,
                          (uint64_t)reply->result, reply->signals);
    if (status == MARSHAL_INVALID) {
        finish(ENDING_IMPOSSIBLE_REPLY, exchange->request.form);
    }
    signals_arrive(reply->signals);
    return status == MARSHAL_OK ? reply->result : refusal(status);
}

static bool keeps_an_array(const struct form *form)
{
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        uint64_t kind = form->arguments[index][COLUMN_KIND];

        if (kind == KIND_RECORDS || kind == KIND_GATHERED) {
            return true;
        }
    }
    return false;
}

static bool is_interrupted(void)
{
    return thread_is_recalled() || signal_is_ready();
}

/* A lone thread blocks the whole sandbox, unless a signal has come that Linux knows nothing of. */
static int64_t attempt(enum form_name name, const uint64_t *words, unsigned manner,
                       struct workspace *workspace)
{
    const struct form *form = &forms[name];
    bool sleeps = (manner & MAY_SLEEP) != 0 && (others_may_run() || is_interrupted());
    bool keeps_its_own = sleeps && keeps_an_array(form);
    struct call call = {
        .frame.arguments = form->arguments,
        .frame.fields = form_fields,
        .frame.returns = form->returns,
        .frame.rights = handle_routes,
        .frame.request = workspace->payload,
        .frame.reply = workspace->payload,
        .frame.kept = keeps_its_own ? runtime_allocate(KEPT_LIMIT) : workspace->kept,
        .exchange.request.form = (uint16_t)name,
        .exchange.request.new_handle =
            form->result == RESULT_CREATES ? (uint32_t)words[NEW_HANDLE_WORD] : 0,
        .exchange.payload = workspace->payload,
        .has_programs_pointers = (manner & PROGRAMS_POINTERS) != 0,
        .rides = (manner & RIDES) != 0,
    };

    if (call.frame.kept == NULL) {
        return -ENOMEM;
    }
    memcpy(call.frame.words, words, sizeof call.frame.words);

    int64_t result = cross(&call, sleeps);

    if (keeps_its_own) {
        runtime_free(call.frame.kept);
    }
    return result;
}

bool forward_prepare_nesting(void)
{
    if (inner_workspace == NULL) {
        inner_workspace = runtime_allocate(sizeof *inner_workspace);
    }
    return inner_workspace != NULL;
}

static void send_riders(struct alarm *due)
{
    (void)due;
    if (rider_count > 0) {
        FORWARD(FORM_COLLECT_SIGNALS, 0);
    }
}

static struct alarm rider_delay;

/* While that alarm is set, a lone thread's call would need a worker. So it is off during a call. */
static int64_t attempt_with_riders(enum form_name name, const uint64_t *words, unsigned manner,
                                   struct workspace *workspace)
{
    const uint64_t deadline =
        rider_count > 0 ? rider_delay.deadline : clock_after(LONGEST_RIDER_DELAY);

    alarm_cancel(&rider_delay);

    const int64_t result = attempt(name, words, manner, workspace);

    if (rider_count > 0 && !alarm_is_set(&rider_delay)) {
        rider_delay.ring = send_riders;
        alarm_set(&rider_delay, deadline);
    }
    return result;
}

/* With no file mapped, a call within a copy can only report the limit that has ended the copy. */
static int64_t persist(enum form_name name, const uint64_t *words, unsigned manner)
{
    struct workspace *workspace =
        is_copying && inner_workspace != NULL ? inner_workspace : &common_workspace;
    int64_t result;

    do {
        write_behind_settle();
        result = rider_count > 0 || (manner & RIDES) != 0
                     ? attempt_with_riders(name, words, manner, workspace)
                     : attempt(name, words, manner, workspace);
    } while (result == -EINTR && forms[name].result != RESULT_CLOSES && !is_interrupted());
    return result;
}

int64_t forward(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1])
{
    return persist(name, words, 0);
}

int64_t forward_waiting(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1])
{
    return persist(name, words, MAY_SLEEP);
}

int64_t forward_program(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1])
{
    return persist(name, words, MAY_SLEEP | PROGRAMS_POINTERS);
}

int64_t forward_program_promptly(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1])
{
    return persist(name, words, PROGRAMS_POINTERS);
}

void forward_later(enum form_name name, const uint64_t words[ARGUMENT_COUNT + 1])
{
    persist(name, words, rider_count < RIDER_LIMIT ? RIDES : 0);
}

void forward_settle(void)
{
    write_behind_settle();
    send_riders(NULL);
}
