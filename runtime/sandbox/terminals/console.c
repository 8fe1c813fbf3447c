/*
 * The trusted console, as a pseudo-terminal whose master is the hypervisor's screen and keyboard.
 * It is served at a fixed pace, so the wake-ups that Linux sees do not follow the keys.
 */
#include <errno.h>
#include <string.h>

#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/routing.h"
#include "sandbox/terminals/internal.h"
#include "sandbox/terminals/screen.h"

#define PERIOD (UINT64_C(20) * NANOSECONDS_PER_MILLISECOND)

/* Placing the cursor costs a serial port about as much as this many characters. */
#define LONGEST_SKIPPED_GAP 12

#define ARROW_SIZE 3

static struct pseudo_terminal *console;
static struct screen screen;
static struct cell drawn[CONSOLE_ROWS][CONSOLE_COLUMNS];
static struct alarm pace;

/* What was typed, and is not yet the line discipline's. */
static uint8_t waiting[ARROW_SIZE + CONSOLE_KEY_LIMIT];
static size_t waiting_count;

/* The runtime's variables all lie in one frame, as the hypervisor requires of a buffer. */
static union {
    struct console_request request;
    struct console_answer answer;
} message;

static int exchange(enum console_command command)
{
    forward_settle();
    message.request.command = command;
    if (hypercall(AMPHIBOX_CALL_EXCHANGE, AMPHIBOX_CHANNEL_CONSOLE, physical_address(&message),
                  sizeof message.request, sizeof message.answer) != AMPHIBOX_OK) {
        return ENODEV;
    }
    return message.answer.status == CONSOLE_OK ? 0 : EBUSY;
}

static void note_cleared(void)
{
    for (int row = 0; row < CONSOLE_ROWS; row++) {
        for (int column = 0; column < CONSOLE_COLUMNS; column++) {
            drawn[row][column] = (struct cell){' ', 0};
        }
    }
}

/* The cursor shows as a cell in reverse. */
static struct cell wanted(int row, int column)
{
    struct cell cell = screen.cells[row][column];

    if (screen.shows_cursor && row == screen.cursor.row && column == screen.cursor.column) {
        cell.style ^= CONSOLE_REVERSE;
    }
    return cell;
}

static bool is_stale(int row, int column)
{
    const struct cell cell = wanted(row, column);

    return cell.character != drawn[row][column].character || cell.style != drawn[row][column].style;
}

/* Draws a stale cell, and the later ones that the same message can take. */
static void draw_from(int row, int first)
{
    const uint8_t style = wanted(row, first).style;
    int last = first;

    for (int column = first; column < CONSOLE_COLUMNS && column - last <= LONGEST_SKIPPED_GAP &&
                             wanted(row, column).style == style;
         column++) {
        last = is_stale(row, column) ? column : last;
    }
    message.request = (struct console_request){
        .row = row, .column = first, .style = style, .length = last + 1 - first};
    for (int column = first; column <= last; column++) {
        drawn[row][column] = wanted(row, column);
        message.request.text[column - first] = drawn[row][column].character;
    }
    exchange(CONSOLE_DRAW);
}

static void draw_changes(void)
{
    for (int row = 0; row < CONSOLE_ROWS; row++) {
        for (int column = 0; column < CONSOLE_COLUMNS; column++) {
            if (is_stale(row, column)) {
                draw_from(row, column);
            }
        }
    }
}

/* A report is typed only once the output is taken, as its echo adds to that. */
static void interpret_output(void)
{
    static uint8_t output[TERMINAL_OUTPUT_SIZE];
    const size_t size = discipline_take_output(&console->discipline, output, sizeof output);

    for (size_t index = 0; index < size; index++) {
        screen_write(&screen, output[index]);
        pseudo_terminal_type(console, (const uint8_t *)screen.report, strlen(screen.report));
    }
}

/* Returns how many keys came. */
static size_t fetch_keys(void)
{
    const struct console_answer *answer = &message.answer;

    if (waiting_count > ARROW_SIZE || exchange(CONSOLE_POLL) != 0) {
        return 0;
    }
    if ((answer->events & CONSOLE_WAS_CLEARED) != 0) {
        note_cleared();
    }
    if ((answer->events & CONSOLE_LOST_KEYS) != 0) {
        discipline_flush_input(&console->discipline);
        waiting_count = 0;
    }
    memcpy(waiting + waiting_count, answer->keys, answer->key_count);
    waiting_count += answer->key_count;
    return answer->key_count;
}

/*
 * The devices always send ESC [ for an arrow, and a program may have asked for ESC O. Returns how
 * many keys are settled: the start of an arrow that has only just come waits for its end.
 */
static size_t translate_arrows(bool may_wait)
{
    for (size_t index = 0; screen.has_application_arrows && index < waiting_count; index++) {
        uint8_t *key = &waiting[index];
        const size_t left = waiting_count - index;

        if (key[0] != ESCAPE || (left > 1 && key[1] != '[')) {
            continue;
        }
        if (left < ARROW_SIZE) {
            return may_wait ? index : waiting_count;
        }
        if (key[2] >= 'A' && key[2] <= 'D') {
            key[1] = 'O';
        }
    }
    return waiting_count;
}

static void serve(struct alarm *alarm)
{
    alarm_set(alarm, clock_after(PERIOD));

    const size_t taken = pseudo_terminal_type(console, waiting, translate_arrows(fetch_keys() > 0));

    waiting_count -= taken;
    memmove(waiting, waiting + taken, waiting_count);
    if (taken > 0 || console->discipline.output_size > 0) {
        interpret_output();
        wake_all(&console->changes);
    }
    draw_changes();
}

/* It takes the place of Linux's terminal, or /dev/tty would ask Linux for a password. */
void console_start(void)
{
    if (!routes_use(TO_CONSOLE)) {
        return;
    }
    const int error = exchange(CONSOLE_CLAIM);

    if (error != 0) {
        finish(ENDING_NO_CONSOLE, (uint64_t)error);
    }
    if (pseudo_terminal_create(&console) != 0) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    console->window = (struct winsize){.ws_row = CONSOLE_ROWS, .ws_col = CONSOLE_COLUMNS};
    console->discipline.settings.c_iflag |= IUTF8;
    console->terminal = (struct terminal){first_process->session, first_process->group};
    outside_terminal.session = 0;
    screen_reset(&screen);
    note_cleared();
    pace.ring = serve;
    alarm_set(&pace, clock_after(PERIOD));
}

int console_open(struct file *file, struct node *node, const struct routed *rule)
{
    (void)node;
    (void)rule;
    return pseudo_terminal_attach(file, console->node, console);
}

void console_end(void)
{
    if (console != NULL) {
        interpret_output();
        screen.shows_cursor = false;
        draw_changes();
    }
}
