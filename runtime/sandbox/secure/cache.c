/* One node for each inode that is in use, so that locks, FIFOs and inotify work as in /tmp. */
#include <errno.h>

#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/secure/internal.h"

#define BUCKET_COUNT 1024

/* So many nodes may be added before those that are not in use are dropped. */
#define SWEEP_INTERVAL 1024

static struct node *buckets[BUCKET_COUNT];
static unsigned added_count;

/*
 * Linux says who the caller is, and the folder moves between machines. So it stores the caller as
 * 0. This exchange is its own inverse.
 */
static uint32_t exchange_id(uint32_t id, uint32_t callers)
{
    if (id == callers) {
        return 0;
    }
    return id == 0 ? callers : id;
}

static struct timespec from_engine(struct secure_time time)
{
    return (struct timespec){time.seconds, time.nanoseconds};
}

struct secure_attributes attributes_of(const struct stat *status)
{
    return (struct secure_attributes){
        .mode = status->st_mode,
        .user = exchange_id(status->st_uid, identity.user),
        .group = exchange_id(status->st_gid, identity.group),
        .accessed = {status->st_atim.tv_sec, status->st_atim.tv_nsec},
        .modified = {status->st_mtim.tv_sec, status->st_mtim.tv_nsec},
    };
}

static int read_status(const struct mount *mount, uint64_t inode, struct stat *status)
{
    struct secure_attributes stored;
    int error = (int)ENGINE(secure_get_attributes(mount->engine, inode, &stored));

    if (error != 0) {
        return error;
    }
    *status = (struct stat){
        .st_dev = PRIVATE_DEVICE + 1 + mount->number,
        .st_ino = inode,
        .st_nlink = stored.links,
        .st_mode = stored.mode,
        .st_uid = exchange_id(stored.user, identity.user),
        .st_gid = exchange_id(stored.group, identity.group),
        .st_size = (off_t)stored.size,
        .st_blksize = SECURE_BLOCK_SIZE,
        .st_blocks = (blkcnt_t)(stored.blocks * (SECURE_BLOCK_SIZE / SECTOR_SIZE)),
        .st_atim = from_engine(stored.accessed),
        .st_mtim = from_engine(stored.modified),
        .st_ctim = from_engine(stored.changed),
    };
    return 0;
}

/* The link to the node, or else the null one that ends its bucket. */
static struct node **find_link(const struct mount *mount, uint64_t inode)
{
    struct node **link = &buckets[inode % BUCKET_COUNT];

    while (*link != NULL && ((*link)->stored.mount != mount || (*link)->status.st_ino != inode)) {
        link = &(*link)->stored.next_cached;
    }
    return link;
}

/* An alarm rings only between calls or during a sleep, when whoever needs a node holds it. */
static void sweep(struct alarm *alarm)
{
    (void)alarm;
    added_count = 0;
    for (size_t index = 0; index < BUCKET_COUNT; index++) {
        for (struct node **link = &buckets[index]; *link != NULL;) {
            struct node *node = *link;

            if (node->open_count > 0 || node->stored.is_watched) {
                link = &node->stored.next_cached;
            } else {
                *link = node->stored.next_cached;
                runtime_free(node);
            }
        }
    }
}

int cache_node(struct mount *mount, uint64_t inode, struct node **node)
{
    static struct alarm sweep_alarm;
    struct node **link = find_link(mount, inode);
    struct stat status;

    *node = *link;
    if (*node != NULL) {
        return 0;
    }
    int error = read_status(mount, inode, &status);

    if (error != 0) {
        return error;
    }
    *node = runtime_allocate(sizeof **node);
    if (*node == NULL || ++added_count == SWEEP_INTERVAL) {
        sweep_alarm.ring = sweep;
        alarm_set(&sweep_alarm, clock_now());
    }
    if (*node == NULL) {
        return -ENOMEM;
    }
    (*node)->status = status;
    (*node)->stored.mount = mount;
    *link = *node;
    return 0;
}

int cache_adopt_root(struct mount *mount, struct node *root)
{
    root->sealed = false;
    root->stored.mount = mount;
    *find_link(mount, SECURE_ROOT) = node_hold(root);
    return read_status(mount, SECURE_ROOT, &root->status);
}

int cache_update(struct node *node)
{
    commit_later();
    return read_status(node->stored.mount, node->status.st_ino, &node->status);
}

int stored_set_status(struct node *node, const struct stat *status)
{
    const unsigned fields = SECURE_SET_MODE | SECURE_SET_USER | SECURE_SET_GROUP |
                            SECURE_SET_ACCESSED | SECURE_SET_MODIFIED;
    struct secure_attributes values = attributes_of(status);
    int error =
        (int)ENGINE(secure_set_attributes(engine_of(node), node->status.st_ino, fields, &values));

    return error != 0 ? error : cache_update(node);
}

/* If the engine cannot free the inode now, it does at the next start. */
void stored_release(struct node *node)
{
    *find_link(node->stored.mount, node->status.st_ino) = node->stored.next_cached;
    ENGINE(secure_collect(engine_of(node), node->status.st_ino));
    commit_later();
}
