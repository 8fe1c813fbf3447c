/* A static program whose files and sockets are served by counter.c and shouter.c. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "check.h"

#define LONG_SIZE 100000

static bool gives(int file, const char *text)
{
    char bytes[100] = "";

    return read(file, bytes, strlen(text)) >= 0 && strcmp(bytes, text) == 0;
}

static bool is_readable(int file, int milliseconds)
{
    return poll(&(struct pollfd){file, POLLIN, 0}, 1, milliseconds) == 1;
}

static void await_child(int expected)
{
    int status = 0;

    CHECK(wait(&status) > 0 && status == expected);
}

static void offsets_are_shared_across_fork(void)
{
    int setter = open("/run/counter", O_WRONLY);
    char byte = 0;

    CHECK_ERROR(write(setter, "x", 1), EINVAL);
    CHECK(write(setter, "1234", 4) == 4 && close(setter) == 0);

    int file = open("/run/counter", O_RDONLY);

    CHECK(gives(file, "1") && pread(file, &byte, 1, 3) == 1 && byte == '4');
    if (fork() == 0) {
        _exit(!gives(file, "2") || !gives(open("/run/counter", O_RDONLY), "1235\n"));
    }
    await_child(0);
    CHECK(gives(file, "34\n") && read(file, &byte, 1) == 0);
    CHECK(lseek(file, -2, SEEK_END) == 3 && gives(file, "4\n"));
    CHECK_ERROR(write(file, "1", 1), EBADF);
    CHECK_ERROR(wait(NULL), ECHILD);
}

/* A child writes more than any queue holds, and the parent reads it back. */
static void echo_at_length(int file)
{
    static char bytes[LONG_SIZE];
    ssize_t count = 0;

    if (fork() == 0) {
        memset(bytes, 'q', sizeof bytes);
        _exit(write(file, bytes, sizeof bytes) != sizeof bytes);
    }
    for (size_t done = 0; done < sizeof bytes; done += (size_t)count) {
        count = read(file, bytes + done, sizeof bytes - done);
        CHECK(count > 0);
    }
    CHECK(bytes[0] == 'Q' && memcmp(bytes, bytes + 1, sizeof bytes - 1) == 0);
    await_child(0);
}

static void a_file_can_wait(void)
{
    int file = open("/shout/shared", O_RDWR | O_NONBLOCK);
    char byte = 0;

    CHECK_ERROR(open("/shout/refuse", O_RDONLY), ECONNREFUSED);
    CHECK_ERROR(lseek(file, 0, SEEK_SET), ESPIPE);
    CHECK_ERROR(read(file, &byte, 1), EAGAIN);
    CHECK(!is_readable(file, 0));
    CHECK(write(open("/shout/shared", O_WRONLY), "hi", 2) == 2);
    CHECK(is_readable(file, 0) && gives(file, "HI"));
    CHECK(fcntl(file, F_SETFL, 0) == 0);
    echo_at_length(file);
}

static void a_killed_caller_harms_no_other(void)
{
    pid_t child = fork();

    if (child == 0) {
        _exit(gives(open("/shout/slow", O_RDONLY), "never"));
    }
    while (access("/tmp/reading", F_OK) != 0) {
        usleep(10000);
    }
    CHECK(kill(child, SIGTERM) == 0);
    await_child(SIGTERM);
    CHECK(close(creat("/tmp/go-on", S_IRUSR)) == 0);
    CHECK(gives(open("/shout/facts", O_RDWR | O_TRUNC), "ring 3, flags 1002, own 35, chosen\n"));
}

static void converse(int client, const char *greeting)
{
    char byte = 0;

    CHECK(is_readable(client, -1) && gives(client, greeting));
    echo_at_length(client);
    CHECK(send(client, "last", 4, 0) == 4 && shutdown(client, SHUT_WR) == 0);
    CHECK(gives(client, "LAST") && recv(client, &byte, 1, 0) == 0);
}

static void sockets_are_answered(void)
{
    struct sockaddr_un local = {AF_UNIX, "/shout/socket"};
    struct sockaddr_in server = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}, {0}};
    int client = socket(AF_UNIX, SOCK_STREAM, 0);

    CHECK(connect(client, (const struct sockaddr *)&local, sizeof local) == 0);
    converse(client, "unix:/shout/socket\n");
    client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_ERROR(connect(client, (const struct sockaddr *)&server, sizeof server), ECONNREFUSED);
    server.sin_port = htons(7);
    CHECK(connect(client, (const struct sockaddr *)&server, sizeof server) == 0);
    converse(client, "tcp:127.0.0.1:7\n");
}

static void everything(void)
{
    offsets_are_shared_across_fork();
    a_file_can_wait();
    a_killed_caller_harms_no_other();
    sockets_are_answered();
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {{"everything", everything}};

    return run_scenario(count, words, scenarios, COUNT_OF(scenarios));
}
