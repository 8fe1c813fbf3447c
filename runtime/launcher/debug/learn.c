/*
 * --learn: in place of the lines of --trace, what the program used and what it was denied. Each
 * record is a letter and a terminated text, and is written once. harness/amphibox/uses.py reads it.
 */
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "launcher/debug/debug.h"

#define RECORDS_SIZE_LIMIT ((size_t)16 << 20)
#define NEW_FILE_MODE 0666

#define LETTER_JIT 'j'
#define LETTER_DENIED_READING 'R'
#define LETTER_DENIED_WRITING 'W'
#define LETTER_DENIED_OTHER 'D' /* its text is advice */
#define LETTER_OVERFLOW 'O'

static const char letters[PATH_USE_COUNT] = {
    [PATH_USE_LOOK] = 'r',    [PATH_USE_LINK] = 'l',
    [PATH_USE_LIST] = 'd',    [PATH_USE_CHANGE] = 'w',
    [PATH_USE_CREATE] = 'c',  [PATH_USE_REMOVE] = 'm',
    [PATH_USE_EXECUTE] = 'x', [PATH_USE_EXECUTE_OWN] = LETTER_JIT,
};

static int file = -1;
static void *written;
static size_t written_size;

/* The changes that the call in progress means to make. A rename has two. */
static struct debug_event intended[2];
static size_t intended_count;

void learn_start(const char *path)
{
    file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, NEW_FILE_MODE);
    if (file < 0) {
        fail(STATUS_OWN_FAILURE, "--learn %s: %s", path, strerror(errno));
    }
}

bool learn_is_on(void)
{
    return file >= 0;
}

static int compare_records(const void *first, const void *second)
{
    return strcmp(first, second);
}

static void record(char letter, const char *text)
{
    static char whole[1 + ADVICE_SIZE];

    if (written_size > RECORDS_SIZE_LIMIT) {
        letter = LETTER_OVERFLOW;
        text = "";
    }
    snprintf(whole, sizeof whole, "%c%s", letter, text);
    if (tfind(whole, &written, compare_records) != NULL) {
        return;
    }
    written_size += strlen(whole) + 1;
    if (tsearch(duplicate(whole), &written, compare_records) == NULL ||
        !write_whole(file, whole, strlen(whole) + 1)) {
        fail(STATUS_OWN_FAILURE, "cannot write the file of --learn: %s", strerror(errno));
    }
}

/* A change that failed, as `mkdir` of what exists does, only looked at its path. */
static void settle(bool has_failed)
{
    for (size_t index = 0; index < intended_count; index++) {
        record(letters[has_failed ? PATH_USE_LOOK : intended[index].number], intended[index].bytes);
    }
    intended_count = 0;
}

static void note_use(const struct debug_event *event)
{
    bool changes = event->number == PATH_USE_CHANGE || event->number == PATH_USE_CREATE ||
                   event->number == PATH_USE_REMOVE;

    if (changes && intended_count < sizeof intended / sizeof *intended) {
        intended[intended_count++] = *event;
    } else if (event->number < PATH_USE_COUNT) {
        record(letters[event->number], event->bytes);
    }
}

/* The usual advice for a path would name the whole grant that holds it, which here may be "/". */
static void note_denial(const struct debug_event *event)
{
    static char advice[ADVICE_SIZE];

    if (event->number == DENIAL_CHANGE || event->number == DENIAL_CREATE) {
        record(LETTER_DENIED_WRITING, event->bytes);
    } else if (event->number == DENIAL_READ || event->number == DENIAL_EXECUTE) {
        record(LETTER_DENIED_READING, event->bytes);
    } else if (denial_advise(event->number, event->bytes, advice)) {
        record(LETTER_DENIED_OTHER, advice);
    }
}

static bool made_code(const struct debug_event *event)
{
    uint64_t protection = event->arguments[2];

    if (event->result < 0 || (protection & PROT_EXEC) == 0) {
        return false;
    }
    if (event->number == SYS_mmap) {
        return (protection & PROT_WRITE) != 0 || (event->arguments[3] & MAP_ANONYMOUS) != 0;
    }
    return event->number == SYS_mprotect || event->number == SYS_pkey_mprotect;
}

void learn_event(const struct debug_event *event)
{
    bool has_text = memchr(event->bytes, '\0', sizeof event->bytes) != NULL;

    if (event->kind == EVENT_USE && has_text) {
        note_use(event);
    } else if (event->kind == EVENT_DENIAL && has_text) {
        note_denial(event);
    } else {
        /* If another thread speaks first, the call has blocked, so it got past its checks. */
        settle(event->kind == EVENT_RETURN && event->thread == intended->thread &&
               event->result < 0);
    }
    if (event->kind == EVENT_RETURN && made_code(event)) {
        record(LETTER_JIT, "");
    }
}
