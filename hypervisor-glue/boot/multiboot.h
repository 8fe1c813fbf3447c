/* The Multiboot Specification 0.6.96. The constants are also for assembly. */
#ifndef AMPHIBOX_BOOT_MULTIBOOT_H
#define AMPHIBOX_BOOT_MULTIBOOT_H

#define MULTIBOOT_HEADER_MAGIC 0x1BADB002
#define MULTIBOOT_ALIGN_MODULES 0x1
#define MULTIBOOT_WANT_MEMORY 0x2
#define MULTIBOOT_HAS_ADDRESSES 0x10000

#ifndef __ASSEMBLER__

#include <stdint.h>

#include "boot/boot.h"

/* Copies out all that the loader says, since Linux may be loaded over it, or refuses to boot. */
void multiboot_read(uint32_t magic, uint32_t address, struct boot_information *boot);

#endif
#endif
