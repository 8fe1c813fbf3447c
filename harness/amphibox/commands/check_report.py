"""`amphibox check-report`."""

from argparse import ArgumentParser

from amphibox import report
from amphibox.grammar import Subcommand
from amphibox.options import Options


def _declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow-skips", action="store_true", help="give the status 0 in place of 3"
    )
    parser.add_argument(
        "--save-trace", metavar="FILE", help="write the steps there, for amphibox-model"
    )


def _perform(options: Options) -> int:
    return report.check(options.operands[0], options.save_trace, allow_skips=options.allow_skips)


COMMAND = Subcommand(
    summary="judge a report of the hardware kit",
    details="FILE is a capture of the serial port. Its trace is replayed on the model.\n"
    "The status is 0 if all passed, 1 if something failed, 2 if the capture is\n"
    "damaged or truncated, 3 if nothing failed but a test was skipped, or 125.",
    example="capture.txt",
    operands="FILE",
    declare=_declare,
    perform=_perform,
)
