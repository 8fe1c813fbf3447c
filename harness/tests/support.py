"""Drives the built `amphibox` command as a user would. Everything here has a time limit."""

import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from amphibox.programs import KVM_NOTICE
from compared import ComparedCalls

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("AMPHIBOX_BUILD") or REPOSITORY / "build").resolve()
BUSYBOX = "/bin/busybox"
PYTHON_LIBRARY = "/usr/lib/python3.11"
DEBIAN = ("--ro", "/usr", "--ro", "/lib", "--ro", "/lib64")  # what a dynamic program needs
TIME_LIMIT = max(120.0, float(os.environ.get("AMPHIBOX_BOOT_TIMEOUT") or 0))
DISC_TIME_LIMIT = max(600.0, TIME_LIMIT)  # for Bochs, and all else that boots through GRUB
COMPARED = ComparedCalls(BUILD / "tests/runtime")

# What a sandbox gets.
NATIVE_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}

Argument = str | bytes | int | Path
Result = subprocess.CompletedProcess[bytes]


def _words(arguments: tuple[Argument, ...]) -> list[bytes]:
    return [os.fsencode(str(word) if isinstance(word, int) else word) for word in arguments]


def execute(*arguments: Argument, **options: Any) -> Result:
    """`subprocess.run`, by default with an empty input, captured outputs and a time limit."""
    if "stdin" not in options:
        options.setdefault("input", b"")
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "timeout": TIME_LIMIT,
    } | options
    return subprocess.run(_words(arguments), check=False, **options)


def native(*arguments: Argument, **options: Any) -> Result:
    """Runs a program on the host, in a sandbox's environment."""
    COMPARED.ran_on_linux(arguments)
    return execute(*arguments, **({"env": NATIVE_ENVIRONMENT} | options))


def outcome(result: Result) -> tuple[int, bytes, bytes]:
    return result.returncode, result.stdout, result.stderr


def wait_until(condition: Callable[[], object], timeout: float = TIME_LIMIT) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)


@dataclass(frozen=True)
class MachineKind:
    """What `Machine.up` boots. `ryzen` is the intel machine's emulator with an AMD processor."""

    name: str = "amd"
    cpus: int = 1
    firmware: str = "bios"
    tpm: bool = False
    backend: str = "hypervisor"

    @property
    def options(self) -> list[Argument]:
        emulated = "amd" if self.name == "amd" else "intel"
        tpm = ["--tpm"] if self.tpm else []
        return ["--machine", emulated, "--cpus", self.cpus, "--firmware", self.firmware, *tpm]

    @property
    def time_limit(self) -> float:
        return TIME_LIMIT if (self.name, self.firmware) == ("amd", "bios") else DISC_TIME_LIMIT

    @property
    def variables(self) -> dict[str, str]:
        return {"AMPHIBOX_BOCHS_CPU": "ryzen"} if self.name == "ryzen" else {}


MEASURED = MachineKind(firmware="uefi", tpm=True)
ON_KVM = MachineKind(backend="kvm")
KVM_LINE = f"amphibox: {KVM_NOTICE}\n".encode()
NO_IOMMU = {"AMPHIBOX_IOMMU": "none", "AMPHIBOX_HYPERVISOR_ARGUMENTS": '["allow-no-iommu"]'}


def emulator_options(*words: str | Path) -> dict[str, str]:
    """The variable that adds words to the emulator's command line."""
    return {"AMPHIBOX_EMULATOR_OPTIONS": json.dumps([str(word) for word in words])}


def _on_kvm(argument: Argument) -> list[Argument]:
    """Adds the back end where a test starts the launcher itself, as a word or in a script."""
    if argument == "amphibox-launcher":
        return [argument, "--backend", "kvm"]
    if isinstance(argument, str):
        return [argument.replace("amphibox-launcher --", "amphibox-launcher --backend kvm --")]
    return [argument]


@dataclass
class Machine:
    """One $AMPHIBOX_HOME. Until `up`, each command boots a machine of its own."""

    folder: Path
    build: Path = BUILD
    variables: Mapping[str, str] = field(default_factory=dict)
    process_options: Mapping[str, Any] = field(default_factory=dict)
    kind: MachineKind = field(default_factory=MachineKind)

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def ro(self) -> Path:
        return self.folder / "ro"

    @property
    def rw(self) -> Path:
        return self.folder / "rw"

    def _options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        paths = {"AMPHIBOX_HOME": str(self.home), "AMPHIBOX_BUILD": str(self.build)}
        environment = {**os.environ, **paths, **self.kind.variables, **self.variables}
        return {"env": environment, **self.process_options, **options}

    def _command(self, arguments: tuple[Argument, ...]) -> tuple[Argument, ...]:
        if self.kind.backend == "kvm" and arguments[0] in ("up", "run", "os", "vm"):
            rest = (word for argument in arguments[1:] for word in _on_kvm(argument))
            arguments = (arguments[0], "--machine", "amd", "--backend", "kvm", *rest)
        return (self.build / "bin/amphibox", *arguments)

    def amphibox(self, *arguments: Argument, **options: Any) -> Result:
        """On KVM the notice is left out, so that the same tests serve both back ends."""
        options.setdefault("timeout", self.kind.time_limit)
        result = execute(*self._command(arguments), **self._options(options))
        if self.kind.backend == "kvm" and result.stderr:
            result.stderr = result.stderr.removeprefix(KVM_LINE)
        return result

    def run(self, *arguments: Argument, **options: Any) -> Result:
        return self.amphibox("run", *COMPARED.options_for(arguments), *arguments, **options)

    def os(self, *arguments: Argument, **options: Any) -> Result:
        if "amphibox-launcher" not in arguments:
            COMPARED.ran_on_linux(arguments)
        return self.amphibox("os", *arguments, **options)

    def shell(self, script: str, *arguments: Argument, **options: Any) -> Result:
        return self.os("--", "sh", "-c", script, "sh", *arguments, **options)

    def free_memory(self) -> int:
        """In bytes. MemFree would leave out the free pages that each CPU keeps at hand."""
        zones = self.os("--", "cat", "/proc/zoneinfo")
        assert (zones.returncode, zones.stderr) == (0, b"")
        return sum(map(int, re.findall(rb"(?:pages free|count:) +(\d+)", zones.stdout))) * 4096

    @contextmanager
    def start(
        self, *arguments: Argument, timeout: float | None = None, **options: Any
    ) -> Iterator[subprocess.Popen[bytes]]:
        """The command is killed on leaving, or at the time limit, which ends any blocked read."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        if arguments[0] == "run":
            arguments = ("run", *COMPARED.options_for(arguments), *arguments[1:])
        words = _words(self._command(arguments))
        with subprocess.Popen(words, **self._options(pipes | options)) as process:
            watchdog = threading.Timer(timeout or self.kind.time_limit, process.kill)
            watchdog.start()
            try:
                if self.kind.backend == "kvm" and arguments[0] == "run" and process.stderr:
                    assert os.read(process.stderr.fileno(), len(KVM_LINE)) == KVM_LINE
                yield process
            finally:
                watchdog.cancel()
                process.kill()
                if process.stdin is not None:
                    with suppress(BrokenPipeError):
                        process.stdin.close()

    def up(self, *options: Argument) -> None:
        """Boots with the folders `ro` and `rw` granted, and the build folder read-only."""
        for folder in (self.ro, self.rw):
            folder.mkdir(parents=True, exist_ok=True)
        grants: list[Argument] = ["--ro", self.ro, "--rw", self.rw, "--ro", BUILD]
        result = self.amphibox("up", *self.kind.options, *grants, *options)
        assert result.returncode == 0, result.stderr.decode(errors="replace")

    def down(self) -> None:
        result = self.amphibox("down")
        assert result.returncode == 0, result.stderr.decode(errors="replace")

    @contextmanager
    def running(self, *options: Argument) -> Iterator["Machine"]:
        """It is taken down afterwards, even if it only half booted."""
        try:
            self.up(*options)
            yield self
        finally:
            self.down()

    def console(self) -> str:
        return (self.home / "machine/console.log").read_text(errors="replace")


def processes(machine: Machine) -> dict[int, bytes]:
    """The command lines of all that this test started, which inherit its own $AMPHIBOX_HOME."""
    mark = b"AMPHIBOX_HOME=" + bytes(machine.home)
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = (folder / "cmdline").read_bytes()
    return found


def variant_build(folder: Path, image: Path | None, files: Mapping[str, Path]) -> Path:
    """Makes `folder` a build with another hypervisor, or with files added to the guest's root."""
    folder.mkdir()
    for product in BUILD.iterdir():
        (folder / product.name).symlink_to(product)
    if image is not None:
        (folder / "amphibox.elf").unlink()
        (folder / "amphibox.elf").symlink_to(image.resolve())
    if files:
        root = folder / "added-files"
        for guest_path, source in files.items():
            link = root / guest_path.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source.resolve())
        # Linux unpacks archives that follow each other, and a later file replaces an earlier one.
        names = b"\0".join(bytes(path.relative_to(root)) for path in sorted(root.rglob("*")))
        flags = ("--create", "--null", "--dereference", "--format=newc", "--owner=0:0")
        archive = execute("cpio", *flags, input=names + b"\0", cwd=root)
        assert archive.returncode == 0, archive.stderr
        (folder / "initramfs.cpio").unlink()
        (folder / "initramfs.cpio").write_bytes(
            (BUILD / "initramfs.cpio").read_bytes() + archive.stdout
        )
    return folder
