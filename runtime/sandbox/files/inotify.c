/* inotify, for the files that live inside. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/path.h"
#include "sandbox/files/internal.h"
#include "sandbox/memory.h"

/* Linux's usual limits. */
#define QUEUE_LIMIT 16384
#define WATCH_LIMIT 8192

#define WATCH_FLAGS                                                                                \
    (IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK | IN_MASK_CREATE | IN_MASK_ADD | IN_ONESHOT)

struct notice {
    struct notice *next;
    struct inotify_event event;
};

struct inbox {
    struct file *file;
    struct notice *first, *last;
    unsigned count;
    int size; /* of all its records */
    int last_id;
};

/* It does not hold its node. */
struct watch {
    struct watch *next;
    struct inbox *inbox;
    const struct node *node;
    int id;
    uint32_t mask;
};

static struct watch *watches;
static unsigned watch_count;
static uint32_t last_cookie;

static size_t size_of(const struct inotify_event *event)
{
    return sizeof *event + event->len;
}

static void post(struct inbox *inbox, int id, uint32_t mask, uint32_t cookie, const char *name)
{
    struct inotify_event event = {.wd = id, .mask = mask, .cookie = cookie};

    if (inbox->count >= QUEUE_LIMIT) {
        event = (struct inotify_event){.wd = -1, .mask = IN_Q_OVERFLOW};
        name = "";
    }
    size_t length = strlen(name);

    event.len = length > 0 ? (uint32_t)((length + sizeof event) & -sizeof event) : 0;

    struct notice *notice = runtime_allocate(sizeof *notice + event.len);

    if (notice == NULL) {
        return;
    }
    notice->event = event;
    memcpy(notice->event.name, name, length);
    if (inbox->first != NULL && inbox->last->event.len == event.len &&
        memcmp(&inbox->last->event, &notice->event, size_of(&event)) == 0) {
        runtime_free(notice);
        return;
    }
    *(inbox->first != NULL ? &inbox->last->next : &inbox->first) = notice;
    inbox->last = notice;
    inbox->count++;
    inbox->size += (int)size_of(&event);
    wake_all(inbox->file->changes);
}

static void end_watch(struct watch **link)
{
    struct watch *watch = *link;

    post(watch->inbox, watch->id, IN_IGNORED, 0, "");
    *link = watch->next;
    watch_count--;
    runtime_free(watch);
}

static void tell(const struct node *node, uint32_t mask, uint32_t cookie, const char *name)
{
    for (struct watch **link = &watches; *link != NULL;) {
        struct watch *watch = *link;
        bool is_told = watch->node == node && (watch->mask & mask & IN_ALL_EVENTS) != 0;

        if (is_told) {
            post(watch->inbox, watch->id, mask, cookie, name);
        }
        if ((is_told && (watch->mask & IN_ONESHOT) != 0) ||
            (watch->node == node && mask == IN_DELETE_SELF)) {
            end_watch(link);
        } else {
            link = &watch->next;
        }
    }
}

static uint32_t kind_of(mode_t mode)
{
    return S_ISDIR(mode) ? IN_ISDIR : 0;
}

void notice_name(const struct location *location, mode_t mode, uint32_t event)
{
    last_cookie += event == IN_MOVED_FROM;
    tell(location->parent, event | kind_of(mode), (event & IN_MOVE) != 0 ? last_cookie : 0,
         path_last(location->path));
}

/* Null unless the path still leads to the node. */
static const struct node *parent_of(const struct node *node, const char *path)
{
    struct node *parent = NULL;
    struct node *found = root_node;

    for (path = skip_slashes(path); found != NULL && *path != '\0';
         path = skip_slashes(path + component_length(path))) {
        parent = found;
        node_lookup(parent, path, component_length(path), &found);
    }
    return found == node ? parent : NULL;
}

void notice_node(const struct node *node, const char *path, uint32_t event)
{
    if (watches == NULL || node == NULL) {
        return;
    }
    if ((event & (IN_DELETE_SELF | IN_MOVE_SELF)) == 0) {
        event |= kind_of(node->status.st_mode);
    }
    if (path != NULL) {
        tell(parent_of(node, path), event, 0, path_last(path));
    }
    tell(node, event, 0, "");
}

static void discard_first(struct inbox *inbox)
{
    struct notice *notice = inbox->first;

    inbox->first = notice->next;
    inbox->count--;
    inbox->size -= (int)size_of(&notice->event);
    runtime_free(notice);
}

static int64_t read_inbox(struct file *file, void *buffer, size_t size, int64_t offset)
{
    struct inbox *inbox = file->object;
    size_t used = 0;

    (void)offset;
    while (inbox->first != NULL && size_of(&inbox->first->event) <= size - used) {
        memcpy((char *)buffer + used, &inbox->first->event, size_of(&inbox->first->event));
        used += size_of(&inbox->first->event);
        discard_first(inbox);
    }
    if (used == 0) {
        return inbox->first == NULL ? -EAGAIN : -EINVAL;
    }
    return (int64_t)used;
}

static unsigned poll_inbox(struct file *file)
{
    const struct inbox *inbox = file->object;

    return inbox->first != NULL ? READ_EVENTS : 0;
}

static int64_t control_inbox(struct file *file, uint32_t command, uint64_t argument)
{
    const struct inbox *inbox = file->object;

    return command == FIONREAD ? user_write(argument, &inbox->size, sizeof inbox->size) : -ENOTTY;
}

static void release_inbox(struct file *file)
{
    struct inbox *inbox = file->object;

    for (struct watch **link = &watches; *link != NULL;) {
        if ((*link)->inbox == inbox) {
            end_watch(link);
        } else {
            link = &(*link)->next;
        }
    }
    while (inbox->first != NULL) {
        discard_first(inbox);
    }
    runtime_free(inbox);
}

static const struct file_operations inbox_operations = {
    .name = "inotify",
    .read = read_inbox,
    .poll = poll_inbox,
    .control = control_inbox,
    .release = release_inbox,
};

int64_t call_inotify_init1(const uint64_t *argument)
{
    int flags = (int)argument[0];

    if ((flags & ~(IN_CLOEXEC | IN_NONBLOCK)) != 0) {
        return -EINVAL;
    }
    struct inbox *inbox = runtime_allocate(sizeof *inbox);
    struct file *file =
        inbox != NULL ? file_create_unnamed(O_RDONLY | flags, 0, &inbox_operations) : NULL;

    if (file == NULL) {
        runtime_free(inbox);
        return -ENFILE;
    }
    inbox->file = file;
    file->object = inbox;
    return descriptor_add(file, (flags & IN_CLOEXEC) != 0);
}

int64_t call_inotify_init(const uint64_t *argument)
{
    (void)argument;
    return call_inotify_init1(WORDS(0));
}

static int find_inbox(uint64_t descriptor, struct inbox **inbox)
{
    const struct file *file = descriptor_file(descriptor);

    if (file == NULL || file->operations != &inbox_operations) {
        return file == NULL ? -EBADF : -EINVAL;
    }
    *inbox = file->object;
    return 0;
}

static int set_watch(struct inbox *inbox, const struct node *node, uint32_t mask)
{
    struct watch *watch = watches;

    while (watch != NULL && (watch->inbox != inbox || watch->node != node)) {
        watch = watch->next;
    }
    if (watch != NULL && (mask & IN_MASK_CREATE) != 0) {
        return -EEXIST;
    }
    if (watch == NULL) {
        watch = watch_count < WATCH_LIMIT && inbox->last_id < INT_MAX
                    ? runtime_allocate(sizeof *watch)
                    : NULL;
        if (watch == NULL) {
            return -ENOSPC;
        }
        *watch = (struct watch){watches, inbox, node, ++inbox->last_id, 0};
        watches = watch;
        watch_count++;
    }
    watch->mask = mask | ((mask & IN_MASK_ADD) != 0 ? watch->mask : 0);
    return watch->id;
}

int64_t call_inotify_add_watch(const uint64_t *argument)
{
    uint32_t mask = (uint32_t)argument[2];
    struct location location;
    struct inbox *inbox = NULL;

    if ((mask & (IN_ALL_EVENTS | WATCH_FLAGS)) == 0 ||
        ((mask & IN_MASK_ADD) != 0 && (mask & IN_MASK_CREATE) != 0)) {
        return -EINVAL;
    }
    int error = find_inbox(argument[0], &inbox);

    if (error == 0) {
        error = resolve(CURRENT_FOLDER, argument[1],
                        (mask & IN_DONT_FOLLOW) != 0 ? 0 : RESOLVE_FOLLOW, &location);
    }
    if (error != 0) {
        return error;
    }
    if ((mask & IN_ONLYDIR) != 0 && !S_ISDIR(location.status.st_mode)) {
        return -ENOTDIR;
    }
    /* Programs take this error as a reason to poll instead. */
    if (location.node == NULL || location.node == &location.made_up) {
        return -ENOSPC;
    }
    location.node->stored.is_watched = true;
    error = node_permits(location.node, R_OK);
    return error != 0 ? error : set_watch(inbox, location.node, mask);
}

int64_t call_inotify_rm_watch(const uint64_t *argument)
{
    struct inbox *inbox = NULL;
    int error = find_inbox(argument[0], &inbox);

    for (struct watch **link = &watches; error == 0 && *link != NULL; link = &(*link)->next) {
        if ((*link)->inbox == inbox && (*link)->id == (int)argument[1]) {
            end_watch(link);
            return 0;
        }
    }
    return error != 0 ? error : -EINVAL;
}
