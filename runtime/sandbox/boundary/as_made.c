/* Calls that need no code of their own: the row says all there is to know. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "sandbox/files.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/secure_folders.h"

static bool form_matches(const struct form *form, uint32_t number, const uint64_t *argument)
{
    bool matches = form->number == number;

    for (size_t index = 0; matches && index < ARGUMENT_COUNT; index++) {
        matches = form->arguments[index][COLUMN_KIND] != KIND_COMMAND ||
                  form->arguments[index][COLUMN_OPERAND] == (uint32_t)argument[index];
    }
    return matches;
}

/* Another thread may close a descriptor while the call sleeps, so its file is held. */
static int64_t forward_on_files(enum form_name name, const uint64_t *argument, struct file **files)
{
    uint64_t words[ARGUMENT_COUNT + 1] = {0};

    memcpy(words, argument, ARGUMENT_COUNT * sizeof *words);
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        if (files[index] != NULL) {
            outside_settle(file_hold(files[index]));
            words[index] = file_handle(files[index]);
        }
    }
    int64_t result = forward_program(name, words);

    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        if (files[index] != NULL) {
            file_drop(files[index]);
        }
    }
    return result;
}

/* Of the calls that are only ever forwarded, one has work to do on a file inside. */
static int64_t answer_inside(uint32_t number, const struct file *file, int64_t private_result)
{
    if (number != SYS_syncfs || !node_is_stored(file->node)) {
        return private_result;
    }
    mirrors_write_back();
    return stored_commit(file->node);
}

int64_t forward_as_made(uint32_t number, const uint64_t *argument, int64_t private_result)
{
    struct file *files[ARGUMENT_COUNT] = {0};
    enum form_name name = 0;

    while (!form_matches(&forms[name], number, argument)) {
        if (++name == FORM_COUNT) {
            return private_result < 0 ? private_result : -EINVAL;
        }
    }
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        const uint64_t *declared = forms[name].arguments[index];

        /* The marshaler would take the first iovecs, where Linux takes none. */
        if (declared[COLUMN_KIND] == KIND_GATHERED &&
            argument[declared[COLUMN_OPERAND]] > VECTOR_LIMIT) {
            return -EINVAL;
        }
        if (declared[COLUMN_KIND] == KIND_DESCRIPTOR) {
            files[index] = descriptor_file(argument[index]);
            if (files[index] == NULL || !file_is_forwarded(files[index])) {
                return files[index] == NULL ? -EBADF
                                            : answer_inside(number, files[index], private_result);
            }
        }
    }
    return forward_on_files(name, argument, files);
}
