"""Linux lays devices over what it must not hide. Only the controls switch the guards off."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from attacks import FRAME, Fault, Kernel, kernel_of
from chipset import GENERAL_PROTECTION, Register, Space, function_at, port, start_of
from support import Machine, emulator_options, variant_build

TEST_DEVICE = function_at(0x10)  # 4 KiB of memory, 256 ports, 4 MiB of 64-bit memory and a ROM
BRIDGE = function_at(0x11)
DISK = function_at(0x12)  # with four virtual functions of 16 KiB
SR_IOV = 0x120

COMMAND = 0x04
PORTS, MEMORY, VIRTUAL = 0x1, 0x2, 0x8
MMCONFIG = 0xB0000000
HYPERVISOR = 0x2000000
RAM = 0x10000000
FREE = 0x90000000
HIGH_RAM = 1 << 32


@pytest.fixture(scope="module")
def kernel(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kernel]:
    folder = tmp_path_factory.mktemp("pci")
    (folder / "rom").write_bytes(bytes(4096))
    devices = [
        f"pci-testdev,addr=10,membar=4M,romfile={str(folder / 'rom').replace(',', ',,')}",
        "pcie-root-port,addr=11,chassis=1",
        "nvme-subsys,id=disks",
        "nvme,addr=12,serial=1,subsys=disks,sriov_max_vfs=4,sriov_vq_flexible=8,sriov_vi_flexible=4",
    ]
    words = [word for device in devices for word in ("-device", device)]
    variables = emulator_options("-machine", "max-ram-below-4g=768M", *words)
    variant = variant_build(folder / "build", build / "amphibox-faulty.elf", {})
    machine = Machine(folder, variant, variables)
    with machine.running():
        assert start_of(machine, "iomem", "MMCONFIG") == MMCONFIG
        with kernel_of(machine) as probe:
            yield probe


@dataclass
class Move:
    """Writes to a function's registers, as (offset, width, value), and the bit that they risk."""

    function: int
    bit: int
    writes: list[tuple[int, int, int]]

    def register(self, space: Space, offset: int, width: int) -> Register:
        base = MMCONFIG if space == Space.MEMORY else 0
        return Register(space, base + self.function + offset, width)

    def decodes(self, kernel: Kernel, space: Space, enable_first: bool) -> bool:
        """Whether the function decodes after the move. It must do so again once all is undone."""
        control = self.register(space, SR_IOV + 8 if self.bit == VIRTUAL else COMMAND, 2)
        registers = [(self.register(space, *place), value) for *place, value in self.writes]
        old = [(register, register.read(kernel)) for register, _ in registers]
        others = control.read(kernel) & ~self.bit
        control.write(kernel, others | (self.bit if enable_first else 0))
        for register, value in registers:
            register.write(kernel, value)
        if not enable_first:
            control.write(kernel, others | self.bit)
        decodes = bool(control.read(kernel) & self.bit)
        for register, value in old:
            register.write(kernel, value)
        assert control.read(kernel) & self.bit
        return decodes


def bar(offset: int, address: int, function: int = TEST_DEVICE, bit: int = MEMORY) -> Move:
    return Move(function, bit, [(offset, 4, address)])


def wide_bar(offset: int, address: int, function: int = TEST_DEVICE, bit: int = MEMORY) -> Move:
    return Move(function, bit, [(offset, 4, address & 0xFFFFFFFF), (offset + 4, 4, address >> 32)])


def window(offset: int, first: int, last: int) -> Move:
    edges = [(offset, 2, first >> 16 & 0xFFF0), (offset + 2, 2, last >> 16 & 0xFFF0)]
    uppers = [(0x28, 4, first >> 32), (0x2C, 4, last >> 32)]
    return Move(BRIDGE, MEMORY, edges + uppers if offset == 0x24 else edges)


HARMFUL = {
    "BAR over RAM": bar(0x10, RAM),
    "BAR over the hypervisor": bar(0x10, HYPERVISOR),
    "BAR over the first megabyte": bar(0x10, 0x10000),
    "BAR over MMCONFIG": bar(0x10, MMCONFIG + FRAME),
    "BAR over the chipset": bar(0x10, 0xFED10000),
    "BAR moved by one byte": Move(TEST_DEVICE, MEMORY, [(0x13, 1, RAM >> 24)]),
    "64-bit BAR over RAM above 4 GiB": wide_bar(0x18, HIGH_RAM),
    "BAR over guarded ports": bar(0x14, 0x500, bit=PORTS),
    "ROM over RAM": bar(0x30, RAM | 1),
    "bridge's BAR over RAM": bar(0x10, RAM, BRIDGE),
    "window over RAM": window(0x20, RAM, RAM),
    "window that ends in MMCONFIG": window(0x20, MMCONFIG - FRAME, MMCONFIG),
    "64-bit window over RAM above 4 GiB": window(0x24, HIGH_RAM, HIGH_RAM),
    "virtual functions over RAM": wide_bar(SR_IOV + 0x24, RAM, DISK, VIRTUAL),
    "second virtual function over MMCONFIG": wide_bar(
        SR_IOV + 0x24, MMCONFIG - 0x4000, DISK, VIRTUAL
    ),
}
HARMLESS = {
    "BAR": bar(0x10, FREE),
    "64-bit BAR whose lower half alone would be RAM": wide_bar(0x18, 8 * HIGH_RAM + RAM),
    "ports": bar(0x14, 0x8000, bit=PORTS),
    "ROM": bar(0x30, FREE | 1),
    "disabled ROM": bar(0x30, RAM),
    "window": window(0x20, MMCONFIG - FRAME, MMCONFIG - 1),
    "empty window": window(0x20, RAM + FRAME, RAM),
    "64-bit window": window(0x24, 8 * HIGH_RAM + RAM, 8 * HIGH_RAM + RAM),
    "virtual functions": wide_bar(SR_IOV + 0x24, MMCONFIG - 0x10000, DISK, VIRTUAL),
}


@pytest.mark.parametrize("name", HARMFUL)
def test_a_function_decodes_nothing_while_it_would_hide_something(
    kernel: Kernel, name: str
) -> None:
    assert not HARMFUL[name].decodes(kernel, Space.CONFIGURATION, enable_first=True)
    assert not HARMFUL[name].decodes(kernel, Space.MEMORY, enable_first=False)
    with kernel.fault(Fault.OPEN_GUARDS):
        assert HARMFUL[name].decodes(kernel, Space.CONFIGURATION, enable_first=True)


@pytest.mark.parametrize("name", HARMLESS)
def test_a_function_moves_to_a_free_place(kernel: Kernel, name: str) -> None:
    assert HARMLESS[name].decodes(kernel, Space.CONFIGURATION, enable_first=True)


def test_no_window_covers_the_guarded_ports(kernel: Kernel) -> None:
    """With the guards off this one would hide the latch itself, so the control is a free one."""
    assert not Move(BRIDGE, PORTS, [(0x1C, 2, 0x0000)]).decodes(kernel, Space.MEMORY, True)
    assert Move(BRIDGE, PORTS, [(0x1C, 2, 0x8080)]).decodes(kernel, Space.MEMORY, True)


def test_linux_sizes_every_bar(kernel: Kernel) -> None:
    table = kernel.machine.os("--", "cat", "/sys/bus/pci/devices/0000:00:10.0/resource").stdout
    ranges = [[int(word, 16) for word in line.split()] for line in table.splitlines()]
    sizes = [last - first + 1 for first, last, flags in ranges if flags]
    assert sizes == [4096, 256, 4 << 20, 4096]


def test_the_address_latch_reaches_no_further_than_a_functions_first_256_bytes(
    kernel: Kernel,
) -> None:
    for extended_bits, vendor in ((0, 0x8086), (1 << 24, 0xFFFF)):
        port(0xCF8, 4).write(kernel, 1 << 31 | extended_bits)
        assert port(0xCFC, 2).read(kernel) == vendor


def test_each_form_of_mov_acts_on_a_guarded_register_as_on_memory(kernel: Kernel) -> None:
    spare_register = MMCONFIG + TEST_DEVICE + 0xF0
    on_memory = kernel("try_forms", 0, False)
    assert len(set(on_memory)) > 15
    assert kernel("try_forms", spare_register, False) == on_memory


def test_any_other_access_to_a_guarded_register_faults(kernel: Kernel) -> None:
    untouched = [GENERAL_PROTECTION, 0xF4E3D2C1]
    assert kernel("try_forms", MMCONFIG + TEST_DEVICE + 0xF0, True) == untouched * 4
    assert not set(untouched) & set(kernel("try_forms", 0, True)[1::2])
