/* A TLS server that always says the same, and the conversation that a client has with it.
 *
 * A real client's cryptography would run on the same CPU, and hide half of a sandbox's cost. So the
 * client that is timed only repeats a conversation, and compares the answers. */
#ifndef BENCH_WORKLOADS_TLS_ENGINE_H
#define BENCH_WORKLOADS_TLS_ENGINE_H

#include <bearssl.h>
#include <stdbool.h>

#define TLS_PAGE_SIZE 16384
#define TLS_REQUEST "GET / HTTP/1.0\r\n\r\n"
#define TLS_TURN_LIMIT 8

struct tls_turn {
    bool is_clients;
    size_t size;
    uint8_t bytes[2 * TLS_PAGE_SIZE];
};

struct tls_conversation {
    size_t turn_count;
    struct tls_turn turns[TLS_TURN_LIMIT];
};

void tls_make_page(uint8_t page[TLS_PAGE_SIZE]);

/* For a new connection. There is one such engine. */
br_ssl_engine_context *tls_reset_server(void);

/* Has a real client fetch the page from that server, in memory, and checks what it gets. */
void tls_record(struct tls_conversation *conversation);

#endif
