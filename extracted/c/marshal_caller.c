/* The marshaler on the side that calls. Generated from extracted/Marshaler by `make generate`: do
 * not edit. */

#include "marshaler.h"

#include <string.h>

#define CELL_SIZE 16UL
#define VECTOR_ENTRY_SIZE 16UL
#define INTEGER_LIMIT 0x100000000UL
#define POLL_RECORD_SIZE 8UL
#define RECORD_NAME_OFFSET 19UL
#define RECORD_SIZE_OFFSET 16UL
#define RECORD_TYPE_OFFSET 18UL
#define LAST_RECORD_TYPE 14UL
#define SLASH 47UL
#define NAME_LIMIT 255UL
#define UNASKED_EVENTS 56UL
#define LARGEST_WORD 0xffffffffffffffffUL
#define FIRST_ERROR 0xffffffffffffff7bUL

/*@
    logic integer number_of(uint8_t *bytes, integer size) = size <= 0 ? 0 :
        (uint64_t)(number_of(bytes, size - 1) | (uint64_t)(bytes[size - 1] << 8 * (size - 1)));
 */

/*@
    requires size <= 8;
    requires \valid_read(bytes + (0 .. size - 1));
    assigns \nothing;
    ensures \result == number_of(bytes, size);
 */
static inline uint64_t load_number(const uint8_t *bytes, uint64_t size)
{
    uint64_t number = 0;
    /*@
        loop invariant k <= size && number == number_of(bytes, k);
        loop assigns k, number;
     */
    for (uint64_t k = 0; k < size; k++) {
        number |= (uint64_t)bytes[k] << 8 * k;
    }
    return number;
}

/*@
    requires size <= 8;
    requires \valid(bytes + (0 .. size - 1));
    assigns bytes[0 .. size - 1];
 */
static inline void put_number(uint8_t *bytes, uint64_t size, uint64_t number)
{
    /*@
        loop assigns k, bytes[0 .. size - 1];
     */
    for (uint64_t k = 0; k < size; k++) {
        bytes[k] = (uint8_t)(number >> 8 * k);
    }
}

/*@
    requires \valid_read(bytes + (0 .. size - 1));
    assigns \nothing;
 */
static inline uint64_t find_byte(const uint8_t *bytes, uint64_t size, uint64_t byte)
{
    uint64_t k = 0;
    /*@
        loop assigns k;
     */
    while (k < size && bytes[k] != byte) {
        k++;
    }
    return k;
}

static inline uint64_t perform_fetch_cells(struct marshal_frame *frame, uint64_t offset,
    uint64_t size, uint64_t address)
{
    return marshal_fetch(frame, frame->cells + offset, size, address) != 0;
}

static inline uint64_t perform_fetch_kept(struct marshal_frame *frame, uint64_t offset,
    uint64_t size, uint64_t address)
{
    return marshal_fetch(frame, frame->kept + offset, size, address) != 0;
}

static inline uint64_t perform_load_cells(struct marshal_frame *frame, uint64_t offset,
    uint64_t size)
{
    return load_number(frame->cells + offset, size);
}

static inline uint64_t perform_load_kept(struct marshal_frame *frame, uint64_t offset,
    uint64_t size)
{
    return load_number(frame->kept + offset, size);
}

static inline uint64_t perform_measure(struct marshal_frame *frame, uint64_t address)
{
    return marshal_measure(frame, address);
}

static inline uint64_t perform_fetch_request(struct marshal_frame *frame, uint64_t offset,
    uint64_t size, uint64_t address)
{
    return marshal_fetch(frame, frame->request + offset, size, address) != 0;
}

static inline void perform_put_request(struct marshal_frame *frame, uint64_t offset, uint64_t size,
    uint64_t number)
{
    put_number(frame->request + offset, size, number);
}

static inline void perform_move_request_to_kept(struct marshal_frame *frame, uint64_t to,
    uint64_t from, uint64_t size)
{
    memcpy(frame->kept + to, frame->request + from, size);
}

static inline uint64_t perform_load_request(struct marshal_frame *frame, uint64_t offset,
    uint64_t size)
{
    return load_number(frame->request + offset, size);
}

static inline uint64_t perform_find_request(struct marshal_frame *frame, uint64_t offset,
    uint64_t size, uint64_t byte)
{
    return find_byte(frame->request + offset, size, byte);
}

static inline uint64_t perform_load_reply(struct marshal_frame *frame, uint64_t offset,
    uint64_t size)
{
    return load_number(frame->reply + offset, size);
}

static inline uint64_t perform_find_reply(struct marshal_frame *frame, uint64_t offset,
    uint64_t size, uint64_t byte)
{
    return find_byte(frame->reply + offset, size, byte);
}

static inline uint64_t perform_deliver_reply(struct marshal_frame *frame, uint64_t offset,
    uint64_t size, uint64_t address)
{
    return marshal_deliver(frame, frame->reply + offset, size, address) != 0;
}

static inline void perform_put_cells(struct marshal_frame *frame, uint64_t offset, uint64_t size,
    uint64_t number)
{
    put_number(frame->cells + offset, size, number);
}

static inline uint64_t perform_deliver_cells(struct marshal_frame *frame, uint64_t offset,
    uint64_t size, uint64_t address)
{
    return marshal_deliver(frame, frame->cells + offset, size, address) != 0;
}

/* The smaller of two words. */
static uint64_t smaller(uint64_t first, uint64_t second)
{
    if (first < second) {
        return first;
    }
    return second;
}

/* How many iovecs argument i has, once clamped. */
/*@
    requires \valid(frame) && \valid_read(frame->arguments + (0 .. ARGUMENT_COUNT - 1));
    requires i < ARGUMENT_COUNT && frame->arguments[i][COLUMN_OPERAND] < ARGUMENT_COUNT;
    assigns \nothing;
    ensures \result <= VECTOR_LIMIT;
 */
static uint64_t count_pieces(struct marshal_frame *frame, uint64_t i)
{
    const uint64_t count = smaller(frame->words[frame->arguments[i][COLUMN_OPERAND]], VECTOR_LIMIT);
    return count;
}

/* Fetches the length or the iovecs to which argument i points. */
static uint64_t fetch_preamble(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_IN_OUT_LENGTH) {
        const uint64_t failed = perform_fetch_cells(frame, CELL_SIZE * i, 4UL, frame->words[i]);
        if (failed != 0UL) {
            return MARSHAL_FAULT;
        }
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_GATHERED) {
        const uint64_t count = count_pieces(frame, i);
        const uint64_t failed = perform_fetch_kept(frame, 0UL, VECTOR_ENTRY_SIZE * count,
            frame->words[i]);
        if (failed != 0UL) {
            return MARSHAL_FAULT;
        }
    }
    return MARSHAL_OK;
}

/* Fetches all that the sizes of buffers depend on. */
static uint64_t fetch_preambles(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = fetch_preamble(frame, i);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* What crosses of scalar i. */
static uint64_t scalar_value(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_COMMAND ||
        frame->arguments[i][COLUMN_KIND] == KIND_FLAGS) {
        return frame->words[i] % INTEGER_LIMIT;
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_MASKED) {
        return (frame->words[i] & frame->arguments[i][COLUMN_OPERAND]);
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_DESCRIPTOR) {
        return frame->words[i];
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_LENGTH) {
        const uint64_t length = smaller(frame->words[i], frame->arguments[i][COLUMN_OPERAND]);
        return length;
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_IN_OUT_LENGTH) {
        const uint64_t offered = perform_load_cells(frame, CELL_SIZE * i, 4UL);
        const uint64_t room = smaller(offered, frame->arguments[i][COLUMN_OPERAND]);
        return room;
    }
    return frame->arguments[i][COLUMN_OPERAND];
}

/* The bytes that the iovecs of argument i hold, up to total. */
/*@
    requires \valid(frame) && \valid_read(frame->arguments + (0 .. ARGUMENT_COUNT - 1));
    requires i < ARGUMENT_COUNT && frame->arguments[i][COLUMN_OPERAND] < ARGUMENT_COUNT;
    requires \valid_read(frame->kept + (0 .. KEPT_LIMIT - 1));
    assigns frame->progress;
    ensures \result <= total;
 */
static uint64_t measure_pieces(struct marshal_frame *frame, uint64_t i, uint64_t total)
{
    const uint64_t count = count_pieces(frame, i);
    frame->progress = 0UL;
    /*@
        loop invariant frame->progress <= total;
        loop assigns k, frame->progress;
     */
    for (uint64_t k = 0; k < count; k++) {
        const uint64_t room = perform_load_kept(frame, VECTOR_ENTRY_SIZE * k + 8UL, 8UL);
        const uint64_t size = smaller(room, total - frame->progress);
        frame->progress = frame->progress + size;
    }
    return frame->progress;
}

/* The value of argument i in the request: a scalar, or a buffer's size. */
static uint64_t argument_value(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_COUNTED ||
        frame->arguments[i][COLUMN_KIND] == KIND_REPORTED) {
        const uint64_t length = scalar_value(frame, frame->arguments[i][COLUMN_OPERAND]);
        return length;
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_RECORDS) {
        const uint64_t count = scalar_value(frame, frame->arguments[i][COLUMN_OPERAND]);
        return POLL_RECORD_SIZE * count;
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_TERMINATED) {
        const uint64_t guess = perform_measure(frame, frame->words[i]);
        const uint64_t size = smaller(guess, TEXT_LIMIT);
        return size;
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_GATHERED) {
        const uint64_t total = measure_pieces(frame, i, TRANSFER_LIMIT);
        return total;
    }
    const uint64_t value = scalar_value(frame, i);
    return value;
}

/* Writes the header of the request. */
static void set_values(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t value = argument_value(frame, i);
        frame->values[i] = value;
    }
}

/* The form allows the value of argument i. */
static uint64_t check_value(struct marshal_frame *frame, uint64_t i)
{
    const uint64_t kind = frame->arguments[i][COLUMN_KIND];
    const uint64_t operand = frame->arguments[i][COLUMN_OPERAND];
    const uint64_t value = frame->values[i];
    if (kind == KIND_CONSTANT || kind == KIND_COMMAND) {
        if (value != operand) {
            return MARSHAL_INVALID;
        }
    } else {
        if ((kind == KIND_FLAGS || kind == KIND_MASKED) && (value & operand) != value) {
            return MARSHAL_INVALID;
        }
        if ((kind == KIND_LENGTH || kind == KIND_IN_OUT_LENGTH) && value > operand) {
            return MARSHAL_INVALID;
        }
        if (kind == KIND_DESCRIPTOR && value >= HANDLE_LIMIT) {
            return MARSHAL_INVALID;
        }
        if (kind == KIND_TERMINATED && value > TEXT_LIMIT) {
            return MARSHAL_INVALID;
        }
        if ((kind == KIND_COUNTED || kind == KIND_REPORTED) && value != frame->values[operand]) {
            return MARSHAL_INVALID;
        }
        if (kind == KIND_RECORDS && (value % POLL_RECORD_SIZE != 0UL ||
            value / POLL_RECORD_SIZE != frame->values[operand])) {
            return MARSHAL_INVALID;
        }
        if (kind == KIND_GATHERED && value > TRANSFER_LIMIT) {
            return MARSHAL_INVALID;
        }
    }
    return MARSHAL_OK;
}

/* The form allows each value. */
static uint64_t check_values(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = check_value(frame, i);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* If argument i is a handle, it has its right. */
static uint64_t check_right(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_DESCRIPTOR &&
        (frame->rights[frame->values[i]] & frame->arguments[i][COLUMN_OPERAND]) == 0UL) {
        return MARSHAL_DENIED;
    }
    return MARSHAL_OK;
}

/* Each handle has its right. */
static uint64_t check_rights(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = check_right(frame, i);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* Finds where each input and output lies. */
static void lay_out(struct marshal_frame *frame)
{
    frame->input_places[0UL] = 0UL;
    frame->output_places[0UL] = 0UL;
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        frame->input_places[i + 1UL] =
            frame->input_places[i] + frame->arguments[i][COLUMN_IS_INPUT] * frame->values[i];
        frame->output_places[i + 1UL] =
            frame->output_places[i] + frame->arguments[i][COLUMN_IS_OUTPUT] * frame->values[i];
    }
}

/* Checks all that the header says, and then lays the message out. */
static uint64_t accept_values(struct marshal_frame *frame)
{
    const uint64_t allowed = check_values(frame);
    if (allowed != MARSHAL_OK) {
        return allowed;
    }
    const uint64_t held = check_rights(frame);
    if (held != MARSHAL_OK) {
        return held;
    }
    lay_out(frame);
    return MARSHAL_OK;
}

/* Fetches total bytes from the iovecs of argument i to start. */
/*@
    requires \valid(frame) && \valid_read(frame->arguments + (0 .. ARGUMENT_COUNT - 1));
    requires i < ARGUMENT_COUNT && frame->arguments[i][COLUMN_OPERAND] < ARGUMENT_COUNT;
    requires \valid_read(frame->kept + (0 .. KEPT_LIMIT - 1));
    requires \valid(&frame->request[0 .. PAYLOAD_LIMIT - 1]);
    requires \separated(frame, &frame->request[0 .. PAYLOAD_LIMIT - 1]);
    requires start + total <= PAYLOAD_LIMIT;
    assigns frame->progress, frame->request[0 .. PAYLOAD_LIMIT - 1];
 */
static uint64_t gather(struct marshal_frame *frame, uint64_t i, uint64_t start, uint64_t total)
{
    const uint64_t count = count_pieces(frame, i);
    frame->progress = 0UL;
    /*@
        loop invariant frame->progress <= total;
        loop assigns k, frame->progress, frame->request[0 .. PAYLOAD_LIMIT - 1];
     */
    for (uint64_t k = 0; k < count; k++) {
        const uint64_t room = perform_load_kept(frame, VECTOR_ENTRY_SIZE * k + 8UL, 8UL);
        const uint64_t size = smaller(room, total - frame->progress);
        const uint64_t address = perform_load_kept(frame, VECTOR_ENTRY_SIZE * k, 8UL);
        const uint64_t failed = perform_fetch_request(frame, start + frame->progress, size,
            address);
        if (failed != 0UL) {
            return MARSHAL_FAULT;
        }
        frame->progress = frame->progress + size;
    }
    return MARSHAL_OK;
}

/* Fetches input i to its place. */
static uint64_t fetch_input(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_IS_INPUT] == 0UL) {
        return MARSHAL_OK;
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_GATHERED) {
        const uint64_t status = gather(frame, i, frame->input_places[i], frame->values[i]);
        return status;
    }
    const uint64_t failed = perform_fetch_request(frame, frame->input_places[i], frame->values[i],
        frame->words[i]);
    if (failed != 0UL) {
        return MARSHAL_FAULT;
    }
    return MARSHAL_OK;
}

/* Fetches the payload. */
static uint64_t fetch_inputs(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = fetch_input(frame, i);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* Zeroes the padding of argument i, which lies at start. */
static void clear_padding_in_request(struct marshal_frame *frame, uint64_t i, uint64_t start)
{
    const uint64_t count = frame->arguments[i][COLUMN_FIELD_COUNT];
    const uint64_t first = frame->arguments[i][COLUMN_FIRST_FIELD];
    for (uint64_t k = 0; k < count; k++) {
        const uint64_t offset = start + frame->fields[first + k][COLUMN_OFFSET];
        if (frame->fields[first + k][COLUMN_MOST] == 0UL) {
            perform_put_request(frame, offset, frame->fields[first + k][COLUMN_SIZE], 0UL);
        }
    }
}

/* Zeroes the padding of input i. */
static uint64_t clear_input(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_IS_INPUT] != 0UL) {
        clear_padding_in_request(frame, i, frame->input_places[i]);
    }
    return MARSHAL_OK;
}

/* Zeroes the payload's padding. */
static uint64_t clear_inputs(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = clear_input(frame, i);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* If argument i is an array of pollfds, copies it to where the reply cannot reach. */
static uint64_t keep_argument(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_RECORDS) {
        perform_move_request_to_kept(frame, 0UL, frame->input_places[i], frame->values[i]);
    }
    return MARSHAL_OK;
}

/* Keeps the pollfds, if there are any. */
static uint64_t keep_records(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = keep_argument(frame, i);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* Each pollfd names a handle, and has no answer yet. */
static uint64_t check_poll(struct marshal_frame *frame, uint64_t start, uint64_t size)
{
    for (uint64_t r = 0; r < size / POLL_RECORD_SIZE; r++) {
        const uint64_t record = start + POLL_RECORD_SIZE * r;
        const uint64_t handle = perform_load_request(frame, record, 4UL);
        const uint64_t answer = perform_load_request(frame, record + 6UL, 2UL);
        if (handle >= HANDLE_LIMIT || answer != 0UL) {
            return MARSHAL_INVALID;
        }
    }
    return MARSHAL_OK;
}

/* Each field of argument i, which lies at start, is within its bound. */
static uint64_t check_fields_in_request(struct marshal_frame *frame, uint64_t i, uint64_t start)
{
    const uint64_t count = frame->arguments[i][COLUMN_FIELD_COUNT];
    const uint64_t first = frame->arguments[i][COLUMN_FIRST_FIELD];
    for (uint64_t k = 0; k < count; k++) {
        const uint64_t offset = start + frame->fields[first + k][COLUMN_OFFSET];
        const uint64_t number = perform_load_request(frame, offset,
            frame->fields[first + k][COLUMN_SIZE]);
        if (number > frame->fields[first + k][COLUMN_MOST]) {
            return MARSHAL_INVALID;
        }
    }
    return MARSHAL_OK;
}

/* The form allows the content of input i. */
static uint64_t check_input(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_IS_INPUT] == 0UL) {
        return MARSHAL_OK;
    }
    const uint64_t start = frame->input_places[i];
    if (frame->arguments[i][COLUMN_CONTENT] == CONTENT_TEXT) {
        const uint64_t length = perform_find_request(frame, start, frame->values[i], 0UL);
        if (length + 1UL != frame->values[i]) {
            return MARSHAL_INVALID;
        }
        return MARSHAL_OK;
    }
    if (frame->arguments[i][COLUMN_CONTENT] == CONTENT_POLLED) {
        const uint64_t polled = check_poll(frame, start, frame->values[i]);
        return polled;
    }
    const uint64_t status = check_fields_in_request(frame, i, start);
    return status;
}

/* The form allows each input. */
static uint64_t check_inputs(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = check_input(frame, i);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* How many bytes of output i, or what new length, the reply claims. */
static uint64_t filled_size(struct marshal_frame *frame, uint64_t i, uint64_t result)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_COUNTED ||
        frame->arguments[i][COLUMN_KIND] == KIND_GATHERED) {
        return result;
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_REPORTED) {
        return frame->lengths[frame->arguments[i][COLUMN_OPERAND]];
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_IN_OUT_LENGTH) {
        return frame->lengths[i];
    }
    return frame->values[i];
}

/* The directory record at start is sound, and fits in the bytes that are left. */
/*@
    requires \valid(frame);
    requires \valid_read(frame->reply + (0 .. PAYLOAD_LIMIT - 1));
    requires start + left <= PAYLOAD_LIMIT;
    assigns \nothing;
    ensures \result == MARSHAL_OK ==> RECORD_NAME_OFFSET < left;
    ensures \result == MARSHAL_OK ==> number_of(frame->reply + (start + RECORD_SIZE_OFFSET), 2) <=
        left;
 */
static uint64_t check_record(struct marshal_frame *frame, uint64_t start, uint64_t left)
{
    if (left <= RECORD_NAME_OFFSET) {
        return MARSHAL_INVALID;
    }
    const uint64_t size = perform_load_reply(frame, start + RECORD_SIZE_OFFSET, 2UL);
    if (size <= RECORD_NAME_OFFSET || size > left || size % 8UL != 0UL) {
        return MARSHAL_INVALID;
    }
    const uint64_t type = perform_load_reply(frame, start + RECORD_TYPE_OFFSET, 1UL);
    if (type > LAST_RECORD_TYPE) {
        return MARSHAL_INVALID;
    }
    const uint64_t room = size - RECORD_NAME_OFFSET;
    const uint64_t length = perform_find_reply(frame, start + RECORD_NAME_OFFSET, room, 0UL);
    const uint64_t plain = perform_find_reply(frame, start + RECORD_NAME_OFFSET, room, SLASH);
    if (length == 0UL || length >= room || length > NAME_LIMIT || length > plain) {
        return MARSHAL_INVALID;
    }
    return MARSHAL_OK;
}

/* Sound directory records fill these bytes exactly. */
/*@
    requires \valid(frame);
    requires \valid_read(frame->reply + (0 .. PAYLOAD_LIMIT - 1));
    requires start + size <= PAYLOAD_LIMIT;
    assigns frame->progress;
 */
static uint64_t check_directory(struct marshal_frame *frame, uint64_t start, uint64_t size)
{
    frame->progress = 0UL;
    /*@
        loop invariant frame->progress <= size;
        loop assigns r, frame->progress;
     */
    for (uint64_t r = 0; r < size; r++) {
        const uint64_t done = frame->progress;
        if (done == size) {
            return MARSHAL_OK;
        }
        const uint64_t status = check_record(frame, start + done, size - done);
        if (status != MARSHAL_OK) {
            return status;
        }
        const uint64_t step = perform_load_reply(frame, start + done + RECORD_SIZE_OFFSET, 2UL);
        frame->progress = done + step;
    }
    if (frame->progress != size) {
        return MARSHAL_INVALID;
    }
    return MARSHAL_OK;
}

/* The pollfds are those that were kept, with only events that they asked for, and the result counts
 * them. */
static uint64_t check_answers(struct marshal_frame *frame, uint64_t start, uint64_t size,
    uint64_t result)
{
    frame->progress = 0UL;
    for (uint64_t r = 0; r < size / POLL_RECORD_SIZE; r++) {
        const uint64_t record = POLL_RECORD_SIZE * r;
        const uint64_t handle = perform_load_kept(frame, record, 4UL);
        const uint64_t events = perform_load_kept(frame, record + 4UL, 2UL);
        const uint64_t echoed_handle = perform_load_reply(frame, start + record, 4UL);
        const uint64_t echoed_events = perform_load_reply(frame, start + record + 4UL, 2UL);
        const uint64_t answer = perform_load_reply(frame, start + record + 6UL, 2UL);
        if (echoed_handle != handle || echoed_events != events ||
            (answer & (events | UNASKED_EVENTS)) != answer) {
            return MARSHAL_INVALID;
        }
        if (answer != 0UL) {
            frame->progress = frame->progress + 1UL;
        }
    }
    if (frame->progress != result) {
        return MARSHAL_INVALID;
    }
    return MARSHAL_OK;
}

/* Each field of argument i, which lies at start, is within its bound. */
static uint64_t check_fields_in_reply(struct marshal_frame *frame, uint64_t i, uint64_t start)
{
    const uint64_t count = frame->arguments[i][COLUMN_FIELD_COUNT];
    const uint64_t first = frame->arguments[i][COLUMN_FIRST_FIELD];
    for (uint64_t k = 0; k < count; k++) {
        const uint64_t offset = start + frame->fields[first + k][COLUMN_OFFSET];
        const uint64_t number = perform_load_reply(frame, offset,
            frame->fields[first + k][COLUMN_SIZE]);
        if (number > frame->fields[first + k][COLUMN_MOST]) {
            return MARSHAL_INVALID;
        }
    }
    return MARSHAL_OK;
}

/* What comes back for argument i is within its size, and the form allows it. */
static uint64_t check_output(struct marshal_frame *frame, uint64_t i, uint64_t result)
{
    if (frame->arguments[i][COLUMN_IS_OUTPUT] == 0UL &&
        frame->arguments[i][COLUMN_KIND] != KIND_IN_OUT_LENGTH) {
        return MARSHAL_OK;
    }
    const uint64_t size = filled_size(frame, i, result);
    if (size > frame->values[i]) {
        return MARSHAL_INVALID;
    }
    const uint64_t start = frame->output_places[i];
    if (frame->arguments[i][COLUMN_IS_OUTPUT] != 0UL && start + size > frame->received) {
        return MARSHAL_INVALID;
    }
    if (frame->arguments[i][COLUMN_CONTENT] == CONTENT_LINK) {
        const uint64_t length = perform_find_reply(frame, start, size, 0UL);
        if (size == 0UL || length != size) {
            return MARSHAL_INVALID;
        }
        return MARSHAL_OK;
    }
    if (frame->arguments[i][COLUMN_CONTENT] == CONTENT_DIRECTORY) {
        const uint64_t listed = check_directory(frame, start, size);
        return listed;
    }
    if (frame->arguments[i][COLUMN_CONTENT] == CONTENT_POLLED) {
        const uint64_t answered = check_answers(frame, start, size, result);
        return answered;
    }
    const uint64_t status = check_fields_in_reply(frame, i, start);
    return status;
}

/* The form allows each output. */
static uint64_t check_outputs(struct marshal_frame *frame, uint64_t result)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = check_output(frame, i, result);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* Delivers total bytes from start to the iovecs of argument i. */
/*@
    requires \valid(frame) && \valid_read(frame->arguments + (0 .. ARGUMENT_COUNT - 1));
    requires i < ARGUMENT_COUNT && frame->arguments[i][COLUMN_OPERAND] < ARGUMENT_COUNT;
    requires \valid_read(frame->kept + (0 .. KEPT_LIMIT - 1));
    requires \valid_read(frame->reply + (0 .. PAYLOAD_LIMIT - 1));
    requires start + total <= PAYLOAD_LIMIT;
    assigns frame->progress;
 */
static uint64_t scatter(struct marshal_frame *frame, uint64_t i, uint64_t start, uint64_t total)
{
    const uint64_t count = count_pieces(frame, i);
    frame->progress = 0UL;
    /*@
        loop invariant frame->progress <= total;
        loop assigns k, frame->progress;
     */
    for (uint64_t k = 0; k < count; k++) {
        const uint64_t room = perform_load_kept(frame, VECTOR_ENTRY_SIZE * k + 8UL, 8UL);
        const uint64_t size = smaller(room, total - frame->progress);
        const uint64_t address = perform_load_kept(frame, VECTOR_ENTRY_SIZE * k, 8UL);
        const uint64_t failed = perform_deliver_reply(frame, start + frame->progress, size,
            address);
        if (failed != 0UL) {
            return MARSHAL_FAULT;
        }
        frame->progress = frame->progress + size;
    }
    return MARSHAL_OK;
}

/* Copies what comes back for argument i to the caller. */
static uint64_t deliver_output(struct marshal_frame *frame, uint64_t i, uint64_t result)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_IN_OUT_LENGTH) {
        perform_put_cells(frame, CELL_SIZE * i, 4UL, frame->lengths[i]);
        const uint64_t failed = perform_deliver_cells(frame, CELL_SIZE * i, 4UL, frame->words[i]);
        if (failed != 0UL) {
            return MARSHAL_FAULT;
        }
    }
    if (frame->arguments[i][COLUMN_IS_OUTPUT] == 0UL) {
        return MARSHAL_OK;
    }
    const uint64_t size = filled_size(frame, i, result);
    if (frame->arguments[i][COLUMN_KIND] == KIND_GATHERED) {
        const uint64_t status = scatter(frame, i, frame->output_places[i], size);
        return status;
    }
    const uint64_t failed = perform_deliver_reply(frame, frame->output_places[i], size,
        frame->words[i]);
    if (failed != 0UL) {
        return MARSHAL_FAULT;
    }
    return MARSHAL_OK;
}

/* Copies each output to the caller. */
static uint64_t deliver_outputs(struct marshal_frame *frame, uint64_t result)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = deliver_output(frame, i, result);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* Makes a request from words and the caller's memory. After MARSHAL_OK it is in values and request,
 * and the last of input_places and of output_places are its size and its reply's capacity. Needs
 * the form, rights, request and kept. */
uint64_t marshal_request(struct marshal_frame *frame)
{
    const uint64_t measured = fetch_preambles(frame);
    if (measured != MARSHAL_OK) {
        return measured;
    }
    set_values(frame);
    const uint64_t accepted = accept_values(frame);
    if (accepted != MARSHAL_OK) {
        return accepted;
    }
    const uint64_t fetched = fetch_inputs(frame);
    if (fetched != MARSHAL_OK) {
        return fetched;
    }
    clear_inputs(frame);
    keep_records(frame);
    const uint64_t status = check_inputs(frame);
    return status;
}

/* Checks the reply in these words, lengths and the received bytes of reply against the frame that
 * marshal_request left, and then delivers its outputs. After MARSHAL_INVALID nothing is delivered,
 * and the sandbox must stop. */
uint64_t accept_reply(struct marshal_frame *frame, uint64_t sequence, uint64_t answers,
    uint64_t result, uint64_t signals)
{
    if (answers != LARGEST_WORD - sequence || (signals & OUTSIDE_SIGNALS) != signals) {
        return MARSHAL_INVALID;
    }
    if (result >= FIRST_ERROR) {
        return MARSHAL_OK;
    }
    if ((frame->returns[0UL] == 0UL && result > frame->returns[1UL]) ||
        (frame->returns[0UL] != 0UL && result > frame->values[frame->returns[1UL]])) {
        return MARSHAL_INVALID;
    }
    const uint64_t allowed = check_outputs(frame, result);
    if (allowed != MARSHAL_OK) {
        return allowed;
    }
    const uint64_t status = deliver_outputs(frame, result);
    return status;
}
