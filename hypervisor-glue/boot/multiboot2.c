/* The boot information of the Multiboot2 Specification 2.0, section 3.6: a list of tags. */
#include "boot/multiboot.h"
#include "console.h"
#include "image.h"
#include "x86.h"

#define TAG_COMMAND_LINE 1
#define TAG_MODULE 3
#define TAG_MEMORY_MAP 6
#define TAG_SCREEN 8
#define TAG_UEFI_32 11
#define TAG_UEFI_64 12
#define TAG_ACPI_1 14
#define TAG_ACPI_2 15
#define TAG_UEFI_MAP 17

#define UEFI_LOADER_DATA 2
#define UEFI_BOOT_SERVICES_CODE 3
#define UEFI_BOOT_SERVICES_DATA 4
#define UEFI_CONVENTIONAL 7

struct header {
    uint32_t size; /* with all tags */
    uint32_t reserved;
};

/* Its content follows. */
struct tag {
    uint32_t type;
    uint32_t size;
};

/* Its string follows. */
struct module_tag {
    uint32_t start;
    uint32_t end;
};

/* Either memory map. Its entries follow. */
struct map_tag {
    uint32_t entry_size;
    uint32_t version;
};

/* The start of the UEFI Specification's EFI_MEMORY_DESCRIPTOR. */
struct uefi_descriptor {
    uint32_t type;
    uint32_t padding;
    uint64_t start;
    uint64_t virtual_start;
    uint64_t pages;
};

static const char misfit[] = "a tag of the boot information does not fit in it";
static const char too_short[] = "a tag of the boot information is too short";

/*
 * The content of the first tag of a type that lies above an address, or all zero if there is none.
 * Searching by type lets the screen start before anything is refused.
 */
/*@ requires is_physical(list);
    assigns \nothing;
    ensures \result.address == \result.size == 0 ||
        (lies_within(\result, list) && \result.address > above && \result.size >= least_size); */
static struct span find_tag(struct span list, uint32_t type, uint64_t least_size, uint64_t above)
{
    /*@ loop invariant offset <= list.size + MULTIBOOT2_ALIGNMENT;
        loop assigns offset;
        loop variant list.size - offset; */
    for (uint64_t offset = sizeof(struct header); offset + sizeof(struct tag) <= list.size;) {
        const struct span heading = span_from(list, offset, misfit);
        const struct span tag =
            span_part(heading, 0, SPAN_FIELD(heading, struct tag, size), misfit);
        const struct span content = span_from(tag, sizeof(struct tag), misfit);

        if (SPAN_FIELD(heading, struct tag, type) == type && content.address > above) {
            if (content.size < least_size) {
                refuse_boot(too_short);
            }
            return content;
        }
        offset += tag.size + (-tag.size % MULTIBOOT2_ALIGNMENT);
    }
    return (struct span){0, 0};
}

/*@ requires is_physical(map) && map.size >= sizeof(struct map_tag);
    assigns \nothing;
    ensures \result >= least_size; */
static uint64_t entry_size_of(struct span map, uint64_t least_size)
{
    const uint64_t size = SPAN_FIELD(map, struct map_tag, entry_size);

    if (size < least_size) {
        refuse_boot("the entries of a memory map are too short");
    }
    return size;
}

/*@ requires is_physical(tag) && tag.size >= sizeof(struct screen) && \valid(screen);
    assigns screen->colours[0 .. SCREEN_COLOURS - 1]; */
static void read_colours(struct span tag, struct screen *screen)
{
    /*@ loop assigns index, screen->colours[0 .. SCREEN_COLOURS - 1];
        loop variant SCREEN_COLOURS - index; */
    for (size_t index = 0; index < SCREEN_COLOURS; index++) {
        const size_t offset =
            offsetof(struct screen, colours) + index * sizeof(struct colour_field);

        screen->colours[index].position = span_read(tag, offset, 1);
        screen->colours[index].size = span_read(tag, offset + 1, 1);
    }
}

/* A screen that the hypervisor cannot reach is out of Linux's reach too. */
/*@ requires is_physical(list) && \valid(screen);
    assigns *screen; */
static void read_screen(struct span list, struct screen *screen)
{
    const struct span tag = find_tag(list, TAG_SCREEN, offsetof(struct screen, colours), 0);

    if (tag.address == 0) {
        return;
    }

    const uint64_t address = SPAN_FIELD(tag, struct screen, address);
    const uint64_t pitch = SPAN_FIELD(tag, struct screen, pitch);
    const uint64_t height = SPAN_FIELD(tag, struct screen, height);
    const uint64_t kind = SPAN_FIELD(tag, struct screen, kind);

    if ((kind != SCREEN_PIXELS && kind != SCREEN_TEXT) || address >= PHYSICAL_LIMIT ||
        pitch * height > PHYSICAL_LIMIT - address) {
        return;
    }
    if (kind == SCREEN_PIXELS) {
        read_colours(span_part(tag, 0, sizeof(struct screen), too_short), screen);
    }
    screen->address = address;
    screen->pitch = pitch;
    screen->width = SPAN_FIELD(tag, struct screen, width);
    screen->height = height;
    screen->depth = SPAN_FIELD(tag, struct screen, depth);
    screen->kind = kind;
    screen_use(screen);
}

/*@ requires \valid(boot);
    requires is_physical(list) && is_sound(*boot);
    assigns *boot;
    ensures is_sound(*boot); */
static void read_regions(struct span list, struct boot_information *boot)
{
    const struct span map = find_tag(list, TAG_MEMORY_MAP, sizeof(struct map_tag), 0);

    if (map.address == 0) {
        return;
    }

    const uint64_t size = entry_size_of(map, MULTIBOOT_REGION_SIZE);

    /*@ loop invariant offset <= map.size && is_sound(*boot);
        loop assigns offset, *boot;
        loop variant map.size - offset; */
    for (uint64_t offset = sizeof(struct map_tag); map.size - offset >= size; offset += size) {
        multiboot_add_region(boot, span_part(map, offset, size, misfit));
    }
}

/*@ requires \valid(boot);
    requires is_physical(list) && is_sound(*boot);
    assigns *boot;
    ensures is_sound(*boot); */
static void read_module_tags(struct span list, struct boot_information *boot)
{
    /*@ loop invariant above <= end_of(list) && is_sound(*boot);
        loop assigns above, *boot;
        loop variant end_of(list) - above; */
    for (uint64_t above = 0;;) {
        const struct span module = find_tag(list, TAG_MODULE, sizeof(struct module_tag), above);

        if (module.address == 0) {
            return;
        }

        const uint64_t start = SPAN_FIELD(module, struct module_tag, start);
        const uint64_t end = SPAN_FIELD(module, struct module_tag, end);
        const struct span string = span_from(module, sizeof(struct module_tag), too_short);

        multiboot_add_module(boot, start, end, span_text(string, too_short));
        above = module.address;
    }
}

/*@ requires \valid(boot);
    requires is_physical(entry) && entry.size >= sizeof(struct uefi_descriptor) && is_sound(*boot);
    assigns boot->vacant, physical_memory[entry.address];
    ensures is_sound(*boot); */
static void read_uefi_descriptor(struct span entry, struct boot_information *boot)
{
    const uint64_t type = SPAN_FIELD(entry, struct uefi_descriptor, type);
    const uint64_t start = SPAN_FIELD(entry, struct uefi_descriptor, start);
    const uint64_t length = SPAN_FIELD(entry, struct uefi_descriptor, pages) * PAGE_SIZE;

    /* Some firmware still uses these when Linux gives its runtime services their addresses. */
    if (type == UEFI_BOOT_SERVICES_CODE || type == UEFI_BOOT_SERVICES_DATA) {
        memory_map_add(&boot->vacant, start, length, MEMORY_RESERVED);
    }
    /* Linux's decompressor picks its random place from this map, and not from the other. */
    if (type == UEFI_CONVENTIONAL && start < physical_address(image_end) &&
        physical_address(image_start) < start + length) {
        span_write_byte(entry, offsetof(struct uefi_descriptor, type), UEFI_LOADER_DATA);
    }
}

/*@ requires \valid(boot);
    requires is_physical(list) && is_sound(*boot);
    assigns *boot, physical_memory[list.address .. end_of(list) - 1];
    ensures is_sound(*boot); */
static void read_uefi(struct span list, struct boot_information *boot)
{
    const struct span system_table = find_tag(list, TAG_UEFI_64, sizeof(uint64_t), 0);
    const struct span map = find_tag(list, TAG_UEFI_MAP, sizeof(struct map_tag), 0);

    if (find_tag(list, TAG_UEFI_32, 0, 0).address != 0) {
        refuse_boot("the firmware is a 32-bit UEFI");
    }
    if (system_table.address == 0) {
        return;
    }
    if (map.address == 0) {
        refuse_boot("the boot loader gave no UEFI memory map");
    }

    const uint64_t size = entry_size_of(map, sizeof(struct uefi_descriptor));
    uint64_t offset = sizeof(struct map_tag);

    /*@ loop invariant offset <= map.size && is_sound(*boot);
        loop assigns offset, boot->vacant, physical_memory[list.address .. end_of(list) - 1];
        loop variant map.size - offset; */
    for (; map.size - offset >= size; offset += size) {
        read_uefi_descriptor(span_part(map, offset, size, misfit), boot);
    }
    boot->uefi.system_table = span_read(system_table, 0, sizeof(uint64_t));
    boot->uefi.map.address = map.address + sizeof(struct map_tag);
    boot->uefi.map.size = offset - sizeof(struct map_tag);
    boot->uefi.descriptor_size = size;
    boot->uefi.descriptor_version = SPAN_FIELD(map, struct map_tag, version);
}

void multiboot2_read(uint32_t address, struct boot_information *boot)
{
    const struct span header = span_at(address, sizeof(struct header), misfit);
    const struct span list = span_at(address, SPAN_FIELD(header, struct header, size), misfit);
    const struct span line = find_tag(list, TAG_COMMAND_LINE, 0, 0);
    const struct span acpi_2 = find_tag(list, TAG_ACPI_2, 0, 0);

    read_screen(list, &boot->screen);
    if (line.address != 0) {
        boot_options_read(span_text(line, too_short));
    }
    read_regions(list, boot);
    read_module_tags(list, boot);
    read_uefi(list, boot);
    boot->acpi_root = acpi_2.address != 0 ? acpi_2 : find_tag(list, TAG_ACPI_1, 0, 0);
    /* Linux reads the UEFI map where it lies. */
    memory_map_add(&boot->vacant, list.address, list.size, MEMORY_RESERVED);
}
