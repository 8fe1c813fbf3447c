#include "whole_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"

int create_file(const char *name)
{
    const int file = open(name, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);

    require(file >= 0, "creating a file");
    return file;
}

int open_to_read(const char *name)
{
    const int file = open(name, O_RDONLY);

    require(file >= 0, "opening a file");
    return file;
}

void write_file(const char *name, const void *bytes, size_t size)
{
    const int file = create_file(name);

    require(write(file, bytes, size) == (ssize_t)size && close(file) == 0, "writing a file");
}

size_t read_file(const char *name, void *bytes, size_t room)
{
    const int file = open_to_read(name);
    const ssize_t size = read(file, bytes, room);

    require(size >= 0 && close(file) == 0, "reading a file");
    return (size_t)size;
}
