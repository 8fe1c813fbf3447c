/* The hypervisor's own command line: words with spaces between them. */
#include "boot/boot.h"
#include "console.h"

#define NAME_SIZE 32

static const char names[OPTION_COUNT][NAME_SIZE] = {
    [OPTION_ALLOW_NO_IOMMU] = "allow-no-iommu",
    [OPTION_TPM] = "tpm",
    [OPTION_CONSOLE_SERIAL] = "console-serial",
    [OPTION_CONSOLE_SCREEN] = "console-screen",
    [OPTION_X2APIC] = "x2apic",
};

bool boot_options[OPTION_COUNT];

/* The index of the option that `text` starts with, or else the count. */
/*@ requires is_physical(text);
    assigns \nothing;
    ensures \result <= OPTION_COUNT; */
static size_t option_at(struct span text)
{
    /*@ loop assigns index;
        loop variant OPTION_COUNT - index; */
    for (size_t index = 0; index < OPTION_COUNT; index++) {
        size_t length = 0;

        /*@ loop invariant length <= text.size && length < NAME_SIZE;
            loop assigns length;
            loop variant NAME_SIZE - length; */
        while (length < text.size && length < NAME_SIZE - 1 &&
               span_read(text, length, 1) == (uint8_t)names[index][length]) {
            length++;
        }
        if (names[index][length] == '\0' &&
            (length == text.size || span_read(text, length, 1) == ' ')) {
            return index;
        }
    }
    return OPTION_COUNT;
}

struct span next_word(struct span text)
{
    bool has_seen_space = false;
    uint64_t offset = 0;

    /*@ loop invariant offset <= text.size && (has_seen_space ==> offset > 0);
        loop assigns offset, has_seen_space;
        loop variant text.size - offset; */
    for (; offset < text.size; offset++) {
        if (span_read(text, offset, 1) == ' ') {
            has_seen_space = true;
        } else if (has_seen_space) {
            break;
        }
    }
    return (struct span){text.address + offset, text.size - offset};
}

void boot_options_read(struct span line)
{
    /*@ loop invariant is_physical(rest);
        loop assigns rest, boot_options[0 .. OPTION_COUNT - 1];
        loop variant rest.size; */
    for (struct span rest = line; rest.size != 0; rest = next_word(rest)) {
        const size_t index = option_at(rest);

        if (index == OPTION_COUNT) {
            console_text("amphibox: options: ");
            console_text(&physical_memory[line.address]);
            console_text("\n");
            refuse_boot("the hypervisor's command line has an unknown word");
        }
        boot_options[index] = true;
    }
}
