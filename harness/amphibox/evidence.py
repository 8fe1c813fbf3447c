"""Judges evidence: the TPM's quote, the hypervisor, the nonce and the sandbox."""

import argparse
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from amphibox import (
    differences,
    evidence_format,
    inputs,
    measuring,
    platform_key,
    settings,
    tpm_quote,
)
from amphibox.errors import AmphiboxError
from amphibox.evidence_format import FLAG_NO_IOMMU, SIZE_LIMIT, Evidence
from amphibox.inputs import Inputs
from amphibox.options import Options, digest, nonce
from amphibox.platform_key import PlatformKey

STATUS_REJECTED = 1
SHOWN_DIFFERENCES = 10
COMPARED_LINE_LIMIT = 50_000
BOOT_DESCRIPTION_LIMIT = 1 << 16


class RejectedError(AmphiboxError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the evidence is rejected: {reason}", STATUS_REJECTED)


class Expectation(NamedTuple):
    """What is None is taken from this build and from $AMPHIBOX_HOME."""

    nonce: bytes  # or, of a program's quote, its data
    measurement: bytes
    key: PlatformKey | None = None
    hypervisor: bytes | None = None
    boot_description: bytes | None = None  # unless the evidence has one
    inputs: Inputs | None = None  # only to explain another measurement
    is_runtimes: bool = True
    allows_debug: bool = False
    registers: Mapping[int, bytes] = {}


class Verified(NamedTuple):
    evidence: Evidence
    machine: bytes  # a digest of the platform key and the boot's PCRs
    consoles: Sequence[str] = ()  # the devices of the boot's trusted console


def add_verifier_options(
    parser: argparse.ArgumentParser, *, needs_nonce: bool = True, needs_measurement: bool = True
) -> None:
    parser.add_argument(
        "--nonce",
        type=nonce,
        required=needs_nonce,
        metavar="HEX",
        help="the fresh nonce that `attest` was given",
    )
    parser.add_argument(
        "--measurement",
        type=digest,
        required=needs_measurement,
        metavar="HEX",
        help="what `measure` printed",
    )
    parser.add_argument(
        "--platform-key",
        metavar="FILE",
        help="the key of the machine that is trusted (default: the local emulated machine's)",
    )
    parser.add_argument(
        "--hypervisor",
        type=digest,
        metavar="HEX",
        help="the SHA-256 of the hypervisor's image (default: this build's)",
    )
    parser.add_argument(
        "--manifest",
        metavar="FILE",
        help="the expected inputs, to explain another measurement (default: those of a recent "
        "`measure` here)",
    )


def expectation_of(options: Options) -> Expectation:
    return Expectation(
        options.nonce,
        options.measurement,
        key=None if options.platform_key is None else platform_key.load(options.platform_key),
        hypervisor=options.hypervisor,
        inputs=None if options.manifest is None else inputs.read(options.manifest),
    )


def read_start(path: str, limit: int) -> bytes:
    """A byte more than the limit, if the file has it."""
    with Path(path).open("rb") as file:
        return file.read(limit + 1)


def verify_file(path: str, options: Options) -> Verified:
    """Passes only the runtime's evidence, of a sandbox that cannot be debugged."""
    return verify(read_start(path, SIZE_LIMIT), expectation_of(options))


def verify(content: bytes, expected: Expectation) -> Verified:
    try:
        evidence = evidence_format.parse(content)
    except ValueError as fault:
        raise RejectedError(str(fault)) from None
    # The boot would fail as well, but this is the cause.
    if evidence.flags & FLAG_NO_IOMMU:
        raise RejectedError("the machine has no IOMMU in use, so Linux could read the sandbox")
    verified = _check_platform(evidence, expected)
    _check_claim(evidence, expected)
    _check_sandbox(evidence, expected)
    return verified


def _check_platform(evidence: Evidence, expected: Expectation) -> Verified:
    settings.product(settings.OWNER_TOOL)  # its absence is no fault of the evidence
    key = expected.key or platform_key.local()
    hypervisor = expected.hypervisor or tpm_quote.local_hypervisor_digest()
    boot = evidence.boot_description
    if boot is None:
        boot = expected.boot_description or tpm_quote.local_boot_description()
    try:
        consoles = tpm_quote.check(evidence.quote, boot, evidence.qualifying_data, key, hypervisor)
    except AmphiboxError as error:
        raise RejectedError(str(error)) from None
    pcrs = b"".join(tpm_quote.split(evidence.quote).pcrs.values())
    return Verified(evidence, hashlib.sha256(key.point + pcrs).digest(), consoles)


def _check_claim(evidence: Evidence, expected: Expectation) -> None:
    if expected.is_runtimes and not evidence.is_runtimes:
        raise RejectedError("it is a program's own quote, and not the evidence of `attest`")
    if evidence.is_runtimes and not expected.is_runtimes:
        raise RejectedError("it is the evidence of `attest`, and not a program's own quote")
    if evidence.is_runtimes and evidence.nonce != expected.nonce:
        raise RejectedError(f"it answers another nonce, {evidence.nonce.hex()}")
    if not evidence.is_runtimes and evidence.claim != expected.nonce:
        raise RejectedError("the program has quoted other data")


def _check_sandbox(evidence: Evidence, expected: Expectation) -> None:
    if evidence.is_debug and not expected.allows_debug:
        raise RejectedError("the sandbox has the debug flag, so it keeps no secret from Linux")
    if evidence.measurement != expected.measurement:
        found = evidence.measurement.hex()
        raise RejectedError(
            f"the sandbox has another measurement, {found}{_explain(evidence, expected)}"
        )
    for number, value in expected.registers.items():
        if evidence.registers[number] != value:
            subject = "the free arguments have other values: " if number == 0 else ""
            raise RejectedError(f"{subject}register {number} is {evidence.registers[number].hex()}")


def _explain(evidence: Evidence, expected: Expectation) -> str:
    if evidence.inputs is None:
        return ""
    wanted = expected.inputs or measuring.recall(expected.measurement)
    if wanted is None:
        return "; with --manifest FILE this would say which input differs"
    # Its sender could otherwise keep the verifier busy for minutes.
    if evidence.inputs.count(b"\n") > COMPARED_LINE_LIMIT:
        return "; its list of inputs is too long to compare"
    try:
        found = differences.between(wanted, Inputs.decode(evidence.inputs))
    except ValueError:
        return "; its list of inputs is malformed"
    if not found:
        return "; its list of inputs, which nothing signs, shows no cause"
    if len(found) > SHOWN_DIFFERENCES:
        found[SHOWN_DIFFERENCES:] = [f"and {len(found) - SHOWN_DIFFERENCES} more"]
    return "\n  ".join(["; by its list of inputs, which nothing signs, these differ:", *found])
