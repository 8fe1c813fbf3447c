/* Before the sandbox first runs, the launcher gives up all that serving it does not need. */
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver/amphibox_ioctl.h"
#include "launcher/broker/broker.h"
#include "launcher/launcher.h"
#include "launcher/network.h"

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
#define LONGEST_RULE 5
#define FIXED_RULE_COUNT 16 /* room for those that restrict_calls and allow_workers spell out */

static struct sock_filter filter[(FORM_COUNT + OWN_CALL_COUNT + FIXED_RULE_COUNT) * LONGEST_RULE];
static unsigned short filter_length;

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

static void add_load(size_t offset)
{
    filter[filter_length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
}

static void add_comparison(uint32_t value, uint8_t skip_if_equal, uint8_t skip_otherwise)
{
    filter[filter_length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value,
                                                           skip_if_equal, skip_otherwise);
}

static void add_verdict(uint32_t verdict)
{
    filter[filter_length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict);
}

static void allow_call(uint32_t number)
{
    add_load(offsetof(struct seccomp_data, nr));
    add_comparison(number, 0, 1);
    add_verdict(SECCOMP_RET_ALLOW);
}

/* Linux reads only the low half of a command, so that is the half to compare. */
static void allow_command(uint32_t number, size_t position, uint32_t command)
{
    add_load(offsetof(struct seccomp_data, nr));
    add_comparison(number, 0, 3);
    add_load(offsetof(struct seccomp_data, args) + position * sizeof(uint64_t));
    add_comparison(command, 0, 1);
    add_verdict(SECCOMP_RET_ALLOW);
}

static void allow_form(const struct form *form)
{
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        if (form->arguments[index][COLUMN_KIND] == KIND_COMMAND) {
            allow_command(form->number, index, (uint32_t)form->arguments[index][COLUMN_OPERAND]);
            return;
        }
    }
    allow_call(form->number);
}

/* No memory becomes executable, and no other process can be made or signalled. */
static void allow_workers(void)
{
    allow_command(SYS_clone, 0, THREAD_FLAGS);
    allow_command(SYS_tgkill, 0, (uint32_t)getpid());
    allow_command(SYS_mmap, 2, PROT_NONE);
    allow_command(SYS_mmap, 2, PROT_READ | PROT_WRITE);
    allow_command(SYS_mprotect, 2, PROT_READ | PROT_WRITE);

    /* A filter cannot see the flags of clone3. Without it the C library falls back on clone. */
    add_load(offsetof(struct seccomp_data, nr));
    add_comparison(SYS_clone3, 0, 1);
    add_verdict(SECCOMP_RET_ERRNO | ENOSYS);
}

static void restrict_calls(void)
{
    add_load(offsetof(struct seccomp_data, arch));
    add_comparison(AUDIT_ARCH_X86_64, 1, 0);
    add_verdict(SECCOMP_RET_KILL_PROCESS);
    allow_command(SYS_ioctl, 1, AMPHIBOX_IOCTL_RUN);
    allow_command(SYS_ioctl, 1, AMPHIBOX_IOCTL_REPLY_FROM);
    allow_workers();
    if (broker_channel() >= 0) {
        allow_command(SYS_recvmsg, 0, (uint32_t)broker_channel());
    }
    for (const struct form *form = forms; form < forms + FORM_COUNT; form++) {
        if (form->number < FIRST_SERVICE) {
            allow_form(form);
        }
    }
    for (size_t index = 0; index < OWN_CALL_COUNT; index++) {
        allow_call(own_calls[index]);
    }
    add_verdict(SECCOMP_RET_KILL_PROCESS);

    struct sock_fprog program = {.len = filter_length, .filter = filter};

    require(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0, "seccomp");
}

void confine(void)
{
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
    restrict_files();
    restrict_calls();
}
