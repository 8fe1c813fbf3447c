/* Shared by the files of terminals/. */
#ifndef AMPHIBOX_TERMINALS_INTERNAL_H
#define AMPHIBOX_TERMINALS_INTERNAL_H

#include <sys/ioctl.h>

#include "sandbox/tasks.h"
#include "sandbox/terminals.h"
#include "sandbox/terminals/discipline.h"

/* Each is 0 if the terminal controls no session. */
struct terminal {
    int session;
    int foreground;
};

/* It lasts while either end is open, and has its name while the master is. */
struct pseudo_terminal {
    struct terminal terminal;
    struct wait_queue changes;
    struct winsize window;
    struct node *node;
    unsigned number;
    unsigned open_slaves;
    bool is_locked;
    bool is_hung_up;   /* the master has been closed */
    bool is_abandoned; /* the slave has been open, and no longer is */
    struct discipline discipline;
};

/* outside.c. Its foreground is 0 until it is set, and till then follows the first process. */

extern struct terminal outside_terminal;

/* jobs.c */

bool terminal_controls(const struct terminal *terminal, const struct process *process);
int terminal_foreground(const struct terminal *terminal);
void terminal_signal(const struct terminal *terminal, int number);
bool terminal_has_in_background(const struct terminal *terminal);

/* `number` is SIGTTIN before a read, and SIGTTOU before a change. Gives 0, -EINTR or -EIO. */
int terminal_admit(const struct terminal *terminal, int number);

/* Makes it the current process's controlling terminal, or gives -EPERM. */
int terminal_acquire(struct terminal *terminal, bool steals);

bool is_job_command(uint32_t command);
int terminal_job_command(struct terminal *terminal, bool is_master, uint32_t command,
                         uint64_t argument);

/* Whether a process in the background is stopped for this ioctl. */
bool command_needs_foreground(uint32_t command);

/* devices.c */

struct pseudo_terminal *pseudo_terminal_of(const struct process *process);

/* It has its name in /dev/pts, and neither end is open. */
int pseudo_terminal_create(struct pseudo_terminal **created);

/* Opens the slave. */
int pseudo_terminal_attach(struct file *file, struct node *node, struct pseudo_terminal *pair);

/* Gives a descriptor. */
int pseudo_terminal_open_peer(struct pseudo_terminal *pair, int flags);

void pseudo_terminal_release_master(struct file *file);
void pseudo_terminal_release_slave(struct file *file);

/* transfers.c */

extern const struct file_operations master_operations;
extern const struct file_operations slave_operations;

/* Returns how many keys it had room for. It wakes nobody. */
size_t pseudo_terminal_type(struct pseudo_terminal *pair, const uint8_t *keys, size_t size);

/* control.c */

int64_t pseudo_terminal_control(struct file *file, uint32_t command, uint64_t argument);

#endif
