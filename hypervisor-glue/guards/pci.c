/* Linux's two ways to PCI configuration space, and which functions it may change. */
#include "guards/pci.h"

#include "boot/acpi.h"
#include "cpus.h"
#include "guards/internal.h"
#include "memory.h"

/* PCI Local Bus Specification 3.0, 3.2.2.3.2. */
#define ADDRESS_PORT 0xCF8
#define DATA_PORT 0xCFC
#define LATCH_ENABLE 0x80000000
#define LATCH_REGISTER 0xFC
#define LATCH_FUNCTION 0xFFFF00

#define BUS_SIZE (256ULL * PCI_FUNCTION_SIZE)
#define MCFG_HEADER_SIZE 44

/* Intel's LPC bridges route PIRQA to D at the first, and PIRQE to H at the second. */
#define PIRQ_ROUTES_LOW 0x60
#define PIRQ_ROUTES_HIGH 0x68

/* PCI Firmware Specification 3.0, 4.1.2. */
struct __attribute__((packed)) mcfg_entry {
    uint64_t base; /* where bus 0 would be */
    uint16_t segment;
    uint8_t first_bus;
    uint8_t last_bus;
    uint32_t reserved;
};

/* Such functions move DRAM, SMRAM, MMCONFIG and the ACPI ports, or start watchdogs. */
static const uint16_t chipset_classes[] = {
    0x0580, /* other memory controller, as Intel's for power management */
    0x0600, /* host bridge */
    PCI_CLASS_ISA_BRIDGE,
    0x0680, /* other bridge, as the PIIX4's for ACPI */
    0x0806, /* IOMMU */
    0x0880, /* other system peripheral, as a Xeon's address decoders */
    PCI_CLASS_SMBUS,
    0xFFFF, /* a function that the firmware hid, and that a write would bring back */
};

static bool is_hidden[PCI_FUNCTION_COUNT];
static uint64_t mmconfig_base;
static uint32_t linux_latch;

/* An extended register is asked for only after Linux has reached its function by MMCONFIG. */
static struct access locate(uint32_t address, unsigned width)
{
    const uint32_t offset = address % PCI_FUNCTION_SIZE;

    if (offset >= PCI_BASIC_SIZE) {
        return (struct access){.address = mmconfig_base + address, .width = width};
    }
    hardware_write(ADDRESS_PORT, sizeof(uint32_t), true,
                   LATCH_ENABLE | address / PCI_FUNCTION_SIZE * PCI_BASIC_SIZE |
                       (offset & LATCH_REGISTER));
    return (struct access){
        .address = DATA_PORT + offset % sizeof(uint32_t), .width = width, .is_port = true};
}

uint32_t pci_read(uint32_t address, unsigned width)
{
    const struct access place = locate(address, width);

    return (uint32_t)hardware_read(place.address, width, place.is_port);
}

void pci_write(uint32_t address, unsigned width, uint32_t value)
{
    const struct access place = locate(address, width);

    hardware_write(place.address, width, place.is_port, value);
}

static bool may_write(uint32_t address)
{
    const uint32_t function = address - address % PCI_FUNCTION_SIZE;
    const uint32_t word = address % PCI_FUNCTION_SIZE - address % sizeof(uint32_t);
    const uint32_t class = pci_read(function + PCI_CLASS, 2);

    if (class == PCI_CLASS_ISA_BRIDGE && (word == PIRQ_ROUTES_LOW || word == PIRQ_ROUTES_HIGH)) {
        return pci_read(function + PCI_VENDOR, 2) == PCI_VENDOR_INTEL;
    }
    for (size_t index = 0; index < COUNT_OF(chipset_classes); index++) {
        if (class == chipset_classes[index]) {
            return false;
        }
    }
    /* A CardBus bridge has windows that nothing here checks. */
    return (pci_read(function + PCI_HEADER_TYPE, 1) & PCI_HEADER_LAYOUT) <= PCI_LAYOUT_BRIDGE;
}

static void serve_register(uint32_t address, struct access *access)
{
    if (is_hidden[address / PCI_FUNCTION_SIZE] || access->width > sizeof(uint32_t)) {
        return;
    }
    cpus_lock();
    if (!access->is_write) {
        access->value = pci_read(address, access->width);
    } else if (may_write(address)) {
        bars_write(address, access->width, (uint32_t)access->value);
    }
    cpus_unlock();
}

static void serve_mmconfig(struct cpu *cpu, struct access *access)
{
    (void)cpu;
    serve_register((uint32_t)(access->address - mmconfig_base), access);
}

/* A narrow access is not to the latch, but may be to the reset control that lies within it. */
static void serve_address_port(struct cpu *cpu, struct access *access)
{
    if (access->width != sizeof(linux_latch)) {
        serve_reset_control(cpu, access);
    } else if (access->is_write) {
        linux_latch = (uint32_t)access->value;
    } else {
        access->value = linux_latch;
    }
}

/* With any other bit in the latch, as AMD's for extended registers, nothing answers. */
static void serve_data_port(struct cpu *cpu, struct access *access)
{
    const uint32_t latch = *(volatile uint32_t *)&linux_latch;
    const uint32_t function = (latch & LATCH_FUNCTION) / PCI_BASIC_SIZE;
    const uint32_t offset = (latch & LATCH_REGISTER) + (uint32_t)access->address - DATA_PORT;

    (void)cpu;
    if ((latch & ~(LATCH_FUNCTION | UINT8_MAX)) == LATCH_ENABLE) {
        serve_register(function * PCI_FUNCTION_SIZE + offset, access);
    }
}

void pci_guard_function(uint16_t bus_device_function)
{
    is_hidden[bus_device_function] = true;
}

void pci_start(void)
{
    const struct span mcfg = acpi_find("MCFG");

    guard_ports(ADDRESS_PORT, sizeof(uint32_t), serve_address_port);
    guard_ports(DATA_PORT, sizeof(uint32_t), serve_data_port);
    /*@ loop invariant offset <= MCFG_HEADER_SIZE + mcfg.size;
        loop assigns offset, mmconfig_base;
        loop variant mcfg.size - offset; */
    for (uint64_t offset = MCFG_HEADER_SIZE; offset + sizeof(struct mcfg_entry) <= mcfg.size;
         offset += sizeof(struct mcfg_entry)) {
        const struct span entry = {mcfg.address + offset, sizeof(struct mcfg_entry)};
        const uint64_t base = SPAN_FIELD(entry, struct mcfg_entry, base);
        const uint64_t first_bus = SPAN_FIELD(entry, struct mcfg_entry, first_bus);
        const uint64_t last_bus = SPAN_FIELD(entry, struct mcfg_entry, last_bus);
        const bool is_first_segment = SPAN_FIELD(entry, struct mcfg_entry, segment) == 0;

        if (is_first_segment && mmconfig_base == 0) {
            mmconfig_base = base;
        }
        guard_registers(base + first_bus * BUS_SIZE, (last_bus + 1 - first_bus) * BUS_SIZE,
                        is_first_segment && base == mmconfig_base ? serve_mmconfig : NULL);
    }
}
