/*
 * Linux may write anything to a BAR or a bridge's window, as sizing needs. But a function decodes
 * memory or ports only while all its ranges of that kind are in harmless places.
 */
#include "guards/internal.h"
#include "guards/pci.h"
#include "memory.h"

/* PCI Local Bus Specification 3.0, 6.2.5. */
#define BAR_IS_PORTS 0x1
#define BAR_IS_64_BIT 0x4
#define BAR_PORT_BITS 0xFFFC
#define BAR_MEMORY_BITS (~0xFULL)
#define ROM 0x30
#define ROM_ENABLE 0x1
#define ROM_BITS 0xFFFFF800
#define PLACES_END 0x3C

/* PCI-to-PCI Bridge Architecture Specification 1.2, 3.2. Each base has its limit behind it. */
#define BRIDGE_BAR_COUNT 2
#define PORT_WINDOW 0x1C
#define MEMORY_WINDOW 0x20
#define PREFETCH_WINDOW 0x24
#define PREFETCH_WINDOW_UPPER 0x28
#define PORT_WINDOW_UPPER 0x30
#define BRIDGE_ROM 0x38
#define WINDOW_FLAGS 0xFULL

/* PCI Express Base Specification, "Extended Capabilities" and "SR-IOV Extended Capability". */
#define CAPABILITY_SR_IOV 0x10
#define CAPABILITY_RESIZABLE_BAR 0x15
#define CAPABILITY_RESIZABLE_VIRTUAL_BAR 0x24
#define NEXT_CAPABILITY_SHIFT 20
#define SR_IOV_CONTROL 0x08
#define DECODES_VIRTUAL 0x8U
#define SR_IOV_TOTAL 0x0E
#define SR_IOV_BARS 0x24
#define SR_IOV_SIZE 0x40

/* The DECODES_ bits that Linux has set, and that wait until their ranges have moved. */
static uint8_t withheld[PCI_FUNCTION_COUNT];

/* What a register holds after a write of ones. */
static uint32_t probe(uint32_t address, unsigned width)
{
    const uint32_t old = pci_read(address, width);

    pci_write(address, width, UINT32_MAX);

    const uint32_t writable = pci_read(address, width);

    pci_write(address, width, old);
    return writable;
}

static struct pci_range range_of(uint64_t base, uint64_t mask, bool is_port)
{
    return (struct pci_range){base, mask & -mask, is_port};
}

struct pci_range bar_next(uint32_t *bar, uint32_t end)
{
    uint64_t base = pci_read(*bar, PCI_BAR_SIZE);
    uint64_t mask = probe(*bar, PCI_BAR_SIZE);
    const bool is_port = base & BAR_IS_PORTS;
    const uint64_t bits = is_port ? BAR_PORT_BITS : BAR_MEMORY_BITS;

    *bar += PCI_BAR_SIZE;
    if (!is_port && (base & BAR_IS_64_BIT) && *bar < end) {
        base = join_halves(pci_read(*bar, PCI_BAR_SIZE), (uint32_t)base);
        mask = join_halves(probe(*bar, PCI_BAR_SIZE), (uint32_t)mask);
        *bar += PCI_BAR_SIZE;
    }
    return range_of(base & bits, mask & bits, is_port);
}

static bool is_misplaced(struct pci_range range, uint64_t copies)
{
    const uint64_t size = range.size < PHYSICAL_LIMIT ? range.size : PHYSICAL_LIMIT;

    return size != 0 && must_keep(range.base, size * copies, range.is_port);
}

/* These three return the DECODES_ bits that must stay clear. */
static unsigned check_bars(uint32_t first, unsigned count, uint64_t copies)
{
    const uint32_t end = first + count * PCI_BAR_SIZE;
    unsigned refused = 0;

    for (uint32_t bar = first; bar < end;) {
        const struct pci_range range = bar_next(&bar, end);

        if (is_misplaced(range, copies)) {
            refused |= range.is_port ? PCI_DECODES_PORTS : PCI_DECODES_MEMORY;
        }
    }
    return refused;
}

/* A window for ports has registers of one byte. One that the bridge lacks cannot be written. */
static unsigned check_window(uint32_t window, unsigned width, uint32_t upper)
{
    const unsigned shift = width * BYTE_BITS;
    uint64_t first = (pci_read(window, width) & ~WINDOW_FLAGS) << shift;
    uint64_t last = ((pci_read(window + width, width) | WINDOW_FLAGS) << shift) | ones(width);

    if (upper != 0) {
        first |= (uint64_t)pci_read(upper, 2 * width) << 2 * shift;
        last |= (uint64_t)pci_read(upper + 2 * width, 2 * width) << 2 * shift;
    }
    if (first > last || probe(window, width) == 0 ||
        !must_keep(first, last - first + 1, width == 1)) {
        return 0;
    }
    return width == 1 ? PCI_DECODES_PORTS : PCI_DECODES_MEMORY;
}

static unsigned check_function(uint32_t function)
{
    const bool is_bridge = pci_read(function + PCI_HEADER_TYPE, 1) & PCI_HEADER_LAYOUT;
    const uint32_t rom = function + (is_bridge ? BRIDGE_ROM : ROM);
    const uint32_t rom_base = pci_read(rom, PCI_BAR_SIZE);
    unsigned refused =
        check_bars(function + PCI_BARS, is_bridge ? BRIDGE_BAR_COUNT : PCI_BAR_COUNT, 1);

    if ((rom_base & ROM_ENABLE) &&
        is_misplaced(range_of(rom_base & ROM_BITS, probe(rom, PCI_BAR_SIZE) & ROM_BITS, false),
                     1)) {
        refused |= PCI_DECODES_MEMORY;
    }
    if (is_bridge) {
        refused |= check_window(function + PORT_WINDOW, 1, function + PORT_WINDOW_UPPER);
        refused |= check_window(function + MEMORY_WINDOW, 2, 0);
        refused |= check_window(function + PREFETCH_WINDOW, 2, function + PREFETCH_WINDOW_UPPER);
    }
    return refused;
}

/* Each of these BARs places a row of ranges, one for each virtual function. */
static unsigned check_virtual_functions(uint32_t sr_iov)
{
    const uint32_t total = pci_read(sr_iov + SR_IOV_TOTAL, 2);

    return check_bars(sr_iov + SR_IOV_BARS, PCI_BAR_COUNT, total) != 0 ? DECODES_VIRTUAL : 0;
}

/*
 * A write that may move the ranges of a function, or if `sr_iov` is not 0, of its virtual ones.
 * Decoding is off from before the write until after the check, unless it only clears such bits.
 */
static void write_checked(uint32_t address, unsigned width, uint32_t value, uint32_t sr_iov)
{
    const uint32_t function = address - address % PCI_FUNCTION_SIZE;
    const uint32_t control = sr_iov != 0 ? sr_iov + SR_IOV_CONTROL : function + PCI_COMMAND;
    const unsigned bits = sr_iov != 0 ? DECODES_VIRTUAL : PCI_DECODES_PORTS | PCI_DECODES_MEMORY;
    const uint32_t before = pci_read(control, 2);
    uint8_t *waiting = &withheld[address / PCI_FUNCTION_SIZE];
    const unsigned wanted = (address == control ? value : before | *waiting) & bits;
    unsigned granted = address == control && (wanted & ~before) == 0 ? wanted : 0;

    if (address == control) {
        value = (value & ~bits) | granted;
    } else if (before & bits) {
        pci_write(control, 2, before & ~bits);
    }
    pci_write(address, width, value);
    if (granted != wanted) {
        granted =
            wanted & ~(sr_iov != 0 ? check_virtual_functions(sr_iov) : check_function(function));
        pci_write(control, 2, pci_read(control, 2) | granted);
    }
    *waiting = (uint8_t)((*waiting & ~bits) | (wanted & ~granted));
}

/* Returns the ID of the extended capability that holds a register, and finds the SR-IOV one. */
static uint16_t capability_around(uint32_t address, uint32_t *sr_iov)
{
    const uint32_t function = address - address % PCI_FUNCTION_SIZE;
    uint32_t offset = PCI_BASIC_SIZE;
    uint32_t nearest = 0;
    uint16_t found = 0;

    for (unsigned step = 0; step < PCI_FUNCTION_SIZE / PCI_BAR_SIZE && offset >= PCI_BASIC_SIZE;
         step++) {
        const uint32_t header = pci_read(function + offset, PCI_BAR_SIZE);

        if ((uint16_t)header == CAPABILITY_SR_IOV && offset <= PCI_FUNCTION_SIZE - SR_IOV_SIZE) {
            *sr_iov = function + offset;
        }
        if (nearest <= offset && function + offset <= address) {
            nearest = offset;
            found = (uint16_t)header;
        }
        offset = (header >> NEXT_CAPABILITY_SHIFT) & ~(PCI_BAR_SIZE - 1U);
    }
    return found;
}

void bars_write(uint32_t address, unsigned width, uint32_t value)
{
    const uint32_t offset = address % PCI_FUNCTION_SIZE;
    uint32_t sr_iov = 0;
    const uint16_t capability = offset >= PCI_BASIC_SIZE ? capability_around(address, &sr_iov) : 0;

    if (capability == CAPABILITY_SR_IOV || capability == CAPABILITY_RESIZABLE_VIRTUAL_BAR) {
        write_checked(address, width, value, sr_iov);
    } else if (offset == PCI_COMMAND || (PCI_BARS <= offset && offset < PLACES_END) ||
               capability == CAPABILITY_RESIZABLE_BAR) {
        write_checked(address, width, value, 0);
    } else {
        pci_write(address, width, value);
    }
}
