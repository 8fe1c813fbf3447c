/* The check of an ELF file on which the runtime's loader relies. */
#include "common/program.h"

#include "fuzz.h"

#define PAGE_SIZE 4096

__extension__ typedef unsigned __int128 wide;

static void check_loadable(const Elf64_Ehdr *header, size_t size)
{
    const Elf64_Phdr *segments = program_segments(header);
    wide end = header->e_type == ET_EXEC ? LOWEST_MAPPING : 0;
    bool enters_code = false;

    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD) {
            continue;
        }
        assert(segment->p_vaddr >= end && segment->p_filesz <= segment->p_memsz);
        assert(segment->p_filesz == 0 || (wide)segment->p_offset + segment->p_filesz <= size);
        assert(segment->p_vaddr % PAGE_SIZE == segment->p_offset % PAGE_SIZE);
        end = (wide)segment->p_vaddr + segment->p_memsz;
        enters_code |= (segment->p_flags & PF_X) != 0 && header->e_entry >= segment->p_vaddr &&
                       header->e_entry < end;
    }
    assert(end <= SEGMENT_ADDRESS_LIMIT && enters_code);
    assert(program_has_segment(header, segments, PT_LOAD, PF_X));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    void *file = exact_copy(data, size);

    if (program_fault(file, size) == NULL) {
        check_loadable(file, size);
    }
    free(file);
    return 0;
}
