/* What only the files of this folder share. */
#ifndef AMPHIBOX_FILES_INTERNAL_H
#define AMPHIBOX_FILES_INTERNAL_H

#include <features.h> /* which the next needs, and does not include when freestanding */
#include <sys/inotify.h>

#include "sandbox/files.h"
#include "sandbox/forward.h"

#define CHANGEABLE_FLAGS (O_APPEND | O_NONBLOCK)

/* The C library defines O_LARGEFILE as 0. */
#define KERNEL_LARGE_FILE 0100000

#define READABLE (S_IRUSR | S_IRGRP | S_IROTH)
#define RUNNABLE (READABLE | S_IXUSR | S_IXGRP | S_IXOTH)

/* Linux's own limit on one call. */
#define LONGEST_TRANSFER 0x7ffff000

/* descriptors.c */

/* The descriptor is open. */
void descriptor_mark(uint64_t descriptor, bool close_on_execute);

/* To the lowest free descriptor from `lowest` on. */
int descriptor_duplicate(struct file *file, uint32_t lowest, bool close_on_execute);

/* folder.c */

/* Without what the creation mask takes away. */
mode_t masked_mode(mode_t mode);

/* Puts an allocated copy of `start` and `rest` in the place of `*path`, which may be null. */
int path_replace(char **path, const char *start, const char *rest);
void path_follow_rename(char **path, const char *from, const char *to);

/* files.c */

/* Whether RLIMIT_FSIZE lets a file be so long. If not, the thread gets SIGXFSZ. */
bool size_is_allowed(uint64_t size);

/* inside_file.c */

int64_t inside_read(struct file *file, void *buffer, size_t size, int64_t offset);
int64_t inside_seek(struct file *file, int64_t offset, int whence);
int64_t inside_control(struct file *file, uint32_t command, uint64_t argument);

/* The records of one getdents64. The file's offset is the position of the next name. */
struct listing {
    struct file *file;
    char *buffer;
    size_t size, used;
    bool is_full;
};

/* The first lists "." and "..", at positions 0 and 1. Each is false once the buffer is full. */
bool listing_start(struct listing *listing, struct file *file, void *buffer, size_t size);
bool listing_add(struct listing *listing, int64_t position, const char *name, ino_t inode,
                 unsigned char type);
int64_t listing_result(const struct listing *listing);

/* inotify.c: `event` is one of inotify's. */

/* For the watchers of the folder, as a name inside is made, moved or removed. */
void notice_name(const struct location *location, mode_t mode, uint32_t event);

/* For the node's watchers, and its folder's if `path` leads to it. Either may be null. */
void notice_node(const struct node *node, const char *path, uint32_t event);

/* links.c */

/* Whether it is a usual path of a standard stream, and that now leads to Linux. */
bool target_is_forwarded_stream(const char *target);

/* Of a name that has just been looked for, found or not; and of the place where a walk ends. */
bool location_is_secret(const struct location *location);
bool location_holds_secrets(const struct location *location);

/* look.c */

/* Finds what is at the location's path, following nothing. `holder` is its folder, or null. */
int location_look(struct location *location, struct node *holder);

/* outside_file.c */

/* As file_open_forwarded, for a standard stream or what was opened by its path. */
void file_open_outside(struct file *file);

/* readiness.c */

#define UNASKED_EVENTS (POLLERR | POLLHUP)
#define POLL_EVENTS (READ_EVENTS | WRITE_EVENTS | POLLPRI | POLLRDBAND | POLLWRBAND | POLLRDHUP)

/* Any other file is always ready. */
bool file_has_readiness(const struct file *file);
bool file_is_polled_outside(const struct file *file);

/* It is notified when its file may have changed. It does not hold the file. */
struct observer {
    struct watcher watcher;
    struct outside_watch watch;
    struct file *file;
};

void observer_start(struct observer *observer, struct file *file,
                    void (*notify)(struct watcher *watcher));
void observer_stop(struct observer *observer);

/* True if the question is for Linux, which answers once: at outside_check, or during a sleep. */
bool observer_ask(struct observer *observer, unsigned events);

/* Those that hold now, or Linux's answer if it has come. */
unsigned observer_events(const struct observer *observer, unsigned events);

/* An observer that holds its file and wakes the current thread. */
struct waiter {
    struct observer observer;
    struct thread *thread;
    bool is_woken; /* since its owner last cleared this */
};

/* Asks as observer_ask does. True also for a socket, which keeps watches of its own. */
bool waiter_start(struct waiter *waiter, struct file *file, unsigned events);
void waiter_stop(struct waiter *waiter);

/* poll_calls.c */

/* From poll's milliseconds, which are negative for no limit. */
uint64_t deadline_in_milliseconds(int milliseconds);

/* From the program's timespec, which is null for no limit. */
int deadline_read(uint64_t *deadline, uint64_t address);

/* epoll.c */

extern const struct file_operations epoll_operations;
/* After a transfer that may have ended these events, so that an edge can report them again. */
void file_rearm(struct file *file, unsigned events);

/* Removes a file that is being closed from every epoll file. */
void interests_end(struct file *file);

/* pipe.c */

/* Opens a FIFO, or a pipe again. If `awaits_partner`, as for a FIFO, it may sleep. */
int pipe_open(struct file *file, struct node *node, bool awaits_partner);
bool file_is_pipe(const struct file *file);

/* F_GETPIPE_SZ and F_SETPIPE_SZ. */
int64_t pipe_capacity(const struct file *file);
int64_t pipe_resize(struct file *file, uint32_t size);

/* Waits until a write would not block, and gives how much it would take. */
int64_t pipe_await_room(struct file *file, bool may_wait);

/*
 * As a read, but the bytes stay in the pipe. If there are any, other readers wait until
 * pipe_consume says how many of them are gone.
 */
int64_t pipe_borrow(struct file *file, void *buffer, size_t size, bool may_wait);
void pipe_consume(struct file *file, size_t size);

/* files/outside_file.c: a write to a regular file of Linux's, made at once. */
int64_t outside_send(struct file *file, struct transfer *transfer);

/* files/write_behind.c: the same, which may be held back, and the end of such a file. */
int64_t write_behind_send(struct file *file, struct transfer *transfer);
void write_behind_release(const struct file *file);

#endif
