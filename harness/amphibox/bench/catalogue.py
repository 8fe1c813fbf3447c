"""What is measured, what it is compared with, and the targets."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from amphibox.errors import AmphiboxError, quoted


class Boot(StrEnum):
    """How the machine was started."""

    HYPERVISOR = "hypervisor"
    MEASURED = "measured"  # the hypervisor, with a TPM
    BARE = "bare"  # Linux alone, with KVM


class Place(StrEnum):
    """Where a workload runs, on such a machine."""

    NATIVE = "native"
    SANDBOX = "sandbox"
    SECURE = "secure"  # a sandbox whose folder is a secure one
    COMPONENT = "component"
    VM = "vm"
    GVISOR = "gvisor"


class Trial(NamedTuple):
    boot: Boot
    place: Place
    workload: str  # its name in harness/bench/

    def __str__(self) -> str:
        return "/".join(self)


class Row(NamedTuple):
    name: str
    work: str  # one operation
    subject: Trial
    references: Sequence[Trial]  # the subject is compared with their sum
    against: str
    target: float | None  # the greatest ratio of instructions
    exit_target: int | None = None

    @property
    def rivals(self) -> list[Trial]:
        """gVisor on ptrace, and on KVM."""
        if self.subject.place != Place.SANDBOX:
            return []
        workload = self.subject.workload
        return [Trial(boot, Place.GVISOR, workload) for boot in (Boot.HYPERVISOR, Boot.BARE)]


# Operations in a round. The CPU-bound ones last for ten or more of Linux's ticks.
COUNTS = {
    "aes": 100000,
    "sha256": 1,
    "inside-call": 20000,
    "forwarded-call": 2000,
    "mmap": 200,
    "fork": 50,
    "small-reads": 8192,
    "small-writes": 8192,
    "zlib": 1,
    "sqlite": 1000,
    "tls": 3,
    "sequential": 2048,
    "cipher": 256,
    "component-call": 2000,
    "kvm-exit": 2000,
    "interrupt": 20,
}

# A call takes gVisor a hundred times as long, so it gets fewer.
GVISOR_COUNTS = COUNTS | {
    "inside-call": 200,
    "forwarded-call": 200,
    "mmap": 20,
    "fork": 5,
    "small-reads": 256,
    "small-writes": 256,
    "sqlite": 300,
}

KVM_EXIT = Trial(Boot.BARE, Place.NATIVE, "kvm-exit")


def _native(workload: str, boot: Boot = Boot.HYPERVISOR) -> Trial:
    return Trial(boot, Place.NATIVE, workload)


def _sandboxed(workload: str, work: str, target: float) -> Row:
    subject = Trial(Boot.HYPERVISOR, Place.SANDBOX, workload)
    return Row(workload, work, subject, [_native(workload)], "native", target)


def _of_linux(workload: str, work: str, target: float | None) -> Row:
    bare = _native(workload, Boot.BARE)
    return Row(f"linux-{workload}", work, _native(workload), [bare], "bare Linux", target)


def _jailed(workload: str, work: str) -> Row:
    subject, under_kvm = (Trial(boot, Place.VM, workload) for boot in (Boot.HYPERVISOR, Boot.BARE))
    return Row(f"vm-{workload}", work, subject, [under_kvm], "KVM", 1.05)


ROWS = (
    _sandboxed("aes", "Try an AES key", 1.01),
    _sandboxed("sha256", "SHA-256 of 1 MB", 1.01),
    _sandboxed("inside-call", "getppid", 0.6),
    _sandboxed("forwarded-call", "flock(LOCK_UN)", 0.8)._replace(
        references=[KVM_EXIT, _native("forwarded-call")], against="KVM exit + native", exit_target=2
    ),
    _sandboxed("mmap", "Map, touch and unmap 64 KiB", 0.8),
    _sandboxed("fork", "fork and wait", 1.0),
    _sandboxed("small-reads", "Read 32 bytes", 0.6),
    _sandboxed("small-writes", "Write 32 bytes", 0.6),
    _sandboxed("zlib", "Compress a file of 1 MB", 1.03),
    _sandboxed("sqlite", "Insert a row", 1.10),
    _sandboxed("tls", "Serve 16 KiB by TLS", 1.05),
    Row(
        "secure-file",
        "Write and read 4 KiB",
        Trial(Boot.MEASURED, Place.SECURE, "sequential"),
        [_native("sequential", Boot.MEASURED), _native("cipher", Boot.MEASURED)],
        "native + cipher",
        1.3,
    ),
    Row(
        "component-call",
        "Call an empty function",
        Trial(Boot.HYPERVISOR, Place.COMPONENT, "component-call"),
        [KVM_EXIT],
        "KVM exit",
        1.0,
    ),
    _of_linux("sha256", "SHA-256 of 1 MB", 1.01),
    _of_linux("interrupt", "A timer interrupt", None)._replace(exit_target=0),
    _jailed("sha256", "SHA-256 of 1 MB"),
    _jailed("fork", "fork and wait"),
)


def select(names: Sequence[str]) -> list[Row]:
    """All rows, if none is named."""
    known = [row.name for row in ROWS]
    for name in names:
        if name not in known:
            raise AmphiboxError(f"no benchmark is named {quoted(name)}; try {', '.join(known)}")
    return [row for row in ROWS if not names or row.name in names]


def trials_of(rows: Sequence[Row], *, with_gvisor: bool) -> list[Trial]:
    """Each once, and a reference before its subject."""
    trials = (
        trial
        for row in rows
        for trial in (*row.references, row.subject, *(row.rivals if with_gvisor else ()))
    )
    return list(dict.fromkeys(trials))
