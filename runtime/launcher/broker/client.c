/* The launcher's side of the broker. It passes an index on unjudged, as the broker must judge it.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "launcher/broker/broker.h"

#define CLOSED (-1)

static int channel = CLOSED;

/* Of the latest start, until the runtime takes them. */
static int pipes[STANDARD_STREAM_COUNT] = {CLOSED, CLOSED, CLOSED};

void broker_start(void)
{
    int ends[2];

    if (host_rule_count == 0) {
        return;
    }
    host_rules_pin();

    bool is_joined = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    pid_t broker = is_joined ? fork() : -1;

    if (broker < 0) {
        fail(STATUS_OWN_FAILURE, "cannot start the broker: %s", strerror(errno));
    }
    if (broker == 0) {
        broker_run(ends[1]);
    }
    close(ends[1]);
    channel = ends[0];
}

int broker_channel(void)
{
    return channel;
}

/* Gives an error number. */
static int ask(broker_request index, int *ends)
{
    struct answer_message answer;

    answer_message_prepare(&answer);
    if (TEMP_FAILURE_RETRY(write(channel, &index, sizeof index)) != sizeof index ||
        TEMP_FAILURE_RETRY(recvmsg(channel, &answer.header, MSG_CMSG_CLOEXEC)) <= 0) {
        return EIO;
    }
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&answer.header);
    size_t count = rights != NULL ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof *ends : 0;

    if (count > 0) {
        memcpy(ends, CMSG_DATA(rights), count * sizeof *ends);
    }
    if (count == HOST_END_COUNT) {
        return 0;
    }
    /* Linux drops those for which this process has no room. */
    while (count > 0) {
        close(ends[--count]);
    }
    return answer.error != 0 ? answer.error : EMFILE;
}

/* A program may not say why its execve failed, and the cause lies outside. Once is enough. */
static void explain(uint64_t index, int error)
{
    static bool is_explained[HOST_RULE_LIMIT];

    if (index >= host_rule_count || is_explained[index]) {
        return;
    }
    is_explained[index] = true;
    if (error == EAGAIN) {
        report("host process %s: %d are running already, or Linux can start no more",
               host_rules[index].typed, HOST_RUNNING_LIMIT);
    } else {
        report("host process %s: cannot start %s: %s", host_rules[index].typed,
               host_rules[index].command[0], strerror(error));
    }
}

int broker_start_process(uint64_t index)
{
    int ends[HOST_END_COUNT];

    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        if (pipes[stream] != CLOSED) {
            close(broker_take_pipe((uint64_t)stream));
        }
    }
    int error = channel == CLOSED ? ENOENT : ask((broker_request)index, ends);

    if (error != 0) {
        explain(index, error);
        return -error;
    }
    memcpy(pipes, ends, sizeof pipes);
    return ends[HOST_CONTROL];
}

int broker_take_pipe(uint64_t stream)
{
    if (stream >= STANDARD_STREAM_COUNT || pipes[stream] == CLOSED) {
        return -EBADF;
    }
    int taken = pipes[stream];

    pipes[stream] = CLOSED;
    return taken;
}
