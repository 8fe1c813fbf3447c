/* The 16550 UART at COM2, with a terminal of at least 80 by 24 that follows ECMA-48. */
#include "console.h"
#include "guards/guards.h"
#include "terminal/internal.h"
#include "tsc.h"
#include "uart.h"

#define FIRST_PORT 0x2F8
#define PORT_COUNT 8
#define OWN(port_of_com1) ((port_of_com1)-UART_DATA + FIRST_PORT)
#define FIFO_CONTROL (FIRST_PORT + 2)
#define MODEM_CONTROL (FIRST_PORT + 4)

#define FIFO_ON_AND_EMPTY 0xC7
#define MODEM_READY 0x03 /* DTR and RTS, but not OUT2, which connects the interrupt line */
#define STATUS_HAS_BYTE 0x01
#define STATUS_FAULTS 0x1E /* an overrun, bad parity, bad framing or a break */

/* A real port never takes so long, but an emulated one waits for its reader. */
#define PATIENCE_MILLISECONDS 250

/* A terminal that has just been connected sends this to be shown the screen. */
#define REDRAW_KEY 0

/* Nothing ever sends a line feed, and without wrapping a narrow terminal cannot scroll either. */
#define PLAIN_AND_BLANK "\033[0m\033[?7l\033[?25l\033[2J"
#define BLACK_ON_YELLOW ";30;43"
#define DECIMAL_BASE 10

static uint8_t faults;
static bool has_stalled;

/* Reading the register clears its faults. */
static uint8_t read_status(void)
{
    const uint8_t status = read_port(OWN(UART_LINE_STATUS));

    faults |= status & STATUS_FAULTS;
    return status;
}

/*
 * Once a byte is dropped, so are all until the screen is cleared. Otherwise a sandbox's text could
 * complete half an escape sequence.
 */
static bool await_status(uint8_t wanted)
{
    for (const uint64_t end = tsc_after(PATIENCE_MILLISECONDS);
         !has_stalled && !(read_status() & wanted);) {
        has_stalled = read_tsc() > end;
    }
    return !has_stalled;
}

static void put(char character)
{
    if (await_status(UART_STATUS_READY)) {
        write_port(OWN(UART_DATA), (uint8_t)character);
    }
}

static void put_text(const char *text)
{
    for (; *text != '\0'; text++) {
        put(*text);
    }
}

static void put_two_digits(unsigned number)
{
    put((char)('0' + number / DECIMAL_BASE));
    put((char)('0' + number % DECIMAL_BASE));
}

void serial_start(void)
{
    write_port(OWN(UART_LINE_CONTROL), UART_LINE_DIVISOR_ACCESS);
    write_port(OWN(UART_DIVISOR_LOW), UART_DIVISOR_115200);
    write_port(OWN(UART_DIVISOR_HIGH), 0);
    write_port(OWN(UART_LINE_CONTROL), UART_LINE_8N1);
    write_port(OWN(UART_INTERRUPT_ENABLE), 0);
    write_port(FIFO_CONTROL, FIFO_ON_AND_EMPTY);
    write_port(MODEM_CONTROL, MODEM_READY);
    if (read_port(OWN(UART_LINE_CONTROL)) != UART_LINE_8N1) {
        refuse_boot("the option console-serial needs a second serial port, at 0x2F8");
    }
    guard_ports(FIRST_PORT, PORT_COUNT, NULL);
}

/* It waits for the last byte to leave, as a reset may follow. */
void serial_clear(void)
{
    has_stalled = false;
    put_text(PLAIN_AND_BLANK);
    await_status(UART_STATUS_IDLE);
}

void serial_draw(const struct stroke *stroke)
{
    put_text("\033[");
    put_two_digits(stroke->row + 1);
    put(';');
    put_two_digits(stroke->column + 1);
    put_text("H\033[0");
    put_text(stroke->style & CONSOLE_BOLD ? ";1" : "");
    put_text(stroke->style & CONSOLE_UNDERLINE ? ";4" : "");
    put_text(stroke->style & CONSOLE_REVERSE ? ";7" : "");
    put_text(stroke->style & STYLE_STATUS ? BLACK_ON_YELLOW : "");
    put('m');
    for (unsigned index = 0; index < stroke->length; index++) {
        put(stroke->text[index]);
    }
}

bool serial_poll(struct console_answer *typed)
{
    bool has_read = false;

    for (unsigned room = CONSOLE_KEY_LIMIT - typed->key_count;
         room > 0 && (read_status() & STATUS_HAS_BYTE); room--) {
        const uint8_t key = read_port(OWN(UART_DATA));

        has_read = true;
        if (key == REDRAW_KEY) {
            typed->events |= CONSOLE_WAS_CLEARED;
        } else {
            typed->keys[typed->key_count++] = key;
        }
    }
    if (has_stalled && (read_status() & UART_STATUS_READY)) {
        typed->events |= CONSOLE_WAS_CLEARED;
    }
    if (faults != 0) {
        typed->events |= CONSOLE_LOST_KEYS;
        faults = 0;
    }
    return has_read;
}
