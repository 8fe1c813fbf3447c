/* From the host's options to the launcher's command line. Every path is one word of it. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "component/host/internal.h"

#define DEFAULT_THREADS 4
#define LIST_LIMIT 1024
#define LIST_COUNT 5
#define FIXED_WORD_COUNT 24
#define MEMORY_MOST (AMPHIBOX_PAGE_COUNT * AMPHIBOX_FRAME_SIZE)
#define TIME_LIMIT_MOST UINT64_C(1000000000000)
#define KNOWN_FLAGS (AMPHIBOX_SHARE_STREAMS | AMPHIBOX_ALLOW_JIT)

struct words {
    char **next;
    bool lacks_memory;
};

/* The products lie in the folder above this library's own. */
static char home[PATH_MAX];

/* Before the host can change its folder, as the loader may have been given a relative path. */
__attribute__((constructor)) static void find_home(void)
{
    Dl_info self;

    if (dladdr(home, &self) != 0 && realpath(self.dli_fname, home) != NULL) {
        for (int level = 0; level < 2 && strrchr(home, '/') != NULL; level++) {
            *strrchr(home, '/') = '\0';
        }
    }
}

static void keep(struct words *words, char *copy)
{
    words->lacks_memory |= copy == NULL;
    if (copy != NULL) {
        *words->next++ = copy;
    }
}

static void add(struct words *words, const char *word)
{
    keep(words, strdup(word));
}

static void add_product(struct words *words, const char *name)
{
    char *path = NULL;

    keep(words, asprintf(&path, "%s/%s", home, name) < 0 ? NULL : path);
}

static void add_number(struct words *words, uint64_t number)
{
    char *digits = NULL;

    keep(words, asprintf(&digits, "%lu", number) < 0 ? NULL : digits);
}

/* With no flag, the items alone. */
static void add_each(struct words *words, const char *flag, const char *const *list)
{
    for (; list != NULL && *list != NULL; list++) {
        if (flag != NULL) {
            add(words, flag);
        }
        add(words, *list);
    }
}

static size_t length_of(const char *const *list)
{
    size_t length = 0;

    while (list != NULL && length <= LIST_LIMIT && list[length] != NULL) {
        length++;
    }
    return length;
}

static status choose_backend(struct amphibox_component *component, enum amphibox_backend chosen)
{
    const char *named = secure_getenv("AMPHIBOX_BACKEND");

    if (chosen != AMPHIBOX_BACKEND_DEFAULT || named == NULL || *named == '\0') {
        component->uses_kvm = chosen == AMPHIBOX_BACKEND_KVM;
        return chosen <= AMPHIBOX_BACKEND_KVM
                   ? AMPHIBOX_SUCCESS
                   : refuse(AMPHIBOX_INVALID, "no back end is %u", chosen);
    }
    component->uses_kvm = strcmp(named, "kvm") == 0;
    if (!component->uses_kvm && strcmp(named, "hypervisor") != 0) {
        return refuse(AMPHIBOX_INVALID, "AMPHIBOX_BACKEND=%s: expected hypervisor or kvm", named);
    }
    return AMPHIBOX_SUCCESS;
}

static status check(const struct amphibox_options *options)
{
    if (options->size != sizeof *options || (options->flags & ~KNOWN_FLAGS) != 0) {
        return refuse(AMPHIBOX_INVALID, "the options did not start as AMPHIBOX_OPTIONS, or are "
                                        "those of a later libamphibox");
    }
    if (options->threads > AMPHIBOX_THREAD_LIMIT) {
        return refuse(AMPHIBOX_INVALID, "a component takes at most %d threads",
                      AMPHIBOX_THREAD_LIMIT);
    }
    if (options->memory_limit > MEMORY_MOST || options->time_limit > TIME_LIMIT_MOST) {
        return refuse(AMPHIBOX_INVALID, "the limits are at most %lu bytes and %lu ms", MEMORY_MOST,
                      TIME_LIMIT_MOST);
    }
    return AMPHIBOX_SUCCESS;
}

static void spell(struct amphibox_component *component, struct words *words, const char *library,
                  const struct amphibox_options *options)
{
    add_product(words, "amphibox-launcher");
    add(words, "--component");
    add(words, "--runtime");
    add_product(words, "runtime.bin");
    add(words, "--vcpus");
    add_number(words, component->lane_count);
    if (options->memory_limit != 0) {
        add(words, "--memory");
        add_number(words, options->memory_limit);
    }
    if ((options->flags & AMPHIBOX_ALLOW_JIT) != 0) {
        add(words, "--allow-jit");
    }
    add(words, "--load");
    add(words, library);
    add_each(words, "--load", options->shims);
    add_each(words, "--ro", options->read_only);
    add_each(words, "--rw", options->read_write);
    add_each(words, "--trust", options->trusted);
    add_each(words, "--env", options->environment);
    add(words, "--");
    add_product(words, "amphibox-component");
    add_number(words, component->lane_count);
    component->names = words->next;
    add(words, library);
    add_each(words, NULL, options->shims);
}

status command_build(struct amphibox_component *component, const char *library,
                     const struct amphibox_options *options)
{
    status step = check(options);

    if (step != AMPHIBOX_SUCCESS ||
        (step = choose_backend(component, options->backend)) != AMPHIBOX_SUCCESS) {
        return step;
    }
    const char *const *lists[LIST_COUNT] = {options->shims, options->read_only, options->read_write,
                                            options->trusted, options->environment};
    size_t room = FIXED_WORD_COUNT;

    for (size_t index = 0; index < LIST_COUNT; index++) {
        if (length_of(lists[index]) > LIST_LIMIT) {
            return refuse(AMPHIBOX_INVALID, "a list of the options has over %d items", LIST_LIMIT);
        }
        room += 3 * length_of(lists[index]);
    }
    component->lane_count = options->threads != 0 ? options->threads : DEFAULT_THREADS;
    component->time_limit = options->time_limit * MILLISECOND;
    component->shares_streams = (options->flags & AMPHIBOX_SHARE_STREAMS) != 0;
    component->may_write = component->shares_streams || length_of(options->read_write) > 0;
    component->folder = open(".", O_PATH | O_CLOEXEC);
    if (component->folder < 0) {
        return refuse(AMPHIBOX_FAILED, "cannot open the current folder: %s", strerror(errno));
    }
    component->command = calloc(room, sizeof *component->command);

    struct words words = {component->command, component->command == NULL};

    if (!words.lacks_memory) {
        spell(component, &words, library, options);
    }
    return words.lacks_memory ? refuse(AMPHIBOX_NO_MEMORY, "%s", strerror(ENOMEM))
                              : AMPHIBOX_SUCCESS;
}

void command_free(struct amphibox_component *component)
{
    for (char **word = component->command; word != NULL && *word != NULL; word++) {
        free(*word);
    }
    free(component->command);
    if (component->folder >= 0) {
        close(component->folder);
    }
}
