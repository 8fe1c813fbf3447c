/* The phrase by which the user knows the console. It is typed at boot, and the TPM keeps it. */
#include "console.h"
#include "memory.h"
#include "terminal/internal.h"
#include "tpm/command.h"
#include "tpm/keys.h"
#include "tpm/storage.h"
#include "tsc.h"

#define FORMAT_VERSION 1
#define PURPOSE_TAG 1
#define PURPOSE_PAD 2

#define SHORTEST_PHRASE 4
#define RENEWAL_KEY CONTROL_KEY('N')
#define RENEWAL_MILLISECONDS 1000

/* The tag authenticates the phrase and chooses the pad that hides it, as in SIV (RFC 5297). */
struct sealed_phrase {
    uint64_t version;
    uint8_t tag[TPM_DIGEST_SIZE];
    uint8_t hidden[PHRASE_SIZE];
};

_Static_assert(PHRASE_SIZE == TPM_DIGEST_SIZE, "one digest pads the phrase");

/* A sandbox's keys come from inputs of 72 or 104 bytes, so none is one of these. */
static void derive(uint64_t purpose, const void *subject, uint8_t digest[TPM_DIGEST_SIZE])
{
    struct {
        uint64_t version;
        uint64_t purpose;
        uint8_t subject[TPM_DIGEST_SIZE];
    } input = {FORMAT_VERSION, purpose, {0}};

    copy_bytes(input.subject, subject, sizeof(input.subject));
    keys_derive(&input, sizeof(input), digest);
}

static void apply_pad(const uint8_t *tag, const uint8_t *from, uint8_t *to)
{
    derive(PURPOSE_PAD, tag, to);
    for (size_t index = 0; index < PHRASE_SIZE; index++) {
        to[index] ^= from[index];
    }
}

static void seal(void)
{
    struct sealed_phrase sealed = {.version = FORMAT_VERSION};

    derive(PURPOSE_TAG, status_phrase, sealed.tag);
    apply_pad(sealed.tag, (const uint8_t *)status_phrase, sealed.hidden);
    storage_write_phrase(&sealed, sizeof(sealed));
}

/* It fails after a change of the root secret too. */
static bool unseal(void)
{
    struct sealed_phrase sealed;
    uint8_t tag[TPM_DIGEST_SIZE];

    if (!storage_read_phrase(&sealed, sizeof(sealed)) || sealed.version != FORMAT_VERSION) {
        return false;
    }
    apply_pad(sealed.tag, sealed.hidden, (uint8_t *)status_phrase);
    derive(PURPOSE_TAG, status_phrase, tag);
    return bytes_are_equal(tag, sealed.tag, sizeof(tag));
}

static bool renewal_is_asked_for(void)
{
    status_draw_state("starting");
    status_draw_notice(" Ctrl-N now: choose another phrase");
    for (const uint64_t end = tsc_after(RENEWAL_MILLISECONDS); read_tsc() < end;) {
        struct console_answer typed = {0};

        terminal_poll(&typed);
        for (unsigned index = 0; index < typed.key_count; index++) {
            if (typed.keys[index] == RENEWAL_KEY) {
                return true;
            }
        }
    }
    return false;
}

/* Anything that Linux boots can ask like this, so it warns against the old phrase. */
static void draw_question(void)
{
    status_draw_state("type a phrase, then Enter");
    status_draw_notice(" Choose a NEW phrase of 4 to 32 characters. Never type an old one again.");
}

static void ask(void)
{
    size_t length = 0;

    zero_bytes(status_phrase, PHRASE_SIZE);
    console_text("amphibox: the console waits for a phrase\n");
    for (draw_question();;) {
        struct console_answer typed = {0};

        terminal_poll(&typed);
        for (const uint8_t *key = typed.keys; key < typed.keys + typed.key_count; key++) {
            if ((*key == '\r' || *key == '\n') && length >= SHORTEST_PHRASE) {
                return;
            }
            if ((*key == DELETE_KEY || *key == '\b') && length > 0) {
                status_phrase[--length] = '\0';
            } else if (is_printable(*key) && length < PHRASE_SIZE) {
                status_phrase[length++] = (char)*key;
            }
        }
        if (typed.events != 0) {
            terminal_clear();
        }
        if (typed.events != 0 || typed.key_count != 0) {
            draw_question();
        }
    }
}

void phrase_start(void)
{
    const bool is_known = unseal();

    terminal_begin_drawing();
    if (!is_known || renewal_is_asked_for()) {
        ask();
        seal();
    }
    keys_wipe_stack();
}
