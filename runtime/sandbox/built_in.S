/* The files that built_in.h describes. The assembler is told where they were built. */

    .macro program name
    .balign 4096, 0
    .globl \name\()_start, \name\()_end
\name\()_start:
    .incbin "\name\().elf"
\name\()_end:
    .balign 4096, 0
    .endm

    .section .built_in, "a"
    program relay
    program handler_server

    .section .note.GNU-stack, "", @progbits
