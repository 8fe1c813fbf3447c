/* The runtime's part in a host process: it names a rule, and gives the pipes to the relay. */
#include <errno.h>

#include "common/rules.h"
#include "sandbox/built_in.h"
#include "sandbox/files/internal.h"
#include "sandbox/host_processes.h"
#include "sandbox/process.h"

/* In the manifest's order, which is the broker's. */
static const struct node *files_of_rules[HOST_RULE_LIMIT];
static const char *paths_of_rules[HOST_RULE_LIMIT];
static size_t rule_count;

void host_processes_provide(void)
{
    for (const char *path = NULL; (path = manifest_next(RECORD_HOST_PROCESS, path)) != NULL;) {
        struct node *node = view_provide(path, S_IFREG);

        if (rule_count == HOST_RULE_LIMIT ||
            !(S_ISREG(node->status.st_mode) || S_ISLNK(node->status.st_mode))) {
            finish(ENDING_BAD_MANIFEST, 0);
        }
        node_resize(node, 0);
        node->trusted.facts = NULL;
        built_in_fill(node, relay_start, relay_end);
        paths_of_rules[rule_count] = path;
        files_of_rules[rule_count++] = node;
    }
}

static void drop_ends(struct host_ends *ends)
{
    for (size_t end = 0; end < HOST_END_COUNT; end++) {
        if (ends->files[end] != NULL) {
            file_drop(ends->files[end]);
        }
        ends->files[end] = NULL;
    }
}

static int open_end(struct file *file, enum form_name form, uint64_t index)
{
    int error = (int)FORWARD(form, index, [NEW_HANDLE_WORD] = file_handle(file));

    if (error == 0) {
        file_open_outside(file);
    }
    return error;
}

/* Whatever can fail inside comes first, so that no command starts for an execve that then fails. */
static int start(size_t rule, struct host_ends *ends)
{
    static const int modes[HOST_END_COUNT] = {O_WRONLY, O_RDONLY, O_RDONLY, O_RDWR};

    if (descriptor_ceiling() < HOST_FIRST_DESCRIPTOR + HOST_END_COUNT) {
        return -EMFILE;
    }
    for (size_t end = 0; end < HOST_END_COUNT; end++) {
        ends->files[end] = file_create(modes[end] | O_NONBLOCK, S_IFIFO, NULL);
        if (ends->files[end] == NULL) {
            return -ENFILE;
        }
        if (!file_route(ends->files[end], RULE_PROCESS, paths_of_rules[rule])) {
            return -EACCES;
        }
    }
    int error = open_end(ends->files[HOST_CONTROL], FORM_START_HOST_PROCESS, rule);

    for (size_t stream = 0; error == 0 && stream < STANDARD_STREAM_COUNT; stream++) {
        error = open_end(ends->files[stream], FORM_TAKE_HOST_PIPE, stream);
    }
    return error;
}

int host_process_start(const struct node *program, struct host_ends *ends)
{
    size_t rule = 0;

    while (rule < rule_count && files_of_rules[rule] != program) {
        rule++;
    }
    int error = rule < rule_count ? start(rule, ends) : 0;

    if (error != 0) {
        drop_ends(ends);
    }
    return error;
}

void host_process_hand_over(struct host_ends *ends)
{
    /* A process that is to end may still share its descriptors. */
    if (ends->files[HOST_CONTROL] != NULL && !current_thread()->must_end) {
        call_close_range(WORDS(HOST_FIRST_DESCRIPTOR, UINT32_MAX));
        for (size_t end = 0; end < HOST_END_COUNT; end++) {
            descriptor_duplicate(ends->files[end], HOST_FIRST_DESCRIPTOR, false);
        }
    }
    drop_ends(ends);
}
