/* The cells of the screen, and characters as the console's ASCII can show them. */
#include "sandbox/terminals/screen.h"

#include <string.h>

#define UTF8_CONTINUATION 0x80
#define UTF8_TWO_BYTES 0xC0
#define UTF8_THREE_BYTES 0xE0
#define UTF8_FOUR_BYTES 0xF0
#define UTF8_PAYLOAD_BITS 6
#define UTF8_PAYLOAD 0x3F

#define FIRST_LINE_DRAWING '_'

/* DEC's special graphics, from the underscore on. */
static const char line_drawing[] = " +:....'###+++++~---_++++|<>*!fo";

_Static_assert(FIRST_LINE_DRAWING + sizeof line_drawing - 2 == '~', "each character has one");

/* A program counts on a character's width, so its stand-in has the same. The first match counts. */
static const struct {
    uint32_t first;
    uint32_t last;
    const char *text;
} stand_ins[] = {
    {0xA0, 0xA0, " "},      {0x300, 0x36F, ""},     {0x1100, 0x115F, "??"},
    {0x200B, 0x200F, ""},   {0x2010, 0x2015, "-"},  {0x2018, 0x201B, "'"},
    {0x201C, 0x201F, "\""}, {0x2022, 0x2022, "*"},  {0x2500, 0x2501, "-"},
    {0x2502, 0x2503, "|"},  {0x250C, 0x254B, "+"},  {0x2E80, 0xA4CF, "??"},
    {0xAC00, 0xD7A3, "??"}, {0xFF01, 0xFF60, "??"}, {0x1F300, 0x1FAFF, "??"},
    {0, UINT32_MAX, "?"},
};

static int clamped(int value, int lowest, int highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

void screen_reset(struct screen *screen)
{
    memset(screen, 0, sizeof *screen);
    screen->end = CONSOLE_ROWS;
    screen->wraps = true;
    screen->shows_cursor = true;
    screen_erase(screen, 0, CONSOLE_ROWS * CONSOLE_COLUMNS);
}

void screen_move(struct screen *screen, int row, int column)
{
    screen->cursor.row = clamped(row, 0, CONSOLE_ROWS - 1);
    screen->cursor.column = clamped(column, 0, CONSOLE_COLUMNS - 1);
    screen->is_about_to_wrap = false;
}

static struct cell *cell_at(struct screen *screen, int position)
{
    return &screen->cells[position / CONSOLE_COLUMNS][position % CONSOLE_COLUMNS];
}

void screen_erase(struct screen *screen, int first, int end)
{
    for (int position = first; position < end; position++) {
        *cell_at(screen, position) = (struct cell){' ', 0};
    }
}

/* Moves a run of cells towards its start, or for a negative distance its end, and blanks the gap.
 */
static void slide(struct screen *screen, int first, int end, int distance)
{
    const int gap = clamped(distance < 0 ? -distance : distance, 0, end - first);
    const int kept = end - first - gap;
    const int from = distance < 0 ? first : first + gap;
    const int to = distance < 0 ? first + gap : first;
    const int vacated = distance < 0 ? first : first + kept;

    if (kept > 0) {
        memmove(cell_at(screen, to), cell_at(screen, from), (size_t)kept * sizeof(struct cell));
    }
    screen_erase(screen, vacated, vacated + gap);
}

void screen_scroll(struct screen *screen, int row, int count)
{
    if (row >= screen->top && row < screen->end) {
        slide(screen, row * CONSOLE_COLUMNS, screen->end * CONSOLE_COLUMNS,
              count * CONSOLE_COLUMNS);
    }
}

void screen_shift(struct screen *screen, int count)
{
    const int start = screen->cursor.row * CONSOLE_COLUMNS;

    slide(screen, start + screen->cursor.column, start + CONSOLE_COLUMNS, count);
}

void screen_index(struct screen *screen, int direction)
{
    const bool is_at_margin = screen->cursor.row == (direction > 0 ? screen->end - 1 : screen->top);

    if (is_at_margin) {
        screen_scroll(screen, screen->top, direction);
    }
    screen_move(screen, screen->cursor.row + (is_at_margin ? 0 : direction), screen->cursor.column);
}

/* The cursor waits in the last column until another character comes. */
static void put(struct screen *screen, char character)
{
    struct cursor *cursor = &screen->cursor;

    if (screen->is_about_to_wrap) {
        cursor->column = 0;
        screen_index(screen, 1);
    }
    if (screen->inserts) {
        screen_shift(screen, -1);
    }
    screen->cells[cursor->row][cursor->column] = (struct cell){character, cursor->style};
    if (cursor->column < CONSOLE_COLUMNS - 1) {
        cursor->column++;
    } else {
        screen->is_about_to_wrap = screen->wraps;
    }
}

static void put_stand_in(struct screen *screen, uint32_t code_point)
{
    size_t index = 0;

    while (code_point < stand_ins[index].first || code_point > stand_ins[index].last) {
        index++;
    }
    for (const char *text = stand_ins[index].text; *text != '\0'; text++) {
        put(screen, *text);
    }
}

void screen_print(struct screen *screen, uint8_t byte)
{
    const struct cursor *cursor = &screen->cursor;

    if (byte < UTF8_CONTINUATION) {
        const bool is_line =
            cursor->draws_lines[cursor->is_shifted_out] && byte >= FIRST_LINE_DRAWING;

        screen->missing_bytes = 0;
        put(screen, (char)(is_line ? line_drawing[byte - FIRST_LINE_DRAWING] : byte));
    } else if (byte >= UTF8_TWO_BYTES) {
        screen->missing_bytes = 1 + (byte >= UTF8_THREE_BYTES) + (byte >= UTF8_FOUR_BYTES);
        screen->code_point = byte & (UTF8_PAYLOAD >> screen->missing_bytes);
    } else if (screen->missing_bytes == 0) {
        put(screen, '?');
    } else {
        screen->code_point = screen->code_point << UTF8_PAYLOAD_BITS | (byte & UTF8_PAYLOAD);
        if (--screen->missing_bytes == 0) {
            put_stand_in(screen, screen->code_point);
        }
    }
}
