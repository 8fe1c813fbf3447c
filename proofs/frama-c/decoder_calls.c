/* The decoding of one instruction, with any registers, page tables and code in Linux's memory. */

#include "guards/decoder.h"

#include "arbitrary.h"

/*@ requires \valid(word);
    assigns *word, \result \from address;
    ensures \result \in {0, 1}; */
bool read_os_word(uint64_t address, uint64_t *word);

int main(void)
{
    struct guest_view view;
    uint8_t bytes[INSTRUCTION_LIMIT];
    struct move move;

    scramble(&view, sizeof(view));
    scramble(bytes, sizeof(bytes));
    if (any) {
        const size_t count = fetch_instruction(&view, bytes);
        //@ assert count <= INSTRUCTION_LIMIT;
    } else if (decode_move(bytes, any % (INSTRUCTION_LIMIT + 1), &move)) {
        //@ assert move.width \in {1, 2, 4, 8} && move.register_width \in {1, 2, 4, 8};
        //@ assert move.register_number < REGISTER_COUNT;
    }
    return 0;
}
