/* What AMD-Vi and VT-d share: a unit has registers, and obeys a ring of commands in memory. */
#ifndef AMPHIBOX_IOMMU_UNIT_H
#define AMPHIBOX_IOMMU_UNIT_H

#include "boot/acpi.h"
#include "guards/guards.h"
#include "memory.h"
#include "x86.h"

#define UNIT_LIMIT 32
#define DEVICES_DOMAIN 1 /* the tag on every cached translation; VT-d may reserve 0 */
#define CONFIRMED 1

/* A reason to refuse the boot that the option can overrule. */
#define LACK(cause) cause "; with allow-no-iommu, the boot goes on and devices can reach all memory"

/* A command of either vendor, or an entry of one of VT-d's tables. */
struct word_pair {
    uint64_t low;
    uint64_t high;
};

#define PAIRS_PER_PAGE (PAGE_SIZE / sizeof(struct word_pair))

struct unit {
    _Alignas(PAGE_SIZE) volatile struct word_pair ring[PAIRS_PER_PAGE];
    volatile uint64_t confirmation;
    uint64_t tail;
    uint64_t registers;
    uint64_t registers_size;
    uint16_t function; /* AMD-Vi's, on PCI */
    uint8_t flags;     /* from the vendor's ACPI table */
};

/* What an entry of the vendor's ACPI table says. All is zero unless it describes a unit. */
struct listing {
    bool is_unit;
    uint64_t registers;
    uint8_t flags;
    uint8_t order;     /* VT-d's, of the registers' count of pages */
    uint16_t segment;  /* AMD-Vi's */
    uint16_t function; /* AMD-Vi's */
};

struct iommu_vendor {
    const char *name;
    uint64_t format;
    uint64_t tail_register;

    /* Adds the units of the vendor's ACPI table, and changes none. Returns a LACK, or null. */
    const char *(*survey)(struct span table);
    void (*guard)(struct unit *unit);
    void (*start)(struct unit *unit);
    void (*flush)(struct unit *unit);

    /* The command that stores CONFIRMED once all earlier ones have taken effect. */
    struct word_pair (*confirmation)(uint64_t address);
};

extern const struct iommu_vendor amd_vi;
extern const struct iommu_vendor vt_d;
extern struct unit units[UNIT_LIMIT];

/* The unit with these registers, which is added if it is new. Null if it is past the limits. */
struct unit *unit_at(uint64_t registers, uint64_t size);

#define PAST_LIMITS LACK("the IOMMU has more than 32 units, or registers beyond 128 GiB")

/* Each stops the machine if the unit takes too long. */
void unit_await(const volatile uint32_t *word, uint32_t mask, uint32_t wanted);
void unit_perform(struct unit *unit, uint64_t low, uint64_t high);

/* Under another hypervisor, a unit is taken to have the faults of QEMU's. */
static inline bool units_are_emulated(void)
{
    return read_cpuid(CPUID_FEATURES, 0).ecx & FEATURES_ECX_HYPERVISOR;
}

static inline volatile uint32_t *narrow_register(const struct unit *unit, uint64_t offset)
{
    return at_physical(unit->registers + offset);
}

static inline volatile uint64_t *wide_register(const struct unit *unit, uint64_t offset)
{
    return at_physical(unit->registers + offset);
}

#endif
