#include "tls_engine.h"

#include "common.h"

#define CERTIFICATE_SIZE 800
#define SCALAR_SIZE 32

static uint8_t scalar[SCALAR_SIZE] = "a key that protects nothing";
static const br_ec_private_key private_key = {BR_EC_secp256r1, scalar, sizeof scalar};

void tls_make_page(uint8_t page[TLS_PAGE_SIZE])
{
    for (size_t index = 0; index < TLS_PAGE_SIZE; index++) {
        page[index] = (uint8_t)(index * index);
    }
}

/* BearSSL has no call by which to do without the system's randomness. */
static void fix_randomness(br_ssl_engine_context *engine, const char *seed)
{
    br_ssl_engine_inject_entropy(engine, seed, strlen(seed));
    engine->rng_os_rand_done = 1;
}

/* The client knows the key, so the certificate needs only a usual size. */
br_ssl_engine_context *tls_reset_server(void)
{
    static uint8_t certificate[CERTIFICATE_SIZE];
    static const br_x509_certificate chain = {certificate, sizeof certificate};
    static const uint16_t suite = BR_TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256;
    static uint8_t buffer[BR_SSL_BUFSIZE_BIDI];
    static br_ssl_server_context server;

    br_ssl_server_init_full_ec(&server, &chain, 1, BR_KEYTYPE_EC, &private_key);
    br_ssl_engine_set_suites(&server.eng, &suite, 1);
    br_ssl_engine_set_buffer(&server.eng, buffer, sizeof buffer, 1);
    fix_randomness(&server.eng, "server");
    require(br_ssl_server_reset(&server) == 1, "starting the server's engine");
    return &server.eng;
}

static br_ssl_engine_context *reset_client(void)
{
    static uint8_t point[BR_EC_KBUF_PUB_MAX_SIZE];
    static uint8_t buffer[BR_SSL_BUFSIZE_BIDI];
    static br_x509_minimal_context unused;
    static br_x509_knownkey_context known;
    static br_ssl_client_context client;
    br_ec_public_key public_key;

    require(br_ec_compute_pub(br_ec_get_default(), &public_key, point, &private_key) > 0,
            "computing the public key");
    br_x509_knownkey_init_ec(&known, &public_key, BR_KEYTYPE_SIGN);
    br_ssl_client_init_full(&client, &unused, NULL, 0);
    br_ssl_engine_set_x509(&client.eng, &known.vtable);
    br_ssl_engine_set_buffer(&client.eng, buffer, sizeof buffer, 1);
    fix_randomness(&client.eng, "client");
    require(br_ssl_client_reset(&client, NULL, 0) == 1, "starting the client's engine");
    return &client.eng;
}

static void note(struct tls_conversation *conversation, bool is_clients, const uint8_t *bytes,
                 size_t size)
{
    const size_t count = conversation->turn_count;

    if (count == 0 || conversation->turns[count - 1].is_clients != is_clients) {
        require(count < TLS_TURN_LIMIT, "keeping the conversation short");
        conversation->turns[conversation->turn_count++].is_clients = is_clients;
    }
    struct tls_turn *turn = &conversation->turns[conversation->turn_count - 1];

    require(size <= sizeof turn->bytes - turn->size, "keeping a turn short");
    memcpy(turn->bytes + turn->size, bytes, size);
    turn->size += size;
}

/* Says whether anything moved. */
static bool carry(struct tls_conversation *conversation, br_ssl_engine_context *sender,
                  br_ssl_engine_context *receiver, bool is_clients)
{
    for (bool has_moved = false;; has_moved = true) {
        size_t size = 0;
        size_t room = 0;
        const uint8_t *source = br_ssl_engine_sendrec_buf(sender, &size);
        uint8_t *destination = br_ssl_engine_recvrec_buf(receiver, &room);

        if (source == NULL || destination == NULL) {
            return has_moved;
        }
        size = size < room ? size : room;
        memcpy(destination, source, size);
        note(conversation, is_clients, source, size);
        br_ssl_engine_sendrec_ack(sender, size);
        br_ssl_engine_recvrec_ack(receiver, size);
    }
}

static void say(br_ssl_engine_context *engine, const void *bytes, size_t size)
{
    size_t room = 0;
    uint8_t *destination = br_ssl_engine_sendapp_buf(engine, &room);

    require(destination != NULL && room >= size, "finishing the handshake");
    memcpy(destination, bytes, size);
    br_ssl_engine_sendapp_ack(engine, size);
    br_ssl_engine_flush(engine, 0);
}

static void hear(br_ssl_engine_context *engine, const void *bytes, size_t size)
{
    size_t heard = 0;
    const uint8_t *source = br_ssl_engine_recvapp_buf(engine, &heard);

    require(source != NULL && heard == size && memcmp(source, bytes, size) == 0,
            "decrypting what was sent");
    br_ssl_engine_recvapp_ack(engine, size);
}

void tls_record(struct tls_conversation *conversation)
{
    br_ssl_engine_context *client = reset_client();
    br_ssl_engine_context *server = tls_reset_server();
    uint8_t page[TLS_PAGE_SIZE];

    while (carry(conversation, client, server, true)) {
        carry(conversation, server, client, false);
    }
    say(client, TLS_REQUEST, strlen(TLS_REQUEST));
    carry(conversation, client, server, true);
    hear(server, TLS_REQUEST, strlen(TLS_REQUEST));
    tls_make_page(page);
    say(server, page, sizeof page);
    carry(conversation, server, client, false);
    hear(client, page, sizeof page);
}
