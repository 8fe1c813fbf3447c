/* Before the sandbox first runs, the launcher gives up all that serving it does not need. */
#include <errno.h>
#include <linux/landlock.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/broker/broker.h"
#include "launcher/launcher.h"
#include "launcher/network.h"
#include "linux-side/filter.h"

/* Linux 6.2 added this right, so Debian 12's headers lack it. */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define FIRST_VERSION_WITH_REFER 2
#define FIRST_VERSION_WITH_TRUNCATE 3

#define ACCESS_READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_CHANGING                                                                            \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |                               \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |  \
     LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER |       \
     ACCESS_TRUNCATE)
#define ACCESS_NEVER                                                                               \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK |   \
     LANDLOCK_ACCESS_FS_MAKE_SOCK)
#define ACCESS_TO_FILES                                                                            \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)

/* What pthread_create asks for. Such a thread shares the filter and the Landlock domain. */
#define THREAD_FLAGS                                                                               \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |            \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

static const uint32_t own_calls[] = {
    SYS_openat2,
    SYS_exit_group,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_restart_syscall,
    SYS_timer_settime,
    SYS_ppoll,
    /* For --stats and --gdb. */
    SYS_lseek,
    SYS_ftruncate,
    SYS_accept4,
    /* For the threads and their memory. */
    SYS_futex,
    SYS_getpid,
    SYS_gettid,
    SYS_rseq,
    SYS_set_robust_list,
    SYS_brk,
    SYS_munmap,
};

#define OWN_CALL_COUNT (sizeof own_calls / sizeof *own_calls)

static void require(bool success, const char *mechanism)
{
    if (!success) {
        fail(STATUS_OWN_FAILURE, "cannot confine the launcher with %s: %s", mechanism,
             strerror(errno));
    }
}

static void allow_grant(int ruleset, uint64_t handled, const struct grant *grant)
{
    uint64_t wanted = ACCESS_READING | (grant->right == RIGHT_CHANGE ? ACCESS_CHANGING : 0);
    struct landlock_path_beneath_attr rule = {
        .allowed_access = wanted & handled & (grant->parent >= 0 ? ACCESS_TO_FILES : handled),
        .parent_fd = grant->object,
    };

    require(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0,
            "Landlock");
}

static void allow_socket(int ruleset, const struct permit *permit)
{
    struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_MAKE_SOCK, permit->parent};

    require(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0,
            "Landlock");
}

static void restrict_files(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    uint64_t handled = ACCESS_READING | ACCESS_CHANGING | ACCESS_NEVER;

    require(version > 0, "Landlock");
    if (version < FIRST_VERSION_WITH_TRUNCATE) {
        handled &= ~ACCESS_TRUNCATE;
    }
    if (version < FIRST_VERSION_WITH_REFER) {
        handled &= ~LANDLOCK_ACCESS_FS_REFER;
    }
    struct landlock_ruleset_attr attributes = {.handled_access_fs = handled};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);

    require(ruleset >= 0, "Landlock");
    for (size_t index = 0; index < grant_count; index++) {
        allow_grant(ruleset, handled, &grants[index]);
    }
    for (size_t index = 0; index < supply_count; index++) {
        allow_grant(ruleset, handled, &supplies[index]);
    }
    for (const struct permit *permit = permits; permit < permits + permit_count; permit++) {
        if (permit->listens && permit->path != NULL) {
            allow_socket(ruleset, permit);
        }
    }
    require(syscall(SYS_landlock_restrict_self, ruleset, 0) == 0, "Landlock");
    close(ruleset);
}

static void allow_form(const struct form *form)
{
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        if (form->arguments[index][COLUMN_KIND] == KIND_COMMAND) {
            filter_allow_command(form->number, index,
                                 (uint32_t)form->arguments[index][COLUMN_OPERAND]);
            return;
        }
    }
    filter_allow(form->number);
}

/* No memory becomes executable, and no other process can be made or signalled. */
static void allow_workers(void)
{
    filter_allow_command(SYS_clone, 0, THREAD_FLAGS);
    filter_allow_command(SYS_tgkill, 0, (uint32_t)getpid());
    filter_allow_command(SYS_mmap, 2, PROT_NONE);
    filter_allow_command(SYS_mmap, 2, PROT_READ | PROT_WRITE);
    filter_allow_command(SYS_mprotect, 2, PROT_READ | PROT_WRITE);

    /* A filter cannot see the flags of clone3. Without it the C library falls back on clone. */
    filter_refuse(SYS_clone3, ENOSYS);
}

static void restrict_calls(void)
{
    device_allow_calls();
    allow_workers();
    if (broker_channel() >= 0) {
        filter_allow_command(SYS_recvmsg, 0, (uint32_t)broker_channel());
    }
    for (const struct form *form = forms; form < forms + FORM_COUNT; form++) {
        if (form->number < FIRST_SERVICE) {
            allow_form(form);
        }
    }
    for (size_t index = 0; index < OWN_CALL_COUNT; index++) {
        filter_allow(own_calls[index]);
    }
    require(filter_install(), "seccomp");
}

void confine(void)
{
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
    restrict_files();
    restrict_calls();
}
