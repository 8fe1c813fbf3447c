"""Checks that a TPM's quote comes from a known machine that booted a known hypervisor."""

import hashlib
import struct
from pathlib import Path
from typing import NamedTuple

from amphibox import console, iso, measured_boot, menu, owner_tool, settings
from amphibox.errors import AmphiboxError
from amphibox.launch import BOOT_CONFIGURATION
from amphibox.platform_key import (
    DIGEST_SIZE,
    DRIVERS_PCR,
    FIRMWARE_PCR,
    LOADER_PCR,
    REFERENCE_PCRS,
    PlatformKey,
)

# Of what follows the report in the micro-TPM's answer.
QUOTE_SIZE = 384

COMMANDS_PCR, FILES_PCR = 8, 9
PCRS = (*REFERENCE_PCRS, COMMANDS_PCR, FILES_PCR)
REFERENCE_SUBJECTS = {
    FIRMWARE_PCR: "the firmware",
    DRIVERS_PCR: "the firmware's set of drivers",
    LOADER_PCR: "the boot loader",
}

# TPM 2.0 Library, part 2.
QUOTE_HEADER = bytes.fromhex("ff544347 8018")  # TPM_GENERATED_VALUE, TPM_ST_ATTEST_QUOTE
CLOCK_AND_VERSION_SIZE = 25
ECDSA_WITH_SHA256 = bytes.fromhex("0018 000b")
BITMAP = sum(1 << number for number in PCRS).to_bytes(3, "little")
SELECTION = bytes.fromhex("00000001 000b 03") + BITMAP


class Quote(NamedTuple):
    pcrs: dict[int, bytes]  # unchecked
    message: bytes  # a TPMS_ATTEST, for tpm2_checkquote's --message
    signature: bytes  # a TPMT_SIGNATURE, for its --signature
    numbers: bytes  # the signature's r and s


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.rest = content

    def take(self, size: int) -> bytes:
        _require_shape(size <= len(self.rest))
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def take_sized(self) -> bytes:
        return self.take(*struct.unpack(">H", self.take(2)))


def _require_shape(condition: bool) -> None:
    if not condition:
        raise AmphiboxError("the TPM's quote is malformed")


def split(quote: bytes) -> Quote:
    _require_shape(len(quote) == QUOTE_SIZE)
    reader = _Reader(quote)
    pcrs = {number: reader.take(DIGEST_SIZE) for number in PCRS}
    message = reader.take_sized()
    padded = reader.rest
    _require_shape(reader.take(len(ECDSA_WITH_SHA256)) == ECDSA_WITH_SHA256)
    numbers = b"".join(reader.take_sized().rjust(DIGEST_SIZE, b"\0") for _ in "rs")
    _require_shape(len(numbers) == 2 * DIGEST_SIZE and not any(reader.rest))
    return Quote(pcrs, message, padded[: len(padded) - len(reader.rest)], numbers)


def check(
    quote: bytes,
    boot_description: bytes,
    qualifying_data: bytes,
    key: PlatformKey,
    hypervisor_digest: bytes,
) -> list[str]:
    """Raises with the reason. The quote and the description, a grub.cfg, need not be trusted.

    Returns the devices of the boot's trusted console.
    """
    parts = split(quote)
    _check_signed(parts, qualifying_data, key)
    for number, subject in REFERENCE_SUBJECTS.items():
        if parts.pcrs[number] != key.references[number]:
            raise AmphiboxError(f"{subject} is not the one that the platform key names")
    boot = measured_boot.parse(boot_description)
    if "allow-no-iommu" in boot.hypervisor_arguments:
        raise AmphiboxError(
            "the hypervisor was booted with allow-no-iommu, so devices may reach its secrets"
        )
    consoles = console.named_by(boot.hypervisor_arguments)
    if boot.hypervisor_arguments != [iso.MEASURED_OPTION, *console.boot_options(consoles)]:
        raise AmphiboxError(f"the hypervisor's command line is not `{iso.MEASURED_OPTION}`")
    if parts.pcrs[COMMANDS_PCR] != boot.commands_pcr:
        raise AmphiboxError("the boot loader ran other commands than its described grub.cfg has")
    if parts.pcrs[FILES_PCR] != boot.files_pcr(hypervisor_digest):
        raise AmphiboxError(
            f"the hypervisor is not the one with the digest {hypervisor_digest.hex()}"
        )
    return consoles


def _check_signed(parts: Quote, qualifying_data: bytes, key: PlatformKey) -> None:
    if not owner_tool.is_signed(key.point, hashlib.sha256(parts.message).digest(), parts.numbers):
        raise AmphiboxError("the TPM's quote is not signed by the platform key")
    reader = _Reader(parts.message)
    _require_shape(reader.take(len(QUOTE_HEADER)) == QUOTE_HEADER)
    reader.take_sized()  # the key's name
    if reader.take_sized() != qualifying_data:
        raise AmphiboxError("the TPM's quote is not of this report")
    reader.take(CLOCK_AND_VERSION_SIZE)
    if reader.take(len(SELECTION)) != SELECTION:
        raise AmphiboxError("the TPM's quote is of other PCRs than the boot's")
    if reader.take_sized() != hashlib.sha256(b"".join(parts.pcrs.values())).digest():
        raise AmphiboxError("the PCRs beside the TPM's quote are not those that it signed")


def local_boot_description() -> bytes:
    """The grub.cfg in $AMPHIBOX_HOME, which each emulated boot leaves, or else the disc's."""
    path = settings.tpm_folder() / BOOT_CONFIGURATION
    if path.exists():
        return path.read_bytes()
    return iso.configuration(menu.entries(Path()), menu.MENU_SECONDS).encode()


def local_hypervisor_digest() -> bytes:
    return hashlib.sha256(Path(settings.product(settings.IMAGE)).read_bytes()).digest()
