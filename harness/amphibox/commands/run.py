"""`amphibox run`."""

from amphibox import programs
from amphibox.grammar import PROGRAM, Subcommand
from amphibox.options import Options, add_sandbox_options, review_sandbox_options


def _perform(options: Options) -> int:
    if options.secure:
        from amphibox import first_use  # slow to import

        first_use.prepare(options)
    return programs.run_in_sandbox(options)


COMMAND = Subcommand(
    summary="run an x86-64 program in a sandbox",
    details="Nothing is granted by default.\n"
    "The exit status is the program's, 128+N after signal N, 124 after --timeout,\n"
    "125 for Amphibox's own failure, 126 for a program that cannot be run and 127\n"
    "for one that is not found.",
    example="--ro data -- /bin/busybox sha256sum data/big.bin",
    operands=PROGRAM,
    declare=add_sandbox_options,
    review=review_sandbox_options,
    perform=_perform,
)
