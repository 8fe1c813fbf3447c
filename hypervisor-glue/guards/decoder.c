#include "guards/decoder.h"

#define PAGE_SHIFT 12
#define LEVEL_BITS 9
#define LARGEST_PAGE_LEVEL 3

/* APM vol. 3, 1.2 and 1.4. */
#define PREFIX_OPERAND_SIZE 0x66
#define PREFIX_ADDRESS_SIZE 0x67
#define REX_MASK 0xF0
#define REX 0x40
#define REX_WIDE BIT(3)
#define REX_REGISTER BIT(2)
#define ESCAPE 0x0F
#define MODE_SHIFT 6
#define MODE_NO_OFFSET 0
#define MODE_BYTE_OFFSET 1
#define MODE_REGISTER 3
#define FIELD_BITS 3
#define FIELD_MASK 7
#define BASE_IN_NEXT_BYTE 4
#define BASE_IS_OFFSET 5

/* Each has a twin for operands wider than a byte. */
#define OPCODE_WIDER 1U
#define OPCODE_STORE 0x88
#define OPCODE_LOAD 0x8A
#define OPCODE_STORE_IMMEDIATE 0xC6
#define OPCODE_LOAD_EXTENDED 0x0FB6

struct reader {
    const uint8_t *bytes;
    size_t count;
    size_t position; /* may pass the count */
};

/* APM vol. 2, 5.3. Rights are not checked: the CPU has fetched the instruction already. */
static bool translate(const struct guest_view *view, uint64_t linear, uint64_t *physical)
{
    uint64_t entry = view->cr3;
    unsigned level = view->cr4 & CR4_LA57 ? 5 : 4;

    for (;; level--) {
        const unsigned shift = PAGE_SHIFT + (level - 1) * LEVEL_BITS;
        const uint64_t index = (linear >> shift) % PAGE_TABLE_ENTRIES;

        if (!read_os_word((entry & PAGE_ADDRESS) + index * sizeof(entry), &entry) ||
            !(entry & PAGE_PRESENT)) {
            return false;
        }
        if (level == 1 || (level <= LARGEST_PAGE_LEVEL && (entry & PAGE_LARGE))) {
            *physical = (entry & PAGE_ADDRESS & ~(BIT(shift) - 1)) + linear % BIT(shift);
            return true;
        }
    }
}

size_t fetch_instruction(const struct guest_view *view, uint8_t bytes[INSTRUCTION_LIMIT])
{
    uint64_t word = 0;

    for (size_t count = 0; count < INSTRUCTION_LIMIT; count++) {
        const uint64_t linear = view->rip + count;
        const uint64_t offset = linear % sizeof(word);
        uint64_t physical = 0;

        if ((count == 0 || offset == 0) &&
            !(translate(view, linear - offset, &physical) && read_os_word(physical, &word))) {
            return count;
        }
        bytes[count] = (uint8_t)(word >> (offset * BYTE_BITS));
    }
    return INSTRUCTION_LIMIT;
}

/* Past the end it gives zero, which is no prefix. */
static unsigned take(struct reader *reader)
{
    const size_t position = reader->position++;

    return position < reader->count ? reader->bytes[position] : 0;
}

/* Returns the register field of a ModRM byte, or false if the other operand is not in memory. */
static bool take_operands(struct reader *reader, unsigned *field)
{
    const unsigned operands = take(reader);
    const unsigned mode = operands >> MODE_SHIFT;
    unsigned base = operands & FIELD_MASK;

    if (base == BASE_IN_NEXT_BYTE) {
        base = take(reader) & FIELD_MASK;
    }
    if (mode == MODE_BYTE_OFFSET) {
        reader->position += sizeof(uint8_t);
    } else if (mode != MODE_NO_OFFSET || base == BASE_IS_OFFSET) {
        reader->position += sizeof(uint32_t);
    }
    *field = (operands >> FIELD_BITS) & FIELD_MASK;
    return mode != MODE_REGISTER;
}

/* An immediate has at most four bytes, and its sign fills the rest. */
static uint64_t take_immediate(struct reader *reader, unsigned width)
{
    uint64_t value = 0;

    for (unsigned index = 0; index < width && index < sizeof(uint32_t); index++) {
        value |= (uint64_t)take(reader) << (index * BYTE_BITS);
    }
    return value > INT32_MAX ? value | ~(uint64_t)UINT32_MAX : value;
}

bool decode_move(const uint8_t *bytes, size_t count, struct move *move)
{
    struct reader reader = {bytes, count, 0};
    unsigned opcode = take(&reader);
    unsigned size = sizeof(uint32_t);
    unsigned rex = 0;
    unsigned field;

    for (; opcode == PREFIX_OPERAND_SIZE || opcode == PREFIX_ADDRESS_SIZE; opcode = take(&reader)) {
        size = opcode == PREFIX_OPERAND_SIZE ? sizeof(uint16_t) : size;
    }
    if ((opcode & REX_MASK) == REX) {
        rex = opcode;
        size = rex & REX_WIDE ? sizeof(uint64_t) : size;
        opcode = take(&reader);
    }
    if (opcode == ESCAPE) {
        opcode = opcode << BYTE_BITS | take(&reader);
    }

    const unsigned form = opcode & ~OPCODE_WIDER;
    const bool is_in_memory = take_operands(&reader, &field);

    move->has_immediate = form == OPCODE_STORE_IMMEDIATE;
    move->is_write = form == OPCODE_STORE || move->has_immediate;
    move->width = opcode & OPCODE_WIDER ? size : sizeof(uint8_t);
    move->register_width = move->width;
    if (form == OPCODE_LOAD_EXTENDED) {
        move->width = opcode & OPCODE_WIDER ? sizeof(uint16_t) : sizeof(uint8_t);
        move->register_width = size;
    }
    move->is_high_byte = move->register_width == 1 && rex == 0 && field >= REGISTER_RSP;
    move->register_number = move->is_high_byte ? field - REGISTER_RSP : field;
    move->register_number += rex & REX_REGISTER ? BIT(FIELD_BITS) : 0;
    move->immediate = move->has_immediate ? take_immediate(&reader, move->width) : 0;
    move->length = (unsigned)reader.position;

    const bool is_known =
        move->has_immediate ? field == 0
                            : move->is_write || form == OPCODE_LOAD || form == OPCODE_LOAD_EXTENDED;

    return is_known && is_in_memory && reader.position <= count &&
           move->register_number != REGISTER_RSP;
}
