/* Shared by the files of terminal/. Once Linux runs, all here needs the monitor's lock. */
#ifndef AMPHIBOX_TERMINAL_INTERNAL_H
#define AMPHIBOX_TERMINAL_INTERNAL_H

#include "terminal/messages.h"
#include "terminal/terminal.h"

#define STATUS_ROWS 2
#define SCREEN_ROWS (STATUS_ROWS + CONSOLE_ROWS)

/* The one style with a colour, which no sandbox may ask for. */
#define STYLE_STATUS 0x8

#define CONTROL_KEY(letter) ((letter)&0x1F)
#define ESCAPE_KEY 0x1B
#define DELETE_KEY 0x7F

#define PHRASE_SIZE 32

#define GLYPH_COUNT ('~' - ' ' + 1)
#define GLYPH_COLUMNS 5
#define GLYPH_ROWS 9

/* Printable ASCII that lies within one row of the whole screen. */
struct stroke {
    unsigned row;
    unsigned column;
    unsigned style;
    unsigned length;
    const char *text;
};

static inline bool is_printable(unsigned character)
{
    return character >= ' ' && character <= '~';
}

/* devices.c: each acts on all the devices that the console has. */

bool terminal_is_on(void);

/* Ends the boot's messages on the console's screen. */
void terminal_begin_drawing(void);
void terminal_draw(const struct stroke *stroke);

/*
 * Appends to the keys and the events, and says whether any byte came, be it only a part of a key.
 * After CONSOLE_WAS_CLEARED the caller must clear and draw.
 */
bool terminal_poll(struct console_answer *typed);

/* status.c */

/* Ends at a null byte, or fills the array. */
extern char status_phrase[PHRASE_SIZE];

/* The first row has the phrase and a state, and the second a label and a measurement. */
void status_draw_state(const char *state);
void status_draw_holder(uint64_t domain);
void status_draw_notice(const char *notice);

/* phrase.c */

void phrase_start(void);

/* serial.c, keyboard.c and display.c */

void serial_start(void);
void serial_clear(void);
void serial_draw(const struct stroke *stroke);
bool serial_poll(struct console_answer *typed);

void keyboard_start(void);
bool keyboard_poll(struct console_answer *typed);

void display_start(struct boot_information *boot);
void display_clear(void);
void display_draw(const struct stroke *stroke);

/* adapter.c: takes from Linux every way to the PCI function that has this framebuffer. */
void adapter_take(struct span framebuffer, struct memory_map *memory);

/* font.c: from the space on, top row first, with the leftmost dot in the highest of five bits. */
extern const uint8_t font[GLYPH_COUNT][GLYPH_ROWS];

#endif
