/* Starts Linux by its 64-bit boot protocol. */
#include "boot/linux.h"

#include "boot/kernel.h"
#include "boot/linux_protocol.h"
#include "memory.h"

#define GDT_ENTRIES 4

/* All that Linux needs until it has tables of its own. It then takes this memory as free. */
struct handover {
    uint64_t root_table[PAGE_TABLE_ENTRIES];
    uint64_t middle_table[PAGE_TABLE_ENTRIES];
    uint64_t directories[LOW_FRAMES];
    struct boot_parameters parameters;
    char command_line[COMMAND_LINE_SIZE];
    uint64_t gdt[GDT_ENTRIES];
    struct setup_data more_regions;
    struct e820_entry more_e820[MEMORY_MAP_SIZE - E820_ENTRIES];
};

static void describe_kernel(const struct kernel *kernel, struct setup_header *setup)
{
    if (kernel->setup.size != 0) {
        copy_bytes(setup, at_physical(kernel->setup.address), sizeof(*setup));
        return;
    }
    setup->boot_flag = SETUP_BOOT_FLAG;
    setup->magic = SETUP_MAGIC;
    setup->version = SETUP_VERSION;
    setup->load_flags = SETUP_LOADED_HIGH;
    setup->kernel_alignment = AMPHIBOX_FRAME_SIZE;
}

static void map_low_memory(struct handover *handover)
{
    const uint64_t flags = PAGE_PRESENT | PAGE_WRITABLE;

    handover->root_table[0] = physical_address(handover->middle_table) | flags;
    for (uint64_t index = 0; index < LOW_DIRECTORIES; index++) {
        handover->middle_table[index] =
            physical_address(&handover->directories[index * PAGE_TABLE_ENTRIES]) | flags;
    }
    for (uint64_t frame = 0; frame < LOW_FRAMES; frame++) {
        handover->directories[frame] = frame * AMPHIBOX_FRAME_SIZE | flags | PAGE_LARGE;
    }
}

static void describe_memory(const struct memory_map *memory, struct handover *handover)
{
    struct boot_parameters *parameters = &handover->parameters;
    size_t count = 0;

    for (size_t index = 0; index < memory->count; index++) {
        const struct memory_region *region = &memory->regions[index];

        if (region->type == MEMORY_GAP) {
            continue;
        }

        const struct e820_entry entry = {region->start, memory_map_length(memory, index),
                                         region->type};

        if (count < E820_ENTRIES) {
            parameters->e820[count] = entry;
            parameters->e820_count++;
        } else {
            handover->more_e820[count - E820_ENTRIES] = entry;
            handover->more_regions.type = SETUP_DATA_E820;
            handover->more_regions.length += sizeof(entry);
            parameters->setup.setup_data = physical_address(&handover->more_regions);
        }
        count++;
    }
}

static void describe_screen(const struct boot_information *boot, struct screen_information *video)
{
    const struct screen *screen = &boot->screen;
    const bool is_uefi = boot->uefi.system_table != 0;
    const uint32_t size = screen->pitch * screen->height;

    if (screen->kind == SCREEN_TEXT) {
        video->kind = VIDEO_VGA;
        video->mode = VIDEO_TEXT_MODE;
        video->columns = (uint8_t)screen->width;
        video->rows = (uint8_t)screen->height;
        video->cell_height = VIDEO_TEXT_CELL_HEIGHT;
        video->cursor_row = (uint8_t)screen->height - 1;
    } else if (screen->kind == SCREEN_PIXELS) {
        video->kind = is_uefi ? VIDEO_UEFI : VIDEO_VESA;
        video->size = is_uefi ? size : (size + VIDEO_VESA_SIZE_UNIT - 1) / VIDEO_VESA_SIZE_UNIT;
        video->width = (uint16_t)screen->width;
        video->height = (uint16_t)screen->height;
        video->depth = screen->depth;
        video->pitch = (uint16_t)screen->pitch;
        video->address = (uint32_t)screen->address;
        video->address_high = high_half(screen->address);
        video->capabilities = VIDEO_HAS_HIGH_ADDRESS;
        for (unsigned index = 0; index < SCREEN_COLOURS; index++) {
            video->colours[index][0] = screen->colours[index].size;
            video->colours[index][1] = screen->colours[index].position;
        }
    }
}

/*
 * Linux finds ACPI and the runtime services by the system table. Those services run as part of
 * Linux, under its nested page table, and Linux could find them without being told.
 */
static void describe_uefi(const struct uefi *uefi, struct boot_parameters *parameters)
{
    parameters->uefi.signature = uefi->system_table != 0 ? UEFI_64_SIGNATURE : 0;
    parameters->uefi.system_table = (uint32_t)uefi->system_table;
    parameters->uefi.system_table_high = high_half(uefi->system_table);
    parameters->uefi.map = (uint32_t)uefi->map.address;
    parameters->uefi.map_size = (uint32_t)uefi->map.size;
    parameters->uefi.descriptor_size = uefi->descriptor_size;
    parameters->uefi.descriptor_version = uefi->descriptor_version;
}

static void describe_machine(const struct boot_information *boot, struct handover *handover)
{
    struct boot_parameters *parameters = &handover->parameters;

    copy_bytes(handover->command_line, boot->command_line, COMMAND_LINE_SIZE);
    parameters->setup.loader_type = SETUP_UNKNOWN_LOADER;
    parameters->setup.command_line = (uint32_t)physical_address(handover->command_line);
    parameters->setup.initramfs_address = (uint32_t)boot->initramfs.address;
    parameters->setup.initramfs_size = (uint32_t)boot->initramfs.size;
    describe_memory(&boot->memory, handover);
    describe_screen(boot, &parameters->screen);
    describe_uefi(&boot->uefi, parameters);
}

uint64_t linux_load(struct boot_information *boot, struct start_state *start)
{
    const struct span place = kernel_allocate(&boot->vacant, sizeof(struct handover));
    const struct kernel kernel = kernel_load(boot->kernel, &boot->vacant);
    struct handover *handover = at_physical(place.address);

    zero_bytes(handover, sizeof(*handover));
    describe_kernel(&kernel, &handover->parameters.setup);
    describe_machine(boot, handover);
    map_low_memory(handover);
    handover->gdt[LINUX_CODE_SELECTOR / sizeof(uint64_t)] = DESCRIPTOR_CODE_64;
    handover->gdt[LINUX_DATA_SELECTOR / sizeof(uint64_t)] = DESCRIPTOR_DATA;

    start->entry = kernel.entry;
    start->page_table = physical_address(handover->root_table);
    start->gdt_base = physical_address(handover->gdt);
    start->gdt_limit = sizeof(handover->gdt) - 1;
    start->code_selector = LINUX_CODE_SELECTOR;
    start->data_selector = LINUX_DATA_SELECTOR;
    return physical_address(&handover->parameters);
}
