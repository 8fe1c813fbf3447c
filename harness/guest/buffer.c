#include "buffer.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length == 0)
        return;
    if (buffer->start + buffer->length + length > buffer->capacity) {
        size_t capacity = 2 * (buffer->length + length);

        if (buffer->start > 0)
            memmove(buffer->storage, buffer_front(buffer), buffer->length);
        buffer->start = 0;
        if (capacity > buffer->capacity) {
            buffer->storage = reallocarray(buffer->storage, capacity, 1);
            if (buffer->storage == NULL)
                err(EXIT_FAILURE, "cannot grow a buffer");
            buffer->capacity = capacity;
        }
    }
    memcpy(buffer->storage + buffer->start + buffer->length, bytes, length);
    buffer->length += length;
}

void buffer_consume(struct buffer *buffer, size_t length)
{
    buffer->length -= length;
    buffer->start = buffer->length == 0 ? 0 : buffer->start + length;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->storage);
    *buffer = (struct buffer){0};
}
