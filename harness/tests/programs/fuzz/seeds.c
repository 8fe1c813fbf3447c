/* Writes sound inputs for the targets into their folders, which are under the current one. */
#include <stdio.h>

#include "caller.h"
#include "common/debug.h"
#include "common/manifest.h"
#include "fuzz.h"

#define MEMORY_SHARE (CALLER_MEMORY_SIZE / ARGUMENT_COUNT)
#define NAME_SIZE 32
#define SOME_LENGTH 2
#define SOME_FRAMES 256

static void save(const char *target, size_t number, const void *head, size_t head_size,
                 const void *rest, size_t rest_size)
{
    char path[NAME_SIZE];

    snprintf(path, sizeof path, "%s/%zu", target, number);

    FILE *file = fopen(path, "we");

    if (file == NULL || fwrite(head, 1, head_size, file) != head_size ||
        fwrite(rest, 1, rest_size, file) != rest_size || fclose(file) != 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
}

static void save_manifest(void)
{
    static const char records[] = "aecho\0eA=b\0f/home/user\0p/bin/echo\0r/\0w/var/tmp\0l/bin\0"
                                  "tusr/bin\0i/lib/ld.so\0D/lib\0L/lib/a\0tb\0A/etc/a\0F/lib/b\0H";
    struct manifest manifest = {
        .magic = MANIFEST_MAGIC,
        .frame_limit = SOME_FRAMES,
        .vcpu_count = 1,
        .program_address = MANIFEST_RECORDS_LIMIT,
        .program_size = MANIFEST_ALIGNMENT,
        .records_size = sizeof records - 1 + FILE_FACTS_TEXT_SIZE,
    };
    char text[sizeof records - 1 + FILE_FACTS_TEXT_SIZE];

    memcpy(text, records, sizeof records);
    file_facts_encode(&(struct file_facts){.size = 1}, text + sizeof records - 1);
    assert(records_next(text, sizeof text, RECORD_FACTS, NULL) != NULL);
    save("manifest", 0, &manifest, sizeof manifest, text, sizeof text);
}

static void choose_argument(struct reply_input *input, size_t index)
{
    const uint64_t *declared = forms[input->form].arguments[index];
    uint64_t kind = declared[COLUMN_KIND];

    if (declared[COLUMN_IS_INPUT] != 0 || declared[COLUMN_IS_OUTPUT] != 0 ||
        kind == KIND_IN_OUT_LENGTH) {
        input->words[index] = index * MEMORY_SHARE;
    } else if (kind == KIND_COMMAND) {
        input->words[index] = declared[COLUMN_OPERAND];
    } else if (kind == KIND_LENGTH) {
        input->words[index] = declared[COLUMN_OPERAND] < SOME_LENGTH ? 1 : SOME_LENGTH;
    } else if (kind == KIND_DESCRIPTOR) {
        input->words[index] = OPEN_HANDLE_COUNT - 1;
    }
    if (kind == KIND_TERMINATED) {
        memcpy(input->memory + index * MEMORY_SHARE, "/a/b", sizeof "/a/b");
    }
}

static void save_messages(enum form_name form)
{
    static const uint8_t zeros[STRUCTURE_LIMIT];
    struct reply_input reply = {.form = form, .header.answers = UINT64_MAX};
    struct caller caller;

    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        choose_argument(&reply, index);
    }
    save("reply", form, &reply, sizeof reply, zeros, sizeof zeros);
    if (caller_begin(&caller, &reply) != MARSHAL_OK) {
        return;
    }
    struct request_input request = {
        .header = {.form = form, .new_handle = OPEN_HANDLE_COUNT},
        .capacity = (uint32_t)caller.frame.output_places[ARGUMENT_COUNT],
    };

    memcpy(request.header.values, caller.frame.values, sizeof request.header.values);
    save("request", form, &request, sizeof request, caller.frame.request,
         caller.frame.input_places[ARGUMENT_COUNT]);
}

static void save_event(enum event_kind kind, uint32_t number)
{
    static const char memory[STRUCTURE_LIMIT] = "/a/b";
    struct debug_event event = {
        .kind = kind, .number = number, .result = 1, .arguments = {1, 1, 1, 1, 1, 1}};

    save("trace", kind * FIRST_SERVICE + number, &event, EVENT_HEADER_SIZE, memory, sizeof memory);
}

/* Each is a sound folder's actions, with room for patches. */
static void save_actions(uint8_t first)
{
    static const uint8_t patches[SOME_FRAMES / 4];
    uint8_t head[] = {first / SOME_LENGTH, 0, first, first * 3, first * 5, first * 7, first * 11};

    save("folder", first, head, sizeof head, patches, sizeof patches);
}

int main(void)
{
    save_manifest();
    for (enum form_name form = 0; form < FORM_COUNT; form++) {
        save_messages(form);
    }
    for (uint32_t number = 0; number < FIRST_SERVICE; number++) {
        save_event(EVENT_CALL, number);
    }
    for (uint8_t action = 0; action < UINT8_MAX; action += 3) {
        save_actions(action);
    }
    save_event(EVENT_DENIAL, DENIAL_READ);
    save_event(EVENT_SIGNAL, SIGSEGV);
    save_event(EVENT_PROCESS_END, ENDING_SIGNAL);
    return 0;
}
