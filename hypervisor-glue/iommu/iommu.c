#include "iommu/iommu.h"

#include "boot/boot.h"
#include "console.h"
#include "iommu/unit.h"
#include "signature.h"
#include "tsc.h"

#define PATIENCE_MILLISECONDS 10000

struct unit units[UNIT_LIMIT];

static unsigned unit_count;
static const struct iommu_vendor *vendor = &amd_vi;

struct unit *unit_at(uint64_t registers, uint64_t size)
{
    unsigned index = 0;

    while (index < unit_count && units[index].registers != registers) {
        index++;
    }
    if (index == UNIT_LIMIT || registers == 0 || registers > PHYSICAL_LIMIT - size) {
        return NULL;
    }
    if (index == unit_count) {
        unit_count++;
    }
    units[index].registers = registers;
    units[index].registers_size = size;
    return &units[index];
}

/* Going on without the answer would give a frame away that a device can still reach. */
void unit_await(const volatile uint32_t *word, uint32_t mask, uint32_t wanted)
{
    const uint64_t start = read_tsc();
    uint64_t waited = 0;

    while ((*word & mask) != wanted) {
        if (waited > (uint64_t)tsc_kilohertz() * PATIENCE_MILLISECONDS) {
            stop_machine("the IOMMU did not answer at", physical_address(word));
        }
        waited = read_tsc() - start;
    }
}

/* Word by word, as CompCert ignores `volatile` when it copies a whole structure. */
static void append(struct unit *unit, struct word_pair command)
{
    unit->ring[unit->tail].low = command.low;
    unit->ring[unit->tail].high = command.high;
    unit->tail = (unit->tail + 1) % PAIRS_PER_PAGE;
}

/* The ring is empty between calls. Its stores precede the register's, as x86 keeps their order. */
void unit_perform(struct unit *unit, uint64_t low, uint64_t high)
{
    const struct word_pair command = {low, high};

    unit->confirmation = 0;
    append(unit, command);
    append(unit, vendor->confirmation(physical_address(&unit->confirmation)));
    *wide_register(unit, vendor->tail_register) = unit->tail * sizeof(command);
    unit_await((const volatile uint32_t *)&unit->confirmation, CONFIRMED, CONFIRMED);
}

static const char *survey(void)
{
    const struct span ivrs = acpi_find("IVRS");
    const struct span dmar = acpi_find("DMAR");

    if (ivrs.size == 0 && dmar.size == 0) {
        return LACK("the machine has no IOMMU, or AMD-Vi or VT-d is off in its firmware");
    }
    if (ivrs.size != 0 && dmar.size != 0) {
        return LACK("the firmware describes IOMMUs of two vendors");
    }
    vendor = ivrs.size != 0 ? &amd_vi : &vt_d;

    const char *lack = vendor->survey(ivrs.size != 0 ? ivrs : dmar);

    return lack == NULL && unit_count == 0 ? LACK("the firmware lists no unit of the IOMMU") : lack;
}

static void for_each_unit(void (*action)(struct unit *unit))
{
    for (unsigned index = 0; index < unit_count; index++) {
        action(&units[index]);
    }
}

void iommu_detect(void)
{
    const char *lack = survey();

    if (lack != NULL) {
        if (!boot_options[OPTION_ALLOW_NO_IOMMU]) {
            refuse_boot(lack);
        }
        unit_count = 0;
    }
    for_each_unit(vendor->guard);
}

uint64_t iommu_format(void)
{
    return vendor->format;
}

void iommu_start(void)
{
    if (unit_count == 0) {
        console_text("amphibox: warning: no IOMMU is in use, so devices can reach all memory\n");
        return;
    }
    for_each_unit(vendor->start);
    console_text("amphibox: devices confined by ");
    console_text(vendor->name);
    console_text("\n");
}

void iommu_flush(void)
{
    for_each_unit(vendor->flush);
}

/* QEMU's VT-d says that it blocks interrupts in the compatibility format, and passes them. */
uint32_t iommu_protections(void)
{
    if (unit_count == 0) {
        return 0;
    }
    if (vendor == &vt_d && units_are_emulated()) {
        return AMPHIBOX_PLATFORM_DMA;
    }
    return AMPHIBOX_PLATFORM_DMA | AMPHIBOX_PLATFORM_INTERRUPTS;
}
