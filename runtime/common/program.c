#include "common/program.h"

#include <stdbool.h>
#include <string.h>

static const char truncated[] = "truncated ELF file";
static const char bad_table[] = "malformed ELF file: bad program header table";

/*@ assigns \nothing;
    ensures \result != 0 <==> start + length <= limit; */
static bool fits(uint64_t start, uint64_t length, uint64_t limit)
{
    return start <= limit && length <= limit - start;
}

const char *program_header_fault(const Elf64_Ehdr *header, size_t size)
{
    if (header->e_ident[0] == '#' && header->e_ident[1] == '!') {
        return "a script whose first line names no interpreter within 255 bytes";
    }
    if (header->e_ident[EI_MAG0] != ELFMAG0 || header->e_ident[EI_MAG1] != ELFMAG1 ||
        header->e_ident[EI_MAG2] != ELFMAG2 || header->e_ident[EI_MAG3] != ELFMAG3) {
        return "not an ELF executable";
    }
    if (header->e_ident[EI_CLASS] == ELFCLASS32) {
        return "a 32-bit program; only x86-64 is supported";
    }
    if (size < sizeof *header) {
        return truncated;
    }
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_X86_64) {
        return "an ELF file for another architecture; only x86-64 is supported";
    }
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN) {
        return "an ELF file, but not an executable";
    }
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > SEGMENT_COUNT_LIMIT) {
        return bad_table;
    }
    return fits(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), size) ? NULL : truncated;
}

/*@ requires \valid_read(segment);
    assigns \nothing;
    ensures \result == \null <==> is_loadable(segment, size, lowest); */
static const char *segment_fault(const Elf64_Phdr *segment, size_t size, uint64_t lowest)
{
    if (segment->p_filesz != 0 && !fits(segment->p_offset, segment->p_filesz, size)) {
        return truncated;
    }
    if (segment->p_filesz > segment->p_memsz ||
        segment->p_vaddr % SEGMENT_ALIGNMENT != segment->p_offset % SEGMENT_ALIGNMENT) {
        return "malformed ELF file: a segment has a bad size or alignment";
    }
    if (segment->p_vaddr < lowest ||
        !fits(segment->p_vaddr, segment->p_memsz, SEGMENT_ADDRESS_LIMIT)) {
        return "malformed ELF file: a segment is out of order or out of range";
    }
    return NULL;
}

const Elf64_Phdr *program_segments(const void *file)
{
    return (const Elf64_Phdr *)((const char *)file + ((const Elf64_Ehdr *)file)->e_phoff);
}

bool program_has_segment(const Elf64_Ehdr *header, const Elf64_Phdr *segments, uint32_t type,
                         uint32_t flags)
{
    /*@ loop invariant \forall integer i; 0 <= i < index ==>
            !(segments[i].p_type == type && (segments[i].p_flags & flags) == flags);
        loop assigns index;
        loop variant header->e_phnum - index; */
    for (size_t index = 0; index < header->e_phnum; index++) {
        if (segments[index].p_type == type && (segments[index].p_flags & flags) == flags) {
            return true;
        }
    }
    return false;
}

const char *program_segments_fault(const Elf64_Ehdr *header, const Elf64_Phdr *segments,
                                   size_t size)
{
    uint64_t lowest = header->e_type == ET_EXEC ? LOWEST_MAPPING : 0;
    size_t entered = header->e_phnum;

    /*@ loop invariant index <= header->e_phnum && lowest >= lowest_for(header->e_type);
        loop invariant are_loadable(segments, index, size, lowest_for(header->e_type));
        loop invariant \forall integer i; 0 <= i < index && segments[i].p_type == PT_LOAD ==>
            segments[i].p_vaddr + segments[i].p_memsz <= lowest;
        loop invariant are_in_order(segments, index);
        loop invariant entered < header->e_phnum ==>
            holds_code_at(segments + entered, header->e_entry);
        loop assigns index, lowest, entered;
        loop variant header->e_phnum - index; */
    for (size_t index = 0; index < header->e_phnum; index++) {
        const Elf64_Phdr *segment = &segments[index];

        if (segment->p_type != PT_LOAD) {
            continue;
        }
        const char *fault = segment_fault(segment, size, lowest);

        if (fault != NULL) {
            return fault;
        }
        lowest = segment->p_vaddr + segment->p_memsz;
        if ((segment->p_flags & PF_X) != 0 && segment->p_vaddr <= header->e_entry &&
            header->e_entry < lowest) {
            entered = index;
        }
    }
    return entered < header->e_phnum
               ? NULL
               : "an ELF file with no entry point in its code, such as a library";
}

const char *program_fault(const void *file, size_t size)
{
    Elf64_Ehdr header = {0};

    memcpy(&header, file, size < sizeof header ? size : sizeof header);

    const char *fault = program_header_fault(&header, size);

    if (fault != NULL) {
        return fault;
    }
    return header.e_phoff % sizeof(Elf64_Xword) != 0
               ? bad_table
               : program_segments_fault(&header, program_segments(file), size);
}

struct segment_pages program_segment_pages(const Elf64_Phdr *segment, uint64_t bias)
{
    uint64_t lead = segment->p_vaddr % SEGMENT_ALIGNMENT;
    uint64_t last = segment->p_vaddr + segment->p_memsz + SEGMENT_ALIGNMENT - 1;
    struct segment_pages pages = {
        .start = bias + segment->p_vaddr - lead,
        .end = bias + last - last % SEGMENT_ALIGNMENT,
    };

    if (segment->p_filesz > 0) {
        pages.offset = segment->p_offset - lead;
        pages.byte_count = lead + segment->p_filesz;
    }
    return pages;
}
