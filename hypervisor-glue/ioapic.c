#include "ioapic.h"

#include "apic.h"
#include "boot/acpi.h"
#include "cpus.h"
#include "memory.h"

/* Intel's 82093AA data sheet. The third came with version 0x20. */
#define OFFSET_SELECT 0x00
#define OFFSET_WINDOW 0x10
#define OFFSET_END_OF_INTERRUPT 0x40
#define IOAPIC_SIZE 0x400
#define FIRST_ENTRY 0x10

/* Intel's chipsets can move the HPET to any of four pages. */
#define HPET_USUAL_ADDRESS 0xFED00000
#define HPET_USUAL_SIZE (4UL * PAGE_SIZE)
#define HPET_SIZE 0x400
#define HPET_TABLE_OTHER_BYTES 8

/* IA-PC HPET Specification 1.0a, 3.2.4. */
struct __attribute__((packed)) hpet_table {
    struct acpi_table header;
    uint8_t others[HPET_TABLE_OTHER_BYTES];
    uint64_t address;
};

/* An entry's first word has the delivery mode. Not even an NMI may pass, as QEMU lets one wake a
 * CPU that waits for a SIPI. The id is fixed, since an IOMMU's tables name it. */
static void write_window(struct access *access)
{
    const volatile uint32_t *select = at_physical(access->address - OFFSET_WINDOW + OFFSET_SELECT);
    const uint8_t index = (uint8_t)*select;
    const uint32_t delivery = access->value & DELIVERY_MASK;

    if (index % 2 == 0 && delivery != DELIVERY_FIXED && delivery != DELIVERY_LOWEST &&
        delivery != DELIVERY_EXTERNAL) {
        access->value = ENTRY_MASKED;
    }
    if (index >= FIRST_ENTRY) {
        access_perform(access);
    }
}

/* The lock keeps another CPU from selecting a register between the check and the write. */
static void serve_access(struct cpu *cpu, struct access *access)
{
    const uint64_t offset = access->address % IOAPIC_SIZE;

    (void)cpu;
    if (access->width != sizeof(uint32_t)) {
        return;
    }
    cpus_lock();
    if (access->is_write && offset == OFFSET_WINDOW) {
        write_window(access);
    } else if (!access->is_write || offset == OFFSET_SELECT || offset == OFFSET_END_OF_INTERRUPT) {
        access_perform(access);
    }
    cpus_unlock();
}

/* The registers may repeat throughout their page. */
void ioapic_guard(uint64_t address)
{
    guard_registers(address - address % PAGE_SIZE, PAGE_SIZE, serve_access);
}

/* A timer can write any word to any address. Linux does well without it, and would pay an exit for
 * each reading of its clock. */
void hpet_hide(void)
{
    const struct span table = acpi_find("HPET");

    guard_registers(HPET_USUAL_ADDRESS, HPET_USUAL_SIZE, NULL);
    if (table.size >= sizeof(struct hpet_table)) {
        guard_registers(SPAN_FIELD(table, struct hpet_table, address), HPET_SIZE, NULL);
        acpi_hide(table);
    }
}
