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

/* Null for an x86-64 executable that can be loaded, else what is wrong. `file` is aligned. */
const char *program_fault(const void *file, size_t size);

/* For a file that has no fault. */
const Elf64_Phdr *program_segments(const void *file);
bool program_has_segment(const void *file, uint32_t type, uint32_t flags);

#endif
