/* System calls that do next to nothing. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "all.h"

#define WARM_UP 16

static long parent;
static int file;

static void learn_parent(void)
{
    parent = getppid();
}

static void ask_for_parent(unsigned count)
{
    for (unsigned call = 0; call < count; call++) {
        require(syscall(SYS_getppid) == parent, "getppid");
    }
}

static void open_file(void)
{
    file = open("unlocked", O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
    require(file >= 0, "creating a file");
}

/* Locks are Linux's, so no buffer in a sandbox answers this, as one could lseek or fcntl. */
static void unlock(unsigned count)
{
    for (unsigned call = 0; call < count; call++) {
        require(flock(file, LOCK_UN) == 0, "flock");
    }
}

const struct workload inside_call = {
    .name = "inside-call",
    .warm_up = WARM_UP,
    .prepare = learn_parent,
    .perform = ask_for_parent,
};

const struct workload forwarded_call = {
    .name = "forwarded-call",
    .warm_up = WARM_UP,
    .prepare = open_file,
    .perform = unlock,
};
