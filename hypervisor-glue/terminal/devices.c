/* The console's devices as one. With both, they show the same and either may be typed on. */
#include "boot/screen.h"
#include "guards/guards.h"
#include "terminal/internal.h"

/* Through these a Super I/O chip would move its UARTs and its 8042, or swap them with others. */
#define SUPER_IO_PORTS 0x2E
#define SECOND_SUPER_IO_PORTS 0x4E
#define SUPER_IO_PORT_COUNT 2

static bool has_serial;
static bool has_screen;

bool terminal_is_on(void)
{
    return has_serial || has_screen;
}

uint64_t terminal_detect(struct boot_information *boot)
{
    if (boot_options[OPTION_CONSOLE_SERIAL]) {
        serial_start();
        has_serial = true;
    }
    if (boot_options[OPTION_CONSOLE_SCREEN]) {
        display_start(boot);
        keyboard_start();
        has_screen = true;
    }
    if (!terminal_is_on()) {
        return 0;
    }
    guard_ports(SUPER_IO_PORTS, SUPER_IO_PORT_COUNT, NULL);
    guard_ports(SECOND_SUPER_IO_PORTS, SUPER_IO_PORT_COUNT, NULL);
    return BIT(AMPHIBOX_CHANNEL_CONSOLE);
}

/* Until the console takes the screen, that has no secret, and may say why the boot has stopped. */
void terminal_clear(void)
{
    if (has_serial) {
        serial_clear();
    }
    if (has_screen && !screen_is_used()) {
        display_clear();
    }
}

void terminal_begin_drawing(void)
{
    if (has_screen) {
        screen_use(NULL);
    }
    terminal_clear();
}

void terminal_draw(const struct stroke *stroke)
{
    if (has_serial) {
        serial_draw(stroke);
    }
    if (has_screen) {
        display_draw(stroke);
    }
}

bool terminal_poll(struct console_answer *typed)
{
    const bool came_by_port = has_serial && serial_poll(typed);

    return (has_screen && keyboard_poll(typed)) || came_by_port;
}
