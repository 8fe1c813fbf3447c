/* PCI configuration space, of segment 0. Once Linux runs, all here needs the lock of cpus.h. */
#ifndef AMPHIBOX_GUARDS_PCI_H
#define AMPHIBOX_GUARDS_PCI_H

#include <stdbool.h>
#include <stdint.h>

/* A register's address is that of its function, as in MMCONFIG, plus its offset. */
#define PCI_FUNCTION_SIZE 4096U
#define PCI_FUNCTION_COUNT 0x10000
#define PCI_BASIC_SIZE 256

/* PCI Local Bus Specification 3.0, 6.1. */
#define PCI_VENDOR 0x00
#define PCI_COMMAND 0x04
#define PCI_DECODES_PORTS 0x1U
#define PCI_DECODES_MEMORY 0x2U
#define PCI_CLASS 0x0A
#define PCI_HEADER_TYPE 0x0E
#define PCI_HEADER_LAYOUT 0x7F
#define PCI_LAYOUT_BRIDGE 1
#define PCI_BARS 0x10
#define PCI_BAR_SIZE 4
#define PCI_BAR_COUNT 6
#define PCI_VENDOR_INTEL 0x8086
#define PCI_CLASS_ISA_BRIDGE 0x0601
#define PCI_CLASS_SMBUS 0x0C05

/* Of size 0 if the BAR is not in use. */
struct pci_range {
    uint64_t base;
    uint64_t size;
    bool is_port;
};

uint32_t pci_read(uint32_t address, unsigned width);
void pci_write(uint32_t address, unsigned width, uint32_t value);

/* Sizes a BAR whose function decodes nothing, and steps over its one or two registers. */
struct pci_range bar_next(uint32_t *bar, uint32_t end);

/* Performs Linux's write. The function then decodes no address that must be kept from it. */
void bars_write(uint32_t address, unsigned width, uint32_t value);

#endif
