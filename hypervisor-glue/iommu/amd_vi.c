/*
 * AMD-Vi, from the AMD I/O Virtualization Technology (IOMMU) Specification, whose titles are
 * quoted. Linux sees no IOMMU, and writes the interrupt messages of a machine that has none.
 */
#include "iommu/unit.h"
#include "monitor.h"

#define IVRS_HEADER_SIZE 48
#define IVHD_FIXED 0x10
#define IVHD_FEATURES 0x11
#define IVHD_NAMED_DEVICES 0x40
#define IVHD_TUNNEL BIT(0)

/* "IOMMU MMIO Registers". */
#define DEVICE_TABLE 0x0
#define COMMAND_BUFFER 0x8
#define CONTROL 0x18
#define EXCLUSION_BASE 0x20
#define EXCLUSION_LIMIT 0x28
#define FEATURES 0x30
#define COMMAND_HEAD 0x2000
#define COMMAND_TAIL 0x2008
#define STATUS 0x2020
#define REGISTERS_SIZE 0x4000

#define BUFFER_OF_ONE_PAGE (8ULL << 56)
#define CONTROL_ENABLE BIT(0)
#define CONTROL_TUNNEL BIT(1)
#define CONTROL_COHERENT BIT(10)
#define CONTROL_COMMANDS BIT(12)
#define CONTROL_SMI_FILTER BIT(22)
#define FEATURE_INVALIDATE_ALL BIT(6)
#define FEATURE_SMI_FILTER BIT(16)
#define STATUS_COMMANDS_RUN BIT(4)

/* "Commands". */
#define COMPLETION_WAIT (1ULL << 60)
#define WAIT_STORES BIT(0)
#define INVALIDATE_ALL (8ULL << 60)

/* "Device Table Entry Format". */
#define DEVICE_COUNT 65536
#define DEVICE_VALID (BIT(0) | BIT(1))
#define DEVICE_FOUR_LEVELS (4ULL << 9)
#define DEVICE_READS_AND_WRITES (BIT(61) | BIT(62))
#define INTERRUPTS_VALID BIT(0)
#define INTERRUPTS_512_ENTRIES (9ULL << 1)
#define INTERRUPTS_PASS_EXTERNAL BIT(57)
#define INTERRUPTS_PASS_NMI BIT(58)
#define INTERRUPTS_PASS_VECTORS (1ULL << 60)
#define INTERRUPTS_REMAP_VECTORS (2ULL << 60)

/* "Interrupt Remapping Tables". The index is a vector, plus 256 if the interrupt is arbitrated. */
#define REMAP_COUNT 512
#define REMAP_TO_ALL_CPUS 0xFF01
#define REMAP_VECTOR_SHIFT 16

/* "I/O Virtualization Hardware Definition (IVHD) Block", as far as all three types agree. */
struct __attribute__((packed)) ivhd {
    uint8_t type;
    uint8_t flags;
    uint16_t length;
    uint16_t function;
    uint16_t capability;
    uint64_t registers;
    uint16_t segment;
};

struct device_entry {
    uint64_t translation;
    uint64_t domain;
    uint64_t interrupts;
    uint64_t unused;
};

/* For all units. It covers every requester, since one with no valid entry would pass unchecked. */
static _Alignas(PAGE_SIZE) struct device_entry devices[DEVICE_COUNT];
static _Alignas(PAGE_SIZE) uint32_t remap_table[REMAP_COUNT];

/*@ requires \valid_read(walk) && is_physical(walk->entry);
    assigns \nothing; */
static struct listing read_ivhd(const struct acpi_walk *walk)
{
    const uint64_t type = span_read(acpi_entry(walk, 1), 0, 1);
    struct listing listing = {0};

    if (type == IVHD_FIXED || type == IVHD_FEATURES || type == IVHD_NAMED_DEVICES) {
        const struct span ivhd = acpi_entry(walk, sizeof(struct ivhd));

        listing.is_unit = true;
        listing.registers = SPAN_FIELD(ivhd, struct ivhd, registers);
        listing.flags = SPAN_FIELD(ivhd, struct ivhd, flags);
        listing.segment = SPAN_FIELD(ivhd, struct ivhd, segment);
        listing.function = SPAN_FIELD(ivhd, struct ivhd, function);
    }
    return listing;
}

/* The firmware may describe a unit once in each type. */
static const char *survey(struct span ivrs)
{
    for (struct acpi_walk walk = acpi_walk(ivrs, IVRS_HEADER_SIZE, true); acpi_next(&walk);) {
        const struct listing listing = read_ivhd(&walk);

        if (!listing.is_unit) {
            continue;
        }

        struct unit *unit = unit_at(listing.registers, REGISTERS_SIZE);

        if (unit == NULL) {
            return PAST_LIMITS;
        }
        if (listing.segment != 0) {
            return LACK("a unit of AMD-Vi is outside PCI segment 0");
        }
        if (!(*wide_register(unit, FEATURES) & FEATURE_INVALIDATE_ALL)) {
            return LACK("AMD-Vi lacks the command that invalidates all its caches");
        }
        unit->function = listing.function;
        unit->flags = listing.flags;
    }
    return NULL;
}

/* The function holds the registers' address. */
static void guard(struct unit *unit)
{
    const struct span ivrs = acpi_find("IVRS");

    if (ivrs.size != 0) {
        acpi_hide(ivrs);
    }
    guard_registers(unit->registers, unit->registers_size, NULL);
    pci_guard_function(unit->function);
}

/*
 * QEMU's unit turns each vector that it should pass into vector 0. So an emulated unit gets a
 * table that keeps the vector. That cannot depend on the message's destination, and sends it to
 * all.
 */
static uint64_t treatment_of_vectors(void)
{
    if (!units_are_emulated()) {
        return INTERRUPTS_PASS_VECTORS;
    }
    for (uint32_t index = 0; index < REMAP_COUNT; index++) {
        remap_table[index] = (uint32_t)(uint8_t)index << REMAP_VECTOR_SHIFT | REMAP_TO_ALL_CPUS;
    }
    return INTERRUPTS_REMAP_VECTORS | INTERRUPTS_512_ENTRIES | physical_address(remap_table);
}

/*
 * The fields left zero deny INIT, LINT0 and LINT1, system management messages, port I/O, requests
 * that claim to be translated (ATS) and the exclusion range, and have the walks snoop the caches.
 */
static void fill_device_table(void)
{
    const struct device_entry entry = {
        .translation = physical_address(page_tables[AMPHIBOX_SPACE_DMA]) | DEVICE_VALID |
                       DEVICE_FOUR_LEVELS | DEVICE_READS_AND_WRITES,
        .domain = DEVICES_DOMAIN,
        .interrupts = INTERRUPTS_VALID | INTERRUPTS_PASS_EXTERNAL | INTERRUPTS_PASS_NMI |
                      treatment_of_vectors(),
    };

    for (unsigned index = 0; index < DEVICE_COUNT; index++) {
        devices[index] = entry;
    }
    write_back(devices, sizeof(devices));
}

/* "IOMMU Ordering Rules": the confirmation also waits for DMA that used an invalidated entry. */
static void flush(struct unit *unit)
{
    unit_perform(unit, INVALIDATE_ALL, 0);
}

/* The firmware may have left the unit on. It also names the sources that the SMI filter admits. */
static void start(struct unit *unit)
{
    uint64_t control = CONTROL_ENABLE | CONTROL_COHERENT | CONTROL_COMMANDS;

    if (unit->flags & IVHD_TUNNEL) {
        control |= CONTROL_TUNNEL;
    }
    if (*wide_register(unit, FEATURES) & FEATURE_SMI_FILTER) {
        control |= CONTROL_SMI_FILTER;
    }
    if (unit == &units[0]) {
        fill_device_table();
    }
    *wide_register(unit, CONTROL) = 0;
    unit_await(narrow_register(unit, STATUS), STATUS_COMMANDS_RUN, 0);
    *wide_register(unit, EXCLUSION_BASE) = 0;
    *wide_register(unit, EXCLUSION_LIMIT) = 0;
    *wide_register(unit, DEVICE_TABLE) =
        physical_address(devices) | (sizeof(devices) / PAGE_SIZE - 1);
    *wide_register(unit, COMMAND_BUFFER) = physical_address(unit->ring) | BUFFER_OF_ONE_PAGE;
    *wide_register(unit, COMMAND_HEAD) = 0;
    *wide_register(unit, COMMAND_TAIL) = 0;
    *wide_register(unit, CONTROL) = control;
    flush(unit);
}

static struct word_pair confirmation(uint64_t address)
{
    const struct word_pair command = {COMPLETION_WAIT | WAIT_STORES | address, CONFIRMED};

    return command;
}

const struct iommu_vendor amd_vi = {
    .name = "AMD-Vi",
    .format = AMPHIBOX_FORMAT_AMD_VI,
    .tail_register = COMMAND_TAIL,
    .survey = survey,
    .guard = guard,
    .start = start,
    .flush = flush,
    .confirmation = confirmation,
};
