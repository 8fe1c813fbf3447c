/* The two rows at the top of the screen, which no sandbox can draw in. */
#include "iommu/iommu.h"
#include "measurement.h"
#include "memory.h"
#include "signature.h"
#include "terminal/internal.h"
#include "tpm/command.h"

#define PHRASE_COLUMN 15
#define STATE_COLUMN (PHRASE_COLUMN + PHRASE_SIZE + 2)
#define DIGIT_BITS 4
#define DIGIT_MASK 0xF

SECRET char status_phrase[PHRASE_SIZE];

/* Fills a row from `column` up to `end`, with spaces behind the text. */
static void place(char *row, unsigned column, unsigned end, const char *text)
{
    for (; column < end; column++) {
        row[column] = (char)(*text != '\0' ? *text++ : ' ');
    }
}

static void draw(unsigned number, const char *row)
{
    terminal_draw(&(struct stroke){number, 0, STYLE_STATUS, CONSOLE_COLUMNS, row});
}

void status_draw_state(const char *state)
{
    char row[CONSOLE_COLUMNS];

    place(row, 0, CONSOLE_COLUMNS,
          iommu_protections() & AMPHIBOX_PLATFORM_DMA ? " Amphibox" : " NO IOMMU");
    place(row, PHRASE_COLUMN, PHRASE_COLUMN + PHRASE_SIZE,
          boot_options[OPTION_TPM] ? status_phrase : "(no phrase without the TPM)");
    place(row, STATE_COLUMN, CONSOLE_COLUMNS, state);
    draw(0, row);
}

void status_draw_notice(const char *notice)
{
    char row[CONSOLE_COLUMNS];

    place(row, 0, CONSOLE_COLUMNS, notice);
    draw(1, row);
}

void status_draw_holder(uint64_t domain)
{
    static const char digits[] = "0123456789abcdef";
    uint8_t digest[TPM_DIGEST_SIZE];
    char row[CONSOLE_COLUMNS];

    measurement_read(domain, digest);
    place(row, 0, CONSOLE_COLUMNS, measurement_is_debug(domain) ? " DEBUG sandbox" : " sandbox");
    for (unsigned index = 0; index < sizeof(digest); index++) {
        row[PHRASE_COLUMN + 2 * index] = digits[digest[index] >> DIGIT_BITS];
        row[PHRASE_COLUMN + 2 * index + 1] = digits[digest[index] & DIGIT_MASK];
    }
    draw(1, row);
}
