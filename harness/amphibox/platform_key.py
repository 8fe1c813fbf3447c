"""What an owner must know of a machine to trust its quotes. docs/tpm.md describes the file."""

import base64
import re
import struct
import textwrap
from typing import NamedTuple

from amphibox import settings
from amphibox.errors import AmphiboxError, quoted

LOCAL_NAME = "platform-key.pem"
FORMAT_VERSION = 1
FILE_SIZE_LIMIT = 4096
CAPTURE_SIZE_LIMIT = 1 << 20

FIRMWARE_PCR, DRIVERS_PCR, LOADER_PCR = REFERENCE_PCRS = (0, 2, 4)
DIGEST_SIZE = 32
UNCOMPRESSED = b"\x04"
POINT_SIZE = 65
# RFC 5480: what precedes a point of P-256 in a SubjectPublicKeyInfo.
KEY_PREFIX = bytes.fromhex("3059301306072a8648ce3d020106082a8648ce3d030107034200")
PEM_COLUMNS = 64

HEADING = re.compile(rb"Amphibox platform key, version (\d{1,9})\r?\n")
BODY = re.compile(
    b"".join(rb"PCR %d: ([0-9a-f]{64})\r?\n" % number for number in REFERENCE_PCRS)
    + rb"-----BEGIN PUBLIC KEY-----\r?\n([0-9A-Za-z+/]{64}\r?\n[0-9A-Za-z+/]{58}==)\r?\n"
    + rb"-----END PUBLIC KEY-----\s*"
)
# The key's two coordinates and the boot's five PCRs, in little-endian words.
ANNOUNCEMENT = re.compile(rb"amphibox: platform((?: 0x[0-9a-f]{1,16}){28})\r?\n")


class PlatformKey(NamedTuple):
    point: bytes  # of the TPM's attestation key
    references: dict[int, bytes]  # the values of REFERENCE_PCRS

    def encode(self) -> bytes:
        lines = [f"Amphibox platform key, version {FORMAT_VERSION}"]
        lines += [f"PCR {number}: {self.references[number].hex()}" for number in REFERENCE_PCRS]
        lines.append("-----BEGIN PUBLIC KEY-----")
        lines += textwrap.wrap(base64.b64encode(KEY_PREFIX + self.point).decode(), PEM_COLUMNS)
        lines.append("-----END PUBLIC KEY-----")
        return "".join(f"{line}\n" for line in lines).encode()


def load(path: str) -> PlatformKey:
    with open(path, "rb") as file:
        text = file.read(FILE_SIZE_LIMIT)
    heading = HEADING.match(text)
    if heading is None:
        raise AmphiboxError(f"{quoted(path)} is no platform key; `amphibox platform-key` makes one")
    if int(heading[1]) != FORMAT_VERSION:
        raise AmphiboxError(
            f"{quoted(path)} is a platform key of version {int(heading[1])}, and this release "
            f"reads version {FORMAT_VERSION}"
        )
    body = BODY.fullmatch(text, heading.end())
    key = b"" if body is None else base64.b64decode(body[4])
    if body is None or not key.startswith(KEY_PREFIX + UNCOMPRESSED):
        raise AmphiboxError(f"the platform key {quoted(path)} is damaged")
    values = (bytes.fromhex(value.decode()) for value in body.groups()[: len(REFERENCE_PCRS)])
    return PlatformKey(key[len(KEY_PREFIX) :], dict(zip(REFERENCE_PCRS, values, strict=True)))


def from_console(capture: bytes) -> PlatformKey:
    """Takes the first announcement, as Linux could print later ones."""
    found = ANNOUNCEMENT.search(capture)
    if found is None:
        raise AmphiboxError("the console shows no line `amphibox: platform` of a measured boot")
    words = b"".join(struct.pack("<Q", int(word, 16)) for word in found[1].split())
    point, pcrs = UNCOMPRESSED + words[: POINT_SIZE - 1], words[POINT_SIZE - 1 :]
    references = {
        number: pcrs[position * DIGEST_SIZE :][:DIGEST_SIZE]
        for position, number in enumerate(REFERENCE_PCRS)
    }
    return PlatformKey(point, references)


def local() -> PlatformKey:
    """That of the emulated machine in $AMPHIBOX_HOME, as of its last measured boot."""
    path = settings.tpm_folder() / LOCAL_NAME
    if not path.exists():
        raise AmphiboxError(
            f"no machine has booted with --tpm in {quoted(settings.home_folder())}, so there is "
            "no platform key; give --platform-key FILE"
        )
    return load(str(path))
