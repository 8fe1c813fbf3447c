/*
 * Text on the boot loader's framebuffer. VGA's text mode would not do: its memory shares the first
 * frame with RAM that Linux needs, so the monitor could keep neither CPUs nor devices from it.
 */
#include "console.h"
#include "memory.h"
#include "terminal/internal.h"
#include "x86.h"

/* In dots. A glyph has a blank row above it and a blank column to its right. */
#define CELL_COLUMNS (GLYPH_COLUMNS + 1)
#define CELL_ROWS (GLYPH_ROWS + 1)
#define DOTS_ACROSS (CONSOLE_COLUMNS * CELL_COLUMNS)
#define DOTS_DOWN (SCREEN_ROWS * CELL_ROWS)

/* Larger dots would hold the monitor's lock for too long, as the memory is uncached. */
#define LARGEST_DOT 3

#define PIXEL_BITS 32
#define BLACK 0
#define GREY 0xBBBBBBBB
#define WHITE UINT32_MAX

static struct screen screen;
static unsigned dot_size;
static uint32_t yellow;

static uint32_t full(struct colour_field colour)
{
    return (uint32_t)((BIT(colour.size % PIXEL_BITS) - 1) << colour.position % PIXEL_BITS);
}

/* Linux is then told of no screen. */
void display_start(struct boot_information *boot)
{
    screen = boot->screen;
    if (screen.kind != SCREEN_PIXELS || screen.depth != PIXEL_BITS || screen.width < DOTS_ACROSS ||
        screen.height < DOTS_DOWN || screen.pitch / sizeof(uint32_t) < screen.width) {
        refuse_boot("the option console-screen needs a framebuffer from the boot loader, of at "
                    "least 480 by 240 pixels of 32 bits");
    }
    dot_size = LARGEST_DOT;
    while (dot_size * DOTS_ACROSS > screen.width || dot_size * DOTS_DOWN > screen.height) {
        dot_size--;
    }
    yellow = full(screen.colours[0]) | full(screen.colours[1]);
    screen_use(&screen);
    zero_bytes(&boot->screen, sizeof(boot->screen));
    adapter_take((struct span){screen.address, (uint64_t)screen.pitch * screen.height},
                 &boot->memory);
}

static volatile uint32_t *pixels_of(unsigned line)
{
    return at_physical(screen.address + (uint64_t)line * screen.pitch);
}

void display_clear(void)
{
    for (unsigned line = 0; line < DOTS_DOWN * dot_size; line++) {
        volatile uint32_t *pixels = pixels_of(line);

        for (unsigned across = 0; across < DOTS_ACROSS * dot_size; across++) {
            pixels[across] = BLACK;
        }
    }
}

/* A cell's row, with the leftmost dot in the highest of six bits. */
static unsigned dots_of(char character, unsigned style, unsigned row)
{
    unsigned dots = row == 0 ? 0 : (unsigned)font[character - ' '][row - 1] << 1;

    if ((style & CONSOLE_UNDERLINE) && row == CELL_ROWS - 1) {
        dots = ~0U;
    }
    return style & (CONSOLE_REVERSE | STYLE_STATUS) ? ~dots : dots;
}

void display_draw(const struct stroke *stroke)
{
    const uint32_t own_light = stroke->style & CONSOLE_BOLD ? WHITE : GREY;
    const uint32_t light = stroke->style & STYLE_STATUS ? yellow : own_light;

    for (unsigned line = 0; line < CELL_ROWS * dot_size; line++) {
        volatile uint32_t *pixel = pixels_of(stroke->row * CELL_ROWS * dot_size + line) +
                                   (size_t)stroke->column * CELL_COLUMNS * dot_size;

        for (unsigned index = 0; index < stroke->length; index++) {
            const unsigned dots = dots_of(stroke->text[index], stroke->style, line / dot_size);

            for (unsigned across = 0; across < CELL_COLUMNS * dot_size; across++) {
                *pixel++ = dots & BIT(CELL_COLUMNS - 1 - across / dot_size) ? light : BLACK;
            }
        }
    }
}
