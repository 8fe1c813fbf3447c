"""A secure folder on the machine's own disk, under a key that is thrown away.

It holds nothing secret, so the evidence is read and not verified.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from amphibox import evidence_format, ledger, owner
from amphibox.bench.places import Places
from amphibox.bench.samples import Job
from amphibox.errors import AmphiboxError, Interrupted, MachineError
from amphibox.state import PRIVATE_FILE

NONCE_SIZE = 32


@contextmanager
def private_home() -> Iterator[str]:
    """Keeps the user's own key, ledger and TPM out of it."""
    former = os.environ.get("AMPHIBOX_HOME")
    with tempfile.TemporaryDirectory(prefix="amphibox-") as home:
        os.environ["AMPHIBOX_HOME"] = home
        try:
            yield home
        finally:
            if former is None:
                del os.environ["AMPHIBOX_HOME"]
            else:
                os.environ["AMPHIBOX_HOME"] = former


def _attest(places: Places, job: Job, folder: str) -> owner.Attested:
    path = f"{places.site.scratch}/evidence"
    nonce = os.urandom(NONCE_SIZE).hex()
    places.site.check(*places.secure(job, "--nonce", nonce, "--evidence", path))
    try:
        shown = evidence_format.parse(places.site.check("cat", path))
        counter = shown.folders[owner.identity(folder)]
    except (ValueError, KeyError) as fault:
        raise AmphiboxError(f"the evidence for the secure folder is of no use: {fault}") from None
    return owner.Attested(shown.public_key, *counter, shown.measurement, machine=b"")


@contextmanager
def released(places: Places, workload: str) -> Iterator[None]:
    """Afterwards its counter in the TPM is freed."""
    job = Job(workload, 0)
    with private_home() as home:
        folder = os.path.join(home, "vault")

        def send(name: str) -> None:
            places.site.put(os.path.join(folder, name), f"{places.vault}/{name}")

        def free_counter() -> None:
            owner.forget(folder, _attest(places, job, folder))
            send(owner.RELEASE)
            places.site.check(*places.secure(job))

        # Otherwise the user would be told to keep a copy of it.
        with ledger.opened() as book:
            Path(book.key_path(None)).touch(PRIVATE_FILE)
            Path(book.key_path(None)).write_bytes(ledger.new_key())
        owner.pack_first_use(folder)
        send(owner.IDENTITY)
        send(owner.BLOCKS)
        owner.release(folder, _attest(places, job, folder))
        send(owner.RELEASE)
        try:
            yield
        except MachineError:
            raise
        except (AmphiboxError, Interrupted):
            with suppress(AmphiboxError):
                free_counter()
            raise
        free_counter()
