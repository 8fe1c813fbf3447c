/* A machine wakes from sleep outside the hypervisor, so Linux may only turn it off. */
#include "boot/acpi.h"
#include "console.h"
#include "cpus.h"
#include "guards/internal.h"

/* ACPI Specification 6.4, 4.8.3.2.1: the second byte of a PM1 control register. */
#define SLEEP_TYPE_SHIFT 2
#define SLEEP_TYPE_MASK 0x7
#define SLEEP_ENABLE 0x20
#define NO_SLEEP_TYPE UINT8_MAX

/* 7.4.2 and 20.2: "_Sx_", the package's opcode, length and count, and its two sleep types. */
#define STATE_PACKAGE 4
#define STATE_TYPES 7
#define STATE_SIZE 11
#define AML_BYTE 0x0A
#define AML_PACKAGE 0x12

/* PM1a, and PM1b where the machine has one. */
static uint16_t control_ports[2];
static uint8_t off_types[2] = {NO_SLEEP_TYPE, NO_SLEEP_TYPE};

static _Noreturn void power_off_scrubbed(void)
{
    for (size_t index = 0; index < COUNT_OF(control_ports) && control_ports[index] != 0; index++) {
        const uint64_t first_byte = hardware_read(control_ports[index], 2, true) & UINT8_MAX;
        const uint64_t second_byte = off_types[index] << SLEEP_TYPE_SHIFT | SLEEP_ENABLE;

        hardware_write(control_ports[index], 2, true, second_byte << BYTE_BITS | first_byte);
    }
    halt();
}

static void serve_control(struct cpu *cpu, struct access *access)
{
    const size_t index = access->address - control_ports[0] < sizeof(uint16_t) ? 0 : 1;
    const uint8_t request = byte_written(access, control_ports[index] + 1U);

    (void)cpu;
    if (!(request & SLEEP_ENABLE)) {
        access_perform(access);
    } else if (((request >> SLEEP_TYPE_SHIFT) & SLEEP_TYPE_MASK) == off_types[index]) {
        cpus_stop_others();
        scrub_and_call(power_off_scrubbed);
    }
}

/* Zero and one are their own opcodes. */
/*@ requires is_physical(state) && state.size == STATE_SIZE;
    assigns off_types[0 .. 1]; */
static void read_off_types(struct span state)
{
    uint64_t offset = STATE_TYPES;

    /*@ loop invariant index <= 2 && offset <= STATE_TYPES + 2 * index;
        loop assigns index, offset, off_types[0 .. 1];
        loop variant 2 - index; */
    for (size_t index = 0; index < COUNT_OF(off_types); index++) {
        offset += span_read(state, offset, 1) == AML_BYTE ? 1 : 0;
        off_types[index] = span_read(state, offset, 1);
        offset++;
    }
}

/* Renames S1 to S4, so that Linux does not offer them, and learns how S5 is asked for. */
/*@ requires is_table(table);
    assigns off_types[0 .. 1], physical_memory[table.address .. end_of(table) - 1]; */
static void edit_states(struct span table)
{
    /*@ loop invariant offset <= table.size;
        loop assigns offset, off_types[0 .. 1], physical_memory[table.address .. end_of(table) - 1];
        loop variant table.size - offset; */
    for (uint64_t offset = sizeof(struct acpi_table); table.size - offset >= STATE_SIZE; offset++) {
        const struct span state = {table.address + offset, STATE_SIZE};

        if (span_read(state, 0, 1) != '_' || span_read(state, 1, 1) != 'S' ||
            span_read(state, 3, 1) != '_' || span_read(state, STATE_PACKAGE, 1) != AML_PACKAGE) {
            continue;
        }

        const uint64_t digit = span_read(state, 2, 1);

        if (digit == '5') {
            read_off_types(state);
        } else if ('1' <= digit && digit <= '4') {
            acpi_change(table, offset, 'X');
        }
    }
}

void sleep_start(const struct acpi_fadt *fadt)
{
    if (fadt->control_ports[0] == 0) {
        refuse_boot("the machine has no ACPI port by which to keep it from sleeping");
    }
    for (size_t index = 0; index < COUNT_OF(control_ports) && fadt->control_ports[index] != 0;
         index++) {
        control_ports[index] = (uint16_t)fadt->control_ports[index];
        guard_ports(control_ports[index], sizeof(uint16_t), serve_control);
    }
    edit_states(acpi_table_at(fadt->dsdt));
    for (size_t index = 0; acpi_find_later("SSDT", index).size != 0; index++) {
        edit_states(acpi_find_later("SSDT", index));
    }
}
