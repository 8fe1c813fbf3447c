#include "sandbox/layout.h"

ENTRY(start)

SECTIONS
{
    . = RUNTIME_BASE;
    .text : { KEEP(*(.start)) *(.text*) *(.rodata*) *(.data.rel.ro*) *(.got*) }
    .built_in : { *(.built_in) }
    .data : { *(.data*) }
    image_end = .;

    /* The stack comes first, so that an overflow faults on the read-only page below it. */
    . = WORK_BASE;
    .bss (NOLOAD) : { *(.stack) *(.bss*) *(COMMON) }
    work_end = ALIGN(4096);

    /DISCARD/ : { *(.note*) *(.comment) *(.eh_frame*) }
}

ASSERT(SIZEOF(.data) == 0, "the image is mapped read-only, so variables must start as zero")
ASSERT(work_end <= WORK_BASE + AMPHIBOX_FRAME_SIZE, "the variables exceed one frame")
