/*
 * A file that holds the next number each time it is opened for reading, whichever process opens it.
 * Writing a number to it makes that one the next.
 *
 *     cc -shared -fPIC -I ../../include counter.c -o counter.so
 *     amphibox run --policy policy.toml -- /bin/busybox cat /run/counter /run/counter
 */
#include <amphibox/handler.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ticket {
    char text[sizeof "18446744073709551615\n"];
    size_t offset;
};

static unsigned long next = 1;

static int open_ticket(const char *name, int flags, void **state)
{
    struct ticket *ticket = calloc(1, sizeof *ticket);

    (void)name;
    if (ticket == NULL) {
        return -ENOMEM;
    }
    if ((flags & O_ACCMODE) != O_WRONLY) {
        snprintf(ticket->text, sizeof ticket->text, "%lu\n", next++);
    }
    *state = ticket;
    return 0;
}

static ssize_t read_ticket(void *state, void *buffer, size_t size)
{
    struct ticket *ticket = state;
    size_t count = strnlen(ticket->text + ticket->offset, size);

    memcpy(buffer, ticket->text + ticket->offset, count);
    ticket->offset += count;
    return (ssize_t)count;
}

static ssize_t write_next(void *state, const void *buffer, size_t size)
{
    char text[sizeof "1000000000\n"] = "";

    (void)state;
    if (size >= sizeof text) {
        return -ERANGE;
    }
    memcpy(text, buffer, size);

    size_t digits = strspn(text, "0123456789");

    if (digits == 0 || digits + (text[digits] == '\n') != size) {
        return -EINVAL;
    }
    next = strtoul(text, NULL, 10);
    return (ssize_t)size;
}

static off_t seek_ticket(void *state, off_t offset, int whence)
{
    struct ticket *ticket = state;
    off_t length = (off_t)strlen(ticket->text);
    off_t base = whence == SEEK_CUR ? (off_t)ticket->offset : whence == SEEK_END ? length : 0;

    if (whence > SEEK_END || offset < -base || offset > length - base) {
        return -EINVAL;
    }
    ticket->offset = (size_t)(base + offset);
    return base + offset;
}

const struct amphibox_handler_table amphibox_handler = {
    .open = open_ticket,
    .read = read_ticket,
    .write = write_next,
    .close = free,
    .seek = seek_ticket,
};
