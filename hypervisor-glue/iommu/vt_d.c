/* Drives the real VT-d units, in legacy mode. */
#include "iommu/vt_d.h"

#include "monitor.h"

#define DMAR_REMAPPING BIT(0)
#define DMAR_AVOID_X2APIC BIT(1)
#define DMAR_RESERVED_SIZE 10
#define DRHD_TYPE 0
#define DRHD_ORDER_MASK 0xF

#define CAPABILITY_THREE_LEVELS BIT(9)
#define CAPABILITY_FOUR_LEVELS BIT(10)
#define CAPABILITY_2_MIB_PAGES BIT(34)
#define CAPABILITY_DRAIN_WRITES BIT(54)
#define CAPABILITY_DRAIN_READS BIT(55)
#define LASTING_COMMANDS (COMMAND_COMPATIBILITY | COMMAND_REMAP | COMMAND_QUEUE | COMMAND_TRANSLATE)
#define FAULT_STATUS_ALL 0x7F
#define FAULT_CONTROL_MASKED BIT(31)

#define INVALIDATE_CONTEXTS 0x1
#define INVALIDATE_TRANSLATIONS 0x2
#define INVALIDATE_GLOBALLY BIT(4)
#define INVALIDATE_AND_DRAIN (BIT(6) | BIT(7))

/* "Root Entry" and "Context Entry". */
#define ENTRY_PRESENT BIT(0)
#define CONTEXT_THREE_LEVELS 1
#define CONTEXT_FOUR_LEVELS 2
#define CONTEXT_DOMAIN_SHIFT 8

/* "DMA Remapping Reporting Structure". */
struct __attribute__((packed)) dmar {
    struct acpi_table header;
    uint8_t address_width;
    uint8_t flags;
    uint8_t reserved[DMAR_RESERVED_SIZE];
};

/* "DMA Remapping Hardware Unit Definition Structure". */
struct __attribute__((packed)) drhd {
    uint16_t type;
    uint16_t length;
    uint8_t flags;
    uint8_t order; /* of the registers' count of pages */
    uint16_t segment;
    uint64_t registers;
};

/* Every bus leads to the one table of contexts, and all those are alike. */
struct requesters {
    struct word_pair buses[PAIRS_PER_PAGE];
    struct word_pair contexts[PAIRS_PER_PAGE];
};

#define REMAP_TABLE_SIZE (REMAP_COUNT * sizeof(struct word_pair))

static _Alignas(PAGE_SIZE) struct requesters requesters[UNIT_LIMIT];
static struct word_pair remap_tables[UNIT_LIMIT + 1][REMAP_COUNT];

/* Some chipsets want it aligned to its size, which is more than the image's layout can ask for. */
static struct word_pair *remap_table_of(const struct unit *unit)
{
    const uint64_t next = physical_address(remap_tables[unit - units + 1]);

    return at_physical(next - next % REMAP_TABLE_SIZE);
}

static const char *lack_of(const struct unit *unit)
{
    const uint64_t capabilities = *wide_register(unit, VT_D_CAPABILITIES);
    const uint64_t extensions = *wide_register(unit, VT_D_EXTENSIONS);

    if (capabilities == UINT64_MAX) {
        return LACK("a unit of VT-d is not where the firmware says");
    }
    if (!(capabilities & (CAPABILITY_THREE_LEVELS | CAPABILITY_FOUR_LEVELS))) {
        return LACK("VT-d lacks page tables of three or four levels");
    }
    if (!(capabilities & CAPABILITY_2_MIB_PAGES)) {
        return LACK("VT-d lacks pages of 2 MiB");
    }
    if (!(capabilities & CAPABILITY_DRAIN_READS) || !(capabilities & CAPABILITY_DRAIN_WRITES)) {
        return LACK("VT-d lacks the draining of DMA");
    }
    if (!(unit->flags & DMAR_REMAPPING) || !(extensions & EXTENSION_REMAPPING) ||
        !(extensions & EXTENSION_QUEUE)) {
        return LACK("VT-d lacks interrupt remapping");
    }
    return NULL;
}

/*@ requires is_physical(table) && \valid_read(walk) && is_physical(walk->entry);
    assigns \nothing; */
static struct listing read_drhd(struct span table, const struct acpi_walk *walk)
{
    struct listing listing = {0};

    if (span_read(acpi_entry(walk, sizeof(uint16_t)), 0, sizeof(uint16_t)) == DRHD_TYPE) {
        const struct span dmar = span_part(table, 0, sizeof(struct dmar), "the DMAR is too short");
        const struct span drhd = acpi_entry(walk, sizeof(struct drhd));

        listing.is_unit = true;
        listing.registers = SPAN_FIELD(drhd, struct drhd, registers);
        listing.flags = SPAN_FIELD(dmar, struct dmar, flags);
        listing.order = SPAN_FIELD(drhd, struct drhd, order) & DRHD_ORDER_MASK;
    }
    return listing;
}

static const char *survey(struct span table)
{
    struct acpi_walk walk = acpi_walk(table, sizeof(struct dmar), true);
    const char *lack = NULL;

    while (lack == NULL && acpi_next(&walk)) {
        const struct listing listing = read_drhd(table, &walk);

        if (listing.is_unit) {
            struct unit *unit = unit_at(listing.registers, PAGE_SIZE * BIT(listing.order));

            if (unit == NULL) {
                return PAST_LIMITS;
            }
            unit->flags = listing.flags;
            lack = lack_of(unit);
        }
    }
    return lack;
}

static void guard(struct unit *unit)
{
    guard_registers(unit->registers, unit->registers_size, vt_d_serve_facade);
}

/* The mode cannot change while interrupts are remapped, so this foresees Linux's choice. */
bool vt_d_uses_x2apic(const struct unit *unit)
{
    return (*wide_register(unit, VT_D_EXTENSIONS) & EXTENSION_X2APIC) &&
           (read_cpuid(CPUID_FEATURES, 0).ecx & FEATURES_ECX_X2APIC) &&
           !(unit->flags & DMAR_AVOID_X2APIC);
}

/* The high word stays zero, which lets any device raise any entry. So one store changes it all. */
void vt_d_set_interrupt(const struct unit *unit, uint64_t index, uint64_t entry)
{
    struct word_pair *real = &remap_table_of(unit)[index];

    if (real->low != entry) {
        real->low = entry;
        write_back(real, sizeof(*real));
    }
}

void vt_d_flush_interrupts(struct unit *unit)
{
    unit_perform(unit, INVALIDATE_INTERRUPTS, 0);
}

static const uint64_t *middle_table(void)
{
    return at_physical(page_tables[AMPHIBOX_SPACE_DMA][0] & PAGE_ADDRESS);
}

/*
 * A unit that is not coherent reads its tables from RAM, past the caches. "Write Buffer Flushing":
 * an invalidation includes the flush that some chipsets need.
 */
static void flush(struct unit *unit)
{
    const uint64_t *middle = middle_table();

    if (!(*wide_register(unit, VT_D_EXTENSIONS) & EXTENSION_COHERENT)) {
        for (unsigned index = 0; index < PAGE_TABLE_ENTRIES && middle[index] != 0; index++) {
            write_back(at_physical(middle[index] & PAGE_ADDRESS), PAGE_SIZE);
        }
    }
    unit_perform(unit, INVALIDATE_TRANSLATIONS | INVALIDATE_GLOBALLY | INVALIDATE_AND_DRAIN, 0);
}

/* The type of translation is left zero, which blocks requests that claim to be translated (ATS). */
static uint64_t fill_requesters(const struct unit *unit)
{
    struct requesters *tables = &requesters[unit - units];
    const bool is_deep = *wide_register(unit, VT_D_CAPABILITIES) & CAPABILITY_FOUR_LEVELS;
    const uint64_t *root = at_physical(physical_address(page_tables[AMPHIBOX_SPACE_DMA]));
    const uint64_t *top = is_deep ? root : middle_table();

    for (unsigned index = 0; index < PAIRS_PER_PAGE; index++) {
        tables->buses[index].low = physical_address(tables->contexts) | ENTRY_PRESENT;
        tables->contexts[index].low = physical_address(top) | ENTRY_PRESENT;
        tables->contexts[index].high = DEVICES_DOMAIN << CONTEXT_DOMAIN_SHIFT |
                                       (is_deep ? CONTEXT_FOUR_LEVELS : CONTEXT_THREE_LEVELS);
    }
    write_back(tables, sizeof(*tables));
    write_back(root, PAGE_SIZE);
    write_back(middle_table(), PAGE_SIZE);
    return physical_address(tables->buses);
}

/* "Global Command Register": each write may change one bit. */
static void command(const struct unit *unit, uint32_t bit, bool is_set)
{
    const uint32_t others = *narrow_register(unit, VT_D_STATUS) & LASTING_COMMANDS & ~bit;
    const uint32_t wanted = is_set ? bit : 0;

    *narrow_register(unit, VT_D_COMMAND) = others | wanted;
    unit_await(narrow_register(unit, VT_D_STATUS), bit, wanted);
}

/* The firmware may have left the unit on, and some memory closed to all DMA. */
static void start(struct unit *unit)
{
    const struct word_pair *remap_table = remap_table_of(unit);

    *narrow_register(unit, VT_D_FAULT_CONTROL) = FAULT_CONTROL_MASKED;
    command(unit, COMMAND_TRANSLATE, false);
    command(unit, COMMAND_REMAP, false);
    command(unit, COMMAND_COMPATIBILITY, false);
    command(unit, COMMAND_QUEUE, false);
    *narrow_register(unit, VT_D_FAULT_STATUS) = FAULT_STATUS_ALL;

    *wide_register(unit, VT_D_QUEUE_TAIL) = 0;
    *wide_register(unit, VT_D_QUEUE) = physical_address(unit->ring);
    command(unit, COMMAND_QUEUE, true);

    write_back(remap_table, REMAP_TABLE_SIZE);
    *wide_register(unit, VT_D_REMAP_TABLE) = physical_address(remap_table) | (REMAP_ORDER - 1) |
                                             (vt_d_uses_x2apic(unit) ? REMAP_TABLE_X2APIC : 0);
    command(unit, COMMAND_SET_REMAP_TABLE, true);
    vt_d_flush_interrupts(unit);
    command(unit, COMMAND_REMAP, true);

    *wide_register(unit, VT_D_ROOT_TABLE) = fill_requesters(unit);
    command(unit, COMMAND_SET_ROOT_TABLE, true);
    unit_perform(unit, INVALIDATE_CONTEXTS | INVALIDATE_GLOBALLY, 0);
    flush(unit);
    command(unit, COMMAND_TRANSLATE, true);
    *narrow_register(unit, VT_D_PROTECTED_MEMORY) = 0;
}

static struct word_pair confirmation(uint64_t address)
{
    const struct word_pair wait = {join_halves(CONFIRMED, INVALIDATION_WAIT | WAIT_STORES),
                                   address};

    return wait;
}

const struct iommu_vendor vt_d = {
    .name = "VT-d",
    .format = AMPHIBOX_FORMAT_VT_D,
    .tail_register = VT_D_QUEUE_TAIL,
    .survey = survey,
    .guard = guard,
    .start = start,
    .flush = flush,
    .confirmation = confirmation,
};
