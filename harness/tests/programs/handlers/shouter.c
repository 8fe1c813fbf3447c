/*
 * A handler whose behaviour goes by the name that is opened. Most names get a queue of their own,
 * which gives back in capitals what was written to it. /shout/shared is one queue for all.
 */
#include <amphibox/handler.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define QUEUE_SIZE 1000
#define RING_MASK 3

struct queue {
    char name[QUEUE_SIZE];
    char bytes[QUEUE_SIZE];
    size_t size;
    bool ends; /* when it is empty */
};

static struct queue shared;

static bool is_named(const struct queue *queue, const char *ending)
{
    size_t length = strlen(queue->name);

    return length >= strlen(ending) && strcmp(queue->name + length - strlen(ending), ending) == 0;
}

static void describe(struct queue *queue, int flags)
{
    unsigned short selector;
    int own = open("/shout/facts", O_RDONLY) < 0 ? errno : 0;

    __asm__("mov %%cs, %0" : "=r"(selector));
    queue->size = (size_t)snprintf(queue->bytes, QUEUE_SIZE, "ring %d, flags %o, own %d, %s\n",
                                   selector & RING_MASK, flags, own, getenv("SETTING"));
    queue->ends = true;
}

static int open_queue(const char *name, int flags, void **state)
{
    if (strstr(name, "refuse") != NULL || strcmp(name, "tcp:127.0.0.1:9") == 0) {
        return -ECONNREFUSED;
    }
    struct queue *queue = strcmp(name, "/shout/shared") == 0 ? &shared : calloc(1, sizeof *queue);

    if (queue == NULL) {
        return -ENOMEM;
    }
    snprintf(queue->name, sizeof queue->name, "%s", name);
    if (is_named(queue, "/facts")) {
        describe(queue, flags);
    } else if (name[0] != '/' && !is_named(queue, "stdout")) {
        queue->size = (size_t)snprintf(queue->bytes, QUEUE_SIZE, "%s\n", name);
        queue->ends = is_named(queue, "stdin");
    }
    *state = queue;
    return 0;
}

static ssize_t read_queue(void *state, void *buffer, size_t size)
{
    struct queue *queue = state;

    if (is_named(queue, "/crash")) {
        __asm__ volatile("hlt");
    } else if (is_named(queue, "/exit")) {
        exit(EXIT_SUCCESS);
    } else if (is_named(queue, "/lie")) {
        return (ssize_t)size + 1;
    } else if (is_named(queue, "/slow") || is_named(queue, "/stuck")) {
        close(creat("/tmp/reading", S_IRUSR));
        while (access("/tmp/go-on", F_OK) != 0) {
            usleep(20000);
        }
    }
    if (queue->size == 0) {
        return queue->ends ? 0 : -EAGAIN;
    }
    size = size < queue->size ? size : queue->size;
    memcpy(buffer, queue->bytes, size);
    queue->size -= size;
    memmove(queue->bytes, queue->bytes + size, queue->size);
    return (ssize_t)size;
}

static ssize_t write_queue(void *state, const void *buffer, size_t size)
{
    struct queue *queue = state;
    size_t count = 0;

    while (count < size && queue->size < QUEUE_SIZE) {
        queue->bytes[queue->size++] = (char)toupper(((const unsigned char *)buffer)[count++]);
    }
    return count > 0 ? (ssize_t)count : -EAGAIN;
}

static void close_queue(void *state)
{
    struct queue *queue = state;

    if (is_named(queue, "stdout")) {
        fprintf(stderr, "closed with %.*s", (int)queue->size, queue->bytes);
    }
    if (queue != &shared) {
        free(queue);
    }
}

const struct amphibox_handler_table amphibox_handler = {
    .open = open_queue,
    .read = read_queue,
    .write = write_queue,
    .close = close_queue,
};
