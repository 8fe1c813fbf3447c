/*
 * The launcher builds a sandbox, confines itself, and then performs the calls that the sandbox
 * forwards. It trusts nothing that comes from the domain, the service runtime included.
 */
#ifndef AMPHIBOX_LAUNCHER_H
#define AMPHIBOX_LAUNCHER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "common/manifest.h"
#include "common/protocol.h"

enum exit_status {
    STATUS_TIMEOUT = 124,
    STATUS_OWN_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

/* options.c */

struct options {
    const char *runtime;
    const char *program_file;
    char **command;     /* ends with null */
    char **environment; /* ends with null */
    uint64_t frame_limit;
    struct timespec timeout; /* zero for none */
    bool check_only;         /* refuse what a run would refuse, but start nothing */
};

/* Also adds the grants. */
void options_parse(int count, char **words, struct options *options);

/* report.c */

/* Keeps a copy of standard error, which the program may close. */
void report_start(void);

/* One line on standard error, with control characters escaped: the text may be the sandbox's. */
__attribute__((format(printf, 1, 2))) void report(const char *format, ...);
__attribute__((format(printf, 2, 3))) _Noreturn void fail(int status, const char *format, ...);

_Noreturn void report_timeout(void);
void report_denial(uint64_t denial, const char *path);
_Noreturn void report_yield(uint64_t code, uint64_t detail, uint64_t error);

/* image.c */

struct image {
    char *bytes;
    size_t size;
    uint64_t pages;
};

void image_add_record(enum record_kind kind, const char *text);
struct image image_build(const struct options *options);

/* canonical.c */

enum links {
    LINKS_FOLLOWED,
    LINKS_IGNORED
};

/*
 * Spells `path` canonically in `canonical`, which holds PATH_MAX, and records in the manifest the
 * links that it follows. Returns 0 or an error number.
 */
int canonicalize(const char *path, enum links links, char *canonical);

/* grants.c */

struct grant {
    char *path;
    enum right right;
    int object; /* kept open: on 9p and FUSE a Landlock rule lasts only as long as its inode */
    int parent; /* -1 when the grant is a folder */
};

extern struct grant grants[GRANT_LIMIT];
extern size_t grant_count;

void grant_add(const char *path, enum right right);

/* The grant that serves a canonical path, or null. */
const struct grant *grant_for(const char *path);

bool holds_a_grant(const char *path);

/*
 * Opens the folder that holds `path`, following no link, and points `name` at what to ask it for.
 * Returns a descriptor or a negated error. Pass it to grant_close_parent afterwards.
 */
int grant_open_parent(const struct grant *grant, const char *path, const char **name);
void grant_close_parent(const struct grant *grant, int parent);

/* confine.c */

void confine(void);

/* signals.c */

void signals_start(struct timespec timeout);
void signals_watch(uint64_t caught, uint64_t ignored);
uint64_t signals_collect(void);

/* serve.c */

/* Call it before anything is opened, while a closed stream can be told from an open one. */
void serve_adopt_streams(void);

/* Performs the request in the call buffer, leaves the reply there and returns its size. */
size_t serve(void *buffer, uint64_t length, uint64_t capacity);

#endif
