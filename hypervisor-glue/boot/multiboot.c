#include "boot/multiboot.h"

#include "console.h"
#include "x86.h"

#define HAS_COMMAND_LINE BIT(2)
#define HAS_MODULES BIT(3)
#define HAS_MEMORY_MAP BIT(6)

/* Version 0.6.96, section 3.3. */
struct information {
    uint32_t flags;
    uint32_t lower_memory;
    uint32_t upper_memory;
    uint32_t boot_device;
    uint32_t command_line;
    uint32_t module_count;
    uint32_t modules;
    uint32_t symbols[4];
    uint32_t map_length;
    uint32_t map;
};

struct module {
    uint32_t start;
    uint32_t end;
    uint32_t string;
    uint32_t reserved;
};

/* Each region of the map comes after its size. */
#define SIZE_WIDTH sizeof(uint32_t)

static const char too_high[] = "the boot information lies beyond 128 GiB";

void multiboot_add_region(struct boot_information *boot, struct span region)
{
    const uint64_t base = SPAN_FIELD(region, struct multiboot_region, base);
    const uint64_t length = SPAN_FIELD(region, struct multiboot_region, length);
    const uint32_t type = SPAN_FIELD(region, struct multiboot_region, type);

    memory_map_add(&boot->memory, base, length, type);
    memory_map_add(&boot->vacant, base, length, type);
}

/*@ requires is_physical(line) && \valid(boot);
    assigns boot->command_line[0 .. COMMAND_LINE_SIZE - 1];
    ensures line.size < COMMAND_LINE_SIZE && boot->command_line[line.size] == 0; */
static void read_command_line(struct span line, struct boot_information *boot)
{
    if (line.size >= COMMAND_LINE_SIZE) {
        refuse_boot("Linux's command line is longer than 2047 bytes");
    }
    /*@ loop assigns offset, boot->command_line[0 .. COMMAND_LINE_SIZE - 1];
        loop variant line.size - offset; */
    for (uint64_t offset = 0; offset < line.size; offset++) {
        boot->command_line[offset] = (char)span_read(line, offset, 1);
    }
    boot->command_line[line.size] = '\0';
}

void multiboot_add_module(struct boot_information *boot, uint64_t start, uint64_t end,
                          struct span line)
{
    if (end < start) {
        refuse_boot("a module ends before it starts");
    }

    const struct span file = span_at(start, end - start, too_high);

    if (boot->module_count == 0) {
        boot->kernel = file;
        read_command_line(line, boot);
    } else if (boot->module_count == 1) {
        boot->initramfs = file;
    } else {
        refuse_boot("more modules were given than a kernel and an initramfs");
    }
    boot->module_count++;
    memory_map_add(&boot->vacant, file.address, file.size, MEMORY_RESERVED);
}

/* The first word of a string is the name of a file. */
/*@ assigns \nothing;
    ensures is_text(\result); */
static struct span arguments_at(uint64_t string)
{
    if (string == 0) {
        return (struct span){0, 0};
    }
    return next_word(span_text(span_at(string, PHYSICAL_LIMIT - string, too_high), too_high));
}

/*@ requires \valid(boot);
    requires is_physical(map) && is_sound(*boot);
    assigns *boot;
    ensures is_sound(*boot); */
static void read_map(struct span map, struct boot_information *boot)
{
    const char *const misfit = "an entry of the memory map does not fit in it";

    /*@ loop invariant is_physical(map) && is_sound(*boot);
        loop assigns map, *boot;
        loop variant map.size; */
    while (map.size >= SIZE_WIDTH + MULTIBOOT_REGION_SIZE) {
        const uint64_t size = span_read(map, 0, SIZE_WIDTH);

        map = span_from(map, SIZE_WIDTH, misfit);
        multiboot_add_region(boot, map);
        map = span_from(map, size, misfit);
    }
}

/*@ requires \valid(boot);
    requires is_physical(modules) && is_sound(*boot);
    assigns *boot;
    ensures is_sound(*boot); */
static void read_modules(struct span modules, struct boot_information *boot)
{
    /*@ loop invariant is_physical(modules) && is_sound(*boot);
        loop assigns modules, *boot;
        loop variant modules.size; */
    while (modules.size >= sizeof(struct module)) {
        const uint64_t start = SPAN_FIELD(modules, struct module, start);
        const uint64_t end = SPAN_FIELD(modules, struct module, end);
        const struct span line = arguments_at(SPAN_FIELD(modules, struct module, string));

        multiboot_add_module(boot, start, end, line);
        modules = span_from(modules, sizeof(struct module), too_high);
    }
}

/*@ requires \valid(boot);
    requires is_sound(*boot);
    assigns *boot, boot_options[0 .. OPTION_COUNT - 1];
    ensures is_sound(*boot); */
static void read_version_1(uint32_t address, struct boot_information *boot)
{
    const struct span information = span_at(address, sizeof(struct information), too_high);
    const uint64_t flags = SPAN_FIELD(information, struct information, flags);

    if (flags & HAS_COMMAND_LINE) {
        boot_options_read(arguments_at(SPAN_FIELD(information, struct information, command_line)));
    }
    if (flags & HAS_MEMORY_MAP) {
        const uint64_t map = SPAN_FIELD(information, struct information, map);
        const uint64_t length = SPAN_FIELD(information, struct information, map_length);

        read_map(span_at(map, length, too_high), boot);
    }
    if (flags & HAS_MODULES) {
        const uint64_t modules = SPAN_FIELD(information, struct information, modules);
        const uint64_t count = SPAN_FIELD(information, struct information, module_count);

        read_modules(span_at(modules, count * sizeof(struct module), too_high), boot);
    }
}

void multiboot_read(uint32_t magic, uint32_t address, struct boot_information *boot)
{
    if (magic == MULTIBOOT_LOADER_MAGIC) {
        read_version_1(address, boot);
    } else if (magic == MULTIBOOT2_LOADER_MAGIC) {
        multiboot2_read(address, boot);
    } else {
        refuse_boot("the boot loader does not speak Multiboot");
    }
    if (boot->memory.count == 0) {
        refuse_boot("the boot loader gave no memory map");
    }
    if (boot->module_count == 0) {
        refuse_boot("no Linux kernel was given as the first module");
    }
}
