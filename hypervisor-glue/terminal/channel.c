/*
 * The console's channel: who holds it, and which keys that sandbox gets. Linux decides when a
 * sandbox ends and which comes next, so no key reaches a new holder until the user has accepted it.
 */
#include "console.h"
#include "cpus.h"
#include "memory.h"
#include "terminal/internal.h"
#include "tsc.h"

#define ACCEPTING_KEY CONTROL_KEY('Y')

/* So long with no byte means that no key is left in a buffer, be it an accepting one. */
#define QUIET_MILLISECONDS 300

enum stage {
    STAGE_FREE,
    STAGE_DRAINING,
    STAGE_OFFERED,
    STAGE_ACCEPTED,
};

static enum stage stage;
static uint64_t holder;
static uint64_t quiet_at;
static const char *state_text;

/* From terminal_send until terminal_receive, which the monitor calls next. */
SECRET static struct console_request request;
SECRET static struct console_answer answer;

static void enter(enum stage next, const char *text)
{
    stage = next;
    state_text = text;
    status_draw_state(text);
}

static void draw_anew(void)
{
    terminal_clear();
    status_draw_state(state_text);
    status_draw_holder(holder);
}

static uint64_t now(void)
{
    return tsc_common_time(this_cpu(), read_tsc());
}

static void await_quiet(void)
{
    quiet_at = now() + (uint64_t)QUIET_MILLISECONDS * tsc_kilohertz();
}

static enum console_status claim(uint64_t domain)
{
    if (stage != STAGE_FREE) {
        return domain == holder ? CONSOLE_OK : CONSOLE_BUSY;
    }
    holder = domain;
    stage = STAGE_DRAINING;
    state_text = "new holder: stop typing";
    draw_anew();
    await_quiet();
    return CONSOLE_OK;
}

static enum console_status draw(void)
{
    if (request.row >= CONSOLE_ROWS || request.column >= CONSOLE_COLUMNS ||
        request.length > CONSOLE_COLUMNS - request.column || (request.style & ~CONSOLE_STYLES)) {
        return CONSOLE_BAD_MESSAGE;
    }
    for (char *each = request.text; each < request.text + request.length; each++) {
        *each = (char)(is_printable((uint8_t)*each) ? *each : '?');
    }
    terminal_draw(&(struct stroke){STATUS_ROWS + request.row, request.column, request.style,
                                   request.length, request.text});
    return CONSOLE_OK;
}

/* Linux can overflow a device's buffer by not running the holder. The user then accepts again. */
static enum console_status poll(void)
{
    struct console_answer typed = {0};
    const bool has_read = terminal_poll(&typed);

    if (typed.events & CONSOLE_WAS_CLEARED) {
        draw_anew();
    }
    if (typed.events & CONSOLE_LOST_KEYS) {
        enter(STAGE_DRAINING, "keys were lost: stop typing");
        await_quiet();
    }
    answer.events = typed.events;
    for (const uint8_t *key = typed.keys; key < typed.keys + typed.key_count; key++) {
        if (stage == STAGE_ACCEPTED) {
            answer.keys[answer.key_count++] = *key;
        } else if (stage == STAGE_OFFERED && *key == ACCEPTING_KEY) {
            enter(STAGE_ACCEPTED, "has the keyboard");
        }
    }
    if (has_read) {
        await_quiet();
    } else if (stage == STAGE_DRAINING && now() >= quiet_at) {
        enter(STAGE_OFFERED, "Ctrl-Y gives it the keyboard");
    }
    return CONSOLE_OK;
}

static enum console_status serve(uint64_t domain)
{
    if (request.command == CONSOLE_CLAIM) {
        return claim(domain);
    }
    if (request.command != CONSOLE_DRAW && request.command != CONSOLE_POLL) {
        return CONSOLE_BAD_MESSAGE;
    }
    if (stage == STAGE_FREE || domain != holder) {
        return CONSOLE_NOT_HELD;
    }
    return request.command == CONSOLE_DRAW ? draw() : poll();
}

/* Another vCPU could change the sandbox's copy between a check and a use. */
void terminal_send(uint64_t domain, uint64_t address, uint64_t length)
{
    answer.status = CONSOLE_BAD_MESSAGE;
    if (length == sizeof(request)) {
        copy_bytes(&request, at_physical(address), sizeof(request));
        answer.status = serve(domain);
    }
}

void terminal_receive(uint64_t address, uint64_t capacity)
{
    copy_bytes(at_physical(address), &answer,
               capacity < sizeof(answer) ? capacity : sizeof(answer));
    zero_bytes(&request, sizeof(request));
    zero_bytes(&answer, sizeof(answer));
}

/* The user can still read its last screen. No message reads one, and the next claim clears it. */
void terminal_release(uint64_t domain)
{
    if (stage != STAGE_FREE && domain == holder) {
        enter(STAGE_FREE, "has ended");
    }
}

void terminal_start(void)
{
    if (!terminal_is_on()) {
        return;
    }
    if (boot_options[OPTION_TPM]) {
        phrase_start();
    } else {
        terminal_begin_drawing();
    }
    status_draw_state("free");
    status_draw_notice(" no sandbox holds the console");
}
