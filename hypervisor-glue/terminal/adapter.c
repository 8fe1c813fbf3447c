/* Takes the display adapter from Linux: its BARs, its configuration space and VGA's old places. */
#include "console.h"
#include "guards/guards.h"
#include "guards/pci.h"
#include "memory.h"
#include "terminal/internal.h"

/* PCI Local Bus Specification 3.0, 6.2, and PCI-to-PCI Bridge Architecture Specification, 3.2. */
#define CLASS_KIND_DISPLAY 0x03
#define CLASS_VGA 0x0300
#define FUNCTIONS_PER_BUS 256
#define COMMAND_NO_INTERRUPT 0x400
#define BRIDGE_FIRST_BUS 0x19
#define BRIDGE_LAST_BUS 0x1A
#define BRIDGE_CONTROL 0x3E
#define BRIDGE_PASSES_VGA 0x8

#define VGA_PORTS 0x3B0
#define VGA_PORT_COUNT 0x30
#define VGA_WRITE_MISCELLANEOUS 0x3C2
#define VGA_READ_MISCELLANEOUS 0x3CC
#define VGA_WINDOW_IS_OPEN 0x2
#define VGA_WINDOW 0xA0000
#define VGA_WINDOW_SIZE 0x20000

/* The adapter of Bochs and QEMU. Its window cannot be closed, but can show memory off the screen.
 */
#define BOCHS_INDEX_PORT 0x1CE
#define BOCHS_DATA_PORT 0x1CF
#define BOCHS_PORT_COUNT 4
#define BOCHS_IDENTITY 0x11111234
#define BOCHS_BANK 5
#define BOCHS_LAST_BANK 0xFFFF

/* A window onto the framebuffer would be far wider than this. */
#define SAMPLE_STRIDE 256

static uint32_t address_of(unsigned function)
{
    return function * PCI_FUNCTION_SIZE;
}

/* Decoding is off meanwhile, as sizing a BAR moves it. */
static void read_ranges(unsigned function, struct pci_range ranges[PCI_BAR_COUNT])
{
    const uint32_t address = address_of(function);
    const uint32_t command = pci_read(address + PCI_COMMAND, 2);
    const uint32_t end = address + PCI_BARS + PCI_BAR_COUNT * PCI_BAR_SIZE;

    zero_bytes(ranges, PCI_BAR_COUNT * sizeof(*ranges));
    pci_write(address + PCI_COMMAND, 2, command & ~(PCI_DECODES_PORTS | PCI_DECODES_MEMORY));
    for (uint32_t bar = address + PCI_BARS; bar < end;) {
        *ranges++ = bar_next(&bar, end);
    }
    pci_write(address + PCI_COMMAND, 2, command);
}

static unsigned find_adapter(struct span framebuffer, struct pci_range ranges[PCI_BAR_COUNT])
{
    for (unsigned function = 0; function < PCI_FUNCTION_COUNT; function++) {
        if (pci_read(address_of(function) + PCI_CLASS, 2) >> BYTE_BITS != CLASS_KIND_DISPLAY) {
            continue;
        }
        read_ranges(function, ranges);
        for (const struct pci_range *range = ranges; range < ranges + PCI_BAR_COUNT; range++) {
            if (!range->is_port && range->base <= framebuffer.address &&
                framebuffer.address + framebuffer.size - range->base <= range->size) {
                return function;
            }
        }
    }
    refuse_boot("the option console-screen needs a framebuffer in a PCI display adapter's BAR");
}

static void clear_bits(uint32_t address, uint32_t bits)
{
    pci_write(address, 2, pci_read(address, 2) & ~bits);
}

/* By giving its bus another number, a bridge would show the adapter where it is not hidden. */
static void take_bridges_above(unsigned bus)
{
    for (unsigned function = 0; function < bus * FUNCTIONS_PER_BUS; function++) {
        const uint32_t address = address_of(function);

        if ((pci_read(address + PCI_HEADER_TYPE, 1) & PCI_HEADER_LAYOUT) == PCI_LAYOUT_BRIDGE &&
            pci_read(address + BRIDGE_FIRST_BUS, 1) <= bus &&
            bus <= pci_read(address + BRIDGE_LAST_BUS, 1)) {
            clear_bits(address + BRIDGE_CONTROL, BRIDGE_PASSES_VGA);
            pci_guard_function((uint16_t)function);
        }
    }
}

static void close_window(uint32_t adapter)
{
    if (pci_read(adapter + PCI_CLASS, 2) != CLASS_VGA) {
        return;
    }
    write_port(VGA_WRITE_MISCELLANEOUS, read_port(VGA_READ_MISCELLANEOUS) & ~VGA_WINDOW_IS_OPEN);
    if (pci_read(adapter + PCI_VENDOR, sizeof(uint32_t)) == BOCHS_IDENTITY) {
        access_perform(&(struct access){BOCHS_INDEX_PORT, BOCHS_BANK, 2, true, true});
        access_perform(&(struct access){BOCHS_DATA_PORT, BOCHS_LAST_BANK, 2, true, true});
    }
}

static void fill(struct span span, uint32_t word)
{
    for (uint64_t offset = 0; offset + sizeof(word) <= span.size; offset += sizeof(word)) {
        *(volatile uint32_t *)at_physical(span.address + offset) = word;
    }
}

static uint64_t sum_of_samples(struct span span)
{
    uint64_t sum = 0;

    for (uint64_t offset = 0; offset + sizeof(uint32_t) <= span.size; offset += SAMPLE_STRIDE) {
        sum += *(volatile uint32_t *)at_physical(span.address + offset);
    }
    return sum;
}

/* No page table can guard the window, so the adapter must be seen to neither show nor tell it. */
static bool window_is_closed(struct span framebuffer)
{
    const struct span window = {VGA_WINDOW, VGA_WINDOW_SIZE};

    fill(window, 0);
    fill(framebuffer, UINT32_MAX);

    const uint64_t seen_when_white = sum_of_samples(window);

    fill(framebuffer, 0);
    if (sum_of_samples(window) != seen_when_white) {
        return false;
    }
    fill(window, UINT32_MAX);
    return sum_of_samples(framebuffer) == 0;
}

/* The ranges are reserved too, or Linux would find them free and move another device there. */
void adapter_take(struct span framebuffer, struct memory_map *memory)
{
    struct pci_range ranges[PCI_BAR_COUNT];
    const unsigned function = find_adapter(framebuffer, ranges);
    const uint32_t command = address_of(function) + PCI_COMMAND;

    for (const struct pci_range *range = ranges; range < ranges + PCI_BAR_COUNT; range++) {
        if (!range->is_port && range->size != 0 && range->base != 0) {
            guard_registers(range->base, range->size, NULL);
            memory_map_add(memory, range->base, range->size, MEMORY_RESERVED);
        }
    }
    guard_ports(VGA_PORTS, VGA_PORT_COUNT, NULL);
    guard_ports(BOCHS_INDEX_PORT, BOCHS_PORT_COUNT, NULL);
    close_window(address_of(function));
    pci_write(command, 2, (pci_read(command, 2) & ~PCI_DECODES_PORTS) | COMMAND_NO_INTERRUPT);
    pci_guard_function((uint16_t)function);
    take_bridges_above(function / FUNCTIONS_PER_BUS);
    if (!window_is_closed(framebuffer)) {
        refuse_boot("the display adapter keeps showing its framebuffer at 0xA0000, where Linux "
                    "would reach it");
    }
}
