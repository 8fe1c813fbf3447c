/* Reads the firmware's ACPI tables. Sections are those of the ACPI Specification 6.4. */
#include "boot/acpi.h"

#include "console.h"

#define EBDA_SEGMENT_ADDRESS 0x40E
#define EBDA_SEARCH_SIZE 1024
#define PARAGRAPH_SIZE 16
#define BIOS_AREA_START 0xE0000
#define BIOS_AREA_END 0x100000

#define ROOT_SIGNATURE 0x2052545020445352 /* "RSD PTR " */
#define OEM_ID_SIZE 6
#define HIDDEN_INITIAL 'x'

/* 5.2.9: where the FADT has its fields. */
#define FADT_DSDT 40
#define FADT_SMI_CMD 48
#define FADT_ACPI_ENABLE 52
#define FADT_PM1A_CNT_BLK 64
#define FADT_PM1B_CNT_BLK 68
#define FADT_PM_TMR_BLK 76
#define FADT_FLAGS 112
#define FADT_RESET_SPACE 116
#define FADT_RESET_ADDRESS 120
#define FADT_RESET_VALUE 128
#define FADT_X_DSDT 140

/* 5.2.5.3. The fields from `length` on exist since revision 2. */
struct root_pointer {
    uint64_t signature;
    uint8_t checksum;
    uint8_t oem_id[OEM_ID_SIZE];
    uint8_t revision;
    uint32_t rsdt;
    uint32_t length;
    uint64_t xsdt;
};

#define FIRST_ROOT_SIZE offsetof(struct root_pointer, length)

static const char too_high[] = "an ACPI table lies beyond 128 GiB";

/* The address of the XSDT, if extended, or else of the RSDT. */
static uint64_t table_list;
static bool is_extended;

/*@ requires is_physical(span) && size <= span.size;
    assigns \nothing; */
static uint8_t sum_of(struct span span, uint64_t size)
{
    uint64_t sum = 0;

    /*@ loop assigns offset, sum;
        loop variant size - offset; */
    for (uint64_t offset = 0; offset < size; offset++) {
        sum += span_read(span, offset, 1);
    }
    return (uint8_t)sum;
}

/*@ assigns \nothing;
    ensures is_physical(\result); */
static struct span search_root_pointer(uint64_t start, uint64_t end)
{
    /*@ loop assigns address;
        loop variant end - address; */
    for (uint64_t address = start; address < end; address += PARAGRAPH_SIZE) {
        const struct span root = span_at(address, sizeof(struct root_pointer), too_high);

        if (SPAN_FIELD(root, struct root_pointer, signature) == ROOT_SIGNATURE &&
            sum_of(root, FIRST_ROOT_SIZE) == 0) {
            return root;
        }
    }
    return (struct span){0, 0};
}

/* 5.2.5.1. */
/*@ assigns \nothing;
    ensures is_physical(\result); */
static struct span find_root_pointer(void)
{
    const struct span segment = {EBDA_SEGMENT_ADDRESS, sizeof(uint16_t)};
    const uint64_t ebda = span_read(segment, 0, segment.size) * PARAGRAPH_SIZE;
    const struct span root = search_root_pointer(ebda, ebda == 0 ? 0 : ebda + EBDA_SEARCH_SIZE);

    return root.size != 0 ? root : search_root_pointer(BIOS_AREA_START, BIOS_AREA_END);
}

/* A table that claims to be shorter than its header has nothing but that. */
struct span acpi_table_at(uint64_t address)
{
    const struct span header = span_at(address, sizeof(struct acpi_table), too_high);
    const uint64_t length = SPAN_FIELD(header, struct acpi_table, length);

    return length < header.size ? header : span_at(address, length, too_high);
}

/*@ requires is_physical(root_pointer);
    assigns table_list, is_extended; */
void acpi_start(struct span root_pointer)
{
    const struct span root = root_pointer.size != 0 ? root_pointer : find_root_pointer();
    uint64_t xsdt = 0;

    if (root.size < FIRST_ROOT_SIZE ||
        SPAN_FIELD(root, struct root_pointer, signature) != ROOT_SIGNATURE) {
        refuse_boot("the firmware has no ACPI tables");
    }
    if (root.size >= sizeof(struct root_pointer) &&
        SPAN_FIELD(root, struct root_pointer, revision) >= 2) {
        xsdt = SPAN_FIELD(root, struct root_pointer, xsdt);
    }
    is_extended = xsdt != 0;
    table_list = is_extended ? xsdt : SPAN_FIELD(root, struct root_pointer, rsdt);
}

/*@ requires is_table(table) && \valid_read(signature + (0 .. ACPI_SIGNATURE_SIZE - 1));
    assigns \nothing; */
static bool has_signature(struct span table, const char *signature)
{
    /*@ loop assigns index;
        loop variant ACPI_SIGNATURE_SIZE - index; */
    for (size_t index = 0; index < ACPI_SIGNATURE_SIZE; index++) {
        if (span_read(table, index, 1) != (uint8_t)signature[index]) {
            return false;
        }
    }
    return true;
}

struct span acpi_find_later(const char *signature, size_t skipped)
{
    const struct span list = acpi_table_at(table_list);
    const size_t width = is_extended ? sizeof(uint64_t) : sizeof(uint32_t);

    /*@ loop invariant offset <= list.size;
        loop assigns offset, skipped;
        loop variant list.size - offset; */
    for (uint64_t offset = sizeof(struct acpi_table); list.size - offset >= width;
         offset += width) {
        const uint64_t address = span_read(list, offset, width);

        if (address != 0 && has_signature(acpi_table_at(address), signature) && skipped-- == 0) {
            return acpi_table_at(address);
        }
    }
    return (struct span){0, 0};
}

struct span acpi_find(const char *signature)
{
    return acpi_find_later(signature, 0);
}

struct acpi_walk acpi_walk(struct span table, size_t header_size, bool has_wide_lengths)
{
    const uint64_t skipped = header_size < table.size ? header_size : table.size;
    const struct span rest = {table.address + skipped, table.size - skipped};

    return (struct acpi_walk){.rest = rest, .has_wide_lengths = has_wide_lengths};
}

bool acpi_next(struct acpi_walk *walk)
{
    const char *const misfit = "an entry of an ACPI table does not fit in it";
    const size_t width = walk->has_wide_lengths ? sizeof(uint16_t) : sizeof(uint8_t);
    const struct span rest = walk->rest;

    if (rest.size < 2 * width) {
        return false;
    }

    const uint64_t length = span_read(rest, width, width);

    if (length < 2 * width) {
        refuse_boot(misfit);
    }
    walk->entry = span_part(rest, 0, length, misfit);
    walk->rest = span_from(rest, length, misfit);
    return true;
}

struct span acpi_entry(const struct acpi_walk *walk, size_t size)
{
    return span_part(walk->entry, 0, size, "an entry of an ACPI table is too short");
}

void acpi_change(struct span table, uint64_t offset, uint8_t byte)
{
    const uint64_t checksum = offsetof(struct acpi_table, checksum);

    span_write_byte(table, offset, byte);
    span_write_byte(table, checksum, 0);
    span_write_byte(table, checksum, (uint8_t)-sum_of(table, table.size));
}

/* A table stays in both lists, under a name that nothing looks for. */
void acpi_hide(struct span table)
{
    acpi_change(table, offsetof(struct acpi_table, signature), HIDDEN_INITIAL);
}

/*@ requires is_physical(table) && offset <= FADT_X_DSDT && width <= sizeof(uint64_t);
    assigns \nothing; */
static uint64_t field_or_zero(struct span table, uint64_t offset, size_t width)
{
    return offset + width <= table.size ? span_read(table, offset, width) : 0;
}

struct acpi_fadt acpi_fadt(void)
{
    const char signature[] = "FACP";
    const struct span table = acpi_find(signature);
    struct acpi_fadt fadt;

    fadt.dsdt = field_or_zero(table, FADT_X_DSDT, sizeof(uint64_t));
    if (fadt.dsdt == 0) {
        fadt.dsdt = field_or_zero(table, FADT_DSDT, sizeof(uint32_t));
    }
    fadt.smi_port = field_or_zero(table, FADT_SMI_CMD, sizeof(uint32_t));
    fadt.enable_command = field_or_zero(table, FADT_ACPI_ENABLE, sizeof(uint8_t));
    fadt.control_ports[0] = field_or_zero(table, FADT_PM1A_CNT_BLK, sizeof(uint32_t));
    fadt.control_ports[1] = field_or_zero(table, FADT_PM1B_CNT_BLK, sizeof(uint32_t));
    fadt.timer_port = field_or_zero(table, FADT_PM_TMR_BLK, sizeof(uint32_t));
    fadt.flags = field_or_zero(table, FADT_FLAGS, sizeof(uint32_t));
    fadt.reset_space = field_or_zero(table, FADT_RESET_SPACE, sizeof(uint8_t));
    fadt.reset_address = field_or_zero(table, FADT_RESET_ADDRESS, sizeof(uint64_t));
    fadt.reset_value = field_or_zero(table, FADT_RESET_VALUE, sizeof(uint8_t));
    return fadt;
}

uint16_t acpi_timer_port(void)
{
    const uint32_t port = acpi_fadt().timer_port;

    if (port == 0 || port > UINT16_MAX) {
        refuse_boot("the machine has no ACPI timer to measure the TSC against");
    }
    return (uint16_t)port;
}
