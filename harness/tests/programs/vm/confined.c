/* confined ATTEMPT [free]: what a guest might try once it had taken its monitor over. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "vm/host.h"

static bool attempt(const char *name, int device)
{
    struct amphibox_create create = {.kind = AMPHIBOX_KIND_PROGRAM};

    if (strcmp(name, "open") == 0) {
        return open("/etc/passwd", O_RDONLY) >= 0;
    }
    if (strcmp(name, "socket") == 0) {
        return socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
    }
    if (strcmp(name, "fork") == 0) {
        return syscall(SYS_fork) >= 0;
    }
    if (strcmp(name, "code") == 0) {
        return mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
    }
    if (strcmp(name, "domain") == 0) {
        return ioctl(device, AMPHIBOX_IOCTL_CREATE, &create) == 0;
    }
    return write(STDOUT_FILENO, "", 0) == 0;
}

int main(int count, char **words)
{
    const int device = open(AMPHIBOX_DEVICE_PATH, O_RDWR);

    if (count < 2 || (count == 2 && !process_confine(false))) {
        return 2;
    }
    _exit(attempt(words[1], device) ? 0 : 1);
}
