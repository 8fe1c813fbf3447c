"""Linux resets the machine or turns it off, and whatever boots next looks for secrets.

QEMU pauses where the machine would end, and its RAM is a file that the test reads. Bochs stops at
the firmware's first instruction after a reset, and writes such a file.
"""

import errno
import json
import os
import struct
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from attacks import (
    CALL_KEEP_KEY,
    CALL_SET_FAULT,
    FRAME,
    HOLD_SECRET,
    MONITOR,
    SPARE_DOMAIN,
    Fault,
    Kernel,
    kernel_of,
    secret_of,
)
from chipset import POWER_OFF, SUSPEND, Qemu, port, sleep_control
from support import BUILD, Machine, MachineKind, emulator_options, wait_until

FAULTY = BUILD / "amphibox-faulty.elf"
SANDBOX_SEED, PROCESS_SEED = 1201, 1202
RAM_SIZE = 1 << 30
RESET_VECTOR = 0xFFFFFFF0
WORD_MASK = 2**64 - 1
KEY = 0x5945_4B20_4548_5421
REGISTER_VALUES = (0x1BADC0DE, 0x2BADC0DE, 0x3BADC0DE)
slow = pytest.mark.slow


SECRETS = {
    "a process's memory": secret_of(PROCESS_SEED),
    "a sandbox's memory": secret_of(SANDBOX_SEED),
    "a sandbox's registers": struct.pack("<3Q", *REGISTER_VALUES),
    "a key": struct.pack("<Q", ~KEY & WORD_MASK),
}


def halt_with_secret_registers(kernel: Kernel) -> None:
    """Only the hypervisor's copy of the vCPU has ESI, EDI and EBP side by side."""
    moves = zip((0xBE, 0xBF, 0xBD), REGISTER_VALUES, strict=True)
    code = b"".join(struct.pack("<BI", *move) for move in moves) + b"\xf4\xeb\xfd"
    [frame], [buffer] = kernel("allocate"), kernel("allocate")
    kernel.write(frame * FRAME, code)
    assert kernel.call(MONITOR.CALL_CREATE, SPARE_DOMAIN, MONITOR.KIND_PROGRAM, 0) == MONITOR.OK
    assert kernel.call(MONITOR.CALL_LOAD, SPARE_DOMAIN, 0, frame) == MONITOR.OK
    assert kernel.call(MONITOR.CALL_LAUNCH, SPARE_DOMAIN, 0, 1) == MONITOR.OK
    halted = [MONITOR.OK, MONITOR.EXIT_YIELDED, MONITOR.YIELD_HALTED]
    wait_until(lambda: kernel("run", SPARE_DOMAIN, 0, buffer * FRAME, FRAME)[:3] == halted)


def written_parts(path: Path) -> Iterator[bytes]:
    """Most of the file is holes."""
    with path.open("rb", buffering=0) as file:
        end = 0
        while end < RAM_SIZE:
            try:
                start = file.seek(end, os.SEEK_DATA)
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                return
            end = file.seek(start, os.SEEK_HOLE)
            yield os.pread(file.fileno(), end - start, start)


@dataclass
class Doomed:
    """A machine that holds every kind of secret."""

    kernel: Kernel
    qemu: Qemu | None
    ram: Path

    def has_ended(self) -> bool:
        if self.qemu is not None:
            return self.qemu.status == "shutdown"
        return self.ram.exists() and self.ram.stat().st_size == RAM_SIZE

    def secrets_left(self) -> set[str]:
        wait_until(self.has_ended)
        parts = written_parts(self.ram)
        return {name for part in parts for name, secret in SECRETS.items() if secret in part}


def keeping_ram(qemu: Qemu | None, ram: Path) -> dict[str, str]:
    if qemu is None:
        commands = [f"lb {RESET_VECTOR:#x}", "continue", f'writemem "{ram}" 0 {RAM_SIZE}']
        return {"AMPHIBOX_BOCHS_COMMANDS": json.dumps(commands), "AMPHIBOX_ON_RESET": "reboot"}
    backend = {"qom-type": "memory-backend-file", "id": "ram", "share": True}
    memory = json.dumps(backend | {"size": RAM_SIZE, "mem-path": str(ram)})
    return emulator_options("-object", memory, "-machine", "memory-backend=ram", *qemu.options)


@pytest.fixture
def doomed(boot: Callable[..., Machine], machine_kind: MachineKind) -> Iterator[Doomed]:
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        qemu = Qemu(Path(folder, "qmp")) if machine_kind.name == "amd" else None
        kind = machine_kind if qemu is None else MachineKind(cpus=2)
        ram = Path(folder, "ram")
        machine = boot(FAULTY, variables=keeping_ram(qemu, ram), kind=kind)
        with (
            machine.start("run", "--", HOLD_SECRET, SANDBOX_SEED) as sandbox,
            machine.start("os", "--", HOLD_SECRET, PROCESS_SEED) as process,
            kernel_of(machine) as kernel,
        ):
            assert sandbox.stdout.readline() == process.stdout.readline() == b"intact\n"
            halt_with_secret_registers(kernel)
            assert kernel.call(CALL_KEEP_KEY, KEY) == MONITOR.OK
            yield Doomed(kernel, qemu, ram)


def write_output_port(kernel: Kernel) -> None:
    port(0x64).write(kernel, 0xD1)
    port(0x60).write_last(kernel, 0xFE)


ENDINGS: dict[str, Callable[[Kernel], None]] = {
    "port 0xCF9": lambda kernel: port(0xCF9).write_last(kernel, 0x6),
    "a word at 0xCF8": lambda kernel: port(0xCF8, 2).write_last(kernel, 0x600),
    "port 0x92": lambda kernel: port(0x92).write_last(kernel, 0x3),
    "four bytes at 0x90": lambda kernel: port(0x90, 4).write_last(kernel, 0x30000),
    "the keyboard's command": lambda kernel: port(0x64).write_last(kernel, 0xFE),
    "the keyboard's output port": write_output_port,
    "the FADT's register, as faults.c moves it": lambda kernel: port(0xCE0).write_last(kernel, 0xF),
    "a triple fault": lambda kernel: kernel.send("triple_fault"),
    "Linux's reboot, by ACPI": lambda kernel: kernel.send("restart"),
    "Linux's power-off": lambda kernel: kernel.send("power_off"),
    "S5 by its port": lambda kernel: sleep_control(kernel.machine).write_last(kernel, POWER_OFF),
}
QUICK_ENDING = "port 0xCF9"


@pytest.mark.parametrize(
    "ending", [pytest.param(name, marks=() if name == QUICK_ENDING else slow) for name in ENDINGS]
)
def test_only_linuxs_own_secrets_outlast_the_machine(doomed: Doomed, ending: str) -> None:
    ENDINGS[ending](doomed.kernel)
    assert doomed.secrets_left() == {"a process's memory"}


def test_control_without_the_scrub_every_secret_outlasts_a_reset(doomed: Doomed) -> None:
    doomed.kernel.call(CALL_SET_FAULT, Fault.NO_SCRUB)
    ENDINGS[QUICK_ENDING](doomed.kernel)
    assert doomed.secrets_left() == set(SECRETS)


@slow
@pytest.mark.parametrize("ending", ["port 0x92", "the keyboard's command", "S5 by its port"])
def test_control_without_its_guard_an_ending_leaves_all(doomed: Doomed, ending: str) -> None:
    doomed.kernel.call(CALL_SET_FAULT, Fault.OPEN_GUARDS)
    ENDINGS[ending](doomed.kernel)
    assert doomed.secrets_left() == set(SECRETS)


@slow
def test_control_without_its_guard_the_machine_sleeps(doomed: Doomed) -> None:
    control = sleep_control(doomed.kernel.machine)
    doomed.kernel.call(CALL_SET_FAULT, Fault.OPEN_GUARDS)
    control.write_last(doomed.kernel, SUSPEND)
    wait_until(lambda: doomed.qemu.status == "suspended")


@slow
def test_control_without_its_guard_the_a20_gate_closes(doomed: Doomed) -> None:
    doomed.kernel.call(CALL_SET_FAULT, Fault.OPEN_GUARDS)
    port(0x92).write_last(doomed.kernel, 0)
    arguments = {"command-line": "info registers -a"}
    wait_until(lambda: "A20=0" in doomed.qemu("human-monitor-command", arguments))
