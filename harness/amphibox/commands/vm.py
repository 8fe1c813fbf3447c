"""`amphibox vm`."""

from argparse import ArgumentParser

from amphibox import virtual_machine
from amphibox.grammar import Subcommand
from amphibox.options import add_machine_choice, review_backend, seconds


def _declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--kernel", required=True, metavar="FILE", help="an x86-64 Linux: a bzImage or a vmlinux"
    )
    parser.add_argument("--initrd", required=True, metavar="FILE", help="its first file system")
    parser.add_argument("--append", default="", metavar="TEXT", help="adds to its command line")
    parser.add_argument(
        "--disk",
        metavar="FILE",
        help="a raw image, as /dev/vda; read-only if the file cannot be written",
    )
    parser.add_argument(
        "--channel", metavar="SOCKET", help="a listening Unix socket, to which /dev/ttyS1 leads"
    )
    parser.add_argument("--timeout", type=seconds, metavar="SECONDS", help="end it after this long")
    add_machine_choice(parser, "the virtual machine's memory (default 256M, at most 3G)")


COMMAND = Subcommand(
    summary="boot a whole Linux in a jail, with its console on the standard streams",
    details="It reaches neither a sandbox nor the Linux that runs it, which can see into it.\n"
    "On a terminal, Ctrl-] ends it. The exit status is 0 after that, a power-off or a\n"
    "reboot, 124 after --timeout, 125 after a panic, a triple fault or Amphibox's own\n"
    "failure, 126 for a file that cannot be booted and 127 for one that is not found.",
    example="--kernel /vmlinuz --initrd /initrd.img --append break=top",
    declare=_declare,
    review=review_backend,
    perform=virtual_machine.run,
)
