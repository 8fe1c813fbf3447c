/* What a VT102 would show for the bytes that a program writes. Only the console has one. */
#ifndef AMPHIBOX_SCREEN_H
#define AMPHIBOX_SCREEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../hypervisor-glue/terminal/messages.h"

#define ESCAPE 0x1B
#define PARAMETER_LIMIT 16
#define REPORT_SIZE 16

struct cell {
    char character;
    uint8_t style;
};

/* All that ESC 7 saves. */
struct cursor {
    int row;
    int column;
    uint8_t style;
    bool draws_lines[2]; /* in the character sets G0 and G1 */
    bool is_shifted_out; /* to G1 */
};

enum expectation {
    EXPECTS_TEXT,
    EXPECTS_ESCAPE,
    EXPECTS_CONTROL,
    EXPECTS_STRING_END,
};

struct sequence {
    enum expectation expectation;
    uint8_t marker; /* the last private or intermediate byte, or 0 */
    unsigned last;  /* the parameter that is being read */
    int parameters[PARAMETER_LIMIT];
};

struct screen {
    struct cell cells[CONSOLE_ROWS][CONSOLE_COLUMNS];
    struct cursor cursor;
    struct cursor saved;
    int top; /* the rows that scroll, from this one up to `end` */
    int end;
    bool wraps;
    bool is_about_to_wrap;
    bool inserts;
    bool shows_cursor;
    bool has_application_arrows;
    struct sequence sequence;
    uint32_t code_point;
    unsigned missing_bytes;   /* of its UTF-8 */
    char report[REPORT_SIZE]; /* the answer to the last byte, as a string, which is to be typed */
};

/* screen.c */

void screen_reset(struct screen *screen);

/* The cursor stays on the screen. */
void screen_move(struct screen *screen, int row, int column);

/* Blanks the cells from `first` up to `end`, counted along the rows. */
void screen_erase(struct screen *screen, int first, int end);

/* Moves the scrolling rows from `row` on up by `count`, or down if that is negative. */
void screen_scroll(struct screen *screen, int row, int count);

/* Moves the cursor's cell and those behind it left by `count`, or right if that is negative. */
void screen_shift(struct screen *screen, int count);

/* One row down for 1 and up for -1, scrolling at the margin. */
void screen_index(struct screen *screen, int direction);

/* Takes a byte of UTF-8 that is no control character. */
void screen_print(struct screen *screen, uint8_t byte);

/* escapes.c */

void screen_write(struct screen *screen, uint8_t byte);

#endif
