/*
 * Who a process is: its ids, group and session, and its user. All processes have the launcher's
 * user and group, no capability and no way to gain one, even if that user is root.
 */
#include <errno.h>
#include <linux/capability.h>

#include "sandbox/forward.h"
#include "sandbox/tasks/internal.h"

struct identity identity;

static uint32_t ask(enum form_name form)
{
    int64_t answer = FORWARD(form, 0);

    if (answer < 0) {
        finish(ENDING_IMPOSSIBLE_REPLY, form);
    }
    return (uint32_t)answer;
}

/* The identity is not in the manifest, so that a measurement is the same whoever runs it. */
void identity_start(void)
{
    identity.user = ask(FORM_GETUID);
    identity.group = ask(FORM_GETGID);
}

#define ANSWER(call, value)                                                                        \
    int64_t call(const uint64_t *argument)                                                         \
    {                                                                                              \
        (void)argument;                                                                            \
        return (value);                                                                            \
    }

static int64_t write_three(const uint64_t *addresses, uint32_t id)
{
    for (size_t index = 0; index < 3; index++) {
        if (user_write(addresses[index], &id, sizeof id) != 0) {
            return -EFAULT;
        }
    }
    return 0;
}

static int64_t keep_ids(const uint64_t *wanted, size_t count, uint32_t id)
{
    for (size_t index = 0; index < count; index++) {
        if ((uint32_t)wanted[index] != id && (uint32_t)wanted[index] != UNCHANGED_ID) {
            return -EPERM;
        }
    }
    return 0;
}

static int64_t keep_id(const uint64_t *wanted, uint32_t id)
{
    return (uint32_t)*wanted == UNCHANGED_ID ? -EINVAL : keep_ids(wanted, 1, id);
}

ANSWER(call_getpid, current_process()->id)
ANSWER(call_gettid, current_thread()->id)
ANSWER(call_getppid, process_parent_id(current_process()))
ANSWER(call_getpgrp, current_process()->group)
ANSWER(call_getuid, identity.user)
ANSWER(call_geteuid, identity.user)
ANSWER(call_getgid, identity.group)
ANSWER(call_getegid, identity.group)
ANSWER(call_getresuid, write_three(argument, identity.user))
ANSWER(call_getresgid, write_three(argument, identity.group))
ANSWER(call_setuid, keep_id(argument, identity.user))
ANSWER(call_setgid, keep_id(argument, identity.group))
ANSWER(call_setreuid, keep_ids(argument, 2, identity.user))
ANSWER(call_setregid, keep_ids(argument, 2, identity.group))
ANSWER(call_setresuid, keep_ids(argument, 3, identity.user))
ANSWER(call_setresgid, keep_ids(argument, 3, identity.group))
ANSWER(call_getgroups, (int)argument[0] < 0 ? -EINVAL : 0)

/* These give the old id, whether or not the change is allowed. */
ANSWER(call_setfsuid, identity.user)
ANSWER(call_setfsgid, identity.group)

/* A server that root runs takes on a user's groups before a login, though that user be root. */
int64_t call_setgroups(const uint64_t *argument)
{
    uint32_t group = 0;

    if (identity.user != 0 || (uint32_t)argument[0] != 1) {
        return -EPERM;
    }
    if (user_read(&group, argument[1], sizeof group) != 0) {
        return -EFAULT;
    }
    return group == identity.group ? 0 : -EPERM;
}

/* The number of sets in this version of the interface. An unknown one is told the latest. */
static int read_capability_header(struct __user_cap_header_struct *header, uint64_t address)
{
    const uint32_t latest = _LINUX_CAPABILITY_VERSION_3;

    if (user_read(header, address, sizeof *header) != 0) {
        return -EFAULT;
    }
    if (header->version == _LINUX_CAPABILITY_VERSION_1) {
        return _LINUX_CAPABILITY_U32S_1;
    }
    if (header->version == _LINUX_CAPABILITY_VERSION_2 || header->version == latest) {
        return _LINUX_CAPABILITY_U32S_3;
    }
    return user_write(address, &latest, sizeof latest) != 0 ? -EFAULT : -EINVAL;
}

int64_t call_capget(const uint64_t *argument)
{
    const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_header_struct header;
    int count = read_capability_header(&header, argument[0]);

    if (argument[1] == 0 || count < 0) {
        return argument[1] == 0 && count != -EFAULT ? 0 : count;
    }
    if (process_named((uint64_t)header.pid) == NULL) {
        return header.pid < 0 ? -EINVAL : -ESRCH;
    }
    return user_write(argument[1], none, (size_t)count * sizeof *none);
}

int64_t call_capset(const uint64_t *argument)
{
    struct __user_cap_data_struct wanted[_LINUX_CAPABILITY_U32S_3];
    struct __user_cap_header_struct header;
    int count = read_capability_header(&header, argument[0]);

    if (count < 0) {
        return count;
    }
    if (thread_named((uint64_t)header.pid) != current_thread()) {
        return -EPERM;
    }
    if (user_read(wanted, argument[1], (size_t)count * sizeof *wanted) != 0) {
        return -EFAULT;
    }
    for (int index = 0; index < count; index++) {
        if ((wanted[index].effective | wanted[index].permitted | wanted[index].inheritable) != 0) {
            return -EPERM;
        }
    }
    return 0;
}

int64_t call_getpgid(const uint64_t *argument)
{
    const struct process *process = process_named(argument[0]);

    return process != NULL ? process->group : -ESRCH;
}

int64_t call_getsid(const uint64_t *argument)
{
    const struct process *process = process_named(argument[0]);

    return process != NULL ? process->session : -ESRCH;
}

int64_t call_setpgid(const uint64_t *argument)
{
    struct process *caller = current_process();
    int id = (int)argument[0] != 0 ? (int)argument[0] : caller->id;
    int group = (int)argument[1] != 0 ? (int)argument[1] : id;
    struct process *process = process_named((uint64_t)id);

    if (group < 0 || (process != NULL && process->id != id)) {
        return -EINVAL;
    }
    if (process == NULL || (process != caller && process->parent != caller)) {
        return -ESRCH;
    }
    if (process->session != caller->session) {
        return -EPERM;
    }
    if (process != caller && process->has_executed) {
        return -EACCES;
    }
    const struct process *member = group == id ? process : group_find(group);

    if (process->session == id || member == NULL || member->session != caller->session) {
        return -EPERM;
    }
    process->group = group;
    return 0;
}

int64_t call_setsid(const uint64_t *argument)
{
    struct process *process = current_process();

    (void)argument;
    if (group_find(process->id) != NULL) {
        return -EPERM;
    }
    process->group = process->id;
    process->session = process->id;
    return process->id;
}
