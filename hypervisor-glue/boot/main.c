/* The boot, in order: check the machine, start the monitor, load Linux, run it. */
#include "backend.h"
#include "boot/acpi.h"
#include "boot/boot.h"
#include "boot/linux.h"
#include "boot/multiboot.h"
#include "boot/processors.h"
#include "console.h"
#include "cpus.h"
#include "exits.h"
#include "guards/guards.h"
#include "image.h"
#include "iommu/iommu.h"
#include "monitor.h"
#include "terminal/terminal.h"
#include "tpm/tpm.h"
#include "tsc.h"

static struct boot_information boot;

/* What the hypervisor uses on either vendor's CPU, besides XSAVE. */
static void check_cpu(void)
{
    const uint32_t features = read_cpuid(CPUID_FEATURES, 0).edx;

    if (!(read_cpuid(CPUID_EXTENDED_FEATURES, 0).edx & EXTENDED_EDX_NO_EXECUTE)) {
        refuse_boot("the CPU lacks no-execute pages (NX, XD), or the firmware has disabled them");
    }
    if (!(features & FEATURES_EDX_APIC)) {
        refuse_boot("the CPU lacks a local APIC, or the firmware has disabled it");
    }
    if (!(features & FEATURES_EDX_PAT)) {
        refuse_boot("the CPU lacks the page attribute table (PAT)");
    }
    if (!(features & FEATURES_EDX_CLFLUSH)) {
        refuse_boot("the CPU lacks CLFLUSH");
    }
}

static void print_place(void)
{
    console_text("amphibox: hypervisor in memory from ");
    console_hexadecimal(physical_address(image_start));
    console_text(" to ");
    console_hexadecimal(physical_address(image_end));
    console_text("\n");
}

/* The monitor gives away only whole frames of usable RAM, so it needs no other region. */
static size_t describe_ram(const struct memory_map *memory)
{
    size_t count = 0;

    for (size_t index = 0; index < memory->count; index++) {
        const struct memory_region *region = &memory->regions[index];
        const uint64_t to_next_frame = -region->start % AMPHIBOX_FRAME_SIZE;

        if (region->type != MEMORY_USABLE ||
            (region->start < PHYSICAL_LIMIT - AMPHIBOX_FRAME_SIZE &&
             memory_map_length(memory, index) < to_next_frame + AMPHIBOX_FRAME_SIZE)) {
            continue;
        }
        if (count == RAM_REGION_LIMIT) {
            refuse_boot("the RAM is in more than 128 pieces that hold a frame of 2 MiB");
        }
        region_base[count] = region->start;
        region_length[count] = memory_map_length(memory, index);
        region_type[count] = MEMORY_USABLE;
        count++;
    }
    return count;
}

static void start_monitor(size_t region_count)
{
    const uint64_t channels = tpm_detect(boot.uefi.system_table != 0) | terminal_detect(&boot);
    const uint64_t status = monitor_boot(
        physical_address(page_tables), backend->nested_format, iommu_format(), channels,
        frame_of(image_start), frame_of(sink_start), guards_start(&boot.memory, region_count));

    if (status == AMPHIBOX_ERROR_MAP_TOO_LARGE) {
        refuse_boot("the machine has RAM beyond 128 GiB");
    }
    if (status != AMPHIBOX_OK) {
        refuse_boot("the monitor refused the place of the hypervisor in the memory map");
    }
}

/* Returns the number of regions for the monitor, whose map has the hypervisor's frames as RAM. */
static size_t claim_memory(struct memory_map *memory)
{
    const uint64_t start = physical_address(image_start);
    const uint64_t size = physical_address(image_end) - start;
    const size_t count = describe_ram(memory);

    if (!memory_map_is_usable(memory, start, size)) {
        print_place();
        refuse_boot("the firmware does not list all of that range as usable RAM");
    }
    memory_map_add(memory, start, size, MEMORY_RESERVED);
    return count;
}

static void announce(void)
{
    print_place();
    console_text("amphibox: starting Linux\n");
    screen_use(NULL);
}

void boot_main(uint32_t magic, uint32_t information)
{
    struct start_state start;

    console_start();
    multiboot_read(magic, information, &boot);
    check_cpu();
    acpi_start(boot.acpi_root);
    backend_start();
    has_clflushopt = read_cpuid(CPUID_STRUCTURED_FEATURES, 0).ebx & STRUCTURED_EBX_CLFLUSHOPT;
    backend->start_cpu(&cpus[0]);
    extended_state_start();

    tsc_calibrate();
    iommu_detect();
    processors_start(&boot.memory);
    start_monitor(claim_memory(&boot.memory));
    cpus[0].os.registers.rsi = linux_load(&boot, &start);
    iommu_start();
    tpm_start();
    terminal_start();
    announce();
    run_guests(&cpus[0], &start);
}
