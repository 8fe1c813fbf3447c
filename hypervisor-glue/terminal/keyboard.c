/* The PS/2 keyboard, in the US layout. guards/reset.c keeps Linux from its controller. */
#include "console.h"
#include "memory.h"
#include "terminal/internal.h"
#include "x86.h"

/* IBM's Personal System/2 Hardware Interface Technical Reference, "Keyboard Controller". */
#define DATA_PORT 0x60
#define COMMAND_PORT 0x64
#define STATUS_HAS_BYTE 0x01
#define STATUS_IS_BUSY 0x02
#define STATUS_FROM_MOUSE 0x20
#define COMMAND_READ_MODE 0x20
#define COMMAND_WRITE_MODE 0x60
#define MODE_INTERRUPTS 0x03
#define MODE_SYSTEM 0x04
#define MODE_NO_KEYBOARD 0x10
#define MODE_NO_MOUSE 0x20
#define MODE_TRANSLATE 0x40
#define MODE (MODE_SYSTEM | MODE_NO_MOUSE | MODE_TRANSLATE)
#define KEYBOARD_START_SCANNING 0xF4
#define POLL_LIMIT 100000
#define BACKLOG_LIMIT 256

/* Scan code set 1. */
#define CODE_RELEASED 0x80
#define CODE_EXTENDED 0xE0
#define CODE_OVERRUN 0xFF
#define CODE_ENTER 0x1C
#define CODE_CONTROL 0x1D
#define CODE_LEFT_SHIFT 0x2A
#define CODE_SLASH 0x35
#define CODE_RIGHT_SHIFT 0x36
#define CODE_ALT 0x38
#define CODE_CAPS_LOCK 0x3A
#define CODE_HOME 0x47

#define LONGEST_SEQUENCE 4
#define CASE_BIT 0x20

static const char plain[] = "\0\0331234567890-=\177\tqwertyuiop[]\r\0asdfghjkl;'`\0\\zxcvbnm,./"
                            "\0*\0 \0\0\0\0\0\0\0\0\0\0\0\0\000789-456+1230.";
static const char shifted[] = "\0\033!@#$%^&*()_+\177\tQWERTYUIOP{}\r\0ASDFGHJKL:\"~\0|ZXCVBNM<>?";

/* What follows ESC for the extended keys from Home to Delete. */
static const char sequences[][LONGEST_SEQUENCE] = {"[1~", "[A",  "[5~", "",    "[D",  "",   "[C",
                                                   "",    "[4~", "[B",  "[6~", "[2~", "[3~"};

SECRET static struct {
    bool is_down[CODE_RELEASED];
    bool is_extended;
    bool has_caps_lock;
} state;

static bool await_status(uint8_t bit, bool is_set)
{
    for (unsigned poll = 0; poll < POLL_LIMIT; poll++) {
        if (((read_port(COMMAND_PORT) & bit) != 0) == is_set) {
            return true;
        }
    }
    return false;
}

static void send(uint16_t port, uint8_t byte)
{
    if (!await_status(STATUS_IS_BUSY, false)) {
        refuse_boot("the option console-screen needs a PS/2 keyboard controller");
    }
    write_port(port, byte);
}

/* The mode is read back while the keyboard is off, so that no key is taken for it. */
void keyboard_start(void)
{
    send(COMMAND_PORT, COMMAND_WRITE_MODE);
    send(DATA_PORT, MODE | MODE_NO_KEYBOARD);
    for (unsigned count = 0; count < BACKLOG_LIMIT; count++) {
        read_port(DATA_PORT);
    }
    send(COMMAND_PORT, COMMAND_READ_MODE);
    if (!await_status(STATUS_HAS_BYTE, true) ||
        (read_port(DATA_PORT) & (MODE_INTERRUPTS | MODE_TRANSLATE)) != MODE_TRANSLATE) {
        refuse_boot("the PS/2 controller does not translate keys with its interrupts off");
    }
    send(COMMAND_PORT, COMMAND_WRITE_MODE);
    send(DATA_PORT, MODE);
    send(DATA_PORT, KEYBOARD_START_SCANNING);
}

static void type_character(struct console_answer *typed, uint8_t code)
{
    const bool shifts = state.is_down[CODE_LEFT_SHIFT] || state.is_down[CODE_RIGHT_SHIFT];
    uint8_t key = (uint8_t)(shifts && code < sizeof(shifted) - 1 ? shifted[code] : plain[code]);

    if (key == '\0') {
        return;
    }
    if (state.has_caps_lock && (key | CASE_BIT) >= 'a' && (key | CASE_BIT) <= 'z') {
        key ^= CASE_BIT;
    }
    if (state.is_down[CODE_ALT]) {
        typed->keys[typed->key_count++] = ESCAPE_KEY;
    }
    typed->keys[typed->key_count++] =
        state.is_down[CODE_CONTROL] && key >= '@' ? CONTROL_KEY(key) : key;
}

static void type_sequence(struct console_answer *typed, uint8_t code)
{
    const size_t index = (size_t)code - CODE_HOME;

    if (index < COUNT_OF(sequences) && sequences[index][0] != '\0') {
        typed->keys[typed->key_count++] = ESCAPE_KEY;
        for (const char *rest = sequences[index]; *rest != '\0'; rest++) {
            typed->keys[typed->key_count++] = (uint8_t)*rest;
        }
    }
}

/* Four extended keys are twins of plain ones. The others include shifts that no finger pressed. */
static void take_code(struct console_answer *typed, uint8_t byte)
{
    const uint8_t code = byte & ~CODE_RELEASED;
    const bool is_press = !(byte & CODE_RELEASED);
    const bool is_plain = !state.is_extended || code == CODE_CONTROL || code == CODE_ALT ||
                          code == CODE_ENTER || code == CODE_SLASH;

    state.is_extended = byte == CODE_EXTENDED;
    if (is_press && !is_plain) {
        type_sequence(typed, code);
    } else if (is_press && code == CODE_CAPS_LOCK && !state.is_down[code]) {
        state.has_caps_lock = !state.has_caps_lock;
    } else if (is_press && code < sizeof(plain)) {
        type_character(typed, code);
    }
    if (is_plain) {
        state.is_down[code] = is_press;
    }
}

bool keyboard_poll(struct console_answer *typed)
{
    for (unsigned count = 0;
         count < BACKLOG_LIMIT && typed->key_count <= CONSOLE_KEY_LIMIT - LONGEST_SEQUENCE;
         count++) {
        const uint8_t status = read_port(COMMAND_PORT);

        if (!(status & STATUS_HAS_BYTE)) {
            return count > 0;
        }

        const uint8_t byte = read_port(DATA_PORT);

        if (status & STATUS_FROM_MOUSE) {
            continue;
        }
        if (byte == CODE_OVERRUN) {
            zero_bytes(&state, sizeof(state));
            typed->events |= CONSOLE_LOST_KEYS;
        } else {
            take_code(typed, byte);
        }
    }
    return true;
}
