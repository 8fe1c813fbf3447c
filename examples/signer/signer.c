/*
 * signer SOCKET
 *
 * Runs in a sandbox. Each line from a client is a transaction. It is shown on the trusted console,
 * and signed only if the user agrees there. The key is made here, and kept in a secure folder.
 */
#include <bearssl/bearssl.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

#define KEY_FILE "/var/lib/signer/key"
#define NEW_KEY_FILE KEY_FILE ".new"
#define KEY_SIZE 32
#define SIGNATURE_LIMIT 72
#define CLEAR_SCREEN "\033[H\033[2J"

/* It fits on the console, so that the user sees all that is signed. */
#define TRANSACTION_LIMIT 400

/* RFC 5480: what precedes a point of P-256 in a SubjectPublicKeyInfo. */
static const char public_key_head[] = "\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08"
                                      "\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42";

static unsigned char secret[KEY_SIZE];
static const br_ec_private_key key = {BR_EC_secp256r1, secret, sizeof secret};
static int console;

static void create_key(void)
{
    unsigned char seed[KEY_SIZE];
    br_hmac_drbg_context generator;
    const int file = open(NEW_KEY_FILE, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);

    if (file < 0 || getrandom(seed, sizeof seed, 0) != sizeof seed) {
        err(1, NEW_KEY_FILE);
    }
    br_hmac_drbg_init(&generator, &br_sha256_vtable, seed, sizeof seed);
    br_ec_keygen(&generator.vtable, &br_ec_p256_m31, NULL, secret, BR_EC_secp256r1);
    if (write(file, secret, sizeof secret) != sizeof secret ||
        rename(NEW_KEY_FILE, KEY_FILE) != 0 || fsync(file) != 0 || close(file) != 0) {
        err(1, KEY_FILE);
    }
}

static void load_key(void)
{
    const int file = open(KEY_FILE, O_RDONLY);

    if (file < 0 && errno == ENOENT) {
        create_key();
    } else if (read(file, secret, sizeof secret) != sizeof secret || close(file) != 0) {
        err(1, KEY_FILE);
    }
}

/* The head's terminator is the count of unused bits that DER wants there. */
static void print_public_key(void)
{
    unsigned char encoded[sizeof public_key_head + BR_EC_KBUF_PUB_MAX_SIZE];
    char text[2 * sizeof encoded];

    memcpy(encoded, public_key_head, sizeof public_key_head);

    const size_t size =
        sizeof public_key_head +
        br_ec_compute_pub(&br_ec_p256_m31, NULL, encoded + sizeof public_key_head, &key);

    br_pem_encode(text, encoded, size, "PUBLIC KEY", BR_PEM_LINE64);
    fputs(text, stdout);
}

/* A control character could make the console show other text than is signed. */
static bool is_plain(const char *text, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        if (text[index] < ' ' || text[index] > '~') {
            return false;
        }
    }
    return size > 0 && size <= TRANSACTION_LIMIT;
}

/*
 * The user types a code that is shown with the transaction. So keys that were meant for an earlier
 * one, or that Linux has held back by not running this sandbox, agree to nothing.
 */
static bool user_agrees(const char *transaction)
{
    char code[sizeof "0000\n"];
    char typed[TRANSACTION_LIMIT] = "";
    unsigned number = 0;

    if (getrandom(&number, sizeof number, 0) != sizeof number) {
        err(1, "getrandom");
    }
    snprintf(code, sizeof code, "%04u\n", number % 10000);
    tcflush(console, TCIFLUSH);
    dprintf(console, CLEAR_SCREEN "You are asked to sign:\n\n\033[1m%s\033[0m\n\n", transaction);
    dprintf(console, "To sign it, type %.4s and Enter. To refuse, type only Enter: ", code);

    const bool agrees = read(console, typed, sizeof typed - 1) > 0 && strcmp(typed, code) == 0;

    dprintf(console, "\n%s\n", agrees ? "Signed." : "Refused.");
    return agrees;
}

static void send_signature(int client, const char *transaction)
{
    unsigned char digest[br_sha256_SIZE];
    unsigned char signature[SIGNATURE_LIMIT];
    char text[2 * sizeof signature + 1] = "";
    br_sha256_context hash;

    br_sha256_init(&hash);
    br_sha256_update(&hash, transaction, strlen(transaction));
    br_sha256_out(&hash, digest);

    const size_t size =
        br_ecdsa_i31_sign_asn1(&br_ec_p256_m31, &br_sha256_vtable, digest, &key, signature);

    for (size_t index = 0; index < size; index++) {
        snprintf(text + 2 * index, sizeof "00", "%02x", signature[index]);
    }
    dprintf(client, "signed %s\n", text);
}

static void serve(int client)
{
    char line[TRANSACTION_LIMIT + 2];
    size_t size = 0;

    for (char letter; read(client, &letter, 1) == 1;) {
        if (letter != '\n') {
            if (size <= TRANSACTION_LIMIT) {
                line[size++] = letter;
            }
            continue;
        }
        line[size] = '\0';
        if (!is_plain(line, size)) {
            dprintf(client, "refused: not 1 to %d printable characters\n", TRANSACTION_LIMIT);
        } else if (user_agrees(line)) {
            send_signature(client, line);
        } else {
            dprintf(client, "refused: the user did not agree\n");
        }
        size = 0;
    }
}

int main(int count, char **words)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);

    if (count != 2 || strlen(words[1]) >= sizeof address.sun_path) {
        errx(1, "usage: signer SOCKET");
    }
    memcpy(address.sun_path, words[1], strlen(words[1]));
    signal(SIGPIPE, SIG_IGN);
    console = open("/dev/console", O_RDWR);
    if (console < 0) {
        err(1, "/dev/console");
    }
    if (bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0) {
        err(1, "%s", words[1]);
    }
    load_key();
    print_public_key();
    puts("READY");
    fflush(stdout);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        serve(client);
    }
    err(1, "accept");
}
