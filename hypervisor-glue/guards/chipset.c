/* Starts all guards, and keeps from Linux the chipset's registers that no BAR describes. */
#include "boot/acpi.h"
#include "guards/internal.h"
#include "guards/pci.h"

/* Beside the interrupt controllers, this has registers that configure memory and watchdogs. */
#define CHIPSET_START 0xFEC00000
#define CHIPSET_LENGTH 0x400000

/* AMD's way to the registers that place the ACPI ports and start the watchdog. */
#define AMD_POWER_DATA_PORT 0xCD7

/* Intel's TCO watchdog follows the ACPI ports. Since the 100 series the SMBus function has it. */
#define INTEL_LPC (0xF8 * PCI_FUNCTION_SIZE)
#define INTEL_SMBUS (0xFC * PCI_FUNCTION_SIZE)
#define LPC_ACPI_BASE 0x40
#define ACPI_BASE_BITS 0xFF80
#define ACPI_TCO 0x60
#define SMBUS_TCO_BASE 0x50
#define TCO_BASE_BITS 0xFFE0
#define TCO_SIZE 32
#define TCO_CONTROL 0x08
#define TCO_HALT BIT(11)

/* QEMU's firmware configuration device and its helper for the APIC reach RAM past any IOMMU. */
#define QEMU_APIC_PORT 0x7E
#define QEMU_DMA_PORT 0x514
#define QEMU_DMA_SIGNATURE 0x554D4551

static uint8_t acpi_enable_command;

void serve_read_only(struct cpu *cpu, struct access *access)
{
    (void)cpu;
    if (!access->is_write) {
        access_perform(access);
    }
}

/* The firmware's other commands take addresses from Linux, and SMM sees all memory. */
static void serve_smi_command(struct cpu *cpu, struct access *access)
{
    (void)cpu;
    if (!access->is_write || access->value == acpi_enable_command) {
        access_perform(access);
    }
}

static bool is_intel(uint32_t function, uint16_t class)
{
    return pci_read(function + PCI_VENDOR, 2) == PCI_VENDOR_INTEL &&
           pci_read(function + PCI_CLASS, 2) == class;
}

static void stop_intel_watchdog(void)
{
    const uint16_t base =
        is_intel(INTEL_SMBUS, PCI_CLASS_SMBUS)
            ? pci_read(INTEL_SMBUS + SMBUS_TCO_BASE, 2) & TCO_BASE_BITS
            : (pci_read(INTEL_LPC + LPC_ACPI_BASE, 2) & ACPI_BASE_BITS) + ACPI_TCO;

    if (is_intel(INTEL_LPC, PCI_CLASS_ISA_BRIDGE) && base > ACPI_TCO) {
        hardware_write(base + TCO_CONTROL, 2, true, TCO_HALT);
        guard_ports(base, TCO_SIZE, serve_read_only);
    }
}

size_t guards_start(const struct memory_map *memory, size_t region_count)
{
    const struct acpi_fadt fadt = acpi_fadt();

    pci_start();
    sleep_start(&fadt);
    if (fadt.smi_port != 0) {
        acpi_enable_command = fadt.enable_command;
        guard_ports((uint16_t)fadt.smi_port, 1, serve_smi_command);
    }
    reset_start(&fadt);
    stop_intel_watchdog();
    guard_ports(AMD_POWER_DATA_PORT, 1, serve_read_only);
    if (read_wide_port(QEMU_DMA_PORT) == QEMU_DMA_SIGNATURE) {
        guard_ports(QEMU_DMA_PORT, sizeof(uint64_t), NULL);
        guard_ports(QEMU_APIC_PORT, sizeof(uint16_t), NULL);
    }
    guard_registers(CHIPSET_START, CHIPSET_LENGTH, serve_read_only);
    return add_guarded_regions(memory, region_count);
}
