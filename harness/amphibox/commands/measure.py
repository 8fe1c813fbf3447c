"""`amphibox measure`."""

from argparse import ArgumentParser

from amphibox import measuring, programs
from amphibox.errors import tell
from amphibox.grammar import PROGRAM, Subcommand
from amphibox.options import Options, add_sandbox_options, review_sandbox_options


def _declare(parser: ArgumentParser) -> None:
    add_sandbox_options(parser)
    parser.add_argument(
        "--manifest", metavar="FILE", help="write every measured input there, for --from-manifest"
    )
    parser.add_argument(
        "--save-bundle",
        metavar="DIR",
        help="copy the program and the trusted files into a new folder, for --bundle",
    )


def _perform(options: Options) -> int:
    has_chosen_cpus = options.cpus is not None
    measurement, measured = measuring.measure(options)
    warnings = list(measuring.untrusted_arguments(measured))
    if options.from_manifest is not None:
        warnings += measuring.unconfirmed_files(measured)
    if not has_chosen_cpus and measured.cpus > 1:
        warnings.append(f"this machine's {measured.cpus} CPUs are measured; --cpus fixes a number")
    if measured.debug:
        warnings.append("this is a debug sandbox, which keeps no secret from Linux")
    for warning in warnings:
        tell(f"warning: {warning}")
    if options.save_bundle is not None:
        measuring.save_bundle(options.save_bundle, measured, programs.find_program(options))
    if options.manifest is not None:
        with open(options.manifest, "wb") as file:
            file.write(measured.encode())
    measuring.remember(measurement, measured)
    print(measurement.hex(), flush=True)
    return 0


COMMAND = Subcommand(
    summary="print the measurement that a run would have",
    details="It takes the options of `run`, and boots and runs nothing.",
    example="--manifest job.manifest --trust job.sh -- /bin/busybox sh job.sh",
    operands=PROGRAM,
    declare=_declare,
    review=review_sandbox_options,
    perform=_perform,
)
