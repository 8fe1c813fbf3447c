"""The `host` machine: this one, when it booted under the hypervisor."""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from amphibox import settings
from amphibox.command import NOBODY
from amphibox.errors import (
    STATUS_CANNOT_RUN,
    STATUS_NOT_FOUND,
    STATUS_SIGNAL_BASE,
    AmphiboxError,
    Interrupted,
    quoted,
    tell,
)

DEVICE = "/dev/amphibox"
KVM_DEVICE = "/dev/kvm"
PROTECTIONS = "/sys/module/amphibox/parameters/protections"
PROTECTION_FROM_DMA = 0x1
PROTECTION_FROM_INTERRUPTS = 0x2
PROTECTION_BY_TPM = 0x4
PROTECTION_BY_CONSOLE = {"serial": 0x8, "screen": 0x10}
ENVIRONMENT = ("PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME=/tmp", "LANG=C.UTF-8")


def is_available() -> bool:
    """The driver loads only under the hypervisor."""
    return os.path.exists(DEVICE)


def has_kvm() -> bool:
    """On a CPU that shows neither extension, a device of that name is some imitation."""
    if not os.path.exists(KVM_DEVICE):
        return False
    with open("/proc/cpuinfo", "rb") as file:
        flags = next((line.split() for line in file if line.startswith(b"flags")), [])
    return b"svm" in flags or b"vmx" in flags


def is_chosen(machine: str, backend: str | None = None) -> bool:
    if settings.is_host_only():
        if machine not in ("auto", "host"):
            raise AmphiboxError(f"--machine {machine}: the Debian package has no emulated machine")
        machine = "host"
    if backend == "kvm":
        if machine == "host" and not has_kvm():
            raise AmphiboxError(
                f"--machine host: there is no {KVM_DEVICE} with SVM or VMX; enable that in the "
                "firmware, and as root run `modprobe kvm_amd` or `modprobe kvm_intel`"
            )
        return machine in ("auto", "host") and has_kvm()
    if machine == "host" and not is_available():
        raise AmphiboxError(
            f"--machine host: there is no {DEVICE}, so this machine did not boot under Amphibox "
            "or its driver is not loaded"
        )
    return machine in ("auto", "host") and is_available()


def warn_of_devices() -> None:
    """A container may have the device and no /sys."""
    with suppress(OSError), open(PROTECTIONS, "rb") as file:
        protections = int(file.read())
        if not protections & PROTECTION_FROM_DMA:
            tell("this machine uses no IOMMU, so its Linux could reach a sandbox through a device")
        elif not protections & PROTECTION_FROM_INTERRUPTS:
            tell("this machine's IOMMU lets a device take a CPU out of the hypervisor")


def refuse_icount(is_wanted: bool) -> None:
    if is_wanted:
        raise AmphiboxError("--icount needs --machine amd, as real hardware counts only cycles")


def require_tpm() -> None:
    """Where /sys does not say, a sandbox still learns it from the hypervisor."""
    with suppress(OSError), open(PROTECTIONS, "rb") as file:
        if not int(file.read()) & PROTECTION_BY_TPM:
            raise AmphiboxError(
                "this machine's hypervisor uses no TPM; boot it by UEFI, from the disc's entry "
                "that names the TPM"
            )


def require_consoles(names: Sequence[str]) -> None:
    with suppress(OSError), open(PROTECTIONS, "rb") as file:
        protections = int(file.read())
        for name in names:
            if not protections & PROTECTION_BY_CONSOLE[name]:
                raise AmphiboxError(f"this machine's hypervisor was booted without console-{name}")


def assume_identity(*, ordinary_user: bool) -> None:
    is_root = os.geteuid() == 0
    if not ordinary_user and not is_root:
        raise AmphiboxError("only root can run a command as this machine's root; add --user")
    if ordinary_user and is_root:
        os.setgroups([])
        os.setgid(NOBODY.group)
        os.setuid(NOBODY.user)


def wait_for(command: Sequence[str]) -> int:
    """Runs the launcher as a child, which gets the signals that would end this process."""
    inherited = (signal.SIGPIPE, signal.SIGXFSZ)
    process = os.posix_spawn(command[0], list(command), {}, setsigdef=inherited)
    while True:
        try:
            status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        except Interrupted as interruption:
            os.kill(process, interruption.status - STATUS_SIGNAL_BASE)
        else:
            return status if status >= 0 else STATUS_SIGNAL_BASE - status


def execute(arguments: Sequence[str], variables: Sequence[str] = ()) -> NoReturn:
    # Python ignores these two, which the program would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(arguments[0], list(arguments), dict(text.split("=", 1) for text in variables))
    except OSError as error:
        status = STATUS_NOT_FOUND if isinstance(error, FileNotFoundError) else STATUS_CANNOT_RUN
        raise AmphiboxError(f"{quoted(arguments[0])}: {error.strerror}", status) from None
