/* The Multiboot Specifications 0.6.96 and 2.0. The constants are also for assembly. */
#ifndef AMPHIBOX_BOOT_MULTIBOOT_H
#define AMPHIBOX_BOOT_MULTIBOOT_H

#define MULTIBOOT_HEADER_MAGIC 0x1BADB002
#define MULTIBOOT_ALIGN_MODULES 0x1
#define MULTIBOOT_WANT_MEMORY 0x2
#define MULTIBOOT_HAS_ADDRESSES 0x10000
#define MULTIBOOT_LOADER_MAGIC 0x2BADB002

#define MULTIBOOT2_HEADER_MAGIC 0xE85250D6
#define MULTIBOOT2_I386 0
#define MULTIBOOT2_HEADER_END 0
#define MULTIBOOT2_HEADER_ADDRESSES 2
#define MULTIBOOT2_HEADER_ENTRY 3
#define MULTIBOOT2_HEADER_CONSOLE 4
#define MULTIBOOT2_HEADER_FRAMEBUFFER 5
#define MULTIBOOT2_HEADER_ALIGN_MODULES 6
#define MULTIBOOT2_TEXT_SUPPORTED 0x2
#define MULTIBOOT2_ALIGNMENT 8
#define MULTIBOOT2_LOADER_MAGIC 0x36D76289

#ifndef __ASSEMBLER__

#include <stdint.h>

#include "boot/boot.h"

struct multiboot_region {
    uint64_t base;
    uint64_t length;
    uint32_t type;
};

#define MULTIBOOT_REGION_SIZE 20

_Static_assert(offsetof(struct multiboot_region, type) + sizeof(uint32_t) == MULTIBOOT_REGION_SIZE,
               "without the padding");

/* Reads what a loader of either version says, and starts the screen, or refuses to boot. */
/*@ requires \valid(boot);
    requires is_sound(*boot);
    assigns *boot, boot_options[0 .. OPTION_COUNT - 1], physical_memory[0 .. PHYSICAL_LIMIT - 1];
    ensures is_sound(*boot) && boot->memory.count > 0 && boot->module_count > 0; */
void multiboot_read(uint32_t magic, uint32_t address, struct boot_information *boot);

/* What multiboot.c and multiboot2.c share. */

/*@ requires \valid(boot);
    requires is_sound(*boot);
    assigns *boot, boot_options[0 .. OPTION_COUNT - 1], physical_memory[0 .. PHYSICAL_LIMIT - 1];
    ensures is_sound(*boot); */
void multiboot2_read(uint32_t address, struct boot_information *boot);

/*@ requires \valid(boot);
    requires is_sound(*boot) && is_physical(region) && region.size >= MULTIBOOT_REGION_SIZE;
    assigns *boot;
    ensures is_sound(*boot); */
void multiboot_add_region(struct boot_information *boot, struct span region);

/*@ requires \valid(boot);
    requires is_sound(*boot) && is_physical(line);
    assigns *boot;
    ensures is_sound(*boot); */
void multiboot_add_module(struct boot_information *boot, uint64_t start, uint64_t end,
                          struct span line);

#endif
#endif
