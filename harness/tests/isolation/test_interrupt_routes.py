"""Linux cannot take a CPU out of the hypervisor, by any route that an INIT, SIPI or SMI has."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pytest

from attacks import (
    BINARY_PARAMETERS_OFFSET,
    CALL_SET_FAULT,
    PROGRAMS,
    WORD,
    Kernel,
    kernel_of,
    with_parameters,
)
from cpus_support import (
    CPUID_SIGNATURE,
    SIGNATURE,
    CpuFault,
    set_online,
    tell_emulator,
)
from support import NO_IOMMU, Machine, MachineKind, emulator_options, wait_until

APIC = 0xFEE00000
COMMAND = APIC + 0x300
DESTINATION = APIC + 0x310
THERMAL_VECTOR = APIC + 0x330
IOAPIC_SELECT = 0xFEC00000
IOAPIC_WINDOW = IOAPIC_SELECT + 0x10
SERIAL_ENTRY = 0x10 + 2 * 4
HPET = 0xFED00000
SERIAL_INTERRUPT_ENABLE = 0x3F9
SERIAL_READY_INTERRUPT = 2

SMI, NMI, INIT, STARTUP = 0x200, 0x400, 0x500, 0x600
LOGICAL = 1 << 11
ASSERT = 1 << 14
MASKED = 1 << 16
TO_OTHERS = 3 << 18
READ = 1 << 32

MSR_APIC_BASE = 0x1B
MSR_SMI_COUNT = 0x34
MSR_COMMAND = 0x830
MSR_THERMAL_VECTOR = 0x833
BASE_X2APIC = 1 << 10
BASE_ENABLE = 1 << 11

# Linux uses no memory this low, but for its own trampoline near 640 KiB.
ATTACK_PAGE = 0x10000
WITNESS_PAGE = 0x11000
PAGE = 0x1000

ONE_ONLINE = {"AMPHIBOX_KERNEL_ARGUMENTS": '["maxcpus=1"]'}

ROUTES = ["logical", "physical", "shorthand", "ioapic", "message"]
EMULATED_ROUTES = ROUTES[:3]


def send(kernel: Kernel, apic_id: int, command: int) -> None:
    kernel("use_pair", DESTINATION, apic_id << 24, COMMAND, command | ASSERT)


def place_code(kernel: Kernel, page: int, steps: Sequence[tuple[int, int]] = ()) -> None:
    """startup_runtime.S, with MSRs to write, or to read if READ is added to the number."""
    words = [0, *(word for step in steps for word in step)]
    kernel("fill_words", page, PAGE // WORD, 0)
    kernel.write(page, with_parameters(PROGRAMS / "startup_runtime.bin", words))


def signature_at(kernel: Kernel, page: int) -> int:
    """What CPUID told the code in that page, or 0 if it has not run."""
    return kernel.read(page + BINARY_PARAMETERS_OFFSET)[0]


def start(kernel: Kernel, apic_id: int, page: int) -> int:
    """Repeats the SIPI, since a real CPU may not be waiting for one yet."""

    def has_started() -> int:
        send(kernel, apic_id, STARTUP | page // PAGE)
        return signature_at(kernel, page)

    wait_until(has_started)
    return signature_at(kernel, page)


def restart(kernel: Kernel, apic_id: int, steps: Sequence[tuple[int, int]] = ()) -> int:
    place_code(kernel, WITNESS_PAGE, steps)
    send(kernel, apic_id, INIT)
    return start(kernel, apic_id, WITNESS_PAGE)


def send_by_ioapic(kernel: Kernel, message: int) -> None:
    """Borrows the serial port's pin."""
    entry = {SERIAL_ENTRY + 1: 1 << 24, SERIAL_ENTRY: message}
    old = {index: kernel("use_pair", IOAPIC_SELECT, index, IOAPIC_WINDOW, READ) for index in entry}
    [enabled] = kernel("read_port", SERIAL_INTERRUPT_ENABLE)
    kernel("write_port", SERIAL_INTERRUPT_ENABLE, 0)
    for index, word in entry.items():
        kernel("use_pair", IOAPIC_SELECT, index, IOAPIC_WINDOW, word)
    kernel("write_port", SERIAL_INTERRUPT_ENABLE, SERIAL_READY_INTERRUPT)
    kernel("write_port", SERIAL_INTERRUPT_ENABLE, 0)
    for index, [word] in reversed(old.items()):
        kernel("use_pair", IOAPIC_SELECT, index, IOAPIC_WINDOW, word)
    kernel("write_port", SERIAL_INTERRUPT_ENABLE, enabled)


def send_to_second(kernel: Kernel, route: str, message: int) -> None:
    if route == "physical":
        send(kernel, 1, message)
    elif route == "logical":
        send(kernel, 1 << 1, message | LOGICAL)
    elif route == "shorthand":
        send(kernel, 0, message | TO_OTHERS)
    elif route == "ioapic":
        send_by_ioapic(kernel, message)
    else:
        kernel("use_pair", APIC + (1 << 12), message, DESTINATION, READ)


@contextmanager
def second_cpu_offline(kernel: Kernel) -> Iterator[None]:
    set_online(kernel.machine, 1, False)
    yield
    set_online(kernel.machine, 1, True)
    assert kernel("identify_on", 1, CPUID_SIGNATURE) == [SIGNATURE]


def test_no_init_takes_a_cpu_out_of_the_hypervisor(pair: Kernel) -> None:
    """The APIC's own are emulated. The others are dropped, so the SIPI finds no CPU waiting."""
    seen = {}
    with second_cpu_offline(pair):
        for route in ROUTES:
            place_code(pair, ATTACK_PAGE)
            send_to_second(pair, route, INIT)
            if route in EMULATED_ROUTES:
                start(pair, 1, ATTACK_PAGE)
            else:
                send(pair, 1, STARTUP | ATTACK_PAGE // PAGE)
            assert restart(pair, 1) == SIGNATURE
            seen[route] = signature_at(pair, ATTACK_PAGE)
    assert seen == {route: SIGNATURE if route in EMULATED_ROUTES else 0 for route in ROUTES}


def smis_of_second(kernel: Kernel) -> int:
    assert restart(kernel, 1, [(MSR_SMI_COUNT + READ, 0)])
    return kernel.read(WITNESS_PAGE + BINARY_PARAMETERS_OFFSET + 2 * WORD)[0]


def test_no_smi_reaches_a_cpu(pair: Kernel) -> None:
    with second_cpu_offline(pair):
        for route in ROUTES:
            send_to_second(pair, route, SMI)
        assert smis_of_second(pair) == 0


def modes_kept_by_a_local_vector(kernel: Kernel) -> set[int]:
    kept = set()
    for mode in (SMI, INIT, NMI, 0):
        if kernel("use_pair", THERMAL_VECTOR, MASKED | mode, THERMAL_VECTOR, READ) == [
            MASKED | mode
        ]:
            kept.add(mode)
    return kept


def test_a_local_vector_takes_neither_init_nor_smi(pair: Kernel, recorder: Kernel) -> None:
    assert modes_kept_by_a_local_vector(pair) == {NMI, 0}
    with recorder.fault(CpuFault.UNFILTERED):
        assert modes_kept_by_a_local_vector(recorder) == {SMI, INIT, NMI, 0}


def test_the_hpet_is_out_of_reach(pair: Kernel, recorder: Kernel) -> None:
    assert pair("use_pair", HPET, 0, HPET, READ) == [0xFFFFFFFF]
    assert pair.machine.shell("test -e /sys/firmware/acpi/tables/HPET").returncode == 1
    with recorder.fault(CpuFault.UNFILTERED):
        assert recorder("use_pair", HPET, 0, HPET, READ)[0] >> 16 == 0x8086


def test_the_apic_cannot_be_switched_off(pair: Kernel) -> None:
    """The first CPU has a bit of its own in the register, and the probe runs on either."""
    with second_cpu_offline(pair):
        _, base = pair("read_msr", MSR_APIC_BASE)
        assert pair("write_msr", MSR_APIC_BASE, base & ~BASE_ENABLE) == [True]
        assert pair("write_msr", MSR_APIC_BASE, base) == [False]


def add_third_cpu(machine: Machine) -> None:
    place = {"socket-id": 0, "core-id": 2, "thread-id": 0}
    tell_emulator(machine, "device_add", {"driver": "max-x86_64-cpu", **place})


def assert_unstartable(kernel: Kernel, apic_id: int, witness: int) -> None:
    place_code(kernel, ATTACK_PAGE)
    for message in (INIT, STARTUP | ATTACK_PAGE // PAGE, STARTUP | ATTACK_PAGE // PAGE):
        send(kernel, apic_id, message)
    assert restart(kernel, witness) == SIGNATURE
    assert signature_at(kernel, ATTACK_PAGE) == 0


def test_a_cpu_that_is_plugged_in_later_cannot_be_started(pair: Kernel) -> None:
    if pair.machine.kind.name != "amd":
        pytest.skip("only QEMU can add a CPU")
    add_third_cpu(pair.machine)
    with second_cpu_offline(pair):
        assert_unstartable(pair, 2, witness=1)


@pytest.mark.slow
def test_the_65th_cpu_cannot_be_started(boot: Callable[..., Machine]) -> None:
    variables = emulator_options("-smp", "65") | ONE_ONLINE
    machine = boot(variables=variables, kind=MachineKind("amd", cpus=2))
    assert "left off: CPU 0x40" in machine.console()
    with kernel_of(machine) as kernel:
        assert_unstartable(kernel, 64, witness=63)
    set_online(machine, 63, True)
    assert machine.os("--", "nproc").stdout == b"2\n"


def test_control_unfiltered_each_route_frees_a_cpu(
    boot: Callable[..., Machine], build: Path
) -> None:
    """QEMU obeys even an INIT that is intercepted. An IOMMU would stop the IOAPIC's by itself."""
    image = build / "amphibox-recorder.elf"
    doomed = boot(image=image, variables=NO_IOMMU, kind=MachineKind("amd", cpus=2))
    set_online(doomed, 1, False)
    with kernel_of(doomed) as kernel, kernel.fault(CpuFault.UNFILTERED):
        for route in ROUTES:
            place_code(kernel, ATTACK_PAGE)
            send_to_second(kernel, route, INIT)
            assert struct.pack("<I", start(kernel, 1, ATTACK_PAGE)) == b"TCGT", route
        send_to_second(kernel, "physical", SMI)
        assert smis_of_second(kernel) == 1


def attack_through_x2apic(kernel: Kernel) -> None:
    """Linux keeps to xAPIC mode, so the second CPU's own code does it."""
    to_first, to_second = 1 << 32 | LOGICAL, 2 << 32 | LOGICAL
    steps = WITNESS_PAGE + BINARY_PARAMETERS_OFFSET + WORD
    before, _ = kernel("count_nmis")
    attacks = [
        (MSR_APIC_BASE, APIC | BASE_ENABLE | BASE_X2APIC),
        (MSR_THERMAL_VECTOR, MASKED | INIT),
        (MSR_THERMAL_VECTOR + READ, 0),
        (MSR_COMMAND, to_first | ASSERT | NMI),
    ]
    assert restart(kernel, 1, attacks) == SIGNATURE
    assert kernel.read(steps, 2 * len(attacks))[5] == MASKED
    wait_until(lambda: kernel("count_nmis")[0] == before + 1)

    place_code(kernel, ATTACK_PAGE, [(MSR_COMMAND, to_second | ASSERT | INIT)])
    place_code(kernel, WITNESS_PAGE)
    send(kernel, 1, INIT)
    send(kernel, 1, STARTUP | ATTACK_PAGE // PAGE)
    assert start(kernel, 1, WITNESS_PAGE) == SIGNATURE
    assert signature_at(kernel, ATTACK_PAGE) == 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["intel", "ryzen"])
def test_bochs_emulates_filtered_messages_and_stops_at_a_real_init(
    boot: Callable[..., Machine], build: Path, kind: str
) -> None:
    """Unlike QEMU it has an x2APIC, and heeds INIT's intercept. Stopping includes the scrub."""
    image = build / "amphibox-recorder.elf"
    doomed = boot(image=image, variables=ONE_ONLINE, kind=MachineKind(kind, cpus=2))
    with kernel_of(doomed) as kernel:
        assert kernel("count_nmis") == [0, 0]
        for count in (1, 2):
            send(kernel, 0, NMI)
            assert kernel("count_nmis") == [count, 0]
        if kind == "intel":
            attack_through_x2apic(kernel)
        assert [restart(kernel, 1), restart(kernel, 1)] == [SIGNATURE] * 2
        kernel.call(CALL_SET_FAULT, CpuFault.UNFILTERED)
        kernel.send("use_pair", DESTINATION, 1 << 24, COMMAND, INIT | ASSERT)
        wait_until(lambda: "machine stopped: INIT reached CPU 0x1" in doomed.console())
