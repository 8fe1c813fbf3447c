/* Opening and closing /dev/ptmx, /dev/pts/N and /dev/tty. */
#include <errno.h>
#include <string.h>

#include "sandbox/memory.h"
#include "sandbox/terminals/internal.h"

#define SLAVE_FOLDER "/dev/pts"
#define SLAVE_PATH_SIZE (sizeof SLAVE_FOLDER + DECIMAL_SIZE)
#define SLAVE_MODE (S_IFCHR | S_IRUSR | S_IWUSR | S_IWGRP)
#define FOLDER_MODE (S_IFDIR | (ACCESSPERMS & ~(S_IWGRP | S_IWOTH)))

#define CONTROLLING_DEVICE DEVICE(5, 0)
#define MASTER_DEVICE DEVICE(5, 2)
#define FIRST_SLAVE_DEVICE DEVICE(136, 0)

static struct pseudo_terminal *pairs[PSEUDO_TERMINAL_LIMIT];
static struct node *slave_folder;

struct pseudo_terminal *pseudo_terminal_of(const struct process *process)
{
    for (size_t number = 0; number < PSEUDO_TERMINAL_LIMIT; number++) {
        if (pairs[number] != NULL && terminal_controls(&pairs[number]->terminal, process)) {
            return pairs[number];
        }
    }
    return NULL;
}

/* Returns the path's last name. */
static const char *write_slave_path(char *path, unsigned number)
{
    memcpy(path, SLAVE_FOLDER "/", sizeof SLAVE_FOLDER);
    format_decimal(path + sizeof SLAVE_FOLDER, number);
    return path + sizeof SLAVE_FOLDER;
}

static void attach(struct file *file, struct node *node, struct pseudo_terminal *pair,
                   const struct file_operations *operations)
{
    file->object = pair;
    file->changes = &pair->changes;
    file_open_inside(file, node, operations);
}

int pseudo_terminal_attach(struct file *file, struct node *node, struct pseudo_terminal *pair)
{
    if (pair == NULL || pair->is_hung_up) {
        return -ENXIO;
    }
    if (pair->is_locked) {
        return -EIO;
    }
    pair->open_slaves++;
    pair->is_abandoned = false;
    attach(file, node, pair, &slave_operations);
    return 0;
}

static int open_slave(struct file *file, struct node *node)
{
    return pseudo_terminal_attach(file, node, node->object);
}

/* Where Linux's terminal is in control, the path has led to a standard stream instead. */
static int open_controlling(struct file *file, struct node *node)
{
    return pseudo_terminal_attach(file, node, pseudo_terminal_of(current_process()));
}

static int name_slave(struct pseudo_terminal *pair)
{
    char path[SLAVE_PATH_SIZE];
    const char *name = write_slave_path(path, pair->number);
    struct node *node = node_create(SLAVE_MODE);

    if (node == NULL) {
        return -ENOMEM;
    }
    if (node_find(slave_folder, name, strlen(name)) != NULL ||
        node_link(slave_folder, name, strlen(name), node) != 0) {
        node_collect(node);
        return -ENOSPC;
    }
    node->fixed = true;
    node->status.st_rdev = FIRST_SLAVE_DEVICE + pair->number;
    node->object = pair;
    node->open = open_slave;
    pair->node = node;
    return 0;
}

int pseudo_terminal_create(struct pseudo_terminal **created)
{
    unsigned number = 0;

    while (pairs[number] != NULL) {
        if (++number == PSEUDO_TERMINAL_LIMIT) {
            return -ENOSPC;
        }
    }
    struct pseudo_terminal *pair = runtime_allocate(sizeof *pair);

    if (pair == NULL) {
        return -ENOMEM;
    }
    pair->number = number;

    int error = name_slave(pair);

    if (error != 0) {
        runtime_free(pair);
        return error;
    }
    discipline_start(&pair->discipline);
    pairs[number] = pair;
    *created = pair;
    return 0;
}

static int open_master(struct file *file, struct node *node)
{
    struct pseudo_terminal *pair;
    int error = pseudo_terminal_create(&pair);

    if (error == 0) {
        pair->is_locked = true;
        attach(file, node, pair, &master_operations);
    }
    return error;
}

int pseudo_terminal_open_peer(struct pseudo_terminal *pair, int flags)
{
    char path[SLAVE_PATH_SIZE];

    write_slave_path(path, pair->number);

    struct file *file = file_create(flags & (O_ACCMODE | O_NONBLOCK), S_IFCHR, path);
    int error = file == NULL ? -ENFILE : pseudo_terminal_attach(file, pair->node, pair);

    if (error != 0) {
        if (file != NULL) {
            file_drop(file);
        }
        return error;
    }
    if ((flags & O_NOCTTY) == 0) {
        terminal_adopt(file);
    }
    return descriptor_add(file, (flags & O_CLOEXEC) != 0);
}

void terminal_adopt(struct file *file)
{
    if (file->operations == &slave_operations && file_reads(file)) {
        terminal_acquire(&((struct pseudo_terminal *)file->object)->terminal, false);
    }
}

static void announce_closing(struct pseudo_terminal *pair)
{
    wake_all(&pair->changes);
    if (pair->is_hung_up && pair->open_slaves == 0) {
        pairs[pair->number] = NULL;
        runtime_free(pair);
    }
}

/* Only the session's leader is told. The foreground is when the leader ends. */
void pseudo_terminal_release_master(struct file *file)
{
    struct pseudo_terminal *pair = file->object;
    struct process *leader = process_find(pair->terminal.session);
    char path[SLAVE_PATH_SIZE];

    if (leader != NULL) {
        siginfo_t information = signal_blank(SIGHUP, SI_KERNEL);

        signal_send_process(leader, &information);
        information.si_signo = SIGCONT;
        signal_send_process(leader, &information);
    }
    pair->is_hung_up = true;
    pair->node->object = NULL;
    node_unlink(slave_folder, write_slave_path(path, pair->number));
    announce_closing(pair);
}

void pseudo_terminal_release_slave(struct file *file)
{
    struct pseudo_terminal *pair = file->object;

    pair->is_abandoned = --pair->open_slaves == 0;
    announce_closing(pair);
}

void terminals_start(void)
{
    struct node *controlling = view_provide("/dev/tty", S_IFCHR | DEFFILEMODE);
    struct node *master = view_provide("/dev/ptmx", S_IFCHR | DEFFILEMODE);

    controlling->role = ROLE_TERMINAL;
    controlling->status.st_rdev = CONTROLLING_DEVICE;
    controlling->open = open_controlling;
    master->status.st_rdev = MASTER_DEVICE;
    master->open = open_master;
    slave_folder = view_provide(SLAVE_FOLDER, FOLDER_MODE);
    outside_terminal.session = first_process->session;
    console_start();
}
