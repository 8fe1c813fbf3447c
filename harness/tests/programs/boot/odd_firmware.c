/* Makes a test image add regions to the firmware's memory map. The test's emulator puts their list
 * into RAM, ended by an empty one. */
#include "boot/multiboot.h"

#define LIST_ADDRESS 0x1000000

void __real_multiboot_read(uint32_t magic, uint32_t address, struct boot_information *boot);

void __wrap_multiboot_read(uint32_t magic, uint32_t address, struct boot_information *boot)
{
    __real_multiboot_read(magic, address, boot);
    for (struct span region = {LIST_ADDRESS, MULTIBOOT_REGION_SIZE};
         SPAN_FIELD(region, struct multiboot_region, length) != 0; region.address += region.size) {
        multiboot_add_region(boot, region);
    }
}
