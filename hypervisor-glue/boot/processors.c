#include "boot/processors.h"

#include "apic.h"
#include "backend.h"
#include "boot/acpi.h"
#include "console.h"
#include "cpus.h"
#include "exits.h"
#include "ioapic.h"
#include "memory.h"
#include "tsc.h"

/* ACPI Specification 6.4, 5.2.12. */
#define MADT_HEADER_SIZE 44
#define MADT_LOCAL_APIC 0
#define MADT_IO_APIC 1
#define MADT_LOCAL_X2APIC 9
#define MADT_ENABLED BIT(0)

#define LOW_MEMORY_END 0xA0000
#define MESSAGE_PAUSE_MILLISECONDS 10
#define STARTUP_ATTEMPTS 3000

struct local_apic_entry {
    uint8_t type;
    uint8_t length;
    uint8_t processor;
    uint8_t id;
    uint32_t flags;
};

/* An I/O APIC's entry has its address where an x2APIC's has its id. */
struct wide_entry {
    uint32_t heading;
    uint32_t id_or_address;
    uint32_t flags;
};

/* What an entry of the MADT says, if its type is one of the three. */
struct controller {
    uint8_t type;
    uint32_t id_or_address;
    uint32_t flags;
};

/* In entry.S. The first CPU to get through the trampoline takes the stack and leaves a zero. */
extern const uint8_t trampoline[];
extern const uint8_t trampoline_end[];
extern volatile uint64_t offered_stack;

static void start_this_cpu(struct cpu *cpu)
{
    cpu->number = (uint64_t)(cpu - cpus);
    cpu->apic_id = apic_start_cpu();
    if (cpu->apic_id > APIC_LARGEST_ID) {
        refuse_boot("the first CPU's APIC id is above 254");
    }
}

void processor_main(void)
{
    struct cpu *cpu = this_cpu();

    start_this_cpu(cpu);
    backend->start_cpu(cpu);
    extended_state_start();
    cpu_count = cpu->number + 1;
    run_guests(cpu, NULL);
}

static uint64_t find_low_page(const struct memory_map *memory)
{
    for (uint64_t page = PAGE_SIZE; page < LOW_MEMORY_END; page += PAGE_SIZE) {
        if (memory_map_is_usable(memory, page, PAGE_SIZE)) {
            return page;
        }
    }
    refuse_boot("no page below 640 KiB is free to start the other CPUs from");
}

/* SDM vol. 3, "MP Initialization Example". A CPU that has started ignores a further SIPI. */
static void wake(uint32_t id, uint64_t page)
{
    const uint64_t number = cpu_count;

    offered_stack = physical_address(cpu_stacks[number]) + CPU_STACK_SIZE;
    for (unsigned attempt = 0; attempt < STARTUP_ATTEMPTS; attempt++) {
        const uint64_t deadline = tsc_after(MESSAGE_PAUSE_MILLISECONDS);

        apic_send(id, DELIVERY_STARTUP | (uint32_t)(page / PAGE_SIZE));
        while (read_tsc() < deadline) {
            if (cpu_count > number) {
                return;
            }
            relax();
        }
    }
    refuse_boot("a CPU that the firmware lists does not start");
}

/* The firmware may list a CPU twice. The boot loader may have left something in the low page. */
static void add_cpu(const struct memory_map *memory, uint32_t id, uint32_t flags)
{
    const size_t size = (size_t)(trampoline_end - trampoline);
    uint8_t saved[PAGE_SIZE];
    bool is_wanted = flags & MADT_ENABLED;

    for (const struct cpu *cpu = cpus; cpu < cpus + cpu_count; cpu++) {
        is_wanted = is_wanted && cpu->apic_id != id;
    }
    if (is_wanted && (cpu_count == AMPHIBOX_CPU_COUNT || id > APIC_LARGEST_ID)) {
        console_text("amphibox: warning: past 64 CPUs or APIC id 254, so left off: CPU ");
        console_hexadecimal(id);
        console_text("\n");
    } else if (is_wanted) {
        const uint64_t page = find_low_page(memory);

        copy_bytes(saved, at_physical(page), size);
        copy_bytes(at_physical(page), trampoline, size);
        wake(id, page);
        copy_bytes(at_physical(page), saved, size);
    }
}

/* Firmware leaves its CPUs halted in memory that will be Linux's, where an NMI would wake them.
 * After an INIT only a SIPI does, whether or not any table lists them. */
static void reset_other_cpus(void)
{
    apic_send(APIC_ALL_OTHERS, DELIVERY_INIT);

    const uint64_t deadline = tsc_after(MESSAGE_PAUSE_MILLISECONDS);

    while (read_tsc() < deadline) {
        relax();
    }
}

/*@ requires \valid_read(walk) && is_physical(walk->entry);
    assigns \nothing; */
static struct controller read_controller(const struct acpi_walk *walk)
{
    struct controller controller = {.type = span_read(acpi_entry(walk, 1), 0, 1)};

    if (controller.type == MADT_LOCAL_APIC) {
        const struct span entry = acpi_entry(walk, sizeof(struct local_apic_entry));

        controller.id_or_address = SPAN_FIELD(entry, struct local_apic_entry, id);
        controller.flags = SPAN_FIELD(entry, struct local_apic_entry, flags);
    } else if (controller.type == MADT_LOCAL_X2APIC || controller.type == MADT_IO_APIC) {
        const struct span entry = acpi_entry(walk, sizeof(struct wide_entry));

        controller.id_or_address = SPAN_FIELD(entry, struct wide_entry, id_or_address);
        controller.flags = SPAN_FIELD(entry, struct wide_entry, flags);
    }
    return controller;
}

void processors_start(const struct memory_map *memory)
{
    const struct span madt = acpi_find("APIC");

    if (madt.size == 0) {
        refuse_boot("no ACPI table lists the machine's CPUs");
    }
    guard_registers(APIC_ADDRESS, APIC_RANGE_SIZE, apic_serve_access);
    hpet_hide();
    start_this_cpu(&cpus[0]);
    reset_other_cpus();
    for (struct acpi_walk walk = acpi_walk(madt, MADT_HEADER_SIZE, false); acpi_next(&walk);) {
        const struct controller controller = read_controller(&walk);

        if (controller.type == MADT_IO_APIC) {
            ioapic_guard(controller.id_or_address);
        } else if (controller.type == MADT_LOCAL_APIC || controller.type == MADT_LOCAL_X2APIC) {
            add_cpu(memory, controller.id_or_address, controller.flags);
        }
    }
}
