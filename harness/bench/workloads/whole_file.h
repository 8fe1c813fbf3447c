/* Files that are read or written by one call. */
#ifndef BENCH_WORKLOADS_WHOLE_FILE_H
#define BENCH_WORKLOADS_WHOLE_FILE_H

#include <stddef.h>

/* These give a descriptor. */
int create_file(const char *name);
int open_to_read(const char *name);

void write_file(const char *name, const void *bytes, size_t size);

/* Gives the size of the file, or `room` if that is less. */
size_t read_file(const char *name, void *bytes, size_t room);

#endif
