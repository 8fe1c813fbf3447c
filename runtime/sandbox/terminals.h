/* Pseudo-terminals, and job control on them and on a standard stream that is Linux's terminal. */
#ifndef AMPHIBOX_TERMINALS_H
#define AMPHIBOX_TERMINALS_H

#include "sandbox/files.h"

#define PSEUDO_TERMINAL_LIMIT 256

/* terminals/devices.c */

/* Adds /dev/tty, /dev/ptmx and /dev/pts to the view. */
void terminals_start(void);

/* After an open without O_NOCTTY, which may give a session's leader its controlling terminal. */
void terminal_adopt(struct file *file);

/* terminals/console.c: neither does anything unless a route leads to the trusted console. */

void console_start(void);

/* Shows the last output. */
void console_end(void);

/* terminals/jobs.c */

void terminal_end_process(struct process *process);

/* terminals/outside.c: each takes any file, be it that terminal or not. */

bool terminal_is_outside(const struct file *file);

/* The first standard stream that is open and is the current process's controlling terminal. */
struct file *terminal_file_in_control(void);

/* The group that gets the signals of Linux's terminal. */
int terminal_outside_foreground(void);

/* Before a read or write. In the background these may signal the group and give -EINTR, or -EIO. */
int terminal_admit_read(const struct file *file);
int terminal_admit_write(const struct file *file);

/* ioctl, with its arguments as the program gave them. */
int64_t terminal_control_outside(const struct file *file, const uint64_t *argument);

#endif
