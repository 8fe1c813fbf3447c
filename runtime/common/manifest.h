/*
 * A sandbox's initial memory, all of which the hypervisor measures. From guest-physical address 0
 * it holds the runtime, the manifest and the program's file, each starting on a 4 KiB boundary.
 */
#ifndef AMPHIBOX_MANIFEST_H
#define AMPHIBOX_MANIFEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hypercalls.h"

#define MANIFEST_MAGIC UINT64_C(0x3178626968706d41) /* "Amphibx1" */
#define MANIFEST_ALIGNMENT 4096

#define MANIFEST_RECORDS_LIMIT (UINT64_C(2) << 20)
#define PROGRAM_SIZE_LIMIT (UINT64_C(512) << 20)
#define GRANT_LIMIT 1024
#define TRUSTED_NAME_LIMIT 10000
#define TRUSTED_SIZE_LIMIT (UINT64_C(1) << 30)
#define ENDPOINT_LIMIT 64
#define SECURE_FOLDER_LIMIT 8

/* Each record is one of these bytes and a terminated string. */
enum record_kind {
    RECORD_ARGUMENT = 'a',
    RECORD_FREE = 'v', /* the next argument is free to vary, and its record is empty */
    RECORD_ENVIRONMENT = 'e',
    RECORD_FOLDER = 'f',  /* where the program starts */
    RECORD_PROGRAM = 'p', /* where it sees its own file */
    RECORD_READ_ONLY = 'r',
    RECORD_READ_WRITE = 'w',
    RECORD_LINK = 'l', /* a link on the way to a grant; its target is the next record */
    RECORD_TARGET = 't',
    RECORD_ALLOW_JIT = 'j',
    RECORD_COMPONENT = 'C',    /* the program is the server of a library */
    RECORD_HOST_PROCESS = 'x', /* a path; the words of its command are the next records */
    RECORD_HOST_ARGUMENT = 'y',
    RECORD_COUNT_CALLS = 'K',
    RECORD_GDB = 'G',            /* only in a domain that has the debug flag */
    RECORD_TRACE = 'T',          /* likewise */
    RECORD_INTERPRETER = 'i',    /* one of the trusted files */
    RECORD_TRUSTED_FOLDER = 'D', /* it holds what other records put there, and nothing else */
    RECORD_TRUSTED_LINK = 'L',   /* its target is the next record */
    RECORD_TRUSTED_FILE = 'F',   /* its facts are the next record */
    RECORD_FACTS = 'H',
    RECORD_ABSENT = 'A', /* a path that no grant may supply */
    RECORD_LISTEN = 'n', /* a Unix socket's path, or a struct endpoint in hexadecimal */
    RECORD_CONNECT = 'c',
    RECORD_HOST = 'h',   /* a line of /etc/hosts */
    RECORD_SECURE = 's', /* a secure folder; its identity is the next record, in hexadecimal */
    RECORD_SECURE_IDENTITY = 'I',
    RECORD_OPEN_STREAMS = 'O',
    RECORD_ROUTE = 'R', /* KIND:NAME; where it goes is the next record: see docs/routing.md */
    RECORD_ROUTE_TARGET = 'o',
};

/* A record holds its bytes in hexadecimal. Python believes a compiled module by `modified`. */
struct file_facts {
    uint8_t digest[32]; /* SHA-256 */
    uint64_t size;
    int64_t modified;
    uint64_t mode;
};

_Static_assert(sizeof(struct file_facts) == 56, "it has no padding, and the harness reads it");

#define FILE_FACTS_TEXT_SIZE (2 * sizeof(struct file_facts) + 1)

/* `text` has two digits for each byte, and a terminator. */
void hexadecimal_encode(const void *object, size_t size, char *text);

/*@ requires \valid((char *)object + (0 .. size - 1)) && 2 * size <= SIZE_MAX;
    requires \exists integer end; end >= 0 && \valid_read(text + (0 .. end)) && text[end] == 0 &&
        \separated(text + (0 .. end), (char *)object + (0 .. size - 1));
    assigns ((char *)object)[0 .. size - 1];
    ensures \result ==> \old(text[2 * size]) == 0; */
bool hexadecimal_decode(void *object, size_t size, const char *text);

void file_facts_encode(const struct file_facts *facts, char *text);
bool file_facts_decode(struct file_facts *facts, const char *text);

struct manifest {
    uint64_t magic;
    uint64_t frame_limit;
    uint64_t vcpu_count;
    uint64_t program_address;
    uint64_t program_size;
    uint64_t records_size;
    char records[];
};

/*@ predicate are_records(char *records, integer size) =
        \valid_read(records + (0 .. size - 1)) && (size == 0 || records[size - 1] == 0);

    predicate points_into(char *text, char *records, integer size) =
        \base_addr(text) == \base_addr(records) && 0 < text - records < size; */

/* `address` is the manifest's own, in guest-physical memory. */
/*@ requires address <= UINT32_MAX;
    requires \valid_read({&manifest->magic, &manifest->frame_limit, &manifest->vcpu_count,
        &manifest->program_address, &manifest->program_size, &manifest->records_size});
    requires manifest->records_size <= MANIFEST_RECORDS_LIMIT ==>
        \valid_read(&manifest->records[0] + (0 .. manifest->records_size - 1));
    assigns \nothing;
    ensures \result ==> are_records(&manifest->records[0], manifest->records_size) &&
        0 < manifest->vcpu_count <= AMPHIBOX_VCPU_COUNT &&
        manifest->frame_limit <= AMPHIBOX_PAGE_COUNT &&
        address + sizeof(struct manifest) + manifest->records_size <= manifest->program_address &&
        manifest->program_address + manifest->program_size <= UINT32_MAX; */
bool manifest_is_valid(const struct manifest *manifest, uint64_t address);

/* The text of the next record of a kind after `previous`, or of the first after null. */
/*@ requires are_records(records, size) && size <= MANIFEST_RECORDS_LIMIT && (char)kind != 0;
    requires previous == \null || points_into(previous, records, size);
    assigns \nothing;
    ensures \result == \null || (points_into(\result, records, size) && \result[-1] == (char)kind &&
        (\result == records + 1 || \result[-2] == 0) &&
        (previous == \null || \result > previous)); */
const char *records_next(const char *records, size_t size, enum record_kind kind,
                         const char *previous);

#endif
