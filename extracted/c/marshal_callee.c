/* The marshaler on the side that is called. Generated from extracted/Marshaler by `make generate`:
 * do not edit. */

#include "marshaler.h"

#include <string.h>

#define POLL_RECORD_SIZE 8UL
#define CELL_SIZE 16UL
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

static inline void perform_move_request_to_kept(struct marshal_frame *frame, uint64_t to,
    uint64_t from, uint64_t size)
{
    memcpy(frame->kept + to, frame->request + from, size);
}

static inline void perform_put_request(struct marshal_frame *frame, uint64_t offset, uint64_t size,
    uint64_t number)
{
    put_number(frame->request + offset, size, number);
}

static inline void perform_put_cells(struct marshal_frame *frame, uint64_t offset, uint64_t size,
    uint64_t number)
{
    put_number(frame->cells + offset, size, number);
}

static inline uint64_t perform_load_cells(struct marshal_frame *frame, uint64_t offset,
    uint64_t size)
{
    return load_number(frame->cells + offset, size);
}

static inline void perform_move_kept_to_reply(struct marshal_frame *frame, uint64_t to,
    uint64_t from, uint64_t size)
{
    memcpy(frame->reply + to, frame->kept + from, size);
}

static inline void perform_put_reply(struct marshal_frame *frame, uint64_t offset, uint64_t size,
    uint64_t number)
{
    put_number(frame->reply + offset, size, number);
}

static inline void perform_move_request_to_reply(struct marshal_frame *frame, uint64_t to,
    uint64_t from, uint64_t size)
{
    memcpy(frame->reply + to, frame->request + from, size);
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

/* If input i is an array of pollfds, puts a descriptor in place of each handle. */
static uint64_t translate_input(struct marshal_frame *frame, uint64_t i)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_RECORDS) {
        const uint64_t count = frame->values[i] / POLL_RECORD_SIZE;
        for (uint64_t r = 0; r < count; r++) {
            const uint64_t record = frame->input_places[i] + POLL_RECORD_SIZE * r;
            const uint64_t handle = perform_load_request(frame, record, 4UL);
            perform_put_request(frame, record, 4UL, frame->descriptors[handle % HANDLE_LIMIT]);
        }
    }
    return MARSHAL_OK;
}

/* Translates the handles in the payload. */
static uint64_t translate_inputs(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = translate_input(frame, i);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* Where the callee has buffer i. */
static uint64_t buffer_address(struct marshal_frame *frame, uint64_t i, uint64_t request_address,
    uint64_t reply_address)
{
    if (frame->arguments[i][COLUMN_IS_INPUT] != 0UL) {
        return request_address + frame->input_places[i];
    }
    return reply_address + frame->output_places[i];
}

/* Sets the word of argument i for the real call. */
static uint64_t present_argument(struct marshal_frame *frame, uint64_t i, uint64_t request_address,
    uint64_t reply_address, uint64_t cells_address)
{
    if (frame->arguments[i][COLUMN_KIND] == KIND_IN_OUT_LENGTH) {
        perform_put_cells(frame, CELL_SIZE * i, 4UL, frame->values[i]);
        frame->words[i] = cells_address + CELL_SIZE * i;
        return MARSHAL_OK;
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_DESCRIPTOR) {
        frame->words[i] = frame->descriptors[frame->values[i]];
        return MARSHAL_OK;
    }
    if (frame->arguments[i][COLUMN_IS_INPUT] == 0UL &&
        frame->arguments[i][COLUMN_IS_OUTPUT] == 0UL) {
        frame->words[i] = (frame->values[i] | frame->arguments[i][COLUMN_FORCED]);
        return MARSHAL_OK;
    }
    const uint64_t address = buffer_address(frame, i, request_address, reply_address);
    if (frame->arguments[i][COLUMN_KIND] == KIND_GATHERED) {
        perform_put_cells(frame, CELL_SIZE * i, 8UL, address);
        perform_put_cells(frame, CELL_SIZE * i + 8UL, 8UL, frame->values[i]);
        frame->words[i] = cells_address + CELL_SIZE * i;
    } else {
        frame->words[i] = address;
    }
    return MARSHAL_OK;
}

/* Sets the words of the real call. */
static uint64_t present_arguments(struct marshal_frame *frame, uint64_t request_address,
    uint64_t reply_address, uint64_t cells_address)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = present_argument(frame, i, request_address, reply_address,
            cells_address);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* The smaller of two words. */
static uint64_t smaller(uint64_t first, uint64_t second)
{
    if (first < second) {
        return first;
    }
    return second;
}

/* A length comes back clamped to the room that it offered, and the others are zero. */
static void set_lengths(struct marshal_frame *frame)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        if (frame->arguments[i][COLUMN_KIND] == KIND_IN_OUT_LENGTH) {
            const uint64_t wanted = perform_load_cells(frame, CELL_SIZE * i, 4UL);
            const uint64_t length = smaller(wanted, frame->values[i]);
            frame->lengths[i] = length;
        } else {
            frame->lengths[i] = 0UL;
        }
    }
}

/* Puts the handles that were kept back into the pollfds at start. */
static void restore_handles(struct marshal_frame *frame, uint64_t start, uint64_t size)
{
    for (uint64_t r = 0; r < size / POLL_RECORD_SIZE; r++) {
        perform_move_kept_to_reply(frame, start + POLL_RECORD_SIZE * r, POLL_RECORD_SIZE * r, 4UL);
    }
}

/* Zeroes the padding of argument i, which lies at start. */
static void clear_padding_in_reply(struct marshal_frame *frame, uint64_t i, uint64_t start)
{
    const uint64_t count = frame->arguments[i][COLUMN_FIELD_COUNT];
    const uint64_t first = frame->arguments[i][COLUMN_FIRST_FIELD];
    for (uint64_t k = 0; k < count; k++) {
        const uint64_t offset = start + frame->fields[first + k][COLUMN_OFFSET];
        if (frame->fields[first + k][COLUMN_MOST] == 0UL) {
            perform_put_reply(frame, offset, frame->fields[first + k][COLUMN_SIZE], 0UL);
        }
    }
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

/* Makes output i what the form allows, and leaves its end in progress. */
static uint64_t complete_output(struct marshal_frame *frame, uint64_t i, uint64_t result)
{
    if (frame->arguments[i][COLUMN_IS_OUTPUT] == 0UL) {
        return MARSHAL_OK;
    }
    const uint64_t start = frame->output_places[i];
    if (frame->arguments[i][COLUMN_IS_INPUT] != 0UL) {
        perform_move_request_to_reply(frame, start, frame->input_places[i], frame->values[i]);
    }
    if (frame->arguments[i][COLUMN_KIND] == KIND_RECORDS) {
        restore_handles(frame, start, frame->values[i]);
    }
    clear_padding_in_reply(frame, i, start);
    const uint64_t claimed = filled_size(frame, i, result);
    const uint64_t size = smaller(claimed, frame->values[i]);
    frame->progress = start + size;
    return MARSHAL_OK;
}

/* Completes each output. */
static uint64_t complete_outputs(struct marshal_frame *frame, uint64_t result)
{
    for (uint64_t i = 0; i < ARGUMENT_COUNT; i++) {
        const uint64_t status = complete_output(frame, i, result);
        if (status != MARSHAL_OK) {
            return status;
        }
    }
    return MARSHAL_OK;
}

/* Checks the request in values and request, whose size and reply's capacity are given. After
 * MARSHAL_OK words holds the real call, but for its paths and socket addresses, which are the
 * policy's to judge. The addresses are those of the frame's arrays. */
uint64_t unmarshal_request(struct marshal_frame *frame, uint64_t size, uint64_t capacity,
    uint64_t request_address, uint64_t reply_address, uint64_t cells_address)
{
    const uint64_t accepted = accept_values(frame);
    if (accepted != MARSHAL_OK) {
        return accepted;
    }
    if (size != frame->input_places[ARGUMENT_COUNT] ||
        capacity != frame->output_places[ARGUMENT_COUNT]) {
        return MARSHAL_INVALID;
    }
    const uint64_t allowed = check_inputs(frame);
    if (allowed != MARSHAL_OK) {
        return allowed;
    }
    keep_records(frame);
    translate_inputs(frame);
    present_arguments(frame, request_address, reply_address, cells_address);
    return MARSHAL_OK;
}

/* After unmarshal_request and the real call, completes lengths and reply. Returns how many bytes of
 * reply to send. */
uint64_t marshal_reply(struct marshal_frame *frame, uint64_t result)
{
    set_lengths(frame);
    if (result >= FIRST_ERROR) {
        return 0UL;
    }
    frame->progress = 0UL;
    complete_outputs(frame, result);
    return frame->progress;
}
