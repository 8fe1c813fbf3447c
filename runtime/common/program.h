/* Checks an ELF file. The launcher does so to explain a refusal, the runtime to rely on it. */
#ifndef AMPHIBOX_PROGRAM_H
#define AMPHIBOX_PROGRAM_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Segments lie between these, before a position-independent program is moved. */
#define LOWEST_MAPPING UINT64_C(0x10000)
#define SEGMENT_ADDRESS_LIMIT (UINT64_C(1) << 45)

#define SEGMENT_COUNT_LIMIT 256
#define SEGMENT_ALIGNMENT 4096

/* How far such a program may be moved. */
#define PROGRAM_BIAS_LIMIT UINT64_C(0x570000000000)

/* The pages of a segment. They begin with `byte_count` bytes of the file, from `offset` on. */
struct segment_pages {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t byte_count;
};

/*@ predicate has_place(Elf64_Phdr *segment) =
        segment->p_filesz <= segment->p_memsz &&
        segment->p_vaddr + segment->p_memsz <= SEGMENT_ADDRESS_LIMIT &&
        segment->p_vaddr % SEGMENT_ALIGNMENT == segment->p_offset % SEGMENT_ALIGNMENT;

    predicate is_loadable(Elf64_Phdr *segment, integer size, integer lowest) =
        has_place(segment) && segment->p_vaddr >= lowest &&
        (segment->p_filesz == 0 || segment->p_offset + segment->p_filesz <= size);

    predicate holds_code_at(Elf64_Phdr *segment, integer address) =
        segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0 &&
        segment->p_vaddr <= address < segment->p_vaddr + segment->p_memsz;

    logic integer lowest_for(integer type) = type == ET_EXEC ? LOWEST_MAPPING : 0;

    predicate are_loadable(Elf64_Phdr *segments, integer count, integer size, integer lowest) =
        \forall integer i; 0 <= i < count && segments[i].p_type == PT_LOAD ==>
            is_loadable(segments + i, size, lowest);

    predicate are_in_order(Elf64_Phdr *segments, integer count) =
        \forall integer i, j;
            0 <= i < j < count && segments[i].p_type == PT_LOAD && segments[j].p_type == PT_LOAD ==>
            segments[i].p_vaddr + segments[i].p_memsz <= segments[j].p_vaddr; */

/* Each of these three gives null for an x86-64 executable of `size` bytes that can be loaded, and
 * else what is wrong. */

/* Zeros stand for what a short file lacks of a header. */
/*@ requires \valid_read(header);
    assigns \nothing;
    ensures \result == \null ==> header->e_phnum <= SEGMENT_COUNT_LIMIT &&
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= size; */
const char *program_header_fault(const Elf64_Ehdr *header, size_t size);

/*@ requires \valid_read(header) && \valid_read(segments + (0 .. header->e_phnum - 1));
    assigns \nothing;
    ensures \result == \null ==> are_in_order(segments, header->e_phnum) &&
        are_loadable(segments, header->e_phnum, size, lowest_for(header->e_type));
    ensures \result == \null ==> \exists integer i;
        0 <= i < header->e_phnum && holds_code_at(segments + i, header->e_entry); */
const char *program_segments_fault(const Elf64_Ehdr *header, const Elf64_Phdr *segments,
                                   size_t size);

/* Both checks, of a whole file in aligned memory. */
const char *program_fault(const void *file, size_t size);

/* For a file that has no fault. */
const Elf64_Phdr *program_segments(const void *file);

/*@ requires \valid_read(header) && \valid_read(segments + (0 .. header->e_phnum - 1));
    assigns \nothing;
    ensures \result != 0 <==> \exists integer i; 0 <= i < header->e_phnum &&
        segments[i].p_type == type && (segments[i].p_flags & flags) == flags; */
bool program_has_segment(const Elf64_Ehdr *header, const Elf64_Phdr *segments, uint32_t type,
                         uint32_t flags);

/*@ requires \valid_read(segment) && has_place(segment);
    requires bias <= PROGRAM_BIAS_LIMIT && bias % SEGMENT_ALIGNMENT == 0;
    requires segment->p_filesz == 0 || segment->p_offset + segment->p_filesz <= UINT64_MAX;
    assigns \nothing;
    ensures \result.start % SEGMENT_ALIGNMENT == \result.end % SEGMENT_ALIGNMENT == 0 &&
        \result.start <= bias + segment->p_vaddr &&
        bias + segment->p_vaddr + segment->p_memsz <= \result.end &&
        \result.end <= PROGRAM_BIAS_LIMIT + SEGMENT_ADDRESS_LIMIT;
    ensures \result.byte_count <= \result.end - \result.start;
    ensures segment->p_filesz > 0 ==>
        \result.offset + \result.byte_count == segment->p_offset + segment->p_filesz &&
        \result.start - \result.offset == bias + segment->p_vaddr - segment->p_offset; */
struct segment_pages program_segment_pages(const Elf64_Phdr *segment, uint64_t bias);

#endif
