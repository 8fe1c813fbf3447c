"""The disc that `make image` builds: python3 -m amphibox.menu BUILD DISC [CONSOLE...]."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from amphibox import console, iso
from amphibox.errors import AmphiboxError

MENU_SECONDS = 5
CONSOLES = ("console=ttyS0,115200", "console=tty0", "quiet")
# In an emulator on a busy host, the first check panics and the second takes long.
NO_SELF_TESTS = ("no_timer_check", "cryptomgr.notests")


def entries(build: Path, consoles: Sequence[str] = ()) -> list[iso.Entry]:
    """The first one is the default. It and the measured one get the trusted console's devices."""
    shell = iso.Entry(
        "Amphibox",
        build / "amphibox.elf",
        build / "kernel/vmlinuz",
        build / "live/initramfs.cpio",
        hypervisor_arguments=console.boot_options(consoles),
        kernel_arguments=(*CONSOLES, *NO_SELF_TESTS, "amphibox_channel=none"),
    )
    unprotected = replace(
        shell,
        title="Amphibox, even with no IOMMU (devices can then reach all memory)",
        hypervisor_arguments=("allow-no-iommu",),
    )
    measured = replace(shell.measured(), title="Amphibox with the TPM (a measured boot, by UEFI)")
    return [shell, unprotected, hardware_kit(build), measured]


def hardware_kit(build: Path) -> iso.Entry:
    """It has no secret to keep, and reports a missing IOMMU."""
    return iso.Entry(
        "Amphibox hardware kit (tests this machine)",
        build / "amphibox.elf",
        build / "kernel/vmlinuz",
        build / "kit/amphibox.cpio",
        hypervisor_arguments=("allow-no-iommu",),
        kernel_arguments=(*CONSOLES, *NO_SELF_TESTS, "rdinit=/kit/init"),
    )


if __name__ == "__main__":
    try:
        iso.make(Path(sys.argv[2]), entries(Path(sys.argv[1]), sys.argv[3:]), MENU_SECONDS)
    except AmphiboxError as error:
        sys.exit(str(error))
