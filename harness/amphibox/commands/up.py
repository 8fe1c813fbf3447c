"""`amphibox up`."""

import os
from argparse import ArgumentParser
from contextlib import suppress

from amphibox import endpoints, host, programs, shares, supervisor
from amphibox.errors import AmphiboxError
from amphibox.grammar import Subcommand
from amphibox.network import Network
from amphibox.options import (
    Options,
    add_machine_options,
    add_network_options,
    add_policy_option,
    add_routed_folders,
    review_backend,
)


def _declare(parser: ArgumentParser) -> None:
    add_policy_option(parser)
    add_machine_options(parser)
    add_network_options(parser)
    parser.add_argument(
        "--trust",
        dest="grants",
        action="append",
        type=lambda path: shares.Grant(path, writable=False),
        metavar="PATH",
        help="as --ro; a `run` that trusts this folder then need not copy it in",
    )
    parser.add_argument(
        "--secure",
        action="append",
        default=[],
        metavar="DIR",
        help="as --rw and --tpm, for a `run` with this secure folder; it is made if it is absent",
    )


def _review(parser: ArgumentParser, options: Options) -> None:
    add_routed_folders(options)
    review_backend(parser, options)


def _perform(options: Options) -> int:
    if host.is_chosen(options.machine, options.backend):
        raise AmphiboxError("this machine needs no `up`; --machine amd or intel is emulated")
    # Each command brings its own sockets, so these are only checked.
    with Network(endpoints.resolve(options.sockets), "", sandboxed=False).claimed():
        pass
    for path in options.secure:
        with suppress(FileExistsError):
            os.mkdir(path)
        options.grants.append(shares.Grant(path, writable=True))
        options.tpm = True
    supervisor.start(programs.configure(options, shares.view_of(options.grants)))
    return 0


COMMAND = Subcommand(
    summary="keep an emulated machine running",
    details="`run` and `os` then use it and need no boot. It sees only what is granted\n"
    "here, and each sandbox only what its own `run` grants out of that.",
    example="--ro data --rw results",
    declare=_declare,
    review=_review,
    perform=_perform,
)
