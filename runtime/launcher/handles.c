/*
 * The runtime chooses handles and never sees a descriptor. A descriptor stays open as long as a
 * call uses it, or its number could come to mean another file under a worker's feet.
 */
#include <fcntl.h>

#include "launcher/serve.h"

#define NO_DESCRIPTOR UINT32_MAX

uint64_t handle_rights[HANDLE_LIMIT];
uint64_t handle_descriptors[HANDLE_LIMIT];

static uint16_t users[HANDLE_LIMIT];

void handles_adopt_streams(void)
{
    for (size_t number = 0; number < HANDLE_LIMIT; number++) {
        handle_descriptors[number] = NO_DESCRIPTOR;
    }
    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        if (fcntl(stream, F_GETFD) >= 0) {
            handle_open((uint64_t)stream, stream, RIGHT_READ | RIGHT_WRITE);
        }
    }
}

void handle_use(struct handle_set *set, uint64_t number)
{
    uint64_t *word = &set->words[number / SET_WORD_BITS];
    uint64_t bit = UINT64_C(1) << number % SET_WORD_BITS;

    users[number] += (*word & bit) == 0;
    *word |= bit;
    set->words_in_use |= UINT64_C(1) << number / SET_WORD_BITS;
}

void handle_reserve(struct handle_set *set, uint64_t number)
{
    require_of_request(number < HANDLE_LIMIT && handle_rights[number] == 0 && users[number] == 0,
                       "the new handle is not free");
    handle_use(set, number);
}

void handle_open(uint64_t number, int descriptor, uint64_t rights)
{
    handle_rights[number] = rights;
    handle_descriptors[number] = (uint64_t)descriptor;
}

void handle_close(uint64_t number)
{
    require_of_request(users[number] == 1, "it closes a handle that is in use");
    events_forget((int)handle_descriptors[number]);
    handle_rights[number] = 0;
    handle_descriptors[number] = NO_DESCRIPTOR;
}

void handles_release(struct handle_set *set)
{
    for (; set->words_in_use != 0; set->words_in_use &= set->words_in_use - 1) {
        const size_t index = (size_t)__builtin_ctzll(set->words_in_use);

        for (uint64_t *word = &set->words[index]; *word != 0; *word &= *word - 1) {
            users[index * SET_WORD_BITS + (size_t)__builtin_ctzll(*word)]--;
        }
    }
}
