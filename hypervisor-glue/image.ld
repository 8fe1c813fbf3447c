/*
 * One segment at a fixed physical address, in whole frames: code, then data, then the sink. The
 * first 32 MiB are left alone, as firmware and old devices want low memory.
 */
ENTRY(multiboot_entry)

FRAME_SIZE = 2M;
physical_memory = 0;

PHDRS { image PT_LOAD; }

SECTIONS
{
    . = 32M;
    image_start = .;
    .text : { KEEP(*(.multiboot)) *(.text .text.*) } :image
    .rodata : { *(.rodata .rodata.*) }
    .data : { *(.data .data.* .got .got.plt) }
    image_file_end = .;
    ASSERT(. <= image_start + FRAME_SIZE, "only the image's first frame is executable")

    .bss ALIGN(FRAME_SIZE) (NOLOAD) : {
        secrets_start = .;
        *(.bss.secrets .secrets)
        . = ALIGN(8);
        secrets_end = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(FRAME_SIZE);
        sink_start = .;
        . += FRAME_SIZE;
    } :image
    image_end = .;
    secrets_words = (secrets_end - secrets_start) / 8;

    /* Not loaded. It names the compilers, and `amphibox verify-image` reads it. */
    .comment 0 : { *(.comment) }

    /DISCARD/ : { *(.note.* .eh_frame) }
}
