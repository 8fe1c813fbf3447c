"""`amphibox platform-key`."""

import os
from argparse import ArgumentParser
from pathlib import Path

from amphibox import emulator, host, platform_key, settings
from amphibox.errors import AmphiboxError
from amphibox.grammar import Subcommand
from amphibox.machine import DEFAULT_MEMORY, Configuration
from amphibox.options import Options


def _declare(parser: ArgumentParser) -> None:
    parser.add_argument("--output", required=True, metavar="FILE", help="write the key there")
    parser.add_argument(
        "--console",
        metavar="FILE",
        help="take it from this capture of a real machine's serial port, from one measured boot",
    )


def _of_emulated_machine() -> platform_key.PlatformKey:
    if host.is_chosen("auto"):
        raise AmphiboxError(
            "this machine's Linux cannot vouch for its TPM; capture the serial port during a "
            "measured boot, and give --console FILE"
        )
    if not (settings.tpm_folder() / platform_key.LOCAL_NAME).exists():
        configuration = Configuration("amd", DEFAULT_MEMORY, [], [], 1, "uefi", tpm=True)
        emulator.review(configuration)
        with emulator.boot(configuration, os.memfd_create("console")):
            pass
    return platform_key.local()


def _perform(options: Options) -> int:
    if options.console is None:
        key = _of_emulated_machine()
    else:
        with open(options.console, "rb") as capture:
            key = platform_key.from_console(capture.read(platform_key.CAPTURE_SIZE_LIMIT))
    Path(options.output).write_bytes(key.encode())
    return 0


COMMAND = Subcommand(
    summary="write the file by which an owner recognises a machine",
    details="It has the TPM's attestation key, and the PCRs of the firmware and the boot loader.\n"
    "By default it is the emulated machine's, which boots once if it never has with --tpm.",
    example="--output platform.pem",
    declare=_declare,
    perform=_perform,
)
