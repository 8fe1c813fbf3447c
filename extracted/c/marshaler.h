/* The marshaler, which both sides of a forwarded call run. Generated from extracted/Marshaler by
 * `make generate`: do not edit. */

#ifndef AMPHIBOX_MARSHALER_H
#define AMPHIBOX_MARSHALER_H

#include <stdint.h>

#define MARSHAL_OK 0UL
#define MARSHAL_FAULT 1UL
#define MARSHAL_INVALID 2UL
#define MARSHAL_DENIED 3UL
#define ARGUMENT_COUNT 6UL
#define TRANSFER_LIMIT 262144UL
#define TEXT_LIMIT 4096UL
#define HANDLE_LIMIT 4096UL
#define VECTOR_LIMIT 1024UL
#define STRUCTURE_LIMIT 256UL
#define PAYLOAD_LIMIT 270336UL
#define KEPT_LIMIT 32768UL
#define LAST_ERROR 133UL
#define OUTSIDE_SIGNALS 0x8086a07UL
#define FIELD_LIMIT 256UL
#define FIELD_COLUMNS 3UL
#define ARGUMENT_COLUMNS 8UL
#define COLUMN_KIND 0UL
#define COLUMN_OPERAND 1UL
#define COLUMN_FORCED 2UL
#define COLUMN_IS_INPUT 3UL
#define COLUMN_IS_OUTPUT 4UL
#define COLUMN_CONTENT 5UL
#define COLUMN_FIELD_COUNT 6UL
#define COLUMN_FIRST_FIELD 7UL
#define COLUMN_OFFSET 0UL
#define COLUMN_SIZE 1UL
#define COLUMN_MOST 2UL
#define KIND_CONSTANT 0UL
#define KIND_COMMAND 1UL
#define KIND_FLAGS 2UL
#define KIND_MASKED 3UL
#define KIND_LENGTH 4UL
#define KIND_IN_OUT_LENGTH 5UL
#define KIND_DESCRIPTOR 6UL
#define KIND_TERMINATED 7UL
#define KIND_COUNTED 8UL
#define KIND_REPORTED 9UL
#define KIND_RECORDS 10UL
#define KIND_GATHERED 11UL
#define CONTENT_FIELDS 0UL
#define CONTENT_TEXT 1UL
#define CONTENT_LINK 2UL
#define CONTENT_DIRECTORY 3UL
#define CONTENT_POLLED 4UL

/* One call. No two arrays that a function uses may overlap, and nothing else may change them while
 * it runs. marshal_request does not use reply, nor accept_reply request, and neither uses
 * descriptors. */
struct marshal_frame {
    const uint64_t (*arguments)[8]; /* [6][8] */
    const uint64_t (*fields)[3]; /* [256][3] */
    const uint64_t *returns; /* [2] */
    const uint64_t *rights; /* [4096] */
    const uint64_t *descriptors; /* [4096] */
    uint64_t words[6];
    uint64_t values[6];
    uint64_t lengths[6];
    uint64_t input_places[7];
    uint64_t output_places[7];
    uint64_t progress;
    uint64_t received;
    uint8_t *request; /* [270336] */
    uint8_t *reply; /* [270336] */
    uint8_t *kept; /* [32768] */
    _Alignas(uint64_t) uint8_t cells[96];
};

/* Makes a request from words and the caller's memory. After MARSHAL_OK it is in values and request,
 * and the last of input_places and of output_places are its size and its reply's capacity. Needs
 * the form, rights, request and kept. */
uint64_t marshal_request(struct marshal_frame *frame);

/* Checks the reply in these words, lengths and the received bytes of reply against the frame that
 * marshal_request left, and then delivers its outputs. After MARSHAL_INVALID nothing is delivered,
 * and the sandbox must stop. */
uint64_t accept_reply(struct marshal_frame *frame, uint64_t sequence, uint64_t answers,
    uint64_t result, uint64_t signals);

/* Checks the request in values and request, whose size and reply's capacity are given. After
 * MARSHAL_OK words holds the real call, but for its paths and socket addresses, which are the
 * policy's to judge. The addresses are those of the frame's arrays. */
uint64_t unmarshal_request(struct marshal_frame *frame, uint64_t size, uint64_t capacity,
    uint64_t request_address, uint64_t reply_address, uint64_t cells_address);

/* After unmarshal_request and the real call, completes lengths and reply. Returns how many bytes of
 * reply to send. */
uint64_t marshal_reply(struct marshal_frame *frame, uint64_t result);

/* The caller's glue. A copy gives 0, or else it failed. The size of a string, with its terminator,
 * is only a guess: the marshaler checks its own copy. */
/*@
    requires \valid((uint8_t *)to + (0 .. size - 1));
    assigns ((uint8_t *)to)[0 .. size - 1];
 */
uint64_t marshal_fetch(struct marshal_frame *frame, void *to, uint64_t size, uint64_t address);
/*@
    requires \valid_read((const uint8_t *)from + (0 .. size - 1));
    assigns \nothing;
 */
uint64_t marshal_deliver(struct marshal_frame *frame, const void *from, uint64_t size,
    uint64_t address);
/*@
    assigns \nothing;
 */
uint64_t marshal_measure(struct marshal_frame *frame, uint64_t address);

#endif
