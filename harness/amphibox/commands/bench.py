"""`amphibox bench`."""

import json
import re
import textwrap
from argparse import ArgumentParser, ArgumentTypeError

from amphibox.bench import catalogue, figures, plot, table
from amphibox.bench.campaign import Campaign
from amphibox.errors import quoted
from amphibox.grammar import Subcommand
from amphibox.machine import KINDS
from amphibox.options import Options, add_icount_option

LARGEST_SCALE = 1000
HELP_WIDTH = 78


def _rounds(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]?", text):
        raise ArgumentTypeError(f"{quoted(text)} is not a number from 1 to 99")
    return int(text)


def _scale(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,9})?", text) or not 0 < float(text) <= LARGEST_SCALE:
        raise ArgumentTypeError(f"{quoted(text)} is not a number above 0 and up to {LARGEST_SCALE}")
    return float(text)


def _declare(parser: ArgumentParser) -> None:
    parser.add_argument("--json", metavar="FILE", help="write the figures and every sample there")
    parser.add_argument("--plot", metavar="FILE", help="draw the ratios there, as SVG")
    add_icount_option(parser)
    parser.add_argument(
        "--machine",
        choices=("auto", "host", *KINDS),
        default="auto",
        help="as for `run`; a machine that is up serves where it fits, and others boot in turn",
    )
    parser.add_argument(
        "--rounds", type=_rounds, default=3, metavar="N", help="of each workload (default 3)"
    )
    parser.add_argument(
        "--scale",
        type=_scale,
        default=1.0,
        metavar="FACTOR",
        help="multiply the operations of a round; real hardware needs about 100",
    )
    parser.add_argument(
        "--gvisor", action="store_true", help="compare with gVisor even if NAMEs are given"
    )
    parser.add_argument(
        "--bare",
        action="store_true",
        help="measure only what needs Linux without the hypervisor, for --json",
    )
    parser.add_argument(
        "--reference", metavar="FILE", help="take that part from an earlier --json, and not anew"
    )


def _review(parser: ArgumentParser, options: Options) -> None:
    if options.bare and options.json is None:
        parser.error("--bare needs --json")
    if options.bare and options.reference is not None:
        parser.error("--bare measures what --reference would give; choose one")


def _write(path: str | None, text: str, mode: str = "w") -> None:
    if path is not None:
        with open(path, mode, encoding="utf-8") as file:
            file.write(text)


def _perform(options: Options) -> int:
    rows = catalogue.select(options.operands)
    campaign = Campaign(options)
    # A bad path then costs no run, and a failed run no earlier figures.
    for path in (options.json, options.plot):
        _write(path, "", "a")
    campaign.run(catalogue.trials_of(rows, with_gvisor=options.gvisor or not options.operands))
    results = campaign.results
    summary = [figures.figure(row, results) for row in rows]
    content = results.encode() | {"rows": [figure.encode() for figure in summary]}
    _write(options.json, json.dumps(content, indent=2) + "\n")
    _write(options.plot, plot.render(summary, table.caption(results)))
    if not options.bare:
        print(table.render(summary, results, options.rounds), end="", flush=True)
    return 0


COMMAND = Subcommand(
    summary="measure what the sandbox costs",
    details="Runs each workload natively and confined, in turn, and prints a Markdown table.\n"
    "The status is 0 even if a target is missed, and 125 if a workload fails.\n"
    + textwrap.fill(
        f"The NAMEs are {', '.join(row.name for row in catalogue.ROWS)}.",
        HELP_WIDTH,
        break_on_hyphens=False,
    ),
    example="--icount mmap fork",
    operands="[NAME...]",
    declare=_declare,
    review=_review,
    perform=_perform,
)
