/* A new program's arguments and environment, on their way from one address space to the next. */
#include <errno.h>
#include <string.h>

#include "sandbox/attestation.h"
#include "sandbox/tasks/internal.h"

/* execve(2), "Limits on size of arguments and environment". */
#define STRING_LIMIT (32 * PAGE_SIZE)
#define SMALLEST_TOTAL_LIMIT (32 * PAGE_SIZE)
#define LARGEST_TOTAL_LIMIT (STACK_SIZE / 4 * 3)

#define PIECE_SIZE 256

/* Each script adds its own name, its interpreter's and an argument. */
#define SCRIPTS_ROOM (RUN_NAME_SIZE + 2 * (size_t)SCRIPT_LINE_SIZE * (SCRIPT_DEPTH_LIMIT + 1))

static int allocate(struct arguments *arguments, uint64_t size)
{
    arguments->block = runtime_allocate(SCRIPTS_ROOM + size);
    if (arguments->block == NULL) {
        return -ENOMEM;
    }
    arguments->start = arguments->block + SCRIPTS_ROOM;
    arguments->end = arguments->start;
    return 0;
}

/* With its terminator. */
static int64_t string_size(uint64_t address)
{
    char piece[PIECE_SIZE];

    for (uint64_t size = 0; size < STRING_LIMIT; size += sizeof piece) {
        int error = user_read_string(piece, address + size, sizeof piece);

        if (error != -ENAMETOOLONG) {
            return error != 0 ? error : (int64_t)(size + strlen(piece) + 1);
        }
    }
    return -E2BIG;
}

/* Takes from `room` what the strings and their pointers need. */
static int measure_list(uint64_t list, uint64_t *count, uint64_t *room)
{
    for (uint64_t address; list != 0; list += sizeof address) {
        if (user_read(&address, list, sizeof address) != 0) {
            return -EFAULT;
        }
        if (address == 0) {
            break;
        }
        int64_t size = string_size(address);

        if (size < 0 || (uint64_t)size + sizeof address > *room) {
            return size < 0 ? (int)size : -E2BIG;
        }
        *room -= (uint64_t)size + sizeof address;
        *count += 1;
    }
    return 0;
}

static int copy_list(struct arguments *arguments, uint64_t list, uint64_t count, const char *limit)
{
    for (uint64_t address; count > 0; count--, list += sizeof address) {
        if (user_read(&address, list, sizeof address) != 0 ||
            user_read_string(arguments->end, address, (size_t)(limit - arguments->end)) != 0) {
            return -EFAULT;
        }
        arguments->end += strlen(arguments->end) + 1;
    }
    return 0;
}

int arguments_of_program(struct arguments *arguments, uint64_t words, uint64_t variables)
{
    uint64_t quarter = current_process()->limits[RLIMIT_STACK].rlim_cur / 4;
    uint64_t limit = larger(smaller(quarter, LARGEST_TOTAL_LIMIT), SMALLEST_TOTAL_LIMIT);
    uint64_t room = limit;
    int error = measure_list(words, &arguments->argument_count, &room);

    if (error != 0 || (error = measure_list(variables, &arguments->variable_count, &room)) != 0 ||
        (error = allocate(arguments, limit - room)) != 0) {
        return error;
    }
    const char *end = arguments->start + limit - room;

    error = copy_list(arguments, words, arguments->argument_count, end);
    arguments->environment = arguments->end;

    /* As in Linux since 5.18, a program always has a first argument. */
    if (arguments->argument_count == 0) {
        arguments_prepend(arguments, "");
    }
    return error != 0 ? error : copy_list(arguments, variables, arguments->variable_count, end);
}

static uint64_t records_size(enum record_kind kind)
{
    uint64_t size = 0;

    for (const char *text = NULL; (text = manifest_next(kind, text)) != NULL;) {
        size += strlen(record_value(text)) + 1;
    }
    return size;
}

static uint64_t copy_records(struct arguments *arguments, enum record_kind kind)
{
    uint64_t count = 0;

    for (const char *text = NULL; (text = manifest_next(kind, text)) != NULL; count++) {
        const char *value = record_value(text);
        size_t size = strlen(value) + 1;

        memcpy(arguments->end, value, size);
        arguments->end += size;
    }
    return count;
}

int arguments_of_manifest(struct arguments *arguments)
{
    int error =
        allocate(arguments, records_size(RECORD_ARGUMENT) + records_size(RECORD_ENVIRONMENT));

    if (error == 0) {
        arguments->argument_count = copy_records(arguments, RECORD_ARGUMENT);
        arguments->environment = arguments->end;
        arguments->variable_count = copy_records(arguments, RECORD_ENVIRONMENT);
    }
    return error;
}

void arguments_remove_first(struct arguments *arguments)
{
    arguments->start += strlen(arguments->start) + 1;
    arguments->argument_count--;
}

void arguments_prepend(struct arguments *arguments, const char *word)
{
    size_t size = strlen(word) + 1;

    arguments->start -= size;
    memcpy(arguments->start, word, size);
    arguments->argument_count++;
}
