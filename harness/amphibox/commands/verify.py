"""`amphibox verify`."""

import hashlib
import os
import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from amphibox import evidence, platform_key, tpm_quote
from amphibox.errors import quoted
from amphibox.evidence import Expectation
from amphibox.evidence_format import CLAIM_SIZE_LIMIT, DIGEST_SIZE, SIZE_LIMIT, Evidence
from amphibox.grammar import Subcommand
from amphibox.options import Options, digest


def _register(text: str) -> tuple[int, bytes]:
    if not re.match("[0-7]=", text):
        raise ArgumentTypeError(f"{quoted(text)} is not of the form N=HEX, with N from 0 to 7")
    return int(text[0]), digest(text[2:])


def _declare(parser: ArgumentParser) -> None:
    evidence.add_verifier_options(parser, needs_nonce=False)
    parser.add_argument(
        "--data",
        metavar="FILE",
        help="in place of --nonce: expect a program's own quote, of this file's bytes",
    )
    parser.add_argument(
        "--boot-description",
        metavar="FILE",
        help="the machine's grub.cfg, which a program's own quote lacks (default: the local one)",
    )
    parser.add_argument(
        "--register",
        dest="registers",
        action="append",
        default=[],
        type=_register,
        metavar="N=HEX",
        help="expect this value in a register",
    )
    parser.add_argument(
        "--free-value",
        dest="free_values",
        action="append",
        default=[],
        metavar="TEXT",
        help="expect these values of the free arguments, all of them and in order",
    )
    parser.add_argument(
        "--allow-debug", action="store_true", help="pass a sandbox that keeps no secret from Linux"
    )
    parser.add_argument(
        "--export", metavar="DIR", help="if it passes, write the files for tpm2_checkquote there"
    )


def _review(parser: ArgumentParser, options: Options) -> None:
    if (options.nonce is None) == (options.data is None):
        parser.error("either --nonce or --data is needed")
    numbers = [number for number, _ in options.registers] + [0] * bool(options.free_values)
    if len(set(numbers)) < len(numbers):
        parser.error("a register is given twice; --free-value gives register 0")


def _expectation(options: Options) -> Expectation:
    registers = dict(options.registers)
    for value in options.free_values:
        extension = hashlib.sha256(os.fsencode(value)).digest()
        registers[0] = hashlib.sha256(registers.get(0, bytes(DIGEST_SIZE)) + extension).digest()
    expected = evidence.expectation_of(options)
    if options.data is not None:
        data = evidence.read_start(options.data, CLAIM_SIZE_LIMIT)
        expected = expected._replace(nonce=data, is_runtimes=False)
    if options.boot_description is not None:
        boot = evidence.read_start(options.boot_description, evidence.BOOT_DESCRIPTION_LIMIT)
        expected = expected._replace(boot_description=boot)
    return expected._replace(allows_debug=options.allow_debug, registers=registers)


def _export(folder: Path, passed: Evidence, expected: Expectation) -> None:
    quote = tpm_quote.split(passed.quote)
    files = {
        "key.pem": (expected.key or platform_key.local()).encode(),
        "message": quote.message,
        "signature": quote.signature,
        "qualification": passed.qualifying_data,
    }
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _describe(passed: Evidence) -> list[str]:
    lines = [
        "verified: " + ("the runtime's evidence" if passed.is_runtimes else "a program's quote"),
        f"measurement: {passed.measurement.hex()}",
        f"debug: {'yes' if passed.is_debug else 'no'}",
    ]
    lines += [
        f"register {n}: {value.hex()}" for n, value in enumerate(passed.registers) if any(value)
    ]
    if passed.is_runtimes:
        lines.append(f"public key: {passed.public_key.hex()}")
    lines += [
        f"secure folder {identity.hex()}: counter {counter.value}, tag {counter.tag.hex()}"
        for identity, counter in passed.folders.items()
    ]
    return lines


def _perform(options: Options) -> int:
    expected = _expectation(options)
    content = evidence.read_start(options.operands[0], SIZE_LIMIT)
    passed, _, consoles = evidence.verify(content, expected)
    if options.export is not None:
        _export(Path(options.export), passed, expected)
    lines = [*_describe(passed), *(f"console: {name}" for name in consoles)]
    print("\n".join(lines), flush=True)
    return 0


COMMAND = Subcommand(
    summary="check the evidence of `attest`, or a program's own quote",
    details="It checks the TPM's signature, the boot, the hypervisor, the nonce and the sandbox.\n"
    "The status is 0 if the evidence passes, 1 with the reason if it does not, or 125.",
    example=f"evidence --nonce 5f3a9c1e7b20d486 --measurement {'c061e920' * 8}",
    operands="FILE",
    declare=_declare,
    review=_review,
    perform=_perform,
)
