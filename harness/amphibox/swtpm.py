"""`--tpm`: the emulated machine's TPM, whose state lies under $AMPHIBOX_HOME."""

import fcntl
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amphibox import progress, settings
from amphibox.errors import AmphiboxError, quoted, tell
from amphibox.launch import Launch
from amphibox.machine import Configuration
from amphibox.state import PRIVATE_FILE, PRIVATE_FOLDER, RETRY_SECONDS

PROGRAM = "swtpm"
SETUP_PROGRAM = "swtpm_setup"
INSTALL_ADVICE = "apt-get install --no-install-recommends swtpm swtpm-tools"

LOCK = "lock"
CPU_COUNT = "cpus"
STATE = "state"
UNFINISHED_STATE = "state.new"
STATE_FILE = "tpm2-00.permall"


def check() -> None:
    for program in (PROGRAM, SETUP_PROGRAM):
        if shutil.which(program) is None:
            raise AmphiboxError(f"{program} is not installed; as root, run: {INSTALL_ADVICE}")


def warn_if_granted(configuration: Configuration) -> None:
    state = (settings.tpm_folder() / STATE / STATE_FILE).resolve()
    if configuration.tpm or os.path.exists(state):
        for share in configuration.shares:
            if state.is_relative_to(share.path):
                tell(
                    f"the grant {quoted(share.path)} shows the machine's Linux the emulated TPM's "
                    "secrets; set AMPHIBOX_HOME to a folder outside it"
                )


def warn_if_cpus_differ(configuration: Configuration) -> None:
    path = settings.tpm_folder() / CPU_COUNT
    last = path.read_bytes() if os.path.exists(path) else b""
    if last.isdigit() and last.decode() != str(configuration.cpus):
        tell(
            f"the last measured boot had --cpus {last.decode()}; the firmware measures that "
            "number, so this machine has other keys and another platform key"
        )


@contextmanager
def claimed() -> Iterator[int]:
    """Waits until no other machine has the TPM, and gives the descriptor that holds its lock."""
    folder = settings.tpm_folder()
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    lock = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, PRIVATE_FILE)
    try:
        with progress.step("waiting for another machine to leave the TPM"):
            _await_lock(lock, folder)
        if not (folder / STATE).exists():
            _manufacture(folder)
        # swtpm would silently make another TPM, with other secrets.
        if not (folder / STATE / STATE_FILE).exists():
            raise AmphiboxError(
                f"{quoted(str(folder / STATE))} has lost its {STATE_FILE}; restore that, or "
                "remove the folder to start with a new TPM"
            )
        yield lock
    finally:
        os.close(lock)


def _await_lock(lock: int, folder: Path) -> None:
    deadline = time.monotonic() + settings.boot_timeout()
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise AmphiboxError(
                    f"another machine is using the TPM in {quoted(str(folder))}; commands can "
                    "share the machine that `amphibox up --tpm` starts"
                ) from None
            time.sleep(RETRY_SECONDS)
        else:
            return


def _manufacture(folder: Path) -> None:
    """With one bank of PCRs, as the firmware hashes every file once for each."""
    unfinished = folder / UNFINISHED_STATE
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(PRIVATE_FOLDER)
    options = ("--tpm2", "--tpmstate", ".", "--pcr-banks", "sha256", "--config", os.devnull)
    try:
        result = subprocess.run(
            [SETUP_PROGRAM, *options],
            cwd=unfinished,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=settings.boot_timeout(),
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise AmphiboxError(f"{SETUP_PROGRAM} did not make a TPM in time") from None
    if result.returncode != 0:
        raise AmphiboxError(f"{SETUP_PROGRAM} could not make a TPM: {result.stdout.strip()}")
    unfinished.rename(folder / STATE)


def launch(control: socket.socket, console: int) -> Launch:
    """Takes over the socket. QEMU sends the one for commands through its other end."""
    descriptor, output = control.detach(), os.dup(console)
    # Its options have no way to quote a comma, so it is started in the state's folder.
    arguments = [PROGRAM, "socket", "--tpm2", "--tpmstate", f"dir=.,mode={PRIVATE_FILE:04o}"]
    arguments += ["--ctrl", f"type=unixio,clientfd={descriptor}"]
    folder = str(settings.tpm_folder() / STATE)
    return Launch(arguments, (descriptor, output), output, output, folder=folder)


def options(control: int, interface: str) -> list[tuple[str, str]]:
    """For QEMU, which inherits `control`. With no PPI, Linux cannot have the TPM cleared."""
    return [
        ("-chardev", f"socket,id=tpm,fd={control}"),
        ("-tpmdev", "emulator,id=tpm,chardev=tpm"),
        ("-device", f"tpm-{interface},tpmdev=tpm,ppi=off"),
    ]
