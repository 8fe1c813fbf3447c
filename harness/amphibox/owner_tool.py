"""Calls of amphibox-owner, which does the cryptography that the standard library lacks."""

import os
import subprocess

from amphibox import settings
from amphibox.errors import STATUS_FAILURE, AmphiboxError, quoted

STATUS_REFUSED = 1

POINT_SIZE = 65
DIGEST_SIZE = 32
SIGNATURE_SIZE = 64


class RefusedError(AmphiboxError):
    """A secure folder is not what it should be."""

    def __init__(self, folder: str, reason: str) -> None:
        super().__init__(f"{quoted(folder)}: {reason}", STATUS_REFUSED)


def call(words: list[str], secret: bytes = b"", subject: str = settings.OWNER_TOOL) -> bytes:
    """Gives the tool's output. An error that names no file of its own is put down to `subject`."""
    result = subprocess.run(
        [settings.product(settings.OWNER_TOOL), *words],
        input=secret,
        capture_output=True,
        check=False,
    )
    if result.returncode == 0:
        return result.stdout
    name, _, reason = os.fsdecode(result.stderr).partition("\0")
    if result.returncode == STATUS_REFUSED:
        raise RefusedError(os.path.join(subject, name) if name else subject, reason)
    if result.returncode != STATUS_FAILURE:
        raise AmphiboxError(f"{settings.OWNER_TOOL} ended with status {result.returncode}")
    raise AmphiboxError(f"{quoted(name or subject)}: {reason}")


def is_signed(public_point: bytes, digest: bytes, signature: bytes) -> bool:
    """ECDSA on P-256. The point is uncompressed, and the signature is r and then s."""
    if (len(public_point), len(digest), len(signature)) != (
        POINT_SIZE,
        DIGEST_SIZE,
        SIGNATURE_SIZE,
    ):
        return False
    return call(["is-signed", public_point.hex(), digest.hex(), signature.hex()]) == b"yes\n"
