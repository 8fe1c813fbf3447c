"""`amphibox doctor`: what this machine has and lacks."""

import os
import re
import subprocess
from collections.abc import Callable

from amphibox import bochs, host, iso, qemu, settings, swtpm, uefi
from amphibox.errors import STATUS_FAILURE, AmphiboxError, MachineError, describe, quoted
from amphibox.state import StateFolder

INSTALL = "apt-get install --no-install-recommends"
PROBE_SECONDS = 30
DEVICES = ("virtio-9p-pci", "virtio-serial-pci", "amd-iommu", "intel-iommu")


def _check_build() -> str:
    lacks = []
    for name in settings.HOST_PRODUCTS if settings.is_host_only() else settings.PRODUCTS:
        try:
            settings.product(name)
        except AmphiboxError as error:
            lacks.append(str(error))
    if lacks:
        raise AmphiboxError(". ".join(lacks))
    return quoted(settings.build_folder())


def _check_host() -> str:
    if not host.is_available() and host.has_kvm():
        return "not under Amphibox, but --backend kvm can protect Linux from a program"
    if not host.is_chosen("auto"):
        return "not under Amphibox, so programs run in an emulator, which this machine can see into"
    if not os.access(host.DEVICE, os.R_OK | os.W_OK):
        raise AmphiboxError(f"this user may not open {host.DEVICE}")
    return "booted under Amphibox"


def _ask_emulator(*arguments: str) -> str:
    try:
        return subprocess.run(
            [qemu.locate(), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PROBE_SECONDS,
            check=True,
        ).stdout
    except subprocess.SubprocessError:
        raise AmphiboxError(f"{qemu.PROGRAM} does not work; try: {qemu.INSTALL_ADVICE}") from None


def _needs_emulators() -> bool:
    return not (host.is_available() or settings.is_host_only())


def _check_emulator() -> str:
    if not _needs_emulators():
        return "needed only for --machine amd"
    devices = _ask_emulator("-device", "help")
    for device in DEVICES:
        if f'"{device}"' not in devices:
            raise AmphiboxError(f"this QEMU lacks {device}; Debian's has it: {qemu.INSTALL_ADVICE}")
    return _ask_emulator("-version").partition("\n")[0]


def _check_bochs() -> str:
    return quoted(bochs.locate()) if _needs_emulators() else "needed only for --machine intel"


def _check_discs() -> str:
    if not _needs_emulators():
        return "needed only for --machine intel and --firmware uefi"
    iso.check_tools()
    return "GRUB, xorriso and mtools"


def _check_firmware() -> str:
    if not _needs_emulators():
        return "needed only for --firmware uefi"
    uefi.check()
    return "OVMF"


def _check_tpm() -> str:
    if not _needs_emulators():
        return "swtpm is needed only for --machine amd with --tpm"
    swtpm.check()
    return "swtpm"


def _check_home() -> str:
    home = existing = settings.home_folder()
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    if not os.path.isdir(existing) or not os.access(existing, os.W_OK | os.X_OK):
        raise AmphiboxError(f"cannot write to {quoted(home)}; set AMPHIBOX_HOME to another folder")
    return quoted(home)


def _check_machine() -> str:
    state = StateFolder()
    if not state.has_socket():
        return "none is running; `amphibox up` keeps one"
    with state.attach() as machine:
        configuration = machine.configuration
    if configuration.build != settings.build_identity():
        raise MachineError("it was started from another build; `amphibox down` stops it")
    grants = "".join(
        f" {'--rw' if share.writable else '--ro'} {quoted(share.path)}"
        for share in configuration.shares
    )
    return (
        f"running with --machine {configuration.kind} --cpus {configuration.cpus} "
        f"--backend {configuration.backend} {'--icount ' if configuration.icount else ''}"
        f"--firmware {configuration.firmware}{' --tpm' if configuration.tpm else ''}{grants}"
    )


CHECKS: dict[str, Callable[[], str]] = {
    "build": _check_build,
    "host": _check_host,
    "emulator": _check_emulator,
    "bochs": _check_bochs,
    "discs": _check_discs,
    "firmware": _check_firmware,
    "tpm": _check_tpm,
    "state": _check_home,
    "machine": _check_machine,
}

# The default machine runs without these.
OPTIONAL = ("bochs", "discs", "firmware", "tpm")


def examine() -> int:
    status = 0
    packages: list[str] = []
    for subject, check in CHECKS.items():
        try:
            print(f"ok       {subject}: {check()}")
        except (AmphiboxError, OSError) as error:
            if advice := re.search(f"{INSTALL} (.*)", describe(error)):
                packages += advice[1].split()
            if subject in OPTIONAL:
                print(f"absent   {subject}: {describe(error)}")
            else:
                print(f"PROBLEM  {subject}: {describe(error)}")
                status = STATUS_FAILURE
    if packages:
        wanted = " ".join(dict.fromkeys(packages))
        print(f"\nTo install all of these on Debian, as root:\n  {INSTALL} {wanted}")
    return status
