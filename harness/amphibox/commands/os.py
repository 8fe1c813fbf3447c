"""`amphibox os`."""

from argparse import ArgumentParser

from amphibox import programs
from amphibox.grammar import PROGRAM, Subcommand
from amphibox.options import (
    add_machine_options,
    add_network_options,
    add_program_options,
    review_backend,
)


def _declare(parser: ArgumentParser) -> None:
    add_machine_options(parser)
    add_network_options(parser)
    add_program_options(parser)
    parser.add_argument("--user", action="store_true", help="run as an ordinary user, not as root")


COMMAND = Subcommand(
    summary="run a command in the untrusted Linux, outside any sandbox",
    details="An emulated machine has busybox's tools; other programs are brought along.",
    example="-- sh -c 'dmesg | tail'",
    operands=PROGRAM,
    declare=_declare,
    review=review_backend,
    perform=programs.run_in_os,
)
