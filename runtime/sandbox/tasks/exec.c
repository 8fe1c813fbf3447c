/* Which file may be run, and how it takes the place of a process's program. */
#include <errno.h>
#include <string.h>

#include "common/path.h"
#include "sandbox/debug.h"
#include "sandbox/host_processes.h"
#include "sandbox/tasks/internal.h"

#define DESCRIPTORS_FOLDER "/dev/fd/"

/* Too large for a stack. */
struct execution {
    struct loading loading;
    struct location location;
    char text[PATH_MAX];
    bool name_will_vanish; /* it goes by a descriptor that is closed on execution */
};

/* The measured program. A grant may hide it, if it is static. */
static struct node *first_file;

static void image_release(struct elf_image *image)
{
    if (image->file != NULL) {
        node_drop(image->file);
        image->file = NULL;
    }
}

static int image_take(struct elf_image *image, struct node *file, const char *path)
{
    node_hold(file);
    image_release(image);
    image->file = file;
    image->is_trusted = file->measured || file == first_file;
    memcpy(image->path, path, strlen(path) + 1);
    return trusted_fetch(file);
}

struct executable *executable_share(struct executable *executable)
{
    executable->references++;
    return executable;
}

void executable_drop(struct executable *executable)
{
    if (executable != NULL && --executable->references == 0) {
        node_drop(executable->file);
        runtime_free(executable);
    }
}

static struct executable *executable_create(const struct elf_image *image)
{
    size_t size = strlen(image->path) + 1;
    struct executable *executable = runtime_allocate(sizeof *executable + size);

    if (executable != NULL) {
        executable->references = 1;
        executable->file = node_hold(image->file);
        memcpy(executable->path, image->path, size);
    }
    return executable;
}

/* Linux could change its file under a running program, and a secure folder's has no pages. */
static int copy_in(struct location *location, struct node *copy)
{
    struct file *file;
    int64_t count = file_open(location, O_RDONLY | O_NONBLOCK, 0, &file);

    if (count != 0) {
        return (int)count;
    }
    do {
        off_t offset = copy->status.st_size;

        count = file_read(file, transfer_piece, sizeof transfer_piece, offset);
        if (count > 0 &&
            node_write(copy, transfer_piece, (size_t)count, (uint64_t)offset) != count) {
            count = -ENOMEM;
        }
    } while (count > 0);
    file_drop(file);
    return (int)count;
}

static int image_open(struct elf_image *image, struct location *location)
{
    const char *path = location->path;

    if (location->file != NULL) {
        path = location->file->path != NULL ? location->file->path : "";
    }
    if (strcmp(path, manifest_next(RECORD_PROGRAM, NULL)) == 0) {
        return image_take(image, first_file, path);
    }
    if (!S_ISREG(location->status.st_mode)) {
        return S_ISLNK(location->status.st_mode) ? -ELOOP : -EACCES;
    }
    int error = location_permits(location, X_OK);
    struct node *file = location->node;

    if (error != 0) {
        return error;
    }
    if (!jit_allowed && (file == NULL || !(file->measured || file == first_file))) {
        denial_note(file == NULL ? DENIAL_EXECUTE : DENIAL_JIT, file == NULL ? path : "/", "");
        return -EACCES;
    }
    if (file != first_file) {
        debug_use(file == NULL || file->measured ? PATH_USE_EXECUTE : PATH_USE_EXECUTE_OWN, path);
    }
    bool needs_copy = file == NULL || node_is_stored(file);

    if (needs_copy && (file = node_create(S_IFREG | S_IRWXU)) == NULL) {
        return -ENOMEM;
    }
    error = image_take(image, file, path);
    return needs_copy ? copy_in(location, file) : error;
}

/* The path behind /proc/self/exe may be gone, or lead to another file. */
static int image_find(struct execution *execution, struct elf_image *image, uint64_t folder,
                      const char *path, unsigned flags)
{
    const struct executable *own = current_process()->executable;

    if (own != NULL && (flags & RESOLVE_FOLLOW) != 0 && strcmp(path, "/proc/self/exe") == 0) {
        return image_take(image, own->file, own->path);
    }
    int error = resolve_text(folder, path, flags | RESOLVE_EXECUTE, &execution->location);

    return error != 0 ? error : image_open(image, &execution->location);
}

static bool read_script(struct script *script, struct node *file)
{
    *script = (struct script){0};
    node_read(file, script->line, sizeof script->line, 0);
    return script_parse(script);
}

/* Leaves in the program's place the first file on the way that is no script. */
static int follow_scripts(struct execution *execution)
{
    struct loading *loading = &execution->loading;

    for (int depth = 0;; depth++) {
        struct script script;

        if (!read_script(&script, loading->program.file)) {
            return 0;
        }
        if (execution->name_will_vanish || depth == SCRIPT_DEPTH_LIMIT) {
            return execution->name_will_vanish ? -ENOENT : -ELOOP;
        }
        if (depth == 0) {
            arguments_remove_first(&loading->arguments);
            arguments_prepend(&loading->arguments, loading->name);
        }
        if (script.argument != NULL) {
            arguments_prepend(&loading->arguments, script.argument);
        }
        arguments_prepend(&loading->arguments, script.interpreter);

        int error = image_find(execution, &loading->program, CURRENT_FOLDER, script.interpreter,
                               RESOLVE_FOLLOW);

        if (error != 0) {
            return error;
        }
    }
}

static int find_interpreter(struct execution *execution)
{
    struct loading *loading = &execution->loading;
    int error = elf_interpreter(&loading->program, execution->text);

    if (error != 0 || execution->text[0] == '\0') {
        return error;
    }
    error = image_find(execution, &loading->interpreter, CURRENT_FOLDER, execution->text,
                       RESOLVE_FOLLOW);
    if (error != 0) {
        return error;
    }
    return elf_read(&loading->interpreter) == 0 && loading->interpreter.header.e_type == ET_DYN
               ? 0
               : -ELIBBAD;
}

/* Nothing here can fail. A process that is killed meanwhile ends before its new program starts. */
static void replace_program(struct space *space, struct executable *executable, const char *name)
{
    struct thread *thread = current_thread();
    struct process *process = thread->process;

    process_end_other_threads();
    if (process->space != NULL) {
        thread_leave_space();
        space_drop(process->space);
    }
    process->space = space;
    space_activate(space);
    executable_drop(process->executable);
    process->executable = executable;
    process->has_executed = true;
    process->is_dumpable = true;
    process->barriers_registered = 0;
    process->exit_signal = SIGCHLD;
    thread->id = process->id;
    memset(thread->name, 0, sizeof thread->name);
    memcpy(thread->name, name, strnlen(name, sizeof thread->name - 1));
    cpu_context_reset();
    signals_execute(process);
    timers_execute(process);
    if (descriptors_execute(process) != 0) {
        process_kill(process, ENDING_OUT_OF_MEMORY, 0);
    }
}

static int execute(struct execution *execution)
{
    struct loading *loading = &execution->loading;
    struct registers registers;
    struct host_ends ends = {0};
    int error = follow_scripts(execution);

    if (error != 0 || (error = elf_read(&loading->program)) != 0 ||
        (error = find_interpreter(execution)) != 0) {
        return error;
    }
    struct executable *executable = executable_create(&loading->program);
    struct space *space = executable != NULL ? space_create() : NULL;

    if (space == NULL) {
        executable_drop(executable);
        return -ENOMEM;
    }
    space_activate(space);
    error = program_load(loading, executable, &registers);
    if (current_process()->space != NULL) {
        space_activate(current_process()->space);
    }
    if (error == 0) {
        error =
            current_thread()->must_end ? -EINTR : host_process_start(loading->program.file, &ends);
    }
    if (error != 0) {
        space_drop(space);
        executable_drop(executable);
        return error;
    }
    denials_forget_search(path_last(loading->name));
    replace_program(space, executable, path_last(loading->name));
    host_process_hand_over(&ends);
    *program_registers() = registers;
    return 0;
}

static void execution_free(struct execution *execution)
{
    image_release(&execution->loading.program);
    image_release(&execution->loading.interpreter);
    runtime_free(execution->loading.arguments.block);
    runtime_free(execution);
}

/* A script should see the name that it was run by, if that leads to it inside too. */
static const char *first_name(struct execution *execution, const char *path)
{
    const char *typed = manifest_next(RECORD_ARGUMENT, NULL);
    struct script script;

    return read_script(&script, first_file) && strlen(typed) < PATH_MAX &&
                   path_last(typed) != typed &&
                   resolve_text(CURRENT_FOLDER, typed, RESOLVE_FOLLOW, &execution->location) == 0 &&
                   strcmp(execution->location.path, path) == 0
               ? typed
               : path;
}

void execute_first(struct node *file)
{
    const char *path = manifest_next(RECORD_PROGRAM, NULL);
    struct execution *execution = runtime_allocate(sizeof *execution);

    if (execution == NULL || arguments_of_manifest(&execution->loading.arguments) != 0) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    first_file = node_hold(file);
    image_take(&execution->loading.program, file, path);

    const char *name = first_name(execution, path);

    memcpy(execution->loading.name, name, strlen(name) + 1);

    int error = execute(execution);

    if (error == -ENOMEM || error == -EINTR) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    /* The launcher has refused any fault of the program's own, and any interpreter that is missing.
     */
    if (error != 0) {
        bool is_own = execution->loading.program.file == file && error != -ELIBBAD;

        finish(is_own ? ENDING_BAD_MANIFEST : ENDING_BAD_INTERPRETER, 0);
    }
    execution_free(execution);
}

int execute_built_in(struct node *file, const char *name, const char *argument)
{
    struct execution *execution = runtime_allocate(sizeof *execution);

    if (execution == NULL) {
        return -ENOMEM;
    }
    struct loading *loading = &execution->loading;
    int error = arguments_of_manifest(&loading->arguments);

    if (error == 0) {
        while (loading->arguments.argument_count > 0) {
            arguments_remove_first(&loading->arguments);
        }
        arguments_prepend(&loading->arguments, argument);
        arguments_prepend(&loading->arguments, path_last(name));
        memcpy(loading->name, name, strlen(name) + 1);
        image_take(&loading->program, file, name);
        error = execute(execution);
    }
    execution_free(execution);
    return error;
}

/* execveat(2): a script's interpreter finds it again by this name. */
static void choose_name(struct execution *execution, uint64_t folder)
{
    const char *text = execution->text;
    char *name = execution->loading.name;

    if ((int)folder != AT_FDCWD && text[0] != '/') {
        execution->name_will_vanish = descriptor_closes_on_execute(folder);
        memcpy(name, DESCRIPTORS_FOLDER, sizeof DESCRIPTORS_FOLDER);
        name += strlen(name);
        name += format_decimal(name, (uint32_t)folder);
        if (text[0] != '\0') {
            *name++ = '/';
        }
    }
    memcpy(name, text, strlen(text) + 1);
}

static int execute_at(struct execution *execution, const uint64_t *argument)
{
    unsigned flags = ((argument[4] & AT_SYMLINK_NOFOLLOW) != 0 ? 0 : RESOLVE_FOLLOW) |
                     ((argument[4] & AT_EMPTY_PATH) != 0 ? RESOLVE_EMPTY : 0);
    struct loading *loading = &execution->loading;
    int error = user_read_string(execution->text, argument[1], sizeof execution->text);

    if (error != 0 ||
        (error = image_find(execution, &loading->program, argument[0], execution->text, flags)) !=
            0 ||
        (error = arguments_of_program(&loading->arguments, argument[2], argument[3])) != 0) {
        return error;
    }
    choose_name(execution, argument[0]);
    return execute(execution);
}

int64_t call_execveat(const uint64_t *argument)
{
    if (((unsigned)argument[4] & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) {
        return -EINVAL;
    }
    struct execution *execution = runtime_allocate(sizeof *execution);

    if (execution == NULL) {
        return -ENOMEM;
    }
    int error = execute_at(execution, argument);

    execution_free(execution);
    return error;
}

int64_t call_execve(const uint64_t *argument)
{
    return call_execveat(
        (const uint64_t[ARGUMENT_COUNT]){CURRENT_FOLDER, argument[0], argument[1], argument[2]});
}
