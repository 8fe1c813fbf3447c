"""What the kinds of emulated machine have in common."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from amphibox import settings

# panic=-1 resets the machine when Linux fails, which ends the emulator. The timer check takes a
# busy host for broken hardware. All of an emulator's CPUs read one TSC, though CPUID does not
# say so. QEMU's AMD-Vi gives each interrupt to every CPU, for which Linux would turn some off.
KERNEL_ARGUMENTS = (
    "console=ttyS0,115200",
    "quiet",
    "panic=-1",
    "no_timer_check",
    "tsc=reliable",
    "noirqdebug",
    "cryptomgr.notests",
)

BOOT_CONFIGURATION = "grub.cfg"

Process = subprocess.Popen[bytes]


class Launch(NamedTuple):
    """How to start an emulator. Its descriptors are closed here once it has them."""

    arguments: Sequence[str]
    descriptors: Sequence[int]
    output: int
    errors: int
    environment: Mapping[str, str] | None = None
    attendant: Callable[[Process], None] | None = None  # runs in a thread beside it
    folder: str | None = None  # in which it starts, if not the build folder


def keep_beside_tpm(name: str, content: bytes) -> None:
    """Only for the machine that has the TPM. Other commands may be reading the file."""
    unfinished = settings.tpm_folder() / f"{name}.new"
    unfinished.write_bytes(content)
    unfinished.replace(settings.tpm_folder() / name)


def open_boot_disc(
    hypervisor_arguments: Sequence[str], kernel_arguments: Sequence[str], *, measured: bool = False
) -> int:
    """A disc that boots this build. It has no name, so it goes when its last descriptor does."""
    from amphibox import iso  # slow to import, and most boots need no disc

    names = (settings.IMAGE, settings.KERNEL, settings.INITRAMFS)
    image, kernel, initramfs = (Path(settings.product(name)) for name in names)
    entry = iso.Entry("Amphibox", image, kernel, initramfs, hypervisor_arguments, kernel_arguments)
    if measured:
        entry = entry.measured()
        keep_beside_tpm(BOOT_CONFIGURATION, iso.configuration([entry], 0).encode())
    with tempfile.TemporaryDirectory(prefix="amphibox-") as folder:
        disc = Path(folder, "disc.iso")
        iso.make(disc, [entry])
        return os.open(disc, os.O_RDONLY)
