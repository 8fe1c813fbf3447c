"""What the environment decides: where the build and the state are, and how long to wait."""

import os
from pathlib import Path

from amphibox.errors import AmphiboxError, quoted

DEFAULT_BOOT_TIMEOUT = 120.0
LONGEST_TIMEOUT = 1e9

PACKAGE = os.path.dirname(__file__)
BUNDLED = os.path.join(PACKAGE, "built")

IMAGE = "amphibox.elf"
KERNEL = "vmlinux"
INITRAMFS = "initramfs.cpio"
LAUNCHER = "amphibox-launcher"
RUNTIME = "runtime.bin"
KVM_ARCHIVE = "kvm.cpio"
VM_MONITOR = "amphibox-vm"
COMPONENT_LIBRARY = "lib/libamphibox.so"
OWNER_TOOL = "amphibox-owner"
HOST_PRODUCTS = (LAUNCHER, RUNTIME)
PRODUCTS = (IMAGE, KERNEL, INITRAMFS, *HOST_PRODUCTS)


def build_folder() -> str:
    """By default the one that came in the wheel, or else the one whose lib/ holds this package."""
    default = BUNDLED if os.path.isdir(BUNDLED) else os.path.join(PACKAGE, "..", "..")
    return os.path.realpath(os.environ.get("AMPHIBOX_BUILD") or default)


def is_host_only() -> bool:
    """The Debian package has nothing for an emulated machine to boot."""
    return os.path.exists(os.path.join(build_folder(), "host-only"))


def product(name: str) -> str:
    path = os.path.join(build_folder(), name)
    if not os.path.isfile(path):
        is_installed = is_host_only() or build_folder() == os.path.realpath(BUNDLED)
        advice = "install Amphibox again" if is_installed else "`make` builds it"
        raise AmphiboxError(f"{quoted(path)} is missing; {advice}")
    return path


def build_identity() -> list[int]:
    """Changes when anything that a machine boots is rebuilt."""
    return [os.stat(product(name)).st_mtime_ns for name in (IMAGE, KERNEL, INITRAMFS)]


def home_folder() -> str:
    state = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = os.path.expanduser("~/.local/state")
    return os.path.abspath(os.environ.get("AMPHIBOX_HOME") or os.path.join(state, "amphibox"))


def tpm_folder() -> Path:
    return Path(home_folder(), "tpm")


def parse_seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= LONGEST_TIMEOUT:
        raise ValueError(f"{quoted(text)} is not a number of seconds above 0 and up to 1e9")
    return seconds


def boot_timeout(slowness: int = 1) -> float:
    """How long a machine may take to boot, or to answer."""
    text = os.environ.get("AMPHIBOX_BOOT_TIMEOUT")
    try:
        return parse_seconds(text) if text else DEFAULT_BOOT_TIMEOUT * slowness
    except ValueError as error:
        raise AmphiboxError(f"AMPHIBOX_BOOT_TIMEOUT: {error}") from None
