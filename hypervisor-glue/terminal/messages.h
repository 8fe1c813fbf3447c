/*
 * What a sandbox and the trusted console say to each other through the hypercall `exchange`. Also
 * for the runtime. A sandbox places characters, and so can send a terminal no escape sequence.
 */
#ifndef AMPHIBOX_TERMINAL_MESSAGES_H
#define AMPHIBOX_TERMINAL_MESSAGES_H

#include <stdint.h>

/* A sandbox's part of the screen, below the status line. */
#define CONSOLE_ROWS 22
#define CONSOLE_COLUMNS 80

#define CONSOLE_KEY_LIMIT 61

enum console_command {
    CONSOLE_CLAIM = 1, /* takes the console, blank, until the sandbox is destroyed */
    CONSOLE_DRAW,      /* puts `length` characters of one style in one row */
    CONSOLE_POLL,      /* gives the keys that have been typed */
};

#define CONSOLE_BOLD 0x1
#define CONSOLE_UNDERLINE 0x2
#define CONSOLE_REVERSE 0x4
#define CONSOLE_STYLES 0x7

struct console_request {
    uint8_t command;
    uint8_t row;
    uint8_t column;
    uint8_t style;
    uint8_t length;
    char text[CONSOLE_COLUMNS]; /* all but printable ASCII shows as a question mark */
};

enum console_status {
    CONSOLE_OK,
    CONSOLE_BAD_MESSAGE,
    CONSOLE_BUSY, /* another sandbox holds it */
    CONSOLE_NOT_HELD,
};

#define CONSOLE_WAS_CLEARED 0x1 /* the holder must draw everything again */
#define CONSOLE_LOST_KEYS 0x2   /* what was typed last has a gap, and is best discarded */

struct console_answer {
    uint8_t status;
    uint8_t events;
    uint8_t key_count;
    uint8_t keys[CONSOLE_KEY_LIMIT]; /* as a VT100 sends them */
};

#endif
