/*
 * The types of the generated system-call table. spec/Syscalls/Signature.v gives their meaning, and
 * spec/Syscalls/WellFormed.v the rules that the code which reads the table takes for granted.
 */
#ifndef AMPHIBOX_SIGNATURE_H
#define AMPHIBOX_SIGNATURE_H

#include <stdbool.h>
#include <stdint.h>

#include "syscall_table.h"

#define ARGUMENT_COUNT 6

enum argument_kind {
    ARGUMENT_UNUSED,
    ARGUMENT_WORD,
    ARGUMENT_INTEGER,
    ARGUMENT_CONSTANT,
    ARGUMENT_COMMAND,
    ARGUMENT_FLAGS,
    ARGUMENT_MASKED,
    ARGUMENT_LENGTH,
    ARGUMENT_DESCRIPTOR,
    ARGUMENT_BASE,
    ARGUMENT_PATH_ENTRY,
    ARGUMENT_PATH_REMOVAL,
    ARGUMENT_PATH_OBJECT,
    ARGUMENT_TEXT,
    ARGUMENT_IN_BYTES,
    ARGUMENT_OUT_BYTES,
    ARGUMENT_OUT_LINK,
    ARGUMENT_OUT_DIRECTORY,
    ARGUMENT_IN_STRUCT,
    ARGUMENT_OUT_STRUCT,
    ARGUMENT_IN_OUT_STRUCT,
    ARGUMENT_POLL,
};

/* The first three are ordered: each includes those before it. */
enum right {
    RIGHT_READ,
    RIGHT_WRITE,
    RIGHT_CHANGE,
    RIGHT_CHANGE_IF
};

enum result_kind {
    RESULT_AT_MOST,
    RESULT_AT_MOST_ARGUMENT,
    RESULT_CREATES,
    RESULT_CLOSES
};

/* A list of fields ends at one of size 0. Bytes that no field covers are padding. */
struct field {
    uint32_t offset;
    uint32_t size;
    uint64_t most;
};

struct argument {
    uint8_t kind;
    uint8_t right;
    uint8_t other; /* the position of a buffer's length, or of the flags that decide the right */
    uint32_t forced;
    uint64_t value; /* a constant, a mask, a bound or a structure's size */
    const struct field *fields;
};

struct form {
    const char *name;
    uint32_t number;
    enum result_kind result;
    uint64_t bound; /* a number, or the position of a length */
    struct argument arguments[ARGUMENT_COUNT];
};

/* With no handler, `result` is the refusal, or the answer for a descriptor that lives inside. */
struct row {
    int64_t (*handler)(const uint64_t *argument);
    int32_t result;
    bool forwarded;
};

extern const struct form forms[FORM_COUNT];
extern const struct row rows[FIRST_SERVICE];

#endif
