/* A TLS server that gives a file to each connection, and its client. They meet on the loopback, at
 * the port in $BENCH_PORT. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "all.h"
#include "tls_engine.h"
#include "whole_file.h"

#define NAME "page"
#define WARM_UP 1
#define RETRY_MICROSECONDS 20000

static struct sockaddr_in address;
static int listener;
static struct tls_conversation *conversation;

static void learn_address(void)
{
    const char *port = getenv("BENCH_PORT");

    require(port != NULL, "finding $BENCH_PORT");
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons((uint16_t)parse_number(port));
}

/* Without TCP_NODELAY, a flight of two records would wait for a delayed acknowledgement. */
static int new_socket(void)
{
    const int created = socket(AF_INET, SOCK_STREAM, 0);
    const int yes = 1;

    require(created >= 0 && setsockopt(created, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
                setsockopt(created, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes) == 0,
            "making a socket");
    return created;
}

static void start_listening(void)
{
    uint8_t page[TLS_PAGE_SIZE];

    tls_make_page(page);
    write_file(NAME, page, sizeof page);
    learn_address();
    listener = new_socket();
    require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                listen(listener, 1) == 0,
            "listening");
}

static int receive_some(void *peer, unsigned char *bytes, size_t room)
{
    const ssize_t size = read(*(int *)peer, bytes, room);

    return size > 0 ? (int)size : -1;
}

static int send_some(void *peer, const unsigned char *bytes, size_t size)
{
    return (int)write(*(int *)peer, bytes, size);
}

static void serve(unsigned count)
{
    for (unsigned round = 0; round < count; round++) {
        int peer = accept(listener, NULL, NULL);
        char request[sizeof TLS_REQUEST] = "";
        uint8_t page[TLS_PAGE_SIZE];
        br_sslio_context stream;

        require(peer >= 0, "accept");
        br_sslio_init(&stream, tls_reset_server(), receive_some, &peer, send_some, &peer);
        require(br_sslio_read_all(&stream, request, strlen(TLS_REQUEST)) == 0 &&
                    strcmp(request, TLS_REQUEST) == 0,
                "reading the request");
        require(read_file(NAME, page, sizeof page) == sizeof page, "reading the page");
        require(br_sslio_write_all(&stream, page, sizeof page) == 0 &&
                    br_sslio_flush(&stream) == 0 && close(peer) == 0,
                "sending the page");
    }
}

static void record(void)
{
    conversation = calloc(1, sizeof *conversation);
    require(conversation != NULL, "allocating the conversation");
    tls_record(conversation);
    learn_address();
}

/* The server may not have started yet. Whoever runs the two has a time limit. */
static int reach_server(void)
{
    for (;;) {
        const int server = new_socket();

        if (connect(server, (struct sockaddr *)&address, sizeof address) == 0) {
            return server;
        }
        require(errno == ECONNREFUSED, "connect");
        close(server);
        usleep(RETRY_MICROSECONDS);
    }
}

static void take_turn(int server, const struct tls_turn *turn)
{
    uint8_t answer[sizeof turn->bytes];

    if (turn->is_clients) {
        require(write(server, turn->bytes, turn->size) == (ssize_t)turn->size, "sending");
    } else {
        require(recv(server, answer, turn->size, MSG_WAITALL) == (ssize_t)turn->size &&
                    memcmp(answer, turn->bytes, turn->size) == 0,
                "getting the recorded answer");
    }
}

static void fetch(unsigned count)
{
    for (unsigned round = 0; round < count; round++) {
        const int server = reach_server();

        for (size_t turn = 0; turn < conversation->turn_count; turn++) {
            take_turn(server, &conversation->turns[turn]);
        }
        require(close(server) == 0, "close");
    }
}

const struct workload tls_server = {
    .name = "tls",
    .warm_up = WARM_UP,
    .prepare = start_listening,
    .perform = serve,
};

const struct workload tls_client = {
    .name = "tls-client",
    .warm_up = WARM_UP,
    .prepare = record,
    .perform = fetch,
};
