/* Reads and checks a manifest. It is measured, but nobody is trusted to have written a sane one. */
#include <linux/limits.h>

#include "common/manifest.h"
#include "common/path.h"

#define LOADED_SIZE_LIMIT (UINT64_C(1) << 30)

static const enum record_kind path_kinds[] = {
    RECORD_FOLDER,       RECORD_PROGRAM,      RECORD_READ_ONLY,   RECORD_READ_WRITE,
    RECORD_LINK,         RECORD_ABSENT,       RECORD_INTERPRETER, RECORD_TRUSTED_FOLDER,
    RECORD_TRUSTED_LINK, RECORD_TRUSTED_FILE,
};

/*@ requires are_records(records, size) && offset < size;
    assigns \nothing;
    ensures offset + \result < size && records[offset + \result] == 0; */
static size_t length_at(const char *records, size_t size, size_t offset)
{
    size_t end = offset;

    /*@ loop invariant offset <= end < size;
        loop assigns end;
        loop variant size - end; */
    while (end < size && records[end] != '\0') {
        end++;
    }
    return end - offset;
}

const char *records_next(const char *records, size_t size, enum record_kind kind,
                         const char *previous)
{
    size_t offset = 0;

    if (previous != NULL) {
        offset = (size_t)(previous - records);
        offset += length_at(records, size, offset) + 1;
    }
    /*@ loop invariant \at(offset, LoopEntry) <= offset <= size;
        loop invariant offset == 0 || records[offset - 1] == 0;
        loop assigns offset;
        loop variant size - offset; */
    for (; offset < size; offset += length_at(records, size, offset) + 1) {
        if (records[offset] == (char)kind) {
            return &records[offset + 1];
        }
    }
    return NULL;
}

/*@ requires are_records(records, size) && size <= MANIFEST_RECORDS_LIMIT && (char)kind != 0;
    assigns \nothing; */
static bool paths_are_valid(const char *records, size_t size, enum record_kind kind)
{
    const char *path = records_next(records, size, kind, NULL);

    /*@ loop invariant path == \null || points_into(path, records, size);
        loop assigns path;
        loop variant path == \null ? 0 : size - (path - records); */
    for (; path != NULL; path = records_next(records, size, kind, path)) {
        size_t length = length_at(records, size, (size_t)(path - records));

        if (length >= PATH_MAX || !path_bytes_are_canonical(path, length)) {
            return false;
        }
    }
    return true;
}

/*@ requires are_records(records, size) && size <= MANIFEST_RECORDS_LIMIT;
    assigns \nothing; */
static bool records_are_valid(const char *records, size_t size)
{
    /*@ loop assigns index;
        loop variant sizeof(path_kinds) - index; */
    for (size_t index = 0; index < sizeof path_kinds / sizeof *path_kinds; index++) {
        if (!paths_are_valid(records, size, path_kinds[index])) {
            return false;
        }
    }
    return records_next(records, size, RECORD_ARGUMENT, NULL) != NULL &&
           records_next(records, size, RECORD_FOLDER, NULL) != NULL &&
           records_next(records, size, RECORD_PROGRAM, NULL) != NULL;
}

bool manifest_is_valid(const struct manifest *manifest, uint64_t address)
{
    uint64_t size = manifest->records_size;

    return manifest->magic == MANIFEST_MAGIC && manifest->frame_limit <= AMPHIBOX_PAGE_COUNT &&
           manifest->vcpu_count > 0 && manifest->vcpu_count <= AMPHIBOX_VCPU_COUNT && size > 0 &&
           size <= MANIFEST_RECORDS_LIMIT && manifest->records[size - 1] == '\0' &&
           manifest->program_address % MANIFEST_ALIGNMENT == 0 &&
           manifest->program_address >= address + sizeof *manifest + size &&
           manifest->program_address <= LOADED_SIZE_LIMIT &&
           manifest->program_size <= PROGRAM_SIZE_LIMIT &&
           records_are_valid(manifest->records, size);
}
