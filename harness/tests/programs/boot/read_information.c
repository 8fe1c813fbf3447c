/* Reads Multiboot2 information from standard input as the hypervisor would. Prints Linux's command
 * line, or the cause of a refusal. */
#include <stdio.h>
#include <stdlib.h>

#include "boot/multiboot.h"
#include "console.h"

#define INFORMATION_ADDRESS 0x1000
#define INFORMATION_LIMIT 0x1000

char physical_memory[INFORMATION_ADDRESS + INFORMATION_LIMIT];
const char image_start[1];
const char image_end[1];

void refuse_boot(const char *cause)
{
    puts(cause);
    exit(EXIT_FAILURE);
}

void console_text(const char *text)
{
    printf("%s", text);
}

void screen_use(const struct screen *screen)
{
    printf("a screen %u wide\n", screen->width);
}

int main(void)
{
    static struct boot_information boot;

    if (fread(&physical_memory[INFORMATION_ADDRESS], 1, INFORMATION_LIMIT, stdin) == 0) {
        refuse_boot("there is no input");
    }
    multiboot_read(MULTIBOOT2_LOADER_MAGIC, INFORMATION_ADDRESS, &boot);
    puts(boot.command_line);
    return EXIT_SUCCESS;
}
