/* What the hypervisor needs from a boot loader, whichever protocol that speaks. */
#ifndef AMPHIBOX_BOOT_BOOT_H
#define AMPHIBOX_BOOT_BOOT_H

#include <stdint.h>

#include "boot/memory_map.h"
#include "boot/screen.h"
#include "boot/span.h"

/* With its terminator. This is x86 Linux's own limit. */
#define COMMAND_LINE_SIZE 2048

enum boot_option {
    OPTION_ALLOW_NO_IOMMU,
    OPTION_TPM,
    OPTION_CONSOLE_SERIAL,
    OPTION_CONSOLE_SCREEN,
    OPTION_X2APIC,
    OPTION_COUNT,
};

/* All zero after a BIOS. The firmware's boot services have ended. */
struct uefi {
    uint64_t system_table;
    struct span map;
    uint32_t descriptor_size;
    uint32_t descriptor_version;
};

struct boot_information {
    struct memory_map memory;
    struct memory_map vacant; /* usable where Linux can be put without overwriting anything */
    unsigned module_count;
    struct span kernel;
    struct span initramfs; /* may be empty */
    char command_line[COMMAND_LINE_SIZE];
    struct span acpi_root; /* empty if the boot loader does not say */
    struct screen screen;  /* of kind 0 if there is none */
    struct uefi uefi;
};

/*@ predicate is_sound(struct boot_information boot) =
        is_map(boot.memory) && is_map(boot.vacant) && is_physical(boot.kernel) &&
        is_physical(boot.initramfs) && is_physical(boot.acpi_root);

    // A null byte follows it, unless it is empty.
    predicate is_text(struct span text) =
        is_physical(text) && (text.size == 0 || physical_memory[end_of(text)] == 0); */

/* Which words the hypervisor's own command line had. */
extern bool boot_options[OPTION_COUNT];

/* Skips the rest of a word and the spaces after it. */
/*@ requires is_physical(text);
    assigns \nothing;
    ensures end_of(\result) == end_of(text) && (\result.size < text.size || \result.size == 0); */
struct span next_word(struct span text);

/* Takes that line. Refuses to boot if options.c does not know a word. */
/*@ requires is_text(line);
    assigns boot_options[0 .. OPTION_COUNT - 1]; */
void boot_options_read(struct span line);

/* Called by entry.S with the loader's EAX and EBX. */
_Noreturn void boot_main(uint32_t magic, uint32_t information);

#endif
