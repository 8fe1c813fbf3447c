/*
 * A sandbox's initial memory, all of which the hypervisor measures. From guest-physical address 0
 * it holds the runtime, the manifest and the program's file, each starting on a 4 KiB boundary.
 */
#ifndef AMPHIBOX_MANIFEST_H
#define AMPHIBOX_MANIFEST_H

#include <stdint.h>

#define MANIFEST_MAGIC UINT64_C(0x3178626968706d41) /* "Amphibx1" */
#define MANIFEST_ALIGNMENT 4096

#define MANIFEST_RECORDS_LIMIT (UINT64_C(2) << 20)
#define PROGRAM_SIZE_LIMIT (UINT64_C(512) << 20)
#define GRANT_LIMIT 1024

/* Each record is one of these bytes and a terminated string. */
enum record_kind {
    RECORD_ARGUMENT = 'a',
    RECORD_ENVIRONMENT = 'e',
    RECORD_FOLDER = 'f',  /* where the program starts */
    RECORD_PROGRAM = 'p', /* where it sees its own file */
    RECORD_READ_ONLY = 'r',
    RECORD_READ_WRITE = 'w',
    RECORD_LINK = 'l', /* a link on the way to a grant; its target is the next record */
    RECORD_TARGET = 't',
};

struct manifest {
    uint64_t magic;
    uint64_t frame_limit;
    uint64_t program_address;
    uint64_t program_size;
    uint64_t records_size;
    char records[];
};

#endif
