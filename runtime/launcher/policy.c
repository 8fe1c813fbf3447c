/* What a row leaves to the launcher: its paths, its addresses and the rights of a new handle. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/path.h"
#include "common/rules.h"
#include "launcher/network.h"
#include "launcher/serve.h"

int policy_explain_denial(const struct call *call)
{
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        const uint64_t *declared = call->form->arguments[index];
        uint64_t needed = declared[COLUMN_OPERAND];

        if (declared[COLUMN_KIND] != KIND_DESCRIPTOR) {
            continue;
        }
        uint64_t held = handle_rights[call->frame.values[index]];

        if ((held & needed) != 0) {
            continue;
        }
        if (held == 0 || needed == RIGHT_WRITE) {
            return -EBADF;
        }
        if (needed == RIGHT_CHANGE) {
            return -EROFS;
        }
        return (held & RIGHT_SOCKET) == 0 ? -ENOTSOCK : -EACCES;
    }
    return -EBADF;
}

static uint64_t right_needed(const struct call *call, const struct policy *policy)
{
    bool only_reads = policy->bits != 0 && (call->frame.values[policy->flags] & policy->bits) == 0;

    return only_reads ? RIGHT_READ : policy->right;
}

static uint64_t rights_of_grant(const struct grant *grant)
{
    return grant->right == RIGHT_CHANGE ? RIGHT_READ | RIGHT_WRITE | RIGHT_CHANGE : RIGHT_READ;
}

/* The link in /proc leads to the object that was opened and no further, even if that is a link. */
static int bind_object(struct call *call, size_t index, const char *name)
{
    struct opened_path *opened = &call->paths[index];

    opened->object = openat(opened->parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (opened->object < 0) {
        return -errno;
    }
    snprintf(opened->object_name, sizeof opened->object_name, "/proc/self/fd/%d", opened->object);
    call->frame.words[index] = (uintptr_t)opened->object_name;
    return 0;
}

/* Judges what only the open folder can tell, and narrows the rights of a new handle to it. */
static int admit_entry(struct call *call, size_t index, const char *name)
{
    const struct policy *policy = &call->form->policies[index];
    const struct opened_path *opened = &call->paths[index];
    bool is_beneath_grant = opened->grant->parent < 0;

    if (is_beneath_grant && (policy->right & call->created_rights & RIGHT_CHANGE) != 0) {
        int error = grant_judge_entry(opened->parent, name, &call->created_rights);

        if (error != 0) {
            return error;
        }
    }
    if ((call->created_rights & right_needed(call, policy)) == 0) {
        return call->created_rights == 0 ? -EACCES : -EROFS;
    }
    /* Opening and asking for access, whose right depends on flags, cannot place a socket. */
    bool always_changes = policy->right == RIGHT_CHANGE && policy->bits == 0;

    return always_changes && is_a_permits_entry(opened->parent, name) ? -EBUSY : 0;
}

static int bind_path(struct call *call, size_t index)
{
    const struct policy *policy = &call->form->policies[index];
    const char *path = (const char *)call->frame.words[index];
    const char *name = NULL;

    require_of_request(path_is_canonical(path), "a path is not canonical");

    const struct grant *grant = grant_for(path);

    if (grant == NULL) {
        return -ENOENT;
    }
    if ((rights_of_grant(grant) & right_needed(call, policy)) == 0) {
        return -EROFS;
    }
    if (policy->subject == SUBJECT_REMOVAL &&
        (holds_a_grant(path) || holds_a_permit(path) || rules_pin(0, rules_ask(0, path)) != 0)) {
        return -EBUSY;
    }
    call->created_rights = rights_of_grant(grant);

    int parent = grant_open_parent(grant, path, &name, &call->created_rights);

    if (parent < 0) {
        return parent;
    }
    call->paths[index] = (struct opened_path){.grant = grant, .parent = parent, .object = -1};

    int error = admit_entry(call, index, name);

    if (error != 0) {
        return error;
    }
    call->frame.words[index - 1] = (uint64_t)parent;
    call->frame.words[index] = (uintptr_t)name;
    return policy->subject == SUBJECT_OBJECT ? bind_object(call, index, name) : 0;
}

int policy_admit(struct call *call)
{
    int error = network_admit(call);

    /* What a service opens leads to a host process, and is like a standard stream. */
    if (call->form->number >= FIRST_SERVICE) {
        call->created_rights = RIGHT_READ | RIGHT_WRITE;
    }
    for (size_t index = 0; error == 0 && index < ARGUMENT_COUNT; index++) {
        enum policy_subject subject = call->form->policies[index].subject;

        if (subject == SUBJECT_ADDRESS) {
            error = network_bind_address(call, index);
        } else if (subject != SUBJECT_NONE) {
            error = bind_path(call, index);
        }
    }
    return error;
}

void policy_conclude(struct call *call)
{
    network_conclude(call);
    for (struct opened_path *opened = call->paths; opened < call->paths + ARGUMENT_COUNT;
         opened++) {
        if (opened->grant == NULL) {
            continue;
        }
        grant_close_parent(opened->grant, opened->parent);
        if (opened->object >= 0) {
            close(opened->object);
        }
        opened->grant = NULL;
    }
}
