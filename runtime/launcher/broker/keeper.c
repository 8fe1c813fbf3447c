/*
 * Runs one command. The keeper adopts whatever that leaves behind, so a command that goes into the
 * background still counts towards the limit, and still ends with the sandbox.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/broker/broker.h"

#define CLOSED (-1)

static char *const environment[] = {"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", NULL};

static pid_t command;        /* which leads a group; 0 once it has been waited for */
static int control = CLOSED; /* likewise */

/* The sandbox's ends never block, so that one stream cannot hold up another. */
static int make_ends(int *own, int *given)
{
    for (int end = 0; end < HOST_END_COUNT; end++) {
        int pair[2];
        int result = end == HOST_CONTROL
                         ? socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair)
                         : pipe2(pair, O_CLOEXEC);

        if (result != 0) {
            return errno;
        }
        own[end] = pair[end != STDIN_FILENO];
        given[end] = pair[end == STDIN_FILENO];
        if (fcntl(given[end], F_SETFL, O_NONBLOCK) != 0) {
            return errno;
        }
    }
    return 0;
}

static int spawn(const struct host_rule *rule, const int *streams)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    int error = 0;

    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; error == 0 && stream < STANDARD_STREAM_COUNT; stream++) {
        error = posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
    }
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    return error != 0 ? error
                      : posix_spawn(&command, rule->program, &actions, &attributes, rule->command,
                                    environment);
}

/* An id cannot pass to another process or group before the keeper has waited for it. */
static void kill_with_group(pid_t child)
{
    if (child > 0) {
        kill(-child, SIGKILL);
        kill(child, SIGKILL);
    }
}

static void kill_children(void)
{
    FILE *list = fopen("/proc/thread-self/children", "re");
    char *word = NULL;
    size_t capacity = 0;

    while (list != NULL && getdelim(&word, &capacity, ' ', list) > 0) {
        kill_with_group((pid_t)strtol(word, NULL, 10));
    }
    free(word);
    if (list != NULL) {
        fclose(list);
    }
}

/* Each death may hand the keeper further orphans. */
static _Noreturn void end_all(void)
{
    kill_with_group(command);
    do {
        kill_children();
    } while (wait(NULL) > 0 || errno == EINTR);
    _exit(EXIT_SUCCESS);
}

static void report_ending(int status)
{
    struct host_ending ending = {
        .signal = WIFSIGNALED(status) ? (uint8_t)WTERMSIG(status) : 0,
        .status = WIFEXITED(status) ? (uint8_t)WEXITSTATUS(status) : 0,
    };
    uint8_t unread;

    /* Closing a socket with something unread would give its peer an error before the status. */
    shutdown(control, SHUT_RD);
    while (recv(control, &unread, sizeof unread, MSG_DONTWAIT) > 0) {
    }
    send(control, &ending, sizeof ending, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(control);
    control = CLOSED;
    command = 0;
}

/* False once no descendant is left. */
static bool bury_ended(int deaths)
{
    struct signalfd_siginfo notice;
    pid_t ended;
    int status;

    while (read(deaths, &notice, sizeof notice) > 0) {
    }
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        if (ended == command) {
            report_ending(status);
        }
    }
    return ended == 0;
}

/* False if the process inside is gone. */
static bool pass_signal(void)
{
    uint8_t number;

    if (recv(control, &number, sizeof number, MSG_DONTWAIT) != sizeof number) {
        return false;
    }
    if (host_signal_is_listed(number)) {
        kill(-command, number);
    }
    return true;
}

static void watch(int lifeline, int deaths)
{
    while (bury_ended(deaths)) {
        struct pollfd records[] = {
            {lifeline, POLLIN, 0}, {control, POLLIN, 0}, {deaths, POLLIN, 0}};

        if (TEMP_FAILURE_RETRY(poll(records, sizeof records / sizeof *records, -1)) < 0 ||
            records[0].revents != 0 || (records[1].revents != 0 && !pass_signal())) {
            return;
        }
    }
}

/* Gives a descriptor that is readable after a child has ended, or a negative number. */
static int adopt_orphans(void)
{
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, SIGCHLD);
    sigprocmask(SIG_BLOCK, &only, NULL);
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 ? signalfd(-1, &only, SFD_NONBLOCK | SFD_CLOEXEC)
                                                 : -1;
}

void keeper_run(const struct host_rule *rule, int channel, int lifeline)
{
    int own[HOST_END_COUNT] = {0};
    int given[HOST_END_COUNT] = {0};
    int deaths = adopt_orphans();
    int error = deaths < 0 ? errno : make_ends(own, given);

    if (error == 0) {
        error = spawn(rule, own);
    }
    if (!broker_send_answer(channel, error, error == 0 ? given : NULL) || error != 0) {
        end_all();
    }
    close(channel);
    close(given[HOST_CONTROL]);
    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        close(own[stream]);
        close(given[stream]);
    }
    control = own[HOST_CONTROL];
    watch(lifeline, deaths);
    end_all();
}
