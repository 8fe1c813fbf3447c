/* The firmware's ACPI tables. They lie in Linux's memory, so they are read only before it runs. */
#ifndef AMPHIBOX_BOOT_ACPI_H
#define AMPHIBOX_BOOT_ACPI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "boot/span.h"

#define ACPI_SIGNATURE_SIZE 4
#define ACPI_MAKER_SIZE 26

/* ACPI Specification 6.4, 5.2.6. */
struct acpi_table {
    uint32_t signature;
    uint32_t length;
    uint8_t revision;
    uint8_t checksum;
    uint8_t maker[ACPI_MAKER_SIZE];
};

/* What the hypervisor uses of the FADT, with zeros for the fields that the firmware's lacks. */
struct acpi_fadt {
    uint64_t dsdt;
    uint32_t smi_port;
    uint8_t enable_command;
    uint32_t control_ports[2];
    uint32_t timer_port;
    uint32_t flags;
    uint8_t reset_space;
    uint64_t reset_address;
    uint8_t reset_value;
};

/* A place among entries that start with a type and a length. Each of the two is a byte, as in the
 * MADT, or if wide, two bytes, as in the DMAR and the IVRS. */
struct acpi_walk {
    struct span entry;
    struct span rest;
    bool has_wide_lengths;
};

/*@ predicate is_table(struct span span) =
        is_physical(span) && span.size >= sizeof(struct acpi_table); */

/* Takes the boot loader's copy of the root pointer, which need not outlast the call. If that is
 * empty, searches where a BIOS puts it. Refuses to boot if there is none. */
void acpi_start(struct span root_pointer);

/* The first table with a signature. Its size is 0 if there is none. */
/*@ requires \valid_read(signature + (0 .. ACPI_SIGNATURE_SIZE - 1));
    assigns \nothing;
    ensures is_physical(\result) && (\result.size == 0 || is_table(\result)); */
struct span acpi_find(const char *signature);

/* The same, but passing over some that have the signature. */
/*@ requires \valid_read(signature + (0 .. ACPI_SIGNATURE_SIZE - 1));
    assigns \nothing;
    ensures is_physical(\result) && (\result.size == 0 || is_table(\result)); */
struct span acpi_find_later(const char *signature, size_t skipped);

/* A table that another points to. */
/*@ assigns \nothing;
    ensures \result.address == address && is_table(\result); */
struct span acpi_table_at(uint64_t address);

//@ assigns \nothing;
struct acpi_fadt acpi_fadt(void);

/* Starts before the first of the entries that follow a table's fixed part. */
/*@ requires is_physical(table);
    assigns \nothing;
    ensures lies_within(\result.rest, table) &&
        (\result.rest.size == 0 || \result.rest.address == table.address + header_size); */
struct acpi_walk acpi_walk(struct span table, size_t header_size, bool has_wide_lengths);

/* Moves to the next entry, which it cuts from the front of the rest. False after the last. */
/*@ requires \valid(walk) && is_physical(walk->rest);
    assigns walk->entry, walk->rest;
    ensures end_of(walk->rest) == \old(end_of(walk->rest));
    ensures \result ==> walk->entry.address == \old(walk->rest.address) &&
        walk->entry.size >= 2 && end_of(walk->entry) == walk->rest.address; */
bool acpi_next(struct acpi_walk *walk);

/* The start of the current entry. Refuses to boot if that is shorter than `size`. */
/*@ requires \valid_read(walk) && is_physical(walk->entry);
    assigns \nothing;
    ensures lies_within(\result, walk->entry) && \result.size == size; */
struct span acpi_entry(const struct acpi_walk *walk, size_t size);

/* Changes a byte of a table, and mends the checksum. */
/*@ requires is_table(table) && offset < table.size;
    assigns physical_memory[table.address .. end_of(table) - 1]; */
void acpi_change(struct span table, uint64_t offset, uint8_t byte);

/* Keeps a well-behaved Linux from finding a table. This protects nothing. */
/*@ requires is_table(table);
    assigns physical_memory[table.address .. end_of(table) - 1]; */
void acpi_hide(struct span table);

/* The port of the power management timer. */
/*@ assigns \nothing;
    ensures \result != 0; */
uint16_t acpi_timer_port(void);

#endif
