/* The parts of ELF-64 that loading a kernel needs, from the System V ABI, chapters 4 and 5. */
#ifndef AMPHIBOX_BOOT_ELF_H
#define AMPHIBOX_BOOT_ELF_H

#include <stdint.h>

#define ELF_MAGIC 0x464C457F
#define ELF_CLASS_64 2
#define ELF_EXECUTABLE 2
#define ELF_MACHINE_X86_64 62
#define ELF_SEGMENT_LOAD 1
#define ELF_IDENTITY_REST_SIZE 11

struct __attribute__((packed)) elf_header {
    uint32_t magic;
    uint8_t class;
    uint8_t identity_rest[ELF_IDENTITY_REST_SIZE];
    uint16_t type;
    uint16_t machine;
    uint32_t version;
    uint64_t entry;
    uint64_t segments_offset;
    uint64_t sections_offset;
    uint32_t flags;
    uint16_t header_size;
    uint16_t segment_size;
    uint16_t segment_count;
};

struct __attribute__((packed)) elf_segment {
    uint32_t type;
    uint32_t flags;
    uint64_t offset;
    uint64_t virtual_address;
    uint64_t physical_address;
    uint64_t file_size;
    uint64_t memory_size;
    uint64_t alignment;
};

#endif
