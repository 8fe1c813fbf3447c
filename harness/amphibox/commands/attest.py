"""`amphibox attest`."""

import errno
import os
from argparse import ArgumentParser

from amphibox import attestation
from amphibox.grammar import PROGRAM, Subcommand
from amphibox.options import Options, add_sandbox_options, nonce, review_sandbox_options


def _declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--nonce",
        type=nonce,
        required=True,
        metavar="HEX",
        help="1 to 64 bytes that the verifier has just chosen",
    )
    parser.add_argument("--output", required=True, metavar="FILE", help="write the evidence there")
    add_sandbox_options(parser)


def _perform(options: Options) -> int:
    # A boot is not wasted on the commonest slip, and a failed one spoils no earlier file.
    if not os.path.isdir(os.path.dirname(options.output) or "."):
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), options.output)
    evidence = attestation.obtain(options, options.nonce)
    with open(options.output, "wb") as file:
        file.write(evidence)
    return 0


COMMAND = Subcommand(
    summary="prove which sandbox this machine would run",
    details="It takes the options of `run`, and starts that very sandbox. In place of running\n"
    "the program, the runtime has the TPM sign the measurement and the nonce.",
    example="--nonce 5f3a9c1e7b20d486 --output evidence --trust job.sh -- /bin/busybox sh job.sh",
    operands=PROGRAM,
    declare=_declare,
    review=review_sandbox_options,
    perform=_perform,
)
