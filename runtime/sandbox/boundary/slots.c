#include "sandbox/boundary/slots.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/wait.h"

#define MESSAGE_ALIGNMENT 64
#define RESERVE_SIZE 0x10000
#define ARENA_LIMIT 33

/* If no slot is released for this long, its holders may be waiting for the call that wants one. */
#define PATIENCE (5 * NANOSECONDS_PER_SECOND)

/* A request that is outstanding while other threads run. It lies on its thread's stack. */
struct slot {
    struct exchange *exchange;
    uint64_t number;
    struct wait_queue queue;
    char *message;
    size_t room;
    struct slot *next; /* in its arena, by address */
    struct slot **link;
};

/* Physically contiguous. The first is `reserve`, and each of the others a frame. */
struct arena {
    char *start;
    size_t size;
    struct slot *first;
};

static _Alignas(MESSAGE_ALIGNMENT) char prompt_message[MESSAGE_LIMIT];

/* So that a program at its memory limit can still say so. */
static _Alignas(MESSAGE_ALIGNMENT) char reserve[RESERVE_SIZE];

static struct arena arenas[ARENA_LIMIT];
static size_t arena_count;

static bool number_is_taken[AMPHIBOX_SLOT_COUNT];
static size_t slots_in_use;
static uint64_t release_count;
static struct wait_queue slot_released;

static uint64_t latest_sequence;

static struct request_header riders[RIDER_LIMIT];
size_t rider_count;

void rider_add(const struct request_header *rider)
{
    riders[rider_count++] = *rider;
}

static void send(uint64_t number, char *message, struct exchange *exchange)
{
    size_t size = sizeof exchange->request + exchange->request_size;

    if (rider_count > 0) {
        memcpy(message + size, riders, rider_count * sizeof *riders);
        size += rider_count * sizeof *riders;
        exchange->request.rider_count = (uint16_t)rider_count;
        rider_count = 0;
    }
    exchange->request.sequence = ++latest_sequence;
    memcpy(message, &exchange->request, sizeof exchange->request);
    memcpy(message + sizeof exchange->request, exchange->payload, exchange->request_size);
    if (hypercall(AMPHIBOX_CALL_REQUEST, number, physical_address(message), size,
                  sizeof exchange->reply + exchange->reply_capacity) != AMPHIBOX_OK) {
        finish(ENDING_IMPOSSIBLE_REPLY, exchange->request.form);
    }
}

/* The marshaler judges the rest, and refuses a request that is still there. */
static void receive(const char *message, struct exchange *exchange)
{
    memcpy(&exchange->reply, message, sizeof exchange->reply);

    /* Keeps the compiler from reading the message again in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    if (exchange->reply.size > exchange->reply_capacity) {
        finish(ENDING_IMPOSSIBLE_REPLY, exchange->request.form);
    }
    memcpy(exchange->payload, message + sizeof exchange->reply, exchange->reply.size);
}

/* The monitor lets Linux overwrite a request only once. */
static bool is_answered(const struct slot *slot)
{
    return *(const volatile uint64_t *)slot->message != slot->exchange->request.sequence;
}

/* The launcher delivers what its workers have finished whenever it has a request to look at. */
static void wake_answered(void)
{
    for (const struct arena *arena = arenas; arena < arenas + arena_count; arena++) {
        for (struct slot *slot = arena->first; slot != NULL; slot = slot->next) {
            if (is_answered(slot)) {
                wake_all(&slot->queue);
            }
        }
    }
}

void exchange_promptly(struct exchange *exchange)
{
    send(PROMPT_SLOT, prompt_message, exchange);
    receive(prompt_message, exchange);
    wake_answered();
}

static bool place_in(struct arena *arena, struct slot *slot)
{
    char *start = arena->start;
    struct slot **link = &arena->first;

    for (; *link != NULL && (size_t)((*link)->message - start) < slot->room;
         link = &(*link)->next) {
        start = (*link)->message + (*link)->room;
    }
    if ((size_t)(arena->start + arena->size - start) < slot->room) {
        return false;
    }
    slot->message = start;
    slot->next = *link;
    slot->link = link;
    if (slot->next != NULL) {
        slot->next->link = &slot->next;
    }
    *link = slot;
    return true;
}

static bool add_arena(void)
{
    if (arena_count == 0) {
        arenas[arena_count++] = (struct arena){.start = reserve, .size = sizeof reserve};
        return true;
    }
    char *frame = arena_count < ARENA_LIMIT ? frame_allocate() : NULL;

    if (frame != NULL) {
        arenas[arena_count++] = (struct arena){.start = frame, .size = AMPHIBOX_FRAME_SIZE};
    }
    return frame != NULL;
}

static bool place(struct slot *slot)
{
    for (size_t index = 0; index < arena_count || add_arena(); index++) {
        if (place_in(&arenas[index], slot)) {
            return true;
        }
    }
    return false;
}

static int await_release(void)
{
    uint64_t deadline = clock_after(PATIENCE);
    int error = 0;

    for (uint64_t seen = release_count; seen == release_count && error == 0;) {
        error = wait_on(&slot_released, deadline);
    }
    return error == -ETIMEDOUT ? -ENOMEM : -EINTR;
}

/* The lowest number is taken, as the launcher keeps a thread for each that it has seen. */
static bool slot_take(struct slot *slot, struct exchange *exchange)
{
    size_t larger = exchange->request_size > exchange->reply_capacity ? exchange->request_size
                                                                      : exchange->reply_capacity;
    size_t room = sizeof exchange->reply + larger + rider_count * sizeof *riders;

    *slot = (struct slot){
        .exchange = exchange,
        .number = PROMPT_SLOT + 1,
        .room = room + -room % MESSAGE_ALIGNMENT,
    };
    while (slot->number < AMPHIBOX_SLOT_COUNT && number_is_taken[slot->number]) {
        slot->number++;
    }
    if (slot->number == AMPHIBOX_SLOT_COUNT || !place(slot)) {
        return false;
    }
    number_is_taken[slot->number] = true;
    slots_in_use++;
    return true;
}

static void slot_release(struct slot *slot)
{
    *slot->link = slot->next;
    if (slot->next != NULL) {
        slot->next->link = slot->link;
    }
    number_is_taken[slot->number] = false;
    slots_in_use--;
    release_count++;
    wake_all(&slot_released);
}

int exchange_in_slot(struct exchange *exchange)
{
    struct slot slot;
    int error = 0;

    if (!slot_take(&slot, exchange)) {
        bool lacks_memory = slot.number < AMPHIBOX_SLOT_COUNT && arena_count < ARENA_LIMIT;

        return lacks_memory ? -ENOMEM : await_release();
    }
    send(slot.number, slot.message, exchange);
    wake_answered();
    while (!is_answered(&slot) && error == 0) {
        error = wait_on(&slot.queue, NO_DEADLINE);
    }
    if (!is_answered(&slot)) {
        FORWARD(FORM_INTERRUPT_CALL, slot.number);
    }
    while (!is_answered(&slot)) {
        wait_uninterrupted(&slot.queue);
    }
    receive(slot.message, exchange);
    slot_release(&slot);
    return 0;
}

bool slots_are_in_use(void)
{
    return slots_in_use > 0;
}

void slot_withhold(uint64_t number)
{
    number_is_taken[number] = true;
}
