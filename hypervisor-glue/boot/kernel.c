/* Linux is not trusted, so nothing in its file can direct a store outside the memory found for it.
 */
#include "boot/kernel.h"

#include "boot/elf.h"
#include "boot/linux_protocol.h"
#include "console.h"
#include "image.h"

struct segment {
    bool is_loaded;
    struct span content;
    struct span place; /* before the kernel is moved */
};

static const char truncated[] = "the kernel is truncated";
static const char misfit[] = "a segment of the kernel does not fit its place";
static const char stray_entry[] = "the kernel's entry point is outside its segments";

struct span kernel_allocate(struct memory_map *vacant, uint64_t size)
{
    /*@ loop assigns start;
        loop variant LOW_LIMIT - start; */
    for (uint64_t start = physical_address(image_end);
         start <= LOW_LIMIT && size <= LOW_LIMIT - start; start += AMPHIBOX_FRAME_SIZE) {
        if (memory_map_is_usable(vacant, start, size)) {
            memory_map_add(vacant, start, size, MEMORY_RESERVED);
            return (struct span){start, size};
        }
    }
    refuse_boot("there is too little memory in one piece below 4 GiB for Linux");
}

/* Zeros follow the content. */
/*@ requires is_physical(place) && is_physical(content) && content.size <= place.size;
    assigns physical_memory[place.address .. end_of(place) - 1]; */
static void fill(struct span place, struct span content)
{
    if (content.address < place.address + content.size &&
        place.address < content.address + content.size) {
        refuse_boot("the kernel's file lies in memory that counts as vacant");
    }
    copy_bytes(&physical_memory[place.address], &physical_memory[content.address], content.size);
    zero_bytes(&physical_memory[place.address + content.size], place.size - content.size);
}

/*@ requires is_physical(file) && is_physical(table);
    assigns \nothing;
    ensures \result.is_loaded ==> lies_within(\result.content, file) &&
        \result.content.size <= \result.place.size && end_of(\result.place) <= LOW_LIMIT; */
static struct segment read_segment(struct span file, struct span table, uint64_t offset)
{
    const struct span entry = span_part(table, offset, sizeof(struct elf_segment), truncated);
    const uint64_t file_offset = SPAN_FIELD(entry, struct elf_segment, offset);
    const uint64_t file_size = SPAN_FIELD(entry, struct elf_segment, file_size);
    const uint64_t address = SPAN_FIELD(entry, struct elf_segment, physical_address);
    const uint64_t size = SPAN_FIELD(entry, struct elf_segment, memory_size);

    if (SPAN_FIELD(entry, struct elf_segment, type) != ELF_SEGMENT_LOAD) {
        return (struct segment){.is_loaded = false};
    }

    const struct span content = span_part(file, file_offset, file_size, truncated);
    const struct span place = span_part((struct span){0, LOW_LIMIT}, address, size, misfit);

    if (file_size > size) {
        refuse_boot(misfit);
    }
    return (struct segment){true, content, place};
}

/*@ requires is_physical(file) && file.size >= sizeof(struct elf_header);
    assigns \nothing;
    ensures lies_within(\result, file); */
static struct span segment_table(struct span file)
{
    if (SPAN_FIELD(file, struct elf_header, class) != ELF_CLASS_64 ||
        SPAN_FIELD(file, struct elf_header, machine) != ELF_MACHINE_X86_64 ||
        SPAN_FIELD(file, struct elf_header, type) != ELF_EXECUTABLE ||
        SPAN_FIELD(file, struct elf_header, segment_size) != sizeof(struct elf_segment)) {
        refuse_boot("the kernel is an ELF file, but not an x86-64 executable");
    }

    const uint64_t offset = SPAN_FIELD(file, struct elf_header, segments_offset);
    const uint64_t count = SPAN_FIELD(file, struct elf_header, segment_count);

    return span_part(file, offset, count * sizeof(struct elf_segment), truncated);
}

/* The addresses that the segments ask for, from the start of a frame. */
/*@ requires is_physical(file) && is_physical(table);
    assigns \nothing;
    ensures \result.address <= entry < end_of(\result); */
static struct span extent_of(struct span file, struct span table, uint64_t entry)
{
    uint64_t first = LOW_LIMIT;
    uint64_t end = 0;

    /*@ loop assigns offset, first, end;
        loop variant table.size - offset; */
    for (uint64_t offset = 0; offset < table.size; offset += sizeof(struct elf_segment)) {
        const struct segment segment = read_segment(file, table, offset);
        const uint64_t segment_end = segment.place.address + segment.place.size;

        if (segment.is_loaded) {
            first = segment.place.address < first ? segment.place.address : first;
            end = segment_end > end ? segment_end : end;
        }
    }
    if (entry < first || entry >= end) {
        refuse_boot(stray_entry);
    }
    first -= first % AMPHIBOX_FRAME_SIZE;
    return (struct span){first, end - first};
}

/*@ requires is_physical(file) && is_physical(table) && is_physical(place);
    assigns physical_memory[place.address .. end_of(place) - 1]; */
static void copy_segments(struct span file, struct span table, uint64_t first, struct span place)
{
    /*@ loop assigns offset, physical_memory[place.address .. end_of(place) - 1];
        loop variant table.size - offset; */
    for (uint64_t offset = 0; offset < table.size; offset += sizeof(struct elf_segment)) {
        const struct segment segment = read_segment(file, table, offset);

        if (segment.is_loaded) {
            fill(span_part(place, segment.place.address - first, segment.place.size, misfit),
                 segment.content);
        }
    }
}

/* Linux runs at any frame boundary. Its entry is a physical address. */
/*@ requires \valid(vacant);
    requires is_physical(file) && file.size >= sizeof(struct elf_header) && is_map(*vacant);
    assigns *vacant, physical_memory[0 .. LOW_LIMIT - 1];
    ensures is_map(*vacant) && is_loaded_from(\result, file); */
static struct kernel load_elf(struct span file, struct memory_map *vacant)
{
    const struct span table = segment_table(file);
    const uint64_t entry = SPAN_FIELD(file, struct elf_header, entry);
    const struct span extent = extent_of(file, table, entry);
    const struct span place = kernel_allocate(vacant, extent.size);

    copy_segments(file, table, extent.address, place);
    return (struct kernel){place, place.address + (entry - extent.address), {0, 0}};
}

/*@ requires is_physical(file);
    assigns \nothing;
    ensures lies_within(\result, file) && \result.size == sizeof(struct setup_header); */
static struct span setup_header_of(struct span file)
{
    const char *const unknown = "the kernel is neither a bzImage nor an ELF file";
    const struct span setup =
        span_part(file, SETUP_HEADER_OFFSET, sizeof(struct setup_header), unknown);

    if (SPAN_FIELD(setup, struct setup_header, magic) != SETUP_MAGIC) {
        refuse_boot(unknown);
    }
    if (SPAN_FIELD(setup, struct setup_header, version) < SETUP_VERSION ||
        !(SPAN_FIELD(setup, struct setup_header, extended_flags) & SETUP_HAS_64_BIT_ENTRY) ||
        !SPAN_FIELD(setup, struct setup_header, relocatable) ||
        SPAN_FIELD(setup, struct setup_header, kernel_alignment) > AMPHIBOX_FRAME_SIZE) {
        refuse_boot("the kernel is not a 64-bit one that can be moved by 2 MiB");
    }
    return setup;
}

/*@ requires \valid(vacant);
    requires is_physical(file) && is_map(*vacant);
    assigns *vacant, physical_memory[0 .. LOW_LIMIT - 1];
    ensures is_map(*vacant) && is_loaded_from(\result, file); */
static struct kernel load_bzimage(struct span file, struct memory_map *vacant)
{
    const struct span setup = setup_header_of(file);
    const uint64_t sectors = SPAN_FIELD(setup, struct setup_header, setup_sectors) + 1;
    const uint64_t room = SPAN_FIELD(setup, struct setup_header, memory_size);
    const uint64_t size =
        SPAN_FIELD(setup, struct setup_header, kernel_paragraphs) * SETUP_PARAGRAPH_SIZE;
    struct span code = span_from(file, sectors * SETUP_SECTOR_SIZE, truncated);

    /* The count of paragraphs is rounded up. */
    if (size >= code.size + SETUP_PARAGRAPH_SIZE) {
        refuse_boot(truncated);
    }
    if (size <= ENTRY_64_OFFSET) {
        refuse_boot(stray_entry);
    }
    code.size = size < code.size ? size : code.size;

    const struct span place = kernel_allocate(vacant, size > room ? size : room);

    fill((struct span){place.address, size}, code);
    return (struct kernel){place, place.address + ENTRY_64_OFFSET, setup};
}

struct kernel kernel_load(struct span file, struct memory_map *vacant)
{
    if (file.size >= sizeof(struct elf_header) &&
        SPAN_FIELD(file, struct elf_header, magic) == ELF_MAGIC) {
        return load_elf(file, vacant);
    }
    return load_bzimage(file, vacant);
}
