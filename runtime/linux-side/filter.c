#include "linux-side/filter.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sock_filter steps[BPF_MAXINSNS];
static size_t step_count;

static void add(struct sock_filter step)
{
    if (step_count < BPF_MAXINSNS) {
        steps[step_count] = step;
    }
    step_count++;
}

static void add_load(size_t offset)
{
    add((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

static void add_comparison(uint32_t value, uint8_t skip_if_equal, uint8_t skip_otherwise)
{
    add((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip_if_equal,
                                     skip_otherwise));
}

static void add_verdict(uint32_t verdict)
{
    add((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict));
}

/* The steps of the rule follow. Before the first rule, other architectures' calls are refused. */
static void begin_rule(uint32_t number, uint8_t length)
{
    if (step_count == 0) {
        add_load(offsetof(struct seccomp_data, arch));
        add_comparison(AUDIT_ARCH_X86_64, 1, 0);
        add_verdict(SECCOMP_RET_KILL_PROCESS);
    }
    add_load(offsetof(struct seccomp_data, nr));
    add_comparison(number, 0, length);
}

void filter_allow(uint32_t number)
{
    begin_rule(number, 1);
    add_verdict(SECCOMP_RET_ALLOW);
}

void filter_allow_command(uint32_t number, size_t position, uint32_t command)
{
    begin_rule(number, 3);
    add_load(offsetof(struct seccomp_data, args) + position * sizeof(uint64_t));
    add_comparison(command, 0, 1);
    add_verdict(SECCOMP_RET_ALLOW);
}

void filter_refuse(uint32_t number, int error)
{
    begin_rule(number, 1);
    add_verdict(SECCOMP_RET_ERRNO | (uint32_t)error);
}

bool filter_install(void)
{
    add_verdict(SECCOMP_RET_KILL_PROCESS);
    if (step_count > BPF_MAXINSNS) {
        errno = E2BIG;
        return false;
    }
    const struct sock_fprog program = {.len = (unsigned short)step_count, .filter = steps};

    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}
