/*
 * The broker is not confined, so it trusts neither the runtime nor the launcher. All that it reads
 * from them is an index into the rules as they stood when it was forked.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/broker/broker.h"

#define CHANNEL STANDARD_STREAM_COUNT

bool broker_send_answer(int channel, broker_answer error, const int *ends)
{
    struct answer_message answer;

    answer_message_prepare(&answer);
    answer.error = error;
    if (ends == NULL) {
        answer.header.msg_controllen = 0;
    } else {
        struct cmsghdr *rights = CMSG_FIRSTHDR(&answer.header);

        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(HOST_END_COUNT * sizeof *ends);
        memcpy(CMSG_DATA(rights), ends, HOST_END_COUNT * sizeof *ends);
    }
    return sendmsg(channel, &answer.header, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof answer.error;
}

/*
 * No command may inherit a stream, a grant or the terminal from the launcher. In a session of its
 * own the broker also outlives a signal to the launcher's group.
 */
static bool leave_launcher(int channel)
{
    if (dup2(channel, CHANNEL) < 0 || fcntl(CHANNEL, F_SETFD, FD_CLOEXEC) != 0 ||
        close_range(0, CHANNEL - 1, 0) != 0 || close_range(CHANNEL + 1, UINT_MAX, 0) != 0) {
        return false;
    }
    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        if (open("/dev/null", O_RDWR) != stream) {
            return false;
        }
    }
    prctl(PR_SET_NAME, "amphibox-broker");
    return setsid() >= 0 && chdir("/") == 0 && signal(SIGCHLD, SIG_DFL) != SIG_ERR;
}

/* Gives an error number, or 0 if a keeper will answer. */
static int start_keeper(broker_request index, const int lifeline[2])
{
    static unsigned keeper_count;

    while (waitpid(-1, NULL, WNOHANG) > 0) {
        keeper_count--;
    }
    if (index >= host_rule_count) {
        return ENOENT;
    }
    if (keeper_count == HOST_RUNNING_LIMIT) {
        return EAGAIN;
    }
    pid_t keeper = fork();

    if (keeper == 0) {
        close(lifeline[1]);
        keeper_run(&host_rules[index], CHANNEL, lifeline[0]);
    }
    keeper_count += keeper > 0;
    return keeper > 0 ? 0 : errno;
}

/*
 * It ends with the launcher, or at a message that is no index. Only the broker can write to the
 * lifeline, so however it ends, every keeper sees that pipe close.
 */
void broker_run(int channel)
{
    int lifeline[2];
    broker_request index;

    if (!leave_launcher(channel) || pipe2(lifeline, O_CLOEXEC) != 0) {
        _exit(EXIT_FAILURE);
    }
    while (TEMP_FAILURE_RETRY(recv(CHANNEL, &index, sizeof index, MSG_TRUNC)) == sizeof index) {
        int error = start_keeper(index, lifeline);

        if (error != 0 && !broker_send_answer(CHANNEL, error, NULL)) {
            break;
        }
    }
    _exit(EXIT_SUCCESS);
}
