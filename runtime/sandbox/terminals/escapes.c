/*
 * Control characters and escape sequences, as ECMA-48 and console_codes(4) describe them. One that
 * is not known here is read to its end and ignored, and so are colours.
 */
#include <string.h>

#include "sandbox/terminals/screen.h"

#define SHIFT_OUT 0x0E
#define SHIFT_IN 0x0F
#define CANCEL 0x18
#define SUBSTITUTE 0x1A
#define DELETE 0x7F

#define TAB_WIDTH 8
#define DECIMAL_BASE 10
#define LARGEST_PARAMETER 9999
#define CELL_COUNT (CONSOLE_ROWS * CONSOLE_COLUMNS)

enum rendition {
    RENDITION_PLAIN = 0,
    RENDITION_BOLD = 1,
    RENDITION_UNDERLINE = 4,
    RENDITION_REVERSE = 7,
    RENDITION_NOT_BOLD = 22,
    RENDITION_NOT_UNDERLINE = 24,
    RENDITION_NOT_REVERSE = 27,
    RENDITION_FOREGROUND = 38,
    RENDITION_BACKGROUND = 48,
};

/* After the last two renditions comes this and a number, or another kind and three numbers. */
#define COLOUR_BY_NUMBER 5

enum mode {
    MODE_INSERT = 4,
    PRIVATE_APPLICATION_ARROWS = 1,
    PRIVATE_WRAP = 7,
    PRIVATE_CURSOR = 25,
    PRIVATE_OTHER_SCREEN = 1049,
};

#define ASKS_FOR_POSITION 6

static uint8_t rendered(uint8_t style, int rendition)
{
    switch (rendition) {
    case RENDITION_PLAIN:
        return 0;
    case RENDITION_BOLD:
        return style | CONSOLE_BOLD;
    case RENDITION_UNDERLINE:
        return style | CONSOLE_UNDERLINE;
    case RENDITION_REVERSE:
        return style | CONSOLE_REVERSE;
    case RENDITION_NOT_BOLD:
        return style & ~CONSOLE_BOLD;
    case RENDITION_NOT_UNDERLINE:
        return style & ~CONSOLE_UNDERLINE;
    case RENDITION_NOT_REVERSE:
        return style & ~CONSOLE_REVERSE;
    default:
        return style;
    }
}

static void set_rendition(struct screen *screen)
{
    const int *parameters = screen->sequence.parameters;

    for (unsigned index = 0; index <= screen->sequence.last; index++) {
        const int rendition = parameters[index];

        screen->cursor.style = rendered(screen->cursor.style, rendition);
        if ((rendition == RENDITION_FOREGROUND || rendition == RENDITION_BACKGROUND) &&
            index < screen->sequence.last) {
            index += parameters[index + 1] == COLOUR_BY_NUMBER ? 2 : 4;
        }
    }
}

static void set_modes(struct screen *screen, bool is_on)
{
    for (unsigned index = 0; index <= screen->sequence.last; index++) {
        const int mode = screen->sequence.parameters[index];

        if (screen->sequence.marker == 0) {
            screen->inserts = mode == MODE_INSERT ? is_on : screen->inserts;
        } else if (mode == PRIVATE_APPLICATION_ARROWS) {
            screen->has_application_arrows = is_on;
        } else if (mode == PRIVATE_WRAP) {
            screen->wraps = is_on;
        } else if (mode == PRIVATE_CURSOR) {
            screen->shows_cursor = is_on;
        } else if (mode == PRIVATE_OTHER_SCREEN) {
            screen_erase(screen, 0, CELL_COUNT);
            screen_move(screen, 0, 0);
        }
    }
}

static int position_of_cursor(const struct screen *screen)
{
    return screen->cursor.row * CONSOLE_COLUMNS + screen->cursor.column;
}

/* Within a row or the whole screen: 0 erases from the cursor on, 1 up to it, and 2 all. */
static void erase_part(struct screen *screen, int size)
{
    const int part = screen->sequence.parameters[0];
    const int here = position_of_cursor(screen);
    const int start = here - here % size;

    if (part <= 2) {
        screen_erase(screen, part == 0 ? here : start, part == 1 ? here + 1 : start + size);
    }
}

static void erase_characters(struct screen *screen, int count)
{
    const int here = position_of_cursor(screen);
    const int room = CONSOLE_COLUMNS - screen->cursor.column;

    screen_erase(screen, here, here + (count < room ? count : room));
}

static void set_margins(struct screen *screen, int top, int end)
{
    end = end == 0 || end > CONSOLE_ROWS ? CONSOLE_ROWS : end;
    if (top < end - 1) {
        screen->top = top;
        screen->end = end;
        screen_move(screen, 0, 0);
    }
}

/* A cursor within the margins stays there. */
static void move_vertically(struct screen *screen, int distance, int column)
{
    const int row = screen->cursor.row;
    const int highest = row >= screen->top ? screen->top : 0;
    const int lowest = (row < screen->end ? screen->end : CONSOLE_ROWS) - 1;
    const int wanted = row + distance;

    screen_move(screen, wanted < highest ? highest : wanted > lowest ? lowest : wanted, column);
}

static char *append_position(char *text, int index, char end)
{
    const int number = index + 1;

    if (number >= DECIMAL_BASE) {
        *text++ = (char)('0' + number / DECIMAL_BASE);
    }
    *text++ = (char)('0' + number % DECIMAL_BASE);
    *text++ = end;
    return text;
}

static void report_position(struct screen *screen)
{
    char *text = screen->report;

    *text++ = ESCAPE;
    *text++ = '[';
    text = append_position(text, screen->cursor.row, ';');
    *append_position(text, screen->cursor.column, 'R') = '\0';
}

static void restore_cursor(struct screen *screen)
{
    screen->cursor = screen->saved;
    screen->is_about_to_wrap = false;
}

static void move_cursor(struct screen *screen, uint8_t final, int count)
{
    const int row = screen->cursor.row;
    const int column = screen->cursor.column;

    switch (final) {
    case 'A':
    case 'F':
        move_vertically(screen, -count, final == 'A' ? column : 0);
        break;
    case 'B':
    case 'E':
        move_vertically(screen, count, final == 'B' ? column : 0);
        break;
    case 'C':
    case 'D':
        screen_move(screen, row, final == 'C' ? column + count : column - count);
        break;
    case 'G':
        screen_move(screen, row, count - 1);
        break;
    case 'd':
        screen_move(screen, count - 1, column);
        break;
    case 'H':
    case 'f':
        screen_move(screen, count - 1, screen->sequence.parameters[1] - 1);
        break;
    case 's':
        screen->saved = screen->cursor;
        break;
    case 'u':
        restore_cursor(screen);
        break;
    default:
        break;
    }
}

static void perform_control(struct screen *screen, uint8_t final)
{
    const int first = screen->sequence.parameters[0];
    const int count = first == 0 ? 1 : first;

    switch (final) {
    case 'J':
    case 'K':
        erase_part(screen, final == 'J' ? CELL_COUNT : CONSOLE_COLUMNS);
        break;
    case 'X':
        erase_characters(screen, count);
        break;
    case 'P':
    case '@':
        screen_shift(screen, final == 'P' ? count : -count);
        break;
    case 'M':
    case 'L':
        screen_scroll(screen, screen->cursor.row, final == 'M' ? count : -count);
        break;
    case 'S':
    case 'T':
        screen_scroll(screen, screen->top, final == 'S' ? count : -count);
        break;
    case 'm':
        set_rendition(screen);
        break;
    case 'r':
        set_margins(screen, count - 1, screen->sequence.parameters[1]);
        break;
    case 'c':
        memcpy(screen->report, "\033[?6c", sizeof "\033[?6c");
        break;
    case 'n':
        if (first == ASKS_FOR_POSITION) {
            report_position(screen);
        }
        break;
    default:
        move_cursor(screen, final, count);
    }
}

static void continue_control(struct screen *screen, uint8_t byte)
{
    struct sequence *sequence = &screen->sequence;
    int *parameter = &sequence->parameters[sequence->last];

    if (byte >= '0' && byte <= '9') {
        *parameter = *parameter * DECIMAL_BASE + byte - '0';
        *parameter = *parameter < LARGEST_PARAMETER ? *parameter : LARGEST_PARAMETER;
    } else if (byte == ';') {
        sequence->last += sequence->last < PARAMETER_LIMIT - 1;
        sequence->parameters[sequence->last] = 0;
    } else if (byte < '@') {
        sequence->marker = byte;
    } else {
        sequence->expectation = EXPECTS_TEXT;
        if ((byte == 'h' || byte == 'l') && (sequence->marker == 0 || sequence->marker == '?')) {
            set_modes(screen, byte == 'h');
        } else if (sequence->marker == 0) {
            perform_control(screen, byte);
        }
    }
}

static void perform_escape(struct screen *screen, uint8_t final)
{
    switch (final) {
    case '[':
        screen->sequence.expectation = EXPECTS_CONTROL;
        break;
    case ']':
    case 'P':
    case 'X':
    case '^':
    case '_':
        screen->sequence.expectation = EXPECTS_STRING_END;
        break;
    case 'D':
    case 'M':
        screen_index(screen, final == 'D' ? 1 : -1);
        break;
    case 'E':
        screen->cursor.column = 0;
        screen_index(screen, 1);
        break;
    case '7':
        screen->saved = screen->cursor;
        break;
    case '8':
        restore_cursor(screen);
        break;
    case 'c':
        screen_reset(screen);
        break;
    default:
        break;
    }
}

static void continue_escape(struct screen *screen, uint8_t byte)
{
    struct sequence *sequence = &screen->sequence;

    if (byte < '0') {
        sequence->marker = byte;
        return;
    }
    sequence->expectation = EXPECTS_TEXT;
    if (sequence->marker == 0) {
        perform_escape(screen, byte);
    } else if (sequence->marker == '(' || sequence->marker == ')') {
        screen->cursor.draws_lines[sequence->marker == ')'] = byte == '0';
    }
}

/* These act even in the middle of a sequence. */
static void perform_character(struct screen *screen, uint8_t byte)
{
    const int row = screen->cursor.row;
    const int column = screen->cursor.column;

    switch (byte) {
    case '\b':
        screen_move(screen, row, column - 1);
        break;
    case '\t':
        screen_move(screen, row, column + TAB_WIDTH - column % TAB_WIDTH);
        break;
    case '\n':
    case '\v':
    case '\f':
        screen_index(screen, 1);
        break;
    case '\r':
        screen_move(screen, row, 0);
        break;
    case SHIFT_OUT:
    case SHIFT_IN:
        screen->cursor.is_shifted_out = byte == SHIFT_OUT;
        break;
    default:
        break;
    }
}

void screen_write(struct screen *screen, uint8_t byte)
{
    const enum expectation expectation = screen->sequence.expectation;

    screen->report[0] = '\0';
    if (byte == ESCAPE) {
        screen->sequence = (struct sequence){.expectation = EXPECTS_ESCAPE};
    } else if (byte == CANCEL || byte == SUBSTITUTE ||
               (byte == '\a' && expectation == EXPECTS_STRING_END)) {
        screen->sequence.expectation = EXPECTS_TEXT;
    } else if (expectation == EXPECTS_STRING_END) {
        return;
    } else if (byte < ' ' || byte == DELETE) {
        perform_character(screen, byte);
    } else if (expectation == EXPECTS_ESCAPE) {
        continue_escape(screen, byte);
    } else if (expectation == EXPECTS_CONTROL) {
        continue_control(screen, byte);
    } else {
        screen_print(screen, byte);
    }
}
