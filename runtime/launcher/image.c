/* Builds the sandbox's initial memory, as common/manifest.h lays it out. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/program.h"
#include "common/script.h"
#include "hypercalls.h"
#include "launcher/routes.h"

#define RUNTIME_SIZE_LIMIT AMPHIBOX_FRAME_SIZE

struct source {
    const char *name;
    int failure_status;
    int descriptor;
    size_t size;
};

static char records[MANIFEST_RECORDS_LIMIT];
static size_t records_size;

void image_add_record(enum record_kind kind, const char *text)
{
    size_t size = strlen(text) + 1;

    if (size >= sizeof records - records_size) {
        fail(STATUS_CANNOT_RUN,
             "the arguments, environment, grants and trusted names exceed %zu bytes",
             sizeof records);
    }
    records[records_size] = (char)kind;
    memcpy(records + records_size + 1, text, size);
    records_size += 1 + size;
}

const char *image_next_record(enum record_kind kind, const char *previous)
{
    return records_next(records, records_size, kind, previous);
}

static void open_source(struct source *source, const char *path, size_t limit)
{
    struct stat status;

    /* Without O_NONBLOCK a FIFO would block here. */
    source->descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0) {
        bool missing = errno == ENOENT && source->failure_status == STATUS_CANNOT_RUN;

        fail(missing ? STATUS_NOT_FOUND : source->failure_status, "%s: %s", source->name,
             strerror(errno));
    }
    if (!S_ISREG(status.st_mode)) {
        fail(source->failure_status, "%s: %s", source->name,
             S_ISDIR(status.st_mode) ? strerror(EISDIR) : "not a regular file");
    }
    source->size = (size_t)status.st_size;
    if (source->size > limit) {
        fail(source->failure_status, "%s: larger than %zu MiB", source->name, limit >> 20);
    }
}

static void read_source(const struct source *source, char *destination)
{
    for (size_t done = 0; done < source->size;) {
        ssize_t count = read(source->descriptor, destination + done, source->size - done);

        if (count <= 0) {
            fail(source->failure_status, "%s: %s", source->name,
                 count == 0 ? "truncated while it was read" : strerror(errno));
        }
        done += (size_t)count;
    }
    close(source->descriptor);
}

static const char *path_variable(const struct options *options)
{
    char **variable = options->environment;

    while (strncmp(*variable, "PATH=", strlen("PATH=")) != 0) {
        variable++;
    }
    return *variable;
}

bool path_search(const struct options *options, const char *name, char *found)
{
    for (const char *folder = strchr(path_variable(options), '=');
         *folder != '\0' && *name != '\0';) {
        int length = (int)strcspn(++folder, ":");

        if (snprintf(found, PATH_MAX, "%.*s/%s", length, folder, name) < PATH_MAX &&
            access(found, X_OK) == 0) {
            return true;
        }
        folder += length;
    }
    return false;
}

/* A bare name is looked up in the sandbox's PATH, so that the caller's cannot change what runs. */
static const char *find_program(const struct options *options, char *found)
{
    const char *name = options->command[0];

    if (strchr(name, '/') != NULL) {
        return name;
    }
    if (options->program_file != NULL) {
        snprintf(found, PATH_MAX, "/usr/bin/%s", name);
    } else if (!path_search(options, name, found)) {
        fail(STATUS_NOT_FOUND, "%s: not found in %s", name, path_variable(options));
    }
    return found;
}

static void load_records(const char *path)
{
    struct source list = {.name = path, .failure_status = STATUS_OWN_FAILURE};

    open_source(&list, path, sizeof records);
    if (list.size >= sizeof records - records_size) {
        fail(STATUS_OWN_FAILURE, "%s: too long a list", path);
    }
    read_source(&list, records + records_size);
    records_size += list.size;
    if (list.size > 0 && records[records_size - 1] != '\0') {
        fail(STATUS_OWN_FAILURE, "%s: not a list of records", path);
    }
}

static void load_trust(const char *folder)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/list", folder);
    load_records(path);
}

static void describe_trust(const struct options *options, const char *program_file)
{
    size_t start = records_size;

    if (options->load_trust != NULL) {
        load_trust(options->load_trust);
    } else {
        trust_measure(options, program_file);
    }
    if (options->save_trust != NULL) {
        save_file("--save-trust", options->save_trust, records + start, records_size - start);
    }
    if (options->is_component) {
        image_add_record(RECORD_COMPONENT, "");
    }
    if (options->allow_jit) {
        image_add_record(RECORD_ALLOW_JIT, "");
    }
}

static void describe_observation(const struct options *options)
{
    if (options->trace) {
        image_add_record(RECORD_TRACE, "");
    }
    if (options->gdb_port != 0) {
        image_add_record(RECORD_GDB, "");
    }
    if (options->count_calls || (options->stats != NULL && options_debug(options))) {
        image_add_record(RECORD_COUNT_CALLS, "");
    }
}

/* With --program-file, what this machine has at the path is some other file or none. */
static void describe_static_program(const struct options *options, const char *program)
{
    char path[PATH_MAX];
    int error =
        canonicalize(program, options->program_file != NULL ? LINKS_IGNORED : LINKS_FOLLOWED, path);

    if (error != 0) {
        fail(STATUS_CANNOT_RUN, "%s: %s", program, strerror(error));
    }
    image_add_record(RECORD_PROGRAM, path);
}

static void describe_sandbox(const struct options *options, const char *program)
{
    char path[PATH_MAX];

    if (getcwd(path, sizeof path) == NULL) {
        fail(STATUS_OWN_FAILURE, "cannot name the current folder: %s", strerror(errno));
    }
    image_add_record(RECORD_FOLDER, path);
    for (const struct grant *grant = grants; grant < grants + grant_count; grant++) {
        if (!secure_describe(grant)) {
            image_add_record(grant->right == RIGHT_READ ? RECORD_READ_ONLY : RECORD_READ_WRITE,
                             grant->path);
        }
    }
    if (program != NULL && image_next_record(RECORD_PROGRAM, NULL) == NULL) {
        describe_static_program(options, program);
    }
    for (char **word = options->command; *word != NULL; word++) {
        bool is_free = options_argument_is_free(options, (size_t)(word - options->command));

        if (is_free) {
            image_add_record(RECORD_FREE, "");
        }
        image_add_record(RECORD_ARGUMENT, is_free ? "" : *word);
    }
    for (char **variable = options->environment; *variable != NULL; variable++) {
        image_add_record(RECORD_ENVIRONMENT, *variable);
    }
}

/* Leaves the table of rules as the sandbox will have it. */
static void describe(const struct options *options, const char *path, const char *file)
{
    routes_describe();
    describe_trust(options, file);
    describe_sandbox(options, path);
    describe_observation(options);
    grants_yield_table(records, records_size);
    routes_check();
}

void image_explain(const struct options *options)
{
    char found[PATH_MAX];
    const char *path = options->command[0] != NULL ? find_program(options, found) : NULL;

    describe(options, path, options->program_file != NULL ? options->program_file : path);
    routes_explain(options->explained);
}

static size_t aligned(size_t offset)
{
    return (offset + MANIFEST_ALIGNMENT - 1) / MANIFEST_ALIGNMENT * MANIFEST_ALIGNMENT;
}

static const char *loading_fault(const struct options *options, const void *file, size_t size)
{
    struct script script = {0};

    memcpy(script.line, file, size < sizeof script.line ? size : sizeof script.line);
    if (script_parse(&script)) {
        return NULL;
    }
    const char *fault = program_fault(file, size);

    if (fault != NULL) {
        return fault;
    }
    if (program_has_segment(file, program_segments(file), PT_INTERP, 0) &&
        image_next_record(RECORD_INTERPRETER, NULL) == NULL) {
        return "malformed ELF file: it does not name its interpreter";
    }
    if (program_has_segment(file, program_segments(file), PT_LOAD, PF_W | PF_X) &&
        !options->allow_jit) {
        return "its code is writable, which needs --allow-jit";
    }
    return NULL;
}

struct image image_build(const struct options *options)
{
    char found[PATH_MAX];
    const char *path = find_program(options, found);
    const char *file = options->program_file != NULL ? options->program_file : path;
    struct source program = {.name = options->command[0], .failure_status = STATUS_CANNOT_RUN};
    struct source runtime = {.name = options->runtime, .failure_status = STATUS_OWN_FAILURE};

    open_source(&program, file, PROGRAM_SIZE_LIMIT);
    open_source(&runtime, options->runtime, RUNTIME_SIZE_LIMIT);
    if (options->records != NULL) {
        records_size = 0;
        load_records(options->records);
        routed_read_from(records, records_size);
    } else {
        describe(options, path, file);
    }
    grants_withhold_routes();

    size_t manifest_address = aligned(runtime.size);
    struct manifest manifest = {
        .magic = MANIFEST_MAGIC,
        .frame_limit = options->frame_limit,
        .vcpu_count = options->vcpu_count,
        .program_address = aligned(manifest_address + sizeof manifest + records_size),
        .program_size = program.size,
        .records_size = records_size,
    };
    struct image image = {.size = manifest.program_address + program.size};

    /* The runtime needs one more frame for its own data. */
    image.pages = (image.size + AMPHIBOX_FRAME_SIZE - 1) / AMPHIBOX_FRAME_SIZE;
    if (image.pages >= options->frame_limit) {
        fail(STATUS_CANNOT_RUN, "%s: needs a --memory of %lu MiB or more to start", program.name,
             (image.pages + 1) * AMPHIBOX_FRAME_SIZE >> 20);
    }
    image.bytes = mmap(NULL, image.size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (image.bytes == MAP_FAILED) {
        fail(STATUS_OWN_FAILURE, "cannot hold the program in memory: %s", strerror(errno));
    }
    read_source(&runtime, image.bytes);
    memcpy(image.bytes + manifest_address, &manifest, sizeof manifest);
    memcpy(image.bytes + manifest_address + sizeof manifest, records, records_size);
    read_source(&program, image.bytes + manifest.program_address);

    const char *fault =
        loading_fault(options, image.bytes + manifest.program_address, program.size);

    if (fault == NULL && access(file, X_OK) != 0) {
        fault = "no permission to execute it";
    }
    if (fault != NULL) {
        fail(STATUS_CANNOT_RUN, "%s: %s", program.name, fault);
    }
    if (options->records != NULL &&
        !manifest_is_valid((const void *)(image.bytes + manifest_address), manifest_address)) {
        fail(STATUS_OWN_FAILURE, "the given manifest is not one that a sandbox would accept");
    }
    if (options->save_manifest != NULL) {
        save_file("--save-manifest", options->save_manifest, image.bytes + manifest_address,
                  sizeof manifest + records_size);
    }
    return image;
}
