/*
 * The launcher builds a sandbox, confines itself, and then performs the calls that the sandbox
 * forwards. It trusts nothing that comes from the domain, the service runtime included.
 */
#ifndef AMPHIBOX_LAUNCHER_H
#define AMPHIBOX_LAUNCHER_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "common/manifest.h"
#include "common/program.h"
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
    char **trusted;     /* ends with null */
    char **loaded;      /* a component's libraries; ends with null */
    char **secure;      /* ends with null */
    char **explained;   /* ends with null */
    const char *save_trust;
    const char *load_trust;
    const char *save_manifest;
    const char *save_measurement;
    const char *records; /* a file with all of them, in place of those that the options imply */
    size_t free_arguments[FREE_ARGUMENT_LIMIT]; /* positions in `command` */
    size_t free_count;
    const char *nonce;    /* in hexadecimal; null unless evidence is wanted */
    const char *evidence; /* where that goes */
    const char *socket_folder;
    const char *learn;
    const char *stats;
    uint64_t frame_limit;
    struct timespec timeout; /* zero for none */
    unsigned vcpu_count;
    uint16_t gdb_port; /* zero for none */
    bool uses_kvm;
    bool is_component;
    bool open_streams;
    bool allow_jit;
    bool trace;
    bool count_calls;
    bool check_only; /* refuse what a run would refuse, but start nothing */
};

static inline bool options_debug(const struct options *options)
{
    return options->trace || options->gdb_port != 0;
}

/* Also adds the grants and the endpoints. */
void options_parse(int count, char **words, struct options *options);

/* Once the routes are known: refuses what the back end cannot protect. */
void options_check_backend(const struct options *options);

bool options_argument_is_free(const struct options *options, size_t position);

/* Zero unless it is one from 1 to 65535. */
uint16_t port_number(const char *digits);

/*
 * turn.c. Each vCPU has a thread, and they take turns: the handles, the policy, the slots, the
 * debugger and all that the launcher says belong to the thread whose turn it is.
 */

pid_t own_thread(void);

/* Does nothing if it is this thread's turn already. */
void turn_take(void);
void turn_end(void);

/* For a handler that ends the launcher. If another thread has the turn, that gets the signal. */
bool turn_seize(int signal);

/* Sends the signal to the thread that has the turn, unless that is this one or none. */
void turn_interrupt(int signal);

/* report.c */

#define NO_TPM "the hypervisor has no TPM (an emulated machine gets one with --tpm)"

#define NO_FREE_FRAME "Linux has no free 2 MiB block of memory to give it"

/* Reports go to a copy of this descriptor, which the program may close. */
void report_start(int descriptor);

/* One line on standard error, with control characters escaped: the text may be the sandbox's. */
__attribute__((format(printf, 1, 2))) void report(const char *format, ...);
__attribute__((format(printf, 2, 3))) _Noreturn void fail(int status, const char *format, ...);

/* False after an error. */
bool write_whole(int descriptor, const void *bytes, size_t size);

/* Fails in the name of the flag if it cannot. */
void save_file(const char *flag, const char *path, const char *bytes, size_t size);

/* For text that is escaped already. */
void report_bytes(const char *bytes, size_t size);

/* Every way in which the launcher ends. A signal handler may call it, once it has the turn. */
_Noreturn void leave(int status);

#define ADVICE_SIZE (3 * (size_t)PATH_MAX)

/* Says what was denied and which flag would allow it. False if the sandbox made no sense. */
bool denial_advise(uint64_t denial, const char *path, char *advice);

/* Fails if there is no memory. */
char *duplicate(const char *text);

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

/* The text of the next record of a kind after `previous`, or of the first after null. */
const char *image_next_record(enum record_kind kind, const char *previous);

/* Looks a program up in the sandbox's PATH, on this machine. `found` holds PATH_MAX. */
bool path_search(const struct options *options, const char *name, char *found);

struct image image_build(const struct options *options);

/* In place of that, for --explain. The program may be missing. */
void image_explain(const struct options *options);

/* domain.c: both say the same of an image, one to the driver and one to a hash. */

/* Returns the open device. */
int domain_create(struct image image, const struct options *options);
void domain_save_measurement(struct image image, const struct options *options);

/* device.c: each fails if it cannot. */

int device_open(const struct options *options);

/* Makes a request of the driver's interface, again if a signal interrupts it. */
void device_control(int device, unsigned long request, void *argument, const char *purpose);

char *device_buffer(unsigned vcpu);

/* On the thread that will run the vCPU. */
void device_attach(unsigned vcpu);
void device_allow_calls(void);

/* attest.c: what the sandbox is told outside its measurement, and its evidence. */

void attest_start(const struct options *options);
int64_t attest_read_start(uint64_t index, void *buffer, size_t capacity);
int attest_accept_evidence(const void *evidence, size_t size);

/* canonical.c */

enum links {
    LINKS_FOLLOWED,
    LINKS_TRUSTED,    /* followed, and then the same in the sandbox whatever Linux says */
    LINKS_MEASURED,   /* only those that the manifest has are followed */
    LINKS_UNRECORDED, /* followed, and kept out of the manifest */
    LINKS_IGNORED
};

/*
 * Spells `path` canonically in `canonical`, which holds PATH_MAX, and records in the manifest the
 * links that it follows. Returns 0 or an error number.
 */
int canonicalize(const char *path, enum links links, char *canonical);

struct path_visitor {
    void (*visit)(const void *subject, const char *canonical);
    const void *subject;
};

/* Records nothing, but shows the visitor each folder, link and file that it passes. */
int canonicalize_visiting(const char *path, struct path_visitor visitor, char *canonical);

/* grants.c */

struct grant {
    char *path;
    uint64_t right; /* RIGHT_READ or RIGHT_CHANGE */
    int object;     /* kept open: on 9p and FUSE a Landlock rule lasts only as long as its inode */
    int parent;     /* -1 when the grant is a folder */
    char own_id[sizeof "4294967295"]; /* the launcher's, if this is the root of a procfs */
};

extern struct grant grants[GRANT_LIMIT];
extern size_t grant_count;

/* Returns a descriptor or a negated error. */
int open_without_links(int base, const char *path, uint64_t flags);

void grant_add(const char *path, uint64_t right);

/* For --explain: a read-write grant of a canonical path that need not exist. */
void grant_imagine(const char *path);

/* The grant that serves a canonical path, or null. */
const struct grant *grant_for(const char *path);

/* Whether one grant, route or place of the sandbox's own covers both, or none covers either. */
bool share_a_rule(const char *path, const char *other);

bool holds_a_grant(const char *path);

/*
 * Opens the folder that holds `path`, following no link, and points `name` at what to ask it for.
 * Returns a descriptor or a negated error. Pass it to grant_close_parent afterwards.
 * A mount on the way narrows `rights`: to none for a procfs, and to reading for sysfs and its kin.
 */
int grant_open_parent(const struct grant *grant, const char *path, const char **name,
                      uint64_t *rights);
void grant_close_parent(const struct grant *grant, int parent);

/* Narrows `rights` likewise for a mount on the name itself. Returns 0 or a negated error. */
int grant_judge_entry(int parent, const char *name, uint64_t *rights);

/* trust.c */

/* Adds the records of all that is trusted, and for a dynamic `program` or a script its own. */
void trust_measure(const struct options *options, const char *program);

/* Trusts a file or folder and the links on the way. False if it was trusted already. */
bool trust_path(const char *path, char *canonical);
void trust_link(const char *path, const char *target);

/* libraries.c */

void libraries_add_program(const struct options *options, const char *program);
void libraries_add_needed(const struct options *options, const char *path);

/* Trusts what glibc's dlopen needs to load it. False unless it is a shared object. */
bool libraries_add_loaded(const struct options *options, const char *library);

/* The same for one that the dynamic program will load, by a path or by a name that is searched. */
void libraries_add_named(const char *name);

/* handlers.c */

void handlers_trust(const struct options *options);
void handlers_check(void);
_Noreturn void handlers_report_ending(uint64_t ending, unsigned code);

/* scripts.c: does nothing unless `program` is a script. */

void scripts_add_program(const struct options *options, const char *program);

/* dynamic.c: each `text` holds PATH_MAX. */

#define DYNAMIC_ENTRY_LIMIT 1024

struct elf_file {
    int descriptor;
    Elf64_Ehdr header;
    Elf64_Phdr segments[SEGMENT_COUNT_LIMIT];
    Elf64_Dyn entries[DYNAMIC_ENTRY_LIMIT];
    size_t entry_count;
};

/* False unless it is an ELF file for x86-64. The caller closes the descriptor. */
bool elf_open(struct elf_file *file, const char *path);
bool elf_interpreter(const struct elf_file *file, char *text);

/* The first dynamic entry with this tag from `first` on, or else the number of entries. */
size_t elf_find(const struct elf_file *file, int64_t tag, size_t first);
bool elf_text(const struct elf_file *file, size_t entry, char *text);

/* supply.c */

/* Where the trusted files are read from. The sandbox can ask for them only by number. */
extern struct grant supplies[GRANT_LIMIT];
extern size_t supply_count;

/* The Nth trusted file is `copies_folder`/N if there is one, and else at its own path. */
void supply_start(const char *copies_folder);
int64_t supply_read(uint64_t number, void *buffer, size_t size, int64_t offset);

/* The path of the file that was last asked for. */
const char *supply_latest(void);

/* secure.c */

/* After every other grant. */
void secure_add(const struct options *options);
bool secure_is_used(void);
void secure_make_durable(void);

/* For a route: returns the folder's canonical path. The second tells if --secure names it too. */
char *secure_add_folder(const char *typed);
bool secure_is_named(const char *folder);

/* Adds the records of a secure folder, after those of trust. False if the grant is not one. */
bool secure_describe(const struct grant *grant);

void secure_explain_silence(int status);
_Noreturn void secure_report_ending(uint64_t ending, unsigned code);

/* confine.c */

void confine(void);

/* signals.c */

void signals_start(struct timespec timeout);
void signals_watch(uint64_t watched, uint64_t wanted);
uint64_t signals_collect(void);
bool signals_timed_out(void);
void signals_suspend(void);

/* Whether the signal came from Linux. If so, signals_exit ends the launcher by it as well. */
bool signals_share_fate(int number);
_Noreturn void signals_exit(int status);

/* stats.c: without --stats nothing is written. */

struct amphibox_totals;

void stats_start(const struct options *chosen);
void stats_follow(unsigned vcpu, const struct amphibox_totals *running_totals);
void stats_count_request(uint32_t number);

/* The `report_counts` service. */
int stats_accept_counts(const void *counts, size_t size);

/* False if the file could not be written. A signal handler may call it. */
bool stats_finish(int status);

/* debug/conversation.c */

void debug_start(const struct options *chosen);

/* The `debug` service. Returns the size of the order that it leaves in `reply`. */
int64_t debug_serve(const void *message, size_t size, void *reply, size_t capacity);

/* debug/learn.c */

bool learn_is_on(void);

/* debug/trace.c */

/* Ends the trace's last line, if it shows a call that has not returned. */
void trace_break(void);

/* handles.c */

/* Call it before anything is opened, while a closed stream can be told from an open one. */
void handles_adopt_streams(void);

/* transport.c */

void transport_start(int opened_device, unsigned count);
_Noreturn void transport_run(void);

#endif
