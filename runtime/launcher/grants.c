/*
 * The policy. It is decided on the spelling of a canonical path, which is sound because no link is
 * ever followed and no grant or ancestor of one can be moved. Landlock alone would not do: its
 * rights add up along a path, so it cannot keep a read-only grant inside a read-write one.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/routes.h"

/* From Linux's sources: its uapi headers lack them. */
#define CONFIGFS_MAGIC 0x62656570
#define FUSE_CONTROL_MAGIC 0x65735543

/* Writing to these controls Linux or its processes. */
static const uint32_t control_systems[] = {
    SYSFS_MAGIC,    CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,  DEBUGFS_MAGIC,
    TRACEFS_MAGIC,  SECURITYFS_MAGIC,   SELINUX_MAGIC,        SMACK_MAGIC,
    BPF_FS_MAGIC,   BINFMTFS_MAGIC,     EFIVARFS_MAGIC,       PSTOREFS_MAGIC,
    CONFIGFS_MAGIC, FUSE_CONTROL_MAGIC, RDTGROUP_SUPER_MAGIC,
};

struct grant grants[GRANT_LIMIT];
size_t grant_count;

/* The number in the route of a grant's rule is the grant's index. */
static struct rule_room room;

static void require_room(bool fits)
{
    if (!fits) {
        fail(STATUS_OWN_FAILURE,
             "the grants, routes and trusted paths make more than %lu rules, or their names more "
             "than %lu KiB; name a folder that holds them",
             RULE_LIMIT, RULE_TEXT_LIMIT >> 10);
    }
}

static void start_table_once(void)
{
    if (rule_rows == NULL) {
        rules_start(&room);
    }
}

static uint64_t route_of(const char *path)
{
    start_table_once();
    return route_find(RULE_PATH, path);
}

static void add_rule(size_t index)
{
    start_table_once();
    require_room(rule_add(RULE_PATH, grants[index].path, TO_LINUX, index));
}

void grants_yield_table(const char *records, size_t size)
{
    rules_start(&room);
    require_room(rules_load(records, size));
}

void grants_withhold_routes(void)
{
    size_t number = 0;

    rules_start(&room);
    for (const char *text = NULL; (text = image_next_record(RECORD_ROUTE, text)) != NULL;) {
        struct routed rule;

        if (routed_parse(&rule, text, "deny") && rule.name[0] == '/') {
            rule_add(RULE_PATH, rule.name, TO_DENY, number++);
        }
    }
    for (size_t index = 0; index < grant_count; index++) {
        add_rule(index);
    }
}

static int open_restricted(int base, const char *path, uint64_t flags, uint64_t restrictions)
{
    struct open_how how = {
        .flags = O_CLOEXEC | flags,
        .resolve = restrictions | RESOLVE_NO_SYMLINKS | (base == AT_FDCWD ? 0 : RESOLVE_BENEATH),
    };
    long descriptor = syscall(SYS_openat2, base, path, &how, sizeof how);

    return descriptor < 0 ? -errno : (int)descriptor;
}

int open_without_links(int base, const char *path, uint64_t flags)
{
    return open_restricted(base, path, flags, 0);
}

/* What is left of a grant's rights in a file system that is mounted beneath it. */
static uint64_t rights_in_mount(int descriptor, uint64_t rights)
{
    struct statfs system;

    if (fstatfs(descriptor, &system) != 0 || system.f_type == PROC_SUPER_MAGIC) {
        return 0;
    }
    for (size_t index = 0; index < sizeof control_systems / sizeof *control_systems; index++) {
        if ((uint32_t)system.f_type == control_systems[index]) {
            return rights & RIGHT_READ;
        }
    }
    return rights;
}

/* Mounts come and go, so each path is judged. One that crosses none costs nothing more. */
static int open_beneath(int base, const char *path, uint64_t flags, uint64_t *rights)
{
    int descriptor = open_restricted(base, path, O_PATH | flags, RESOLVE_NO_XDEV);

    if (descriptor != -EXDEV) {
        return descriptor;
    }
    descriptor = open_without_links(base, path, O_PATH | flags);
    if (descriptor >= 0) {
        *rights = rights_in_mount(descriptor, *rights);
    }
    return descriptor;
}

static bool is_in_proc(int descriptor)
{
    struct statfs system;

    return fstatfs(descriptor, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Returns 0 or an error number. */
static int open_grant(struct grant *grant, char *canonical)
{
    struct stat status;

    grant->path = strdup(canonical);
    grant->right = RIGHT_READ;
    grant->parent = -1;
    grant->object = open_without_links(AT_FDCWD, canonical, O_PATH);
    if (grant->object < 0) {
        return -grant->object;
    }
    if (grant->path == NULL || fstat(grant->object, &status) != 0) {
        return errno;
    }
    if (S_ISDIR(status.st_mode)) {
        if (is_in_proc(grant->object) &&
            readlinkat(grant->object, "self", grant->own_id, sizeof grant->own_id - 1) < 0) {
            return errno == ENOENT ? 0 : errno;
        }
        return 0;
    }
    path_remove_last(canonical);
    grant->parent = open_without_links(AT_FDCWD, canonical, O_PATH | O_DIRECTORY);
    return grant->parent < 0 ? -grant->parent : 0;
}

static struct grant *find_or_open(const char *flag, const char *path)
{
    char canonical[PATH_MAX];
    int error = canonicalize(path, LINKS_FOLLOWED, canonical);

    for (size_t index = 0; error == 0 && index < grant_count; index++) {
        if (strcmp(grants[index].path, canonical) == 0) {
            return &grants[index];
        }
    }
    if (grant_count == GRANT_LIMIT) {
        fail(STATUS_OWN_FAILURE, "more than %d grants; grant a folder that holds them",
             GRANT_LIMIT);
    }
    if (error == 0) {
        error = open_grant(&grants[grant_count], canonical);
    }
    if (error != 0) {
        fail(STATUS_OWN_FAILURE, "%s %s: %s", flag, path, strerror(error));
    }
    add_rule(grant_count);
    return &grants[grant_count++];
}

void grant_imagine(const char *path)
{
    require_room(grant_count < GRANT_LIMIT);
    grants[grant_count] = (struct grant){duplicate(path), RIGHT_CHANGE, -1, -1, ""};
    add_rule(grant_count++);
}

void grant_add(const char *path, uint64_t right)
{
    struct grant *grant = find_or_open(right == RIGHT_READ ? "--ro" : "--rw", path);

    if (right == RIGHT_READ) {
        return;
    }
    if (is_in_proc(grant->object)) {
        fail(STATUS_OWN_FAILURE, "--rw %s: refused, as /proc gives control of the launcher", path);
    }
    grant->right = right;
}

const struct grant *grant_for(const char *path)
{
    uint64_t route = route_of(path);

    return route_target(route) == TO_LINUX ? &grants[route_number(route)] : NULL;
}

bool share_a_rule(const char *path, const char *other)
{
    return route_of(path) == route_of(other);
}

bool holds_a_grant(const char *path)
{
    for (size_t index = 0; index < grant_count; index++) {
        if (path_is_within(grants[index].path, path)) {
            return true;
        }
    }
    return false;
}

/*
 * Landlock keeps the memory and environment of other processes from the launcher, but not its own.
 * Each of its threads has a folder, whose `task` lists them all.
 */
static bool is_of_the_launcher(const struct grant *grant, const char *beneath)
{
    char task[PATH_MAX];
    struct stat status;

    if (grant->own_id[0] == '\0') {
        return false;
    }
    snprintf(task, sizeof task, "%.*s/task/%s", (int)component_length(beneath), beneath,
             grant->own_id);
    return fstatat(grant->object, task, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
           (errno != ENOENT && errno != ENOTDIR);
}

int grant_open_parent(const struct grant *grant, const char *path, const char **name,
                      uint64_t *rights)
{
    const char *beneath = skip_slashes(path + strlen(grant->path));
    char folder[PATH_MAX];

    *name = path_last(path);
    if (grant->parent >= 0) {
        return *beneath == '\0' ? grant->parent : -ENOTDIR;
    }
    if (*beneath == '\0') {
        *name = ".";
        return grant->object;
    }
    if (is_of_the_launcher(grant, beneath)) {
        return -ENOENT;
    }
    if (beneath == *name) {
        return grant->object;
    }
    snprintf(folder, sizeof folder, "%.*s", (int)(*name - beneath), beneath);
    return open_beneath(grant->object, folder, O_DIRECTORY, rights);
}

int grant_judge_entry(int parent, const char *name, uint64_t *rights)
{
    int entry = open_beneath(parent, name, O_NOFOLLOW, rights);

    if (entry < 0) {
        return entry == -ENOENT ? 0 : entry;
    }
    close(entry);
    return 0;
}

void grant_close_parent(const struct grant *grant, int parent)
{
    if (parent != grant->object && parent != grant->parent) {
        close(parent);
    }
}
