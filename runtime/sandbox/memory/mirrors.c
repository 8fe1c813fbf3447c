/*
 * Mapped files of grants and secure folders. All mappings of one share a nameless node, its mirror.
 * Pages are fetched as they are touched, and those that were changed are written back whole.
 */
#include <errno.h>
#include <unistd.h>

#include "sandbox/clock.h"
#include "sandbox/memory/mirror.h"
#include "sandbox/secure_folders.h"
#include "sandbox/signals.h"

/* Bounds what is lost if the launcher is killed. */
#define WRITE_BACK_DELAY NANOSECONDS_PER_SECOND

/* Evicting less could take away a page that the faulting instruction needs too, over and over. */
#define SMALLEST_EVICTION (8 * FAULT_WINDOW)

static struct mirror *mirrors;
static struct alarm write_back_alarm;

/* Since the last eviction, and so no less than the mirrors hold. */
static uint64_t fetched_size;

bool needs_mirror(const struct file *file)
{
    return file_is_forwarded(file) || node_is_stored(file->node);
}

/* Linux can claim any device and inode, but a forwarded file has no node. */
static struct mirror *find(const struct file *file, dev_t device, ino_t inode)
{
    struct mirror *mirror = mirrors;

    while (mirror != NULL &&
           (mirror->reader->node != file->node || mirror->node->status.st_dev != device ||
            mirror->node->status.st_ino != inode)) {
        mirror = mirror->next;
    }
    return mirror;
}

static struct mirror *mirror_of(struct file *file)
{
    return mirrors != NULL && needs_mirror(file) && S_ISREG(file->type) && file_identify(file)
               ? find(file, file->device, file->inode)
               : NULL;
}

void mirrors_write_back(void)
{
    for (struct mirror *mirror = mirrors; mirror != NULL; mirror = mirror->next) {
        mirror_write_back(mirror);
    }
}

/* Whoever went on would read older bytes than were stored. */
static void write_back_finally(struct mirror *mirror)
{
    mirror_write_back(mirror);
    if (mirror->is_dirty) {
        stored_abandon(mirror->writer->node, mirror->error);
    }
}

void mirrors_finish(void)
{
    mirrors_write_back();
    for (struct mirror *mirror = mirrors; mirror != NULL; mirror = mirror->next) {
        write_back_finally(mirror);
    }
}

static void ring(struct alarm *alarm)
{
    (void)alarm;
    mirrors_write_back();
}

void mirror_dirty(struct mirror *mirror, const void *page)
{
    page_set_dirty(page, true);
    mirror->is_dirty = true;
    if (!alarm_is_set(&write_back_alarm)) {
        write_back_alarm.ring = ring;
        alarm_set(&write_back_alarm, clock_after(WRITE_BACK_DELAY));
    }
}

bool mirrors_evict(void)
{
    if (fetched_size < SMALLEST_EVICTION) {
        return false;
    }
    for (struct mirror *mirror = mirrors; mirror != NULL; mirror = mirror->next) {
        mirror_write_back(mirror);
        if (!mirror->is_dirty) {
            mirror_cut(mirror, 0);
        }
    }
    fetched_size = 0;
    return true;
}

enum fault mirror_fetch(struct mirror *mirror, uint64_t offset)
{
    if (offset >= mirror_size(mirror)) {
        mirror_check_size(mirror);
    }
    if (offset >= mirror_size(mirror)) {
        return FAULT_PAST_END;
    }
    if (content_page(&mirror->node->content, offset) != NULL) {
        return FAULT_NONE;
    }
    if (fetched_size > memory_limit() - memory_used()) {
        mirrors_evict();
    }
    return mirror_read_window(mirror, offset, &fetched_size);
}

static struct mirror *create(struct file *file, const struct stat *status)
{
    struct mirror *mirror = mirrors_prepare() ? runtime_allocate(sizeof *mirror) : NULL;
    struct node *node = mirror != NULL ? node_create(S_IFREG) : NULL;

    if (node == NULL) {
        runtime_free(mirror);
        return NULL;
    }
    node->status.st_dev = status->st_dev;
    node->status.st_ino = status->st_ino;
    node->content.mirror = mirror;
    *mirror = (struct mirror){.next = mirrors, .node = node, .reader = file_hold(file)};
    mirrors = mirror;
    return mirror;
}

/* A server of files may go on appending once O_APPEND is cleared, so another file is preferred. */
static struct file *open_writer(struct file *file, const struct stat *status)
{
    struct location location;
    struct file *writer;

    if ((file->flags & O_APPEND) != 0 && file_is_forwarded(file) && file->path != NULL &&
        resolve_text(CURRENT_FOLDER, file->path, 0, &location) == 0 &&
        location_is_outside(&location) && S_ISREG(location.status.st_mode) &&
        location.status.st_dev == status->st_dev && location.status.st_ino == status->st_ino &&
        file_open(&location, O_WRONLY, 0, &writer) == 0) {
        return writer;
    }
    return file_hold(file);
}

int mirror_attach(struct region *region, struct file *file)
{
    struct stat status;
    int error = file_status(file, &status);

    if (error != 0) {
        return error;
    }
    struct mirror *mirror = find(file, status.st_dev, status.st_ino);

    if (mirror == NULL && (mirror = create(file, &status)) == NULL) {
        return -ENOMEM;
    }
    if (mirror->writer == NULL && region_may_change_file(region)) {
        mirror->writer = open_writer(file, &status);

        /* A signal that ended the launcher at once would lose the changes. */
        signals_watch_outside(OUTSIDE_SIGNALS, 0);
    }
    mirror_set_size(mirror, status.st_size);
    region->file = mirror->node;
    mirror_renew(region);
    return 0;
}

void mirror_renew(const struct region *region)
{
    struct mirror *mirror = region->file->content.mirror;

    mirror_write_back(mirror);
    if (file_is_forwarded(mirror->reader)) {
        mirror_refresh(mirror, region->offset, region->offset + (region->end - region->start));
    }
}

void mirror_end(struct mirror *mirror)
{
    struct mirror **link = &mirrors;

    write_back_finally(mirror);
    while (*link != mirror) {
        link = &(*link)->next;
    }
    *link = mirror->next;
    file_drop(mirror->reader);
    if (mirror->writer != NULL) {
        file_drop(mirror->writer);
    }
    runtime_free(mirror);
    if (mirrors == NULL) {
        alarm_cancel(&write_back_alarm);
        fetched_size = 0;
    }
}

static int take_error(struct mirror *mirror)
{
    int error = mirror->error;

    mirror->error = 0;
    return error;
}

int mirror_commit(struct mirror *mirror)
{
    mirror_write_back(mirror);
    if (mirror->writer == NULL || mirror->error != 0) {
        return take_error(mirror);
    }
    if (node_is_stored(mirror->writer->node)) {
        return stored_commit(mirror->writer->node);
    }
    return (int)FORWARD(FORM_FDATASYNC, file_handle(mirror->writer));
}

bool file_is_mirrored(struct file *file)
{
    return mirror_of(file) != NULL;
}

void mirror_settle(struct file *file)
{
    mirror_write_back(mirror_of(file));
}

int mirror_flush(struct file *file)
{
    struct mirror *mirror = mirror_of(file);

    mirror_write_back(mirror);
    return mirror != NULL ? take_error(mirror) : 0;
}

void mirror_written(struct file *file, int64_t offset, uint64_t size)
{
    struct mirror *mirror = mirror_of(file);

    if (mirror == NULL) {
        return;
    }
    mirror_check_size(mirror);
    if (offset == CURRENT_OFFSET) {
        offset = FORWARD(FORM_LSEEK, file_handle(file), 0, SEEK_CUR) - (int64_t)size;
    }
    /* A pwrite that appends has not replaced the stores at its offset. */
    if ((file->flags & O_APPEND) != 0 && file_is_forwarded(file)) {
        mirror_write_back(mirror);
    }
    if (offset >= 0) {
        mirror_refresh(mirror, (uint64_t)offset, (uint64_t)offset + size);
    }
}

void mirrors_check_sizes(void)
{
    for (struct mirror *mirror = mirrors; mirror != NULL; mirror = mirror->next) {
        mirror_check_size(mirror);
    }
}
