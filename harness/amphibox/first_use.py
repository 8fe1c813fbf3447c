"""`run --secure` on a new folder, where the machine's host is the owner's own computer."""

import os

from amphibox import attestation, evidence, host, measuring, owner
from amphibox.errors import AmphiboxError, quoted, tell
from amphibox.options import Options
from amphibox.owner_tool import RefusedError

NONCE_SIZE = 32


def attest_here(options: Options) -> evidence.Verified:
    nonce = os.urandom(NONCE_SIZE)
    measurement, _ = measuring.measure(options)
    content = attestation.obtain(options, nonce)
    return evidence.verify(content, evidence.Expectation(nonce, measurement))


def prepare(options: Options) -> None:
    try:
        _prepare(options)
    except RefusedError as refusal:
        # The status of the owner's commands would pass for the program's own.
        raise AmphiboxError(str(refusal)) from None


def _prepare(options: Options) -> None:
    """Packs each folder that is absent or empty, and releases it to this very run."""
    unused = [folder for folder in dict.fromkeys(options.secure) if owner.is_unused(folder)]
    if host.is_chosen(options.machine) or options.from_manifest is not None:
        if unused:
            raise AmphiboxError(
                f"--secure {quoted(unused[0])}: there is no secure folder; its owner makes one "
                "with `amphibox secure pack` and `amphibox secure release`"
            )
        return
    if options.trace or options.gdb is not None:
        raise AmphiboxError("--secure: a debug sandbox (--trace, --gdb) gets no key")
    for folder in unused:
        owner.pack_first_use(folder)
    waiting = [folder for folder in options.secure if owner.awaits_first_release(folder)]
    if not waiting:
        return
    verified = attest_here(options)
    for folder in dict.fromkeys(waiting):
        owner.release(folder, owner.attested(folder, verified))
        tell(
            f"{quoted(folder)} is a new secure folder, under the owner's key in $AMPHIBOX_HOME; "
            "it opens only for this program with these arguments and options"
        )
