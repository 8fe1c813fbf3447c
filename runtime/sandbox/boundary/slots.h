/*
 * Carries requests to the launcher and replies back, knowing nothing of what they say.
 *
 * Linux can write a message at any moment, from another CPU. So a message is copied in and out
 * once, nothing is judged but the copy, and the memory of messages is never put to another use.
 */
#ifndef AMPHIBOX_SLOTS_H
#define AMPHIBOX_SLOTS_H

#include "sandbox/machine.h"

/* An exchange numbers the request, and fills in the reply, whose size is within the capacity. */
struct exchange {
    struct request_header request;
    size_t request_size;
    size_t reply_capacity;
    uint8_t *payload; /* the request's and then the reply's; free for other calls in between */
    struct reply_header reply;
};

/* It keeps the runtime's lock. */
void exchange_promptly(struct exchange *exchange);

/*
 * Sleeps until the reply has come: a signal only asks Linux to hurry. Gives 0, -ENOMEM, or -EINTR
 * if it sent nothing and slept for want of a slot.
 */
int exchange_in_slot(struct exchange *exchange);

/* How many calls wait to cross with the next request, whichever slot that takes. */
extern size_t rider_count;

/* There must be fewer than RIDER_LIMIT. */
void rider_add(const struct request_header *rider);

bool slots_are_in_use(void);

/* Keeps a slot's number for another use, for good. */
void slot_withhold(uint64_t number);

#endif
