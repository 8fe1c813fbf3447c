/* A queue of bytes, which also serves as a growing array. All zero is an empty one. */
#ifndef AGENT_BUFFER_H
#define AGENT_BUFFER_H

#include <stddef.h>

struct buffer {
    char *storage;
    size_t capacity;
    size_t start;
    size_t length;
};

static inline void *buffer_front(const struct buffer *buffer)
{
    return buffer->storage + buffer->start;
}

/* Ends the agent if memory runs out. */
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_consume(struct buffer *buffer, size_t length);
void buffer_release(struct buffer *buffer);

#endif
