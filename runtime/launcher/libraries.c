/*
 * Finds the files that a dynamic program implies, in the order of ld.so(8), and runs none of them.
 * A library that is not found is left for the program's own loader to complain of.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/launcher.h"

#define GLIBC_FOLDERS "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib:/usr/lib"
#define GLIBC_INTERPRETER "/lib64/ld-linux-x86-64.so.2"
#define GLIBC_LIBRARY "libc.so.6"
#define MUSL_FOLDERS "/lib:/usr/local/lib:/usr/lib"

/* These tell a loader what to load, so they are trusted or absent, and never come from a grant. */
#define GLIBC_CACHE "/etc/ld.so.cache"
#define GLIBC_PRELOAD "/etc/ld.so.preload"
#define MUSL_SETTINGS "/etc/ld-musl-x86_64.path"

/* Every sandbox has LANG=C.UTF-8, which glibc keeps in files. */
#define GLIBC_LOCALE "/usr/lib/locale/C.utf8"

/* glibc loads it by name, to unwind a stack. */
#define UNWINDER "libgcc_s.so.1"

#define FOLDERS_SIZE (2 * (size_t)PATH_MAX)
#define SETTINGS_SIZE_LIMIT ((size_t)4 << 20)

/* The format that ldconfig has written since glibc 2.32. Names are offsets into the file. */
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_X86_64_LIBRARY 0x303

struct cache_entry {
    uint32_t flags, name, path, unused;
    uint64_t capabilities;
};

struct cache {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
    struct cache_entry entries[];
};

_Static_assert(sizeof(struct cache) == 48 && sizeof(struct cache_entry) == 24, "ldconfig's layout");

/* A file whose needs are still to be looked for. */
struct pending {
    struct pending *next;
    char *path;    /* as it was found, which is what $ORIGIN goes by */
    char *folders; /* the DT_RPATH of those that led to it */
};

static struct pending *first_pending;
static struct pending **last_pending = &first_pending;

static char program_folders[FOLDERS_SIZE];
static char environment_folders[FOLDERS_SIZE];

struct loader {
    const char *system_folders; /* null until a trusted program has named this loader */

    /* glibc's cache or musl's list of folders. A zero always follows it. */
    _Alignas(struct cache) char settings[SETTINGS_SIZE_LIMIT + 1];
    size_t settings_size;
};

static struct loader glibc, musl;

/* That of the sandbox's program, and that which will load the pending files. */
static struct loader *program_loader = &glibc;
static struct loader *loader;

static void enqueue(const char *path, const char *folders)
{
    struct pending *pending = malloc(sizeof *pending);

    if (pending == NULL) {
        fail(STATUS_OWN_FAILURE, "%s", strerror(errno));
    }
    *pending = (struct pending){.path = duplicate(path), .folders = duplicate(folders)};
    *last_pending = pending;
    last_pending = &pending->next;
}

/* A program can name any path, so nothing but a shared object is ever implied by it. */
static bool is_shared_object(const char *path)
{
    static struct elf_file file;

    if (!elf_open(&file, path)) {
        return false;
    }
    close(file.descriptor);
    return file.header.e_type == ET_DYN;
}

static bool try_library(const char *path, const char *inherited)
{
    char canonical[PATH_MAX];

    if (!is_shared_object(path)) {
        return false;
    }
    if (trust_path(path, canonical)) {
        enqueue(path, inherited);
    }
    return true;
}

static bool try_folders(const char *folders, const char *name, const char *inherited)
{
    char path[PATH_MAX];

    while (*folders != '\0') {
        int length = (int)strcspn(folders, ":");

        if (length > 0 &&
            snprintf(path, sizeof path, "%.*s/%s", length, folders, name) < PATH_MAX &&
            try_library(path, inherited)) {
            return true;
        }
        folders += length + (folders[length] != '\0');
    }
    return false;
}

/* The sandbox's CPU is not known here, so every variant for some CPU is taken too. */
static bool try_cache(const char *name, const char *inherited)
{
    const char *settings = loader->settings;
    size_t settings_size = loader->settings_size;
    const struct cache *cache = (const struct cache *)settings;
    bool found = false;

    if (settings_size < sizeof *cache || memcmp(settings, CACHE_MAGIC, sizeof cache->magic) != 0 ||
        cache->count > (settings_size - sizeof *cache) / sizeof *cache->entries) {
        return false;
    }
    for (size_t index = 0; index < cache->count && !found; index++) {
        const struct cache_entry *entry = &cache->entries[index];

        if (entry->flags == CACHE_X86_64_LIBRARY && entry->name < settings_size &&
            entry->path < settings_size && strcmp(settings + entry->name, name) == 0) {
            found = try_library(settings + entry->path, inherited) && entry->capabilities == 0;
        }
    }
    return found;
}

/* `own` is the DT_RUNPATH of the file that needs it, or null. */
static bool find_library(const char *name, const char *own, const char *inherited)
{
    if (strchr(name, '/') != NULL) {
        return try_library(name, inherited);
    }
    return (own == NULL && try_folders(inherited, name, inherited)) ||
           try_folders(environment_folders, name, inherited) ||
           (own != NULL && try_folders(own, name, inherited)) || try_cache(name, inherited) ||
           try_folders(loader->system_folders != NULL ? loader->system_folders : GLIBC_FOLDERS,
                       name, inherited);
}

static size_t origin_token_length(const char *text)
{
    static const char *const tokens[] = {"$ORIGIN", "${ORIGIN}"};

    for (size_t index = 0; index < sizeof tokens / sizeof *tokens; index++) {
        if (strncmp(text, tokens[index], strlen(tokens[index])) == 0) {
            return strlen(tokens[index]);
        }
    }
    return 0;
}

/* Appends `text` to `result`, which holds FOLDERS_SIZE, with the folder of `file` for $ORIGIN. */
static void expand(char *result, const char *text, const char *file)
{
    size_t used = strlen(result);

    while (*text != '\0') {
        size_t token = origin_token_length(text);
        size_t length = token > 0 ? (size_t)(path_last(file) - file) - 1 : 1;

        if (length >= FOLDERS_SIZE - used) {
            fail(STATUS_CANNOT_RUN, "%s: its search path exceeds %zu bytes", file, FOLDERS_SIZE);
        }
        memcpy(result + used, token > 0 ? file : text, length);
        used += length;
        text += token > 0 ? token : 1;
    }
    result[used] = '\0';
}

/* Leaves in `inherited` the folders that the file's libraries inherit. */
static void add_needs(const char *path, const char *folders, char *inherited)
{
    static struct elf_file file;
    char text[PATH_MAX];
    char own[FOLDERS_SIZE] = "";
    char name[FOLDERS_SIZE];

    inherited[0] = '\0';
    if (!elf_open(&file, path)) {
        return;
    }
    bool has_own = elf_text(&file, elf_find(&file, DT_RUNPATH, 0), text);

    if (has_own) {
        expand(own, text, path);
    } else if (elf_text(&file, elf_find(&file, DT_RPATH, 0), text)) {
        expand(inherited, text, path);
        expand(inherited, ":", path);
    }
    expand(inherited, folders, path);
    for (size_t entry = elf_find(&file, DT_NEEDED, 0); elf_text(&file, entry, text);
         entry = elf_find(&file, DT_NEEDED, entry + 1)) {
        name[0] = '\0';
        expand(name, text, path);
        find_library(name, has_own ? own : NULL, inherited);
    }
    close(file.descriptor);
}

static void add_pending_needs(void)
{
    char inherited[FOLDERS_SIZE];

    while (first_pending != NULL) {
        struct pending *pending = first_pending;

        add_needs(pending->path, pending->folders, inherited);
        first_pending = pending->next;
        free(pending->path);
        free(pending->folders);
        free(pending);
    }
    last_pending = &first_pending;
}

static bool trust_if_present(const char *path)
{
    char canonical[PATH_MAX];

    return access(path, R_OK) == 0 && trust_path(path, canonical);
}

static bool load_settings(const char *path)
{
    int file = trust_if_present(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    if (file < 0) {
        image_add_record(RECORD_ABSENT, path);
        return false;
    }
    ssize_t size = read(file, loader->settings, SETTINGS_SIZE_LIMIT);

    close(file);
    loader->settings_size = size > 0 ? (size_t)size : 0;
    return size > 0;
}

/* musl also takes a line's end for a colon. */
static const char *load_musl_folders(void)
{
    if (!load_settings(MUSL_SETTINGS)) {
        return MUSL_FOLDERS;
    }
    for (char *end = loader->settings; (end = strchr(end, '\n')) != NULL;) {
        *end = ':';
    }
    return loader->settings;
}

static void choose_loader(const char *interpreter)
{
    loader = strstr(interpreter, "ld-musl") != NULL ? &musl : &glibc;
    if (loader->system_folders != NULL) {
        return;
    }
    if (loader == &musl) {
        loader->system_folders = load_musl_folders();
        return;
    }
    loader->system_folders = GLIBC_FOLDERS;
    load_settings(GLIBC_CACHE);
    image_add_record(RECORD_ABSENT, GLIBC_PRELOAD);
    trust_if_present(GLIBC_LOCALE);
}

/* False for any file but a dynamic program. */
static bool read_interpreter(const char *path, char *interpreter)
{
    static struct elf_file file;

    if (!elf_open(&file, path)) {
        return false;
    }
    bool is_dynamic = elf_interpreter(&file, interpreter);

    close(file.descriptor);
    return is_dynamic;
}

/* Leaves in `inherited` the folders that whatever the program loads inherits. */
static void add_dynamic_program(const struct options *options, const char *path,
                                const char *interpreter, char *inherited)
{
    const char prefix[] = "LD_LIBRARY_PATH=";

    environment_folders[0] = '\0';
    for (char **variable = options->environment; *variable != NULL; variable++) {
        if (strncmp(*variable, prefix, strlen(prefix)) == 0) {
            expand(environment_folders, *variable + strlen(prefix), path);
        }
    }
    choose_loader(interpreter);
    add_needs(path, "", inherited);
    find_library(UNWINDER, NULL, inherited);
    add_pending_needs();
}

/* Any trusted program may be executed. Any other file is taken for a library of the first one. */
void libraries_add_needed(const struct options *options, const char *path)
{
    char interpreter[PATH_MAX];
    char canonical[PATH_MAX];
    char inherited[FOLDERS_SIZE];

    if (read_interpreter(path, interpreter) && is_shared_object(interpreter)) {
        trust_path(interpreter, canonical);
        add_dynamic_program(options, path, interpreter, inherited);
        return;
    }
    loader = program_loader;
    enqueue(path, program_folders);
    add_pending_needs();
}

bool libraries_add_loaded(const struct options *options, const char *library)
{
    char canonical[PATH_MAX];
    char inherited[FOLDERS_SIZE];

    if (!is_shared_object(library)) {
        return false;
    }
    trust_path(GLIBC_INTERPRETER, canonical);
    add_dynamic_program(options, library, GLIBC_INTERPRETER, inherited);
    find_library(GLIBC_LIBRARY, NULL, "");
    add_pending_needs();
    return true;
}

void libraries_add_named(const char *name)
{
    loader = program_loader;
    if (find_library(name, NULL, program_folders)) {
        add_pending_needs();
    } else if (strchr(name, '/') == NULL) {
        fail(STATUS_NOT_FOUND, "%s: no x86-64 library has that name; a path needs a slash", name);
    } else {
        fail(STATUS_CANNOT_RUN, "%s: %s", name,
             access(name, R_OK) != 0 ? strerror(errno) : "not an x86-64 shared library");
    }
}

void libraries_add_program(const struct options *options, const char *program)
{
    char interpreter[PATH_MAX];
    char interpreter_canonical[PATH_MAX];
    char canonical[PATH_MAX];

    if (!read_interpreter(program, interpreter)) {
        return;
    }
    int error = canonicalize(program, LINKS_TRUSTED, canonical);

    if (error != 0) {
        fail(STATUS_CANNOT_RUN, "%s: %s", program, strerror(error));
    }
    if (!is_shared_object(interpreter)) {
        fail(STATUS_CANNOT_RUN, "%s: its interpreter %s is missing or not an x86-64 shared object",
             options->command[0], interpreter);
    }
    trust_path(interpreter, interpreter_canonical);
    image_add_record(RECORD_PROGRAM, canonical);
    image_add_record(RECORD_INTERPRETER, interpreter_canonical);
    add_dynamic_program(options, canonical, interpreter, program_folders);
    program_loader = loader;
}
