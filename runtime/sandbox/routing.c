/* Makes the places to which the policy's routes lead. The extracted matcher says which applies. */
#include "sandbox/routing.h"

#include <errno.h>
#include <string.h>

#include "common/path.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"

#define OWNER_ONLY (S_IRUSR | S_IWUSR)

static bool has_private_paths;

bool path_holds_private_path(const char *path)
{
    const char *cursor = NULL;
    struct routed rule;

    while ((cursor = manifest_next(RECORD_SECURE, cursor)) != NULL) {
        if (path_is_within(mount_path_of(cursor), path)) {
            return true;
        }
    }
    while (routed_next(TO_NOTHING, &cursor, &rule)) {
        if (rule.name[0] == '/' && rule.target != TO_DENY && path_is_within(rule.name, path)) {
            return true;
        }
    }
    return false;
}

void routing_start(const struct manifest *manifest)
{
    struct rule_room *room = runtime_allocate(sizeof *room);

    if (room == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    rules_start(room);
    if (!rules_load(manifest->records, manifest->records_size)) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    has_private_paths = path_holds_private_path("/");
}

bool private_paths_exist(void)
{
    return has_private_paths;
}

bool routes_use(uint64_t target)
{
    const char *cursor = NULL;
    struct routed rule;

    return routed_next(target, &cursor, &rule);
}

static int open_routed(struct file *file, struct node *node, const struct routed *rule)
{
    return (rule->target == TO_CONSOLE ? console_open : handler_open)(file, node, rule);
}

/* It is fixed, so its path is the rule's. */
static int open_device(struct file *file, struct node *node)
{
    struct routed rule;

    return routed_of(route_find(RULE_PATH, file->path), &rule) ? open_routed(file, node, &rule)
                                                               : -ENXIO;
}

/* It takes the place of one of the sandbox's own, such as /dev/tty or /etc/passwd. */
static struct node *provide_leaf(const char *path, mode_t mode)
{
    struct node *node = view_provide(path, mode);

    if (node->entries != NULL || node->measured || node == root_node) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    node_resize(node, 0);
    node->status.st_mode = mode;
    node->role = ROLE_PLAIN;
    node->sealed = false;
    node->fixed_bytes = NULL;
    node->open = NULL;
    return node;
}

static void provide_private_folder(const char *path)
{
    struct node *node = view_provide(path, S_IFDIR | S_IRWXU);

    if (!S_ISDIR(node->status.st_mode) || node->measured || node->role != ROLE_PLAIN) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    node->status.st_mode |= S_IRWXU;
    node->sealed = false;
}

static void provide_path(const struct routed *rule)
{
    if (rule->target == TO_PRIVATE && rule->is_single) {
        provide_leaf(rule->name, S_IFREG | OWNER_ONLY)->fixed = false;
    } else if (rule->target == TO_PRIVATE) {
        provide_private_folder(rule->name);
    } else if (rule->target == TO_SECURE && rule->is_single) {
        struct node *link = provide_leaf(rule->name, S_IFLNK | ACCESSPERMS);

        link->fixed_bytes = rule->detail;
        link->status.st_size = (off_t)strlen(rule->detail);
    } else if (rule->target == TO_CONSOLE || rule->target == TO_HANDLER) {
        provide_leaf(rule->name, S_IFCHR | OWNER_ONLY)->open = open_device;
    }
}

void routing_provide(void)
{
    struct routed rule;

    for (const char *cursor = NULL; routed_next(TO_NOTHING, &cursor, &rule);) {
        if (rule.kind == RULE_PATH) {
            provide_path(&rule);
        }
    }
}

static int open_stored_stream(const char *path, bool is_input, struct file **opened)
{
    struct location location;
    int flags = is_input ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND;
    int error = resolve_text(CURRENT_FOLDER, path, is_input ? 0 : RESOLVE_MISSING, &location);

    /* To open a FIFO might sleep, and a link might lead anywhere. */
    if (error != 0 || target_for(RULE_PATH, location.path) != TO_SECURE ||
        (location.exists && !S_ISREG(location.status.st_mode))) {
        return -ENOENT;
    }
    return file_open(&location, flags, OWNER_ONLY, opened);
}

static int open_routed_stream(const struct routed *rule, bool is_input, struct file **opened)
{
    bool is_console = rule->target == TO_CONSOLE;
    mode_t type = is_console ? S_IFCHR : S_IFIFO;
    int direction = is_input ? O_RDONLY : O_WRONLY;
    struct node *node = node_create(type | OWNER_ONLY);

    *opened = file_create(is_console ? O_RDWR : direction, type, NULL);
    if (node == NULL || *opened == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    int error = open_routed(*opened, node_hold(node), rule);

    node_drop(node);
    return error;
}

/* Were its number left free, what a program prints would land in the first file that it opens. */
static struct file *open_nowhere(int flags)
{
    struct file *file = file_create(flags, S_IFCHR, "/dev/null");

    if (file == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    file_open_inside(file, view_provide(file->path, S_IFCHR), &inside_operations);
    return file;
}

void routing_open_streams(void)
{
    for (unsigned stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        uint64_t route = route_find(RULE_STREAM, stream_names[stream]);
        uint64_t target = route_target(route);
        struct file *file = NULL;
        struct routed rule;
        int error = 0;

        if (target == TO_LINUX) {
            continue;
        }
        if (target == TO_PRIVATE || target == TO_DENY || !routed_of(route, &rule)) {
            file = open_nowhere(target == TO_DENY ? O_PATH : O_RDWR);
        } else if (target == TO_SECURE) {
            error = open_stored_stream(rule.detail, stream == 0, &file);
        } else {
            error = open_routed_stream(&rule, stream == 0, &file);
        }
        if (error != 0) {
            finish(ENDING_STREAM_FAILED, stream);
        }
        descriptor_place(file, stream);
    }
}
