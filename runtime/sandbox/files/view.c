/* What a sandbox sees: its own places, the grants, and just enough folders to lead to them. */
#include <cpuid.h>
#include <string.h>

#include "../hypervisor-glue/signature.h"
#include "common/path.h"
#include "sandbox/attestation.h"
#include "sandbox/files/proc.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/routing.h"
#include "sandbox/sockets.h"
#include "sandbox/terminals.h"

#define NOBODY 65534
#define DECIMAL_BASE 10

static const struct {
    const char *path;
    enum role role;
    dev_t number;
} devices[] = {
    {"/dev/null", ROLE_NULL, DEVICE(1, 3)},      {"/dev/zero", ROLE_ZERO, DEVICE(1, 5)},
    {"/dev/full", ROLE_FULL, DEVICE(1, 7)},      {"/dev/random", ROLE_RANDOM, DEVICE(1, 8)},
    {"/dev/urandom", ROLE_RANDOM, DEVICE(1, 9)},
};

static const struct {
    const char *path;
    const char *target;
} links[] = {
    {"/dev/fd", "/proc/self/fd"},
    {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},
};

static char cpu_list[CPU_LIST_SIZE];

/* What C libraries, language runtimes and servers ask about the machine. */
static const struct {
    const char *path;
    const char *text;
} settings[] = {
    {"/proc/sys/fs/pipe-max-size", "1048576\n"},    {"/proc/sys/net/core/somaxconn", "4096\n"},
    {"/proc/sys/vm/overcommit_memory", "1\n"},      {"/sys/devices/system/cpu/online", cpu_list},
    {"/sys/devices/system/cpu/possible", cpu_list}, {"/sys/devices/system/cpu/present", cpu_list},
};

struct node *root_node;

/* Processes come and go, so no rule can name their folders. */
bool path_is_outside(const char *path)
{
    return target_for(RULE_PATH, path) == TO_LINUX && !proc_is_of_a_process(path);
}

size_t format_decimal(char *text, uint64_t number)
{
    size_t length = 1;

    for (uint64_t rest = number; rest >= DECIMAL_BASE; rest /= DECIMAL_BASE) {
        length++;
    }
    text[length] = '\0';
    for (size_t index = length; index-- > 0; number /= DECIMAL_BASE) {
        text[index] = (char)('0' + number % DECIMAL_BASE);
    }
    return length;
}

void format_cpu_list(char *text, uint64_t set)
{
    while (set != 0) {
        unsigned first = (unsigned)__builtin_ctzll(set);
        unsigned end = first + (unsigned)__builtin_ctzll(~(set >> first));

        text += format_decimal(text, first);
        if (end > first + 1) {
            *text++ = '-';
            text += format_decimal(text, end - 1);
        }
        set &= -VCPU_BIT(end);
        *text++ = set != 0 ? ',' : '\n';
    }
    *text = '\0';
}

static void require_memory(bool success)
{
    if (!success) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
}

static struct node *create_fixed(mode_t mode)
{
    struct node *node = node_create(mode);

    require_memory(node != NULL);
    node->fixed = true;
    node->sealed = S_ISDIR(mode);
    return node;
}

struct node *view_provide(const char *path, mode_t mode)
{
    struct node *node = root_node;

    for (path = skip_slashes(path); *path != '\0';) {
        size_t length = component_length(path);
        struct node *parent = node;

        if (length > NAME_MAX) {
            finish(ENDING_BAD_MANIFEST, 0);
        }
        node = node_find(parent, path, length);
        if (node == NULL) {
            node = create_fixed(path[length] == '\0' ? mode : S_IFDIR | RUNNABLE);
            require_memory(node_link(parent, path, length, node) == 0);
        }
        path = skip_slashes(path + length);
    }
    return node;
}

static void provide_bytes(const char *path, mode_t mode, const char *bytes, size_t size)
{
    struct node *node = view_provide(path, mode);

    if (node->status.st_mode == mode && node->status.st_size == 0 && !node->measured) {
        node->fixed_bytes = bytes;
        node->status.st_size = (off_t)size;
    }
}

static void provide_link(const char *path, const char *target)
{
    provide_bytes(path, S_IFLNK | ACCESSPERMS, target, strlen(target));
}

static void append(struct node *node, const char *bytes, size_t size)
{
    require_memory(node_write(node, bytes, size, (uint64_t)node->status.st_size) == (int64_t)size);
}

static void append_text(struct node *node, const char *text)
{
    append(node, text, strlen(text));
}

static void append_number(struct node *node, const char *before, uint64_t number, const char *after)
{
    char digits[DECIMAL_SIZE];

    append_text(node, before);
    append(node, digits, format_decimal(digits, number));
    append_text(node, after);
}

static void provide_hosts(void)
{
    struct node *hosts = view_provide("/etc/hosts", S_IFREG | READABLE);

    append_text(hosts, "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " HOST_NAME "\n");
    for (const char *line = NULL; (line = manifest_next(RECORD_HOST, line)) != NULL;) {
        append_text(hosts, line);
    }
}

static void provide_accounts(void)
{
    struct node *users = view_provide("/etc/passwd", S_IFREG | READABLE);
    struct node *groups = view_provide("/etc/group", S_IFREG | READABLE);

    append_text(users, "root:x:0:0:root:/tmp:/bin/sh\n");
    if (identity.user != 0 && identity.user != NOBODY) {
        append_number(users, "user:x:", identity.user, ":");
        append_number(users, "", identity.group, ":user:/tmp:/bin/sh\n");
    }
    append_text(users, "nobody:x:65534:65534:nobody:/tmp:/bin/sh\n");
    append_text(groups, "root:x:0:\n");
    if (identity.group != 0 && identity.group != NOBODY) {
        append_number(groups, "user:x:", identity.group, ":\n");
    }
    append_text(groups, "nogroup:x:65534:\n");
}

static void provide_own_places(void)
{
    view_provide("/tmp", S_IFDIR | S_ISVTX | ACCESSPERMS)->sealed = false;
    view_provide("/dev/shm", S_IFDIR | S_ISVTX | ACCESSPERMS)->sealed = false;
    for (size_t index = 0; index < COUNT_OF(devices); index++) {
        struct node *node = view_provide(devices[index].path, S_IFCHR | DEFFILEMODE);

        node->role = devices[index].role;
        node->status.st_rdev = devices[index].number;
    }
    for (size_t index = 0; index < COUNT_OF(links); index++) {
        provide_link(links[index].path, links[index].target);
    }
    terminals_start();
    provide_accounts();
    provide_hosts();
    proc_start(view_provide(PROC_PATH, S_IFDIR | RUNNABLE));
    format_cpu_list(cpu_list, all_cpus());
    for (size_t index = 0; index < COUNT_OF(settings); index++) {
        provide_bytes(settings[index].path, S_IFREG | READABLE, settings[index].text,
                      strlen(settings[index].text));
    }
}

static void provide_grants(enum record_kind kind)
{
    for (const char *path = NULL; (path = manifest_next(kind, path)) != NULL;) {
        struct node *node = view_provide(path, S_IFDIR | RUNNABLE);

        if (!node->measured && node->role != ROLE_PROC) {
            node->role = ROLE_GRANT;
        }
    }
}

static const char *link_target(const char *path)
{
    const char *target = manifest_next(RECORD_TARGET, path);

    if (target == NULL || target[0] == '\0' || strlen(target) >= PATH_MAX) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    return target;
}

/* It takes the place of one of the sandbox's own, such as /etc/passwd. */
static struct node *provide_measured(const char *path, mode_t mode, uint64_t size)
{
    struct node *node = view_provide(path, mode);

    node_resize(node, 0);
    node_resize(node, size);
    node->status.st_mode = mode;
    node->role = ROLE_PLAIN;
    node->measured = true;
    node->sealed = S_ISDIR(mode);
    node->fixed_bytes = NULL;
    node->trusted.facts = NULL;
    return node;
}

static void provide_trusted(void)
{
    const char *path = NULL;

    while ((path = manifest_next(RECORD_TRUSTED_FOLDER, path)) != NULL) {
        provide_measured(path, S_IFDIR | RUNNABLE, 0);
    }
    while ((path = manifest_next(RECORD_TRUSTED_LINK, path)) != NULL) {
        const char *target = link_target(path);

        provide_measured(path, S_IFLNK | ACCESSPERMS, strlen(target))->fixed_bytes = target;
    }
    for (uint64_t number = 0; (path = manifest_next(RECORD_TRUSTED_FILE, path)) != NULL; number++) {
        const char *text = manifest_next(RECORD_FACTS, path);
        struct file_facts facts;

        if (text == NULL || !file_facts_decode(&facts, text)) {
            finish(ENDING_BAD_MANIFEST, 0);
        }
        struct node *node =
            provide_measured(path, S_IFREG | S_IRUSR | (facts.mode & ACCESSPERMS), facts.size);

        node->status.st_mtim = (struct timespec){.tv_sec = facts.modified};
        node->trusted.facts = text;
        node->trusted.number = number;
    }
}

/* CPUID is answered by the hypervisor. */
static void provide_attestation(void)
{
    uint32_t protections;
    uint32_t unused;

    __cpuid(AMPHIBOX_CPUID_PLATFORM, protections, unused, unused, unused);
    provide_measured("/dev/attestation", S_IFDIR | RUNNABLE, 0);

    struct node *platform = provide_measured("/dev/attestation/platform", S_IFREG | READABLE, 0);

    append_text(platform, (protections & AMPHIBOX_PLATFORM_DMA) != 0 ? "dma: confined\n"
                                                                     : "dma: unconfined\n");
    append_text(platform, (protections & AMPHIBOX_PLATFORM_INTERRUPTS) != 0
                              ? "interrupts: confined\n"
                              : "interrupts: unconfined\n");
    attestation_provide_devices();
}

static struct node *provide_program(const char *bytes, size_t size)
{
    const char *path = manifest_next(RECORD_PROGRAM, NULL);
    struct node *file = create_fixed(S_IFREG | RUNNABLE);

    provide_bytes(path, S_IFREG | RUNNABLE, bytes, size);

    struct node *seen = view_provide(path, S_IFREG | RUNNABLE);

    if (seen->fixed_bytes == bytes && !path_is_outside(path)) {
        seen->measured = true;
    }
    file->fixed_bytes = bytes;
    file->status.st_size = (off_t)size;
    file->status.st_nlink = 1;
    return file;
}

struct node *view_start(const void *program, size_t program_size)
{
    const char *folder = manifest_next(RECORD_FOLDER, NULL);

    root_node = create_fixed(S_IFDIR | RUNNABLE);
    root_node->status.st_nlink = 1;
    provide_own_places();
    provide_trusted();
    provide_attestation();
    provide_grants(RECORD_READ_ONLY);
    provide_grants(RECORD_READ_WRITE);
    routing_provide();
    view_provide(folder, S_IFDIR | RUNNABLE);
    for (const char *path = NULL; (path = manifest_next(RECORD_LINK, path)) != NULL;) {
        provide_link(path, link_target(path));
    }
    sockets_start();
    return provide_program(program, program_size);
}
