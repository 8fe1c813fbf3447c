"""The emulators that run the tapped hypervisor, and this process's way into their RAM."""

import mmap
import os
import re
import signal
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from amphibox import bochs, iso, qemu
from amphibox.difftest.model import WORD_SIZE
from amphibox.emulator import signal_on_death
from amphibox.errors import AmphiboxError

RAM_SIZE = 256 << 20
BOCHS_MODELS = {"intel": "corei7_haswell_4770", "ryzen": "ryzen"}
BOCHS_BLOCK_SIZE = 128 << 10
FIRST_BLOCK_PAST_ROMS = (1 << 20) // BOCHS_BLOCK_SIZE
IMAGE = "tapped.elf"
OS = "agent.elf"


@dataclass(frozen=True)
class Platform:
    name: str = "qemu"  # or one of BOCHS_MODELS
    cpus: int = 1
    iommu: str = "auto"  # QEMU's


class Ram(Protocol):
    def __getitem__(self, span: slice, /) -> bytes: ...

    def __setitem__(self, span: slice, content: bytes, /) -> None: ...


class Emulator:
    """It has no network device. Its serial port is its standard output."""

    def __init__(self, build: Path, platform: Platform) -> None:
        self._resources = ExitStack()
        self._shared_ram: mmap.mmap | None = None
        if platform.name == "qemu":
            self.process = self._start_qemu(build / "difftest", platform)
        else:
            self.process = self._start_bochs(build / "difftest", platform)
        self._resources.callback(self.process.communicate)
        self._resources.callback(self.process.kill)

    def close(self) -> None:
        self._resources.close()

    def open_ram(self, address: int, landmark: bytes) -> Ram:
        """The landmark is at that physical address, and all of the RAM has been touched."""
        if self._shared_ram is not None:
            return self._shared_ram
        memory = os.open(f"/proc/{self.process.pid}/mem", os.O_RDWR)
        self._resources.callback(os.close, memory)
        return BochsRam(self.process.pid, memory, address, landmark)

    def _start_qemu(self, folder: Path, platform: Platform) -> subprocess.Popen[bytes]:
        with os.fdopen(os.memfd_create("ram"), "r+b") as file:
            file.truncate(RAM_SIZE)
            self._shared_ram = self._resources.enter_context(mmap.mmap(file.fileno(), RAM_SIZE))
            backend = f"id=ram,size={RAM_SIZE},share=on,mem-path=/proc/self/fd/{file.fileno()}"
            options = [
                ("-machine", "q35,sata=off,smbus=off,vmport=off,memory-backend=ram"),
                ("-object", f"memory-backend-file,{backend}"),
                # Only one CPU has work at a time, and the others spin.
                ("-accel", qemu.TAKING_TURNS),
                ("-cpu", "max"),
                ("-smp", str(platform.cpus)),
                ("-display", "none"),
                ("-nic", "none"),
                ("-serial", "stdio"),
                ("-kernel", IMAGE),
                ("-append", "allow-no-iommu" if platform.iommu == "none" else ""),
                ("-initrd", OS),
                *qemu.iommu_options(platform.iommu),
            ]
            words = [word for option in options for word in option]
            command = [qemu.locate(), "-nodefaults", "-no-user-config", "-no-reboot", *words]
            return _spawn(command, folder, [file.fileno()], os.environ)

    def _start_bochs(self, folder: Path, platform: Platform) -> subprocess.Popen[bytes]:
        entry = iso.Entry("tap", folder / IMAGE, folder / OS, None, ["allow-no-iommu"])
        with _disc_of(entry) as disc, os.fdopen(bochs.open_commands()) as commands:
            command = bochs.command_line(
                model=BOCHS_MODELS[platform.name],
                cpus=platform.cpus,
                mebibytes=RAM_SIZE >> 20,
                disc=disc,
                serial=1,
                commands=commands.fileno(),
            )
            return _spawn(command, folder, [disc, commands.fileno()], bochs.ENVIRONMENT)


@contextmanager
def _disc_of(entry: iso.Entry) -> Iterator[int]:
    with tempfile.TemporaryDirectory(prefix="amphibox-difftest") as scratch:
        path = Path(scratch) / "tap.iso"
        iso.make(path, [entry])
        with path.open("rb") as disc:
            yield disc.fileno()


def _spawn(
    command: list[str], folder: Path, descriptors: Sequence[int], environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=descriptors,
        preexec_fn=partial(signal_on_death, os.getpid(), signal.SIGKILL),  # noqa: PLW1509
    )


class BochsRam:
    """Bochs cannot share its RAM, so this goes through /proc, as a debugger would.

    Bochs 2.7 hands out blocks of one allocation in the order in which the guest first touches them,
    and keeps an array of their addresses. The landmark shows one block, and that shows the array.
    """

    def __init__(self, process: int, memory: int, address: int, landmark: bytes) -> None:
        self._memory = memory
        listing = Path(f"/proc/{process}/maps").read_text()
        bounds = re.findall(r"^(\w+)-(\w+) rw-p \w+ 00:00 ", listing, re.MULTILINE)
        areas = [range(int(start, 16), int(end, 16)) for start, end in bounds]
        ram = max(areas, key=len)
        number, offset = divmod(address, BOCHS_BLOCK_SIZE)
        count = RAM_SIZE // BOCHS_BLOCK_SIZE
        for block in (place - offset for place in self._find(landmark, [ram])):
            for entry in self._find(struct.pack("<Q", block), sorted(areas, key=len)):
                start = entry - number * WORD_SIZE
                if not any(start in area and start + count * WORD_SIZE in area for area in areas):
                    continue
                self._blocks = struct.unpack(
                    f"<{count}Q", os.pread(memory, count * WORD_SIZE, start)
                )
                placed = self._blocks[FIRST_BLOCK_PAST_ROMS:]
                if len({other for other in placed if other in ram}) == len(placed):
                    return
        raise AmphiboxError("this Bochs does not keep its RAM as version 2.7 does")

    def _find(self, wanted: bytes, areas: Sequence[range]) -> Iterator[int]:
        for area in areas:
            content = os.pread(self._memory, len(area), area.start)
            yield from (area.start + at.start() for at in re.finditer(re.escape(wanted), content))

    def _pieces(self, span: slice) -> Iterator[tuple[int, int]]:
        """Each piece's address in Bochs, and its length."""
        address = span.start
        while address < span.stop:
            number, offset = divmod(address, BOCHS_BLOCK_SIZE)
            length = min(BOCHS_BLOCK_SIZE - offset, span.stop - address)
            yield self._blocks[number] + offset, length
            address += length

    def __getitem__(self, span: slice, /) -> bytes:
        return b"".join(os.pread(self._memory, size, place) for place, size in self._pieces(span))

    def __setitem__(self, span: slice, content: bytes, /) -> None:
        done = 0
        for place, size in self._pieces(span):
            done += os.pwrite(self._memory, content[done : done + size], place)
