"""The devices that the tests of DMA add to a QEMU machine, and a view of it from outside."""

import json
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from attacks import FRAME, Kernel, kernel_of
from chipset import Qemu, Register, Space, function_at
from support import (
    BUILD,
    TIME_LIMIT,
    Machine,
    MachineKind,
    emulator_options,
    variant_build,
    wait_until,
)

PAGE = 4096
DISK_SIZE = 1 << 20

# QEMU's docs/specs/edu.txt.
EDU_SLOT = 0x1A
EDU_RAISE = 0x60
EDU_SOURCE = 0x80
EDU_DESTINATION = 0x88
EDU_COUNT = 0x90
EDU_COMMAND = 0x98
EDU_BUFFER = 0x40000
EDU_RUN = 1
EDU_TO_MEMORY = 2

PCI_COMMAND = 0x4
PCI_MEMORY = 0x2
PCI_MASTER = 0x4
PCI_FIRST_BAR = 0x10
MSI_CONTROL = 0x42
MSI_ADDRESS = 0x44
MSI_DATA = 0x4C

INTERRUPT_ADDRESS = 0xFEE00000
AMD_VI = 0xFED80000
VT_D = 0xFED90000


class Delivery(IntEnum):
    SMI = 2
    NMI = 4
    INIT = 5
    STARTUP = 6


def memory(address: int) -> Register:
    return Register(Space.MEMORY, address, 4)


def setting(slot: int, offset: int, width: int = 4) -> Register:
    return Register(Space.CONFIGURATION, function_at(slot) + offset, width)


EDU_BAR = setting(EDU_SLOT, PCI_FIRST_BAR)
EDU_SWITCHES = setting(EDU_SLOT, PCI_COMMAND, 2)


@dataclass
class Equipped:
    """A machine with `edu`, an NVMe disk and an e1000 card whose wire ends in this process."""

    iommu: str
    machine: Machine
    qemu: Qemu
    wire: socket.socket


@dataclass
class Rig(Equipped):
    """That machine, with its kernel at the test's command."""

    kernel: Kernel

    def peek(self, address: int) -> int:
        return memory(address).read(self.kernel)

    def poke(self, address: int, value: int) -> None:
        memory(address).write(self.kernel, value)

    def _transfer(self, source: int, destination: int, count: int, command: int) -> None:
        edu = EDU_BAR.read(self.kernel)
        self.poke(edu + EDU_SOURCE, source)
        self.poke(edu + EDU_DESTINATION, destination)
        self.poke(edu + EDU_COUNT, count)
        self.poke(edu + EDU_COMMAND, command | EDU_RUN)
        wait_until(lambda: not self.peek(edu + EDU_COMMAND) & EDU_RUN)

    def copy(self, source: int, destination: int, count: int) -> None:
        """By DMA, through the device's buffer."""
        self._transfer(source, EDU_BUFFER, count, 0)
        self._transfer(EDU_BUFFER, destination, count, EDU_TO_MEMORY)

    def read(self, address: int, count: int) -> bytes:
        """By DMA."""
        with self.kernel.frame() as frame:
            self.copy(address, frame * FRAME, count)
            return self.truth(frame * FRAME, count)

    def write(self, address: int, data: bytes) -> None:
        """By DMA."""
        with self.kernel.frame() as frame:
            self.kernel.write(frame * FRAME, data)
            self.copy(frame * FRAME, address, len(data))

    def prepare_msi(self, address: int, data: int) -> Register:
        """Returns the register that sends it."""
        setting(EDU_SLOT, MSI_ADDRESS).write(self.kernel, address)
        setting(EDU_SLOT, MSI_DATA, 2).write(self.kernel, data)
        setting(EDU_SLOT, MSI_CONTROL, 2).write(self.kernel, 1)
        return memory(EDU_BAR.read(self.kernel) + EDU_RAISE)

    def send_msi(self, address: int, data: int) -> None:
        self.prepare_msi(address, data).write(self.kernel, 1)

    def truth(self, address: int, count: int) -> bytes:
        """What is really at a physical address, as the emulator tells."""
        dump = self.machine.folder / "dump"
        self.qemu("pmemsave", {"val": address, "size": count, "filename": str(dump)})
        return dump.read_bytes()

    def true_register(self, address: int) -> int:
        return int.from_bytes(self.truth(address, 4), "little")


def _devices(folder: Path) -> Sequence[str]:
    ends = f"local.type=unix,local.path={folder}/card,remote.type=unix,remote.path={folder}/wire"
    return [
        *("-device", f"edu,addr={EDU_SLOT:x},dma_mask=0xffffffffff"),
        *("-drive", f"if=none,id=disk,format=raw,file={folder}/disk"),
        *("-device", f"nvme,addr={EDU_SLOT + 1:x},serial=1,drive=disk"),
        *("-netdev", f"dgram,id=wire,{ends}"),
        *("-device", f"e1000,addr={EDU_SLOT + 2:x},netdev=wire,romfile="),
    ]


@contextmanager
def equipped(
    iommu: str,
    image: str = "amphibox.elf",
    cpus: int = 1,
    options: Sequence[str] = (),
    up_options: Sequence[str] = (),
) -> Iterator[Equipped]:
    # A socket's path must be short.
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as name,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as wire,
    ):
        folder = Path(name)
        qemu = Qemu(folder / "monitor")
        (folder / "disk").write_bytes(bytes(DISK_SIZE))
        wire.bind(str(folder / "wire"))
        wire.settimeout(TIME_LIMIT)
        variables = emulator_options(*qemu.options, *_devices(folder), *options)
        variables["AMPHIBOX_IOMMU"] = iommu
        if iommu == "none":
            variables["AMPHIBOX_HYPERVISOR_ARGUMENTS"] = json.dumps(["allow-no-iommu"])
        build = variant_build(folder / "build", BUILD / image, {})
        machine = Machine(folder, build, variables, kind=MachineKind("amd", cpus))
        with machine.running(*up_options):
            yield Equipped(iommu, machine, qemu, wire)


@contextmanager
def rig_of(parts: Equipped) -> Iterator[Rig]:
    with kernel_of(parts.machine) as kernel:
        EDU_SWITCHES.write(kernel, PCI_MEMORY | PCI_MASTER)
        yield Rig(**vars(parts), kernel=kernel)
