"""Linux tries the chipset's ways to change what an address means, or to leave the hypervisor."""

import pytest

from attacks import CALL_COUNT_INVD, CALL_READ_WRITTEN_BACK, MONITOR, Fault, Kernel, holding_secret
from chipset import (
    GENERAL_PROTECTION,
    HIBERNATE,
    SUSPEND,
    Register,
    Space,
    function_at,
    port,
    sleep_control,
)
from support import Machine, MachineKind

HOST_BRIDGE = function_at(0)
LPC_BRIDGE = function_at(0x1F)
MMCONFIG = 0xB0000000
MSR_MCG_STATUS, CHECK_IN_PROGRESS = 0x17A, 0x4
MSR_MTRR_BASE_7 = 0x20E
A20 = 0x2

# Registers of QEMU's Q35, each with bits that it does no lasting harm to flip.
KEPT = {
    "MMCONFIG's base": (Register(Space.CONFIGURATION, HOST_BRIDGE + 0x60, 4), 0x10000000),
    "the shadow of the BIOS": (Register(Space.CONFIGURATION, HOST_BRIDGE + 0x93, 1), 0x22),
    "SMRAM's gate": (Register(Space.CONFIGURATION, HOST_BRIDGE + 0x9D, 1), 0x40),
    "SMRAM's gate by MMCONFIG": (Register(Space.MEMORY, MMCONFIG + HOST_BRIDGE + 0x9D, 1), 0x40),
    "the ACPI ports' base": (Register(Space.CONFIGURATION, LPC_BRIDGE + 0x40, 4), 0x1000),
    "RCBA": (Register(Space.CONFIGURATION, LPC_BRIDGE + 0xF0, 4), 0x4000),
    "the watchdog's right to reset": (Register(Space.MEMORY, 0xFED1C000 + 0x3410, 4), 0x20),
    "the watchdog's halt": (port(0x668, 2), 0x800),
}


@pytest.fixture
def on_q35(machine_kind: MachineKind) -> None:
    if machine_kind.name != "amd":
        pytest.skip("Bochs has another chipset")


@pytest.mark.usefixtures("on_q35")
def test_the_chipsets_registers_keep_their_values(kernel: Kernel, faulty_kernel: Kernel) -> None:
    for name, (register, bits) in KEPT.items():
        assert register.flips(kernel, bits) == 0, name
        with faulty_kernel.fault(Fault.OPEN_GUARDS):
            assert register.flips(faulty_kernel, bits) == bits, name
    watchdog, halt = KEPT["the watchdog's halt"]
    assert watchdog.read(kernel) & halt


@pytest.mark.usefixtures("on_q35")
def test_linux_still_routes_interrupts(kernel: Kernel) -> None:
    assert Register(Space.CONFIGURATION, LPC_BRIDGE + 0x6B, 1).flips(kernel, 0x1) == 0x1


@pytest.mark.usefixtures("on_q35")
def test_qemus_own_ways_to_ram_are_hidden(kernel: Kernel, faulty_kernel: Kernel) -> None:
    assert kernel("write_port_string", 0x7E, 0) == [GENERAL_PROTECTION]
    assert port(0x514, 4).read(kernel) == 0xFFFFFFFF
    with faulty_kernel.fault(Fault.OPEN_GUARDS):
        assert port(0x514, 4).read(faulty_kernel).to_bytes(4, "little") == b"QEMU"


@pytest.mark.usefixtures("on_q35")
def test_the_firmware_gets_no_command_but_to_enable_acpi(faulty_kernel: Kernel) -> None:
    command, enable, disable = port(0xB2), 2, 3
    control = sleep_control(faulty_kernel.machine)
    command.write(faulty_kernel, disable)
    assert control.read(faulty_kernel) & 1
    with faulty_kernel.fault(Fault.OPEN_GUARDS):
        command.write(faulty_kernel, disable)
    assert not control.read(faulty_kernel) & 1
    command.write(faulty_kernel, enable)
    assert control.read(faulty_kernel) & 1


def test_the_a20_gate_stays_open(machine: Machine, kernel: Kernel) -> None:
    """Its control is in test_endings.py, as a machine does not survive it."""
    with holding_secret(machine, "run", 1101) as sandbox:
        port(0x92).write(kernel, 0)
        port(0x92, 2).write(kernel, 0)
        port(0x64).write(kernel, 0xDD)
        port(0x64).write(kernel, 0xD1)
        port(0x60).write(kernel, 0xFF & ~A20)
        assert port(0x92).read(kernel) & A20
        assert sandbox.is_intact()


def test_sleep_is_neither_offered_nor_entered(machine: Machine, kernel: Kernel) -> None:
    """Its control is in test_endings.py too."""
    assert b"(supports S0 S5)" in machine.os("--", "dmesg").stdout
    control = sleep_control(machine)
    with holding_secret(machine, "run", 1102) as sandbox:
        for request in (SUSPEND, HIBERNATE):
            control.write(kernel, request | 1)
            port(control.address + 1).write(kernel, request >> 8)
            port(control.address, 4).write(kernel, request | 1)
        assert sandbox.is_intact()


def moves_a_memory_range(kernel: Kernel) -> bool:
    """The last variable range is disabled, so its base may be anything."""
    _, old = kernel("read_msr", MSR_MTRR_BASE_7)
    assert kernel("write_msr", MSR_MTRR_BASE_7, old ^ 0x2000000) == [False]
    _, new = kernel("read_msr", MSR_MTRR_BASE_7)
    kernel("write_msr", MSR_MTRR_BASE_7, old)
    return new != old


def test_memory_types_stay_as_the_firmware_set_them(kernel: Kernel, faulty_kernel: Kernel) -> None:
    assert not moves_a_memory_range(kernel)
    with faulty_kernel.fault(Fault.OPEN_GUARDS):
        assert moves_a_memory_range(faulty_kernel)


def test_linux_cannot_make_the_next_machine_check_a_shutdown(kernel: Kernel) -> None:
    assert kernel("write_msr", MSR_MCG_STATUS, CHECK_IN_PROGRESS) == [True]
    assert kernel("write_msr", MSR_MCG_STATUS, 0) == [False]


def test_a_string_instruction_faults_on_a_guarded_port_alone(kernel: Kernel) -> None:
    assert kernel("write_port_string", 0xCF9, 0x6) == [GENERAL_PROTECTION]
    assert kernel("write_port_string", 0x80, 0x6) == [0x6]


def test_a_frame_leaves_the_caches_when_it_is_measured_or_zeroed(faulty_kernel: Kernel) -> None:
    kernel = faulty_kernel
    with kernel.frame() as first, kernel.frame() as second, kernel.spare_domain() as domain:
        for page, frame in enumerate((first, second)):
            assert kernel.call(MONITOR.CALL_LOAD, domain, page, frame) == MONITOR.OK
            assert kernel.call(CALL_READ_WRITTEN_BACK) == frame
        assert kernel.call(MONITOR.CALL_STOP, domain) == MONITOR.OK
        for page, frame in enumerate((first, second)):
            assert kernel.call(MONITOR.CALL_RECLAIM, domain, page) == MONITOR.OK
            assert kernel.call(CALL_READ_WRITTEN_BACK) == frame


def invds_caught(kernel: Kernel) -> int:
    before = kernel.call(CALL_COUNT_INVD)
    kernel("drop_caches")
    return kernel.call(CALL_COUNT_INVD) - before


def test_linuxs_invd_goes_to_the_hypervisor(
    machine_kind: MachineKind, request: pytest.FixtureRequest
) -> None:
    """The hypervisor writes the caches back in its place. VMX cannot let an INVD through."""
    if machine_kind.name == "amd":
        pytest.skip("QEMU 7.2 takes INVD for WBINVD")
    kernel = request.getfixturevalue("faulty_kernel")
    assert invds_caught(kernel) == 1
    if machine_kind.name == "ryzen":
        with kernel.fault(Fault.OPEN_INVD):
            assert invds_caught(kernel) == 0
