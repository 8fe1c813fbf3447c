"""`amphibox verify-image`."""

from argparse import ArgumentParser
from pathlib import Path

from amphibox import image_check
from amphibox.grammar import Subcommand
from amphibox.options import Options


def _declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--certificate", type=Path, metavar="FILE", help="the certificate, if not beside IMAGE"
    )
    parser.add_argument(
        "--certified", action="store_true", help="fail unless `make certified` made the image"
    )
    parser.add_argument(
        "--rebuild",
        action="store_true",
        help="also compare the source, build a copy of it, and compare what that gives; the "
        "proofs are not checked again",
    )
    parser.add_argument(
        "--source",
        metavar="FOLDER",
        help="the checkout for --rebuild, whose Makefile is run (default: the current folder, "
        "else the checkout that IMAGE or this command was built in)",
    )


def _review(parser: ArgumentParser, options: Options) -> None:
    if options.source is not None and not options.rebuild:
        parser.error("--source needs --rebuild")


def _perform(options: Options) -> int:
    image = Path(options.operands[0])
    source = image_check.find_source(options.source, image) if options.rebuild else None
    return image_check.check(image, options.certificate, source, certified=options.certified)


COMMAND = Subcommand(
    summary="check an image against its certificate",
    details="IMAGE is the hypervisor or the disc. This also shows which theorems cover it and how\n"
    "it was compiled. The status is 0 if all matches, 1 if a part differs, which is\n"
    "then named, or 125.",
    example="--rebuild build/amphibox.elf",
    operands="IMAGE",
    declare=_declare,
    perform=_perform,
    review=_review,
)
