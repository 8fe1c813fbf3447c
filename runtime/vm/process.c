/* The monitor's process. Once confined it can open nothing, so it has only what it had opened. */
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/kvm.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux-side/filter.h"
#include "vm/host.h"

#define NOBODY 65534
#define NANOSECONDS_PER_SECOND 1000000000

static const uint32_t own_calls[] = {
    SYS_read,       SYS_write,         SYS_ppoll,       SYS_pread64,      SYS_pwrite64,
    SYS_close,      SYS_fdatasync,     SYS_brk,         SYS_munmap,       SYS_mremap,
    SYS_exit_group, SYS_clock_gettime, SYS_sigaltstack, SYS_rt_sigreturn, SYS_restart_syscall,
};

void process_start(void)
{
    closefrom(STDERR_FILENO + 1);
}

static bool drop_privileges(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};

    if (geteuid() == 0 && (setgroups(0, NULL) != 0 || setresgid(NOBODY, NOBODY, NOBODY) != 0 ||
                           setresuid(NOBODY, NOBODY, NOBODY) != 0)) {
        return false;
    }
    return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

bool process_confine(bool uses_kvm)
{
    if (uses_kvm) {
        filter_allow_command(SYS_ioctl, 1, KVM_RUN);
        filter_allow_command(SYS_ioctl, 1, KVM_IRQ_LINE);
        filter_allow_command(SYS_ioctl, 1, KVM_GET_MP_STATE);
    } else {
        filter_allow_command(SYS_ioctl, 1, AMPHIBOX_IOCTL_RUN_JAIL);
    }
    for (size_t index = 0; index < sizeof own_calls / sizeof *own_calls; index++) {
        filter_allow(own_calls[index]);
    }
    filter_allow_command(SYS_mmap, 2, PROT_READ | PROT_WRITE);

    /* The parent holds the disk's lock. A change of user would clear this setting. */
    return drop_privileges() && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && filter_install();
}

uint32_t process_wait(const int descriptors[2], bool for_writing, uint64_t nanoseconds)
{
    const short events = for_writing ? POLLOUT : POLLIN;
    const struct timespec limit = {(time_t)(nanoseconds / NANOSECONDS_PER_SECOND),
                                   (long)(nanoseconds % NANOSECONDS_PER_SECOND)};
    struct pollfd records[] = {{descriptors[0], events, 0}, {descriptors[1], events, 0}};

    ppoll(records, 2, &limit, NULL);
    return (records[0].revents != 0) | (records[1].revents != 0) << 1;
}
