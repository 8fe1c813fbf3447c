"""Linux goes for the trusted console's devices. Only the controls switch the guards off."""

import json
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from attacks import CALL_SET_FAULT, FRAME, Fault
from chipset import Register, Space, function_at, port, start_of
from console_support import (
    ENDED,
    Console,
    ScreenConsole,
    SerialConsole,
    policy_for,
    screen_of,
    serial_of,
)
from devices import EDU_SLOT, PCI_COMMAND, Equipped, Rig, equipped, rig_of, setting
from support import BUSYBOX, Machine, MachineKind, emulator_options, wait_until

pytestmark = pytest.mark.slow

BOTH = ("--firmware", "uefi", "--console", "serial", "--console", "screen")
SCREEN_SLOT, CARD_SLOT = 0x1E, EDU_SLOT + 2
WINDOW = 0xA0000
WHITE, YELLOW = 0xFFFFFF, 0xFFFF00
RAM_SIZE, CHUNK = 1 << 30, 1 << 26

SERIAL_DATA, SERIAL_INTERRUPTS, SERIAL_MODEM = port(0x2F8), port(0x2F9), port(0x2FC)
MODEM_READY, MODEM_INTERRUPT, MODEM_LOOP = 0x3, 0x8, 0x10
KEYBOARD_DATA, KEYBOARD_COMMAND = port(0x60), port(0x64)
WRITE_MODE, FEIGN_KEY = 0x60, 0xD2
QUIET_MODE, KEYBOARD_INTERRUPT = 0x64, 0x1
CODE_OF_X = 0x2D
BOCHS_INDEX, BOCHS_DATA, BOCHS_BANK = port(0x1CE, 2), port(0x1D0, 2), 5


@pytest.fixture(scope="module")
def parts() -> Iterator[Equipped]:
    with equipped("amd", "amphibox-faulty.elf", up_options=BOTH) as started:
        yield started


@dataclass
class Desk:
    rig: Rig
    serial: SerialConsole
    screen: ScreenConsole

    def device(self, name: str) -> Console:
        return self.serial if name == "serial" else self.screen

    @contextmanager
    def running(self, script: str, *resources: str) -> Iterator[subprocess.Popen[bytes]]:
        options = policy_for(self.rig.machine.folder, *resources)
        with self.rig.machine.start("run", *options, "--", BUSYBOX, "sh", "-c", script) as process:
            self.serial.accept()
            yield process
        self.serial.wait_for(ENDED, in_status=True)

    @property
    def bars(self) -> list[int]:
        """The framebuffer and the adapter's registers, as the emulator tells."""
        devices = self.rig.qemu("query-pci")[0]["devices"]
        [adapter] = [device for device in devices if device["slot"] == SCREEN_SLOT]
        return [region["address"] for region in adapter["regions"]]

    def first_pixel(self) -> int:
        return int.from_bytes(self.screen.viewer.look().pixels[:3])


@contextmanager
def desk_of(parts: Equipped) -> Iterator[Desk]:
    machine = parts.machine
    with rig_of(parts) as rig, serial_of(machine) as serial, screen_of(machine) as screen:
        yield Desk(rig, serial, screen)


@pytest.fixture
def desk(parts: Equipped) -> Iterator[Desk]:
    with desk_of(parts) as opened:
        yield opened


with_control = pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "control"])
on_each = pytest.mark.parametrize("device", ["serial", "screen"])


@contextmanager
def guards(desk: Desk, guarded: bool) -> Iterator[None]:
    with desk.rig.kernel.fault(Fault.NONE if guarded else Fault.OPEN_GUARDS):
        yield


def test_every_key_is_typed_and_shown(desk: Desk) -> None:
    text = "".join(map(chr, range(ord("!"), ord("~") + 1))) + " x"
    with desk.running("head -1; stty raw -echo; head -c 9 >&2", "stdin", "stdout") as process:
        desk.screen.type(f"{text}y\x7f\r")
        wait_until(lambda: desk.screen.body().replace("\n", "") == text * 2)
        assert desk.screen.cells() == desk.serial.cells()
        # Up, Page Down, and Alt with X.
        for chord in ([0xFF52], [0xFF56], [0xFFE9, ord("x")]):
            desk.screen.viewer.press(chord)
        assert process.communicate()[1] == b"\x1b[A\x1b[6~\x1bx"


def frames_with(rig: Rig, text: bytes) -> set[int]:
    found = set()
    for start in range(0, RAM_SIZE, CHUNK):
        content = rig.truth(start, CHUNK + len(text))
        found |= {(start + hit.start()) // FRAME for hit in re.finditer(re.escape(text), content)}
    return found


@pytest.mark.parametrize("source", ["serial", "screen", "control"])
def test_a_password_reaches_the_sandbox_and_no_memory_of_linux(desk: Desk, source: str) -> None:
    password = f"Swordfish-{source}-1932"
    routed = ["stdout"] if source == "control" else ["stdin", "stdout"]
    with desk.running('read word; echo "has $word"; sleep 999; exit', *routed) as process:
        if source == "control":
            process.stdin.write(f"{password}\n".encode())
            process.stdin.flush()
        else:
            desk.device(source).type(f"{password}\r")
        desk.screen.wait_for(f"has {password}")
        found = frames_with(desk.rig, password.encode())
        private = set(desk.rig.kernel.private_frames())
    assert found & private
    assert bool(found - private - set(desk.rig.kernel.hypervisor_frames)) == (source == "control")


@on_each
@with_control
def test_linux_cannot_inject_a_key(desk: Desk, device: str, guarded: bool) -> None:
    kernel = desk.rig.kernel
    with desk.running("stty -echo; echo ready; head -1", "stdin") as process:
        assert process.stdout.readline() == b"ready\n"
        with guards(desk, guarded):
            if device == "serial":
                SERIAL_MODEM.write(kernel, MODEM_READY | MODEM_LOOP)
                SERIAL_DATA.write(kernel, ord("x"))
                SERIAL_MODEM.write(kernel, MODEM_READY)
            else:
                KEYBOARD_COMMAND.write(kernel, FEIGN_KEY)
                KEYBOARD_DATA.write(kernel, CODE_OF_X)
        desk.device(device).type("typed\r")
        assert process.stdout.readline() == (b"typed\n" if guarded else b"xtyped\n")


def interrupts_of(rig: Rig, line: int) -> int:
    text = rig.qemu("human-monitor-command", {"command-line": "info irq"})
    return sum(map(int, re.findall(rf"^ *{line}: (\d+)", text, re.MULTILINE)))


@on_each
@with_control
def test_linux_can_neither_read_a_key_nor_time_it(desk: Desk, device: str, guarded: bool) -> None:
    kernel = desk.rig.kernel
    line, data, code = (
        (3, SERIAL_DATA, ord("x")) if device == "serial" else (1, KEYBOARD_DATA, CODE_OF_X)
    )

    def set_interrupts(*, on: bool) -> None:
        SERIAL_INTERRUPTS.write(kernel, on)
        SERIAL_MODEM.write(kernel, MODEM_READY | on * MODEM_INTERRUPT)
        KEYBOARD_COMMAND.write(kernel, WRITE_MODE)
        KEYBOARD_DATA.write(kernel, QUIET_MODE | on * KEYBOARD_INTERRUPT)

    before = interrupts_of(desk.rig, line)
    with guards(desk, guarded):
        set_interrupts(on=True)
        desk.device(device).type("x")
        seen = {data.read(kernel) for _ in range(40)}
        set_interrupts(on=False)
    assert (seen == {0xFF}) if guarded else (code in seen)
    assert (interrupts_of(desk.rig, line) == before) == guarded


@with_control
def test_linux_cannot_write_to_the_serial_port(desk: Desk, guarded: bool) -> None:
    with guards(desk, guarded):
        SERIAL_DATA.write(desk.rig.kernel, ord("\a"))
    with desk.running("cat"):
        assert (b"\a" in desk.serial.received) != guarded


@with_control
def test_linux_can_neither_draw_nor_see_the_screen(desk: Desk, guarded: bool) -> None:
    framebuffer = desk.bars[0]
    with desk.running("cat"), guards(desk, guarded):
        assert desk.first_pixel() == YELLOW
        assert desk.rig.peek(framebuffer) == (0xFFFFFFFF if guarded else YELLOW)
        desk.rig.poke(framebuffer, WHITE)
        assert desk.rig.true_register(framebuffer) == (YELLOW if guarded else WHITE)


def test_no_device_reaches_the_framebuffer(desk: Desk) -> None:
    """The same transfers are the control of the next test."""
    framebuffer = desk.bars[0]
    with desk.running("cat"):
        assert int.from_bytes(desk.rig.read(framebuffer, 4), "little") != YELLOW
        desk.rig.write(framebuffer, WHITE.to_bytes(4, "little"))
        assert desk.first_pixel() == YELLOW


@pytest.mark.parametrize("by_dma", [False, True], ids=["CPU", "DMA"])
@with_control
def test_the_old_video_memory_leads_off_the_screen(desk: Desk, by_dma: bool, guarded: bool) -> None:
    rig = desk.rig

    def choose_bank(bank: int) -> None:
        with guards(desk, guarded):
            BOCHS_INDEX.write(rig.kernel, BOCHS_BANK)
            BOCHS_DATA.write(rig.kernel, bank)

    with desk.running("cat"):
        choose_bank(0)
        if by_dma:
            seen = int.from_bytes(rig.read(WINDOW, 4), "little")
            rig.write(WINDOW, WHITE.to_bytes(4, "little"))
        else:
            seen = rig.peek(WINDOW)
            rig.poke(WINDOW, WHITE)
        choose_bank(0xFFFF)
        assert (seen == YELLOW) != guarded
        assert rig.true_register(desk.bars[0]) == (YELLOW if guarded else WHITE)


@with_control
def test_the_adapters_registers_are_hidden(desk: Desk, guarded: bool) -> None:
    mmconfig = start_of(desk.rig.machine, "iomem", "MMCONFIG")
    registers = [
        setting(SCREEN_SLOT, 0, 2),
        Register(Space.MEMORY, mmconfig + function_at(SCREEN_SLOT), 2),
        Register(Space.MEMORY, desk.bars[1] + 0x500, 2),
        port(0x3C4, 2),
    ]
    with guards(desk, guarded):
        assert [each.read(desk.rig.kernel) == 0xFFFF for each in registers] == [guarded] * 4


def test_linux_has_found_none_of_the_devices(desk: Desk) -> None:
    script = "cat /proc/ioports /proc/interrupts /proc/fb; ls /sys/bus/pci/devices /sys/bus/serio/*"
    found = desk.rig.machine.shell(script).stdout.decode()
    assert "03f8-03ff : serial" in found
    assert not re.search(r"02f8-02ff : serial|ttyS1|i8042|serio0|00:1e\.0|EFI VGA", found)


def test_no_bar_is_laid_over_the_devices(desk: Desk) -> None:
    kernel = desk.rig.kernel

    def decodes(slot: int, offset: int, address: int, bit: int) -> bool:
        bar, command = setting(slot, offset), setting(slot, PCI_COMMAND, 2)
        old_bar, old_command = bar.read(kernel), command.read(kernel)
        bar.write(kernel, address)
        command.write(kernel, old_command | bit)
        result = bool(command.read(kernel) & bit)
        bar.write(kernel, old_bar)
        command.write(kernel, old_command)
        return result

    # The network card has 64 ports and 128 KiB of memory. The last place of each kind is free.
    ports = (0x2C0, 0x3C0, 0x1C0, 0x40, 0x280)
    assert [decodes(CARD_SLOT, 0x14, first, 0x1) for first in ports] == [False] * 4 + [True]
    places = (desk.bars[0], desk.bars[0] + FRAME, desk.bars[1], 0xD0000000)
    assert [decodes(CARD_SLOT, 0x10, place, 0x2) for place in places] == [False] * 3 + [True]


def test_a_fault_on_the_line_drops_the_unfinished_input(desk: Desk) -> None:
    with desk.running("head -1", "stdin") as process:
        desk.serial.type("remove all but")
        desk.serial.wait_for("all but")
        desk.rig.qemu("chardev-send-break", {"id": "console"})
        desk.serial.accept()
        desk.serial.type("anew\r")
        assert process.stdout.readline() == b"anew\n"


@pytest.mark.parametrize("scrubs", [True, False], ids=["guarded", "control"])
def test_a_reset_by_the_keyboard_controller_blanks_the_screens(scrubs: bool) -> None:
    with equipped("amd", "amphibox-faulty.elf", up_options=BOTH) as parts, desk_of(parts) as desk:
        with desk.running("echo private; cat"):
            desk.screen.wait_for("private")
        desk.rig.kernel.call(CALL_SET_FAULT, Fault.NONE if scrubs else Fault.NO_SCRUB)
        KEYBOARD_COMMAND.write_last(desk.rig.kernel, 0xFE)
        wait_until(lambda: parts.qemu.status == "shutdown")
        wait_until(lambda: desk.serial.body() == ("" if scrubs else "private"))
        assert desk.screen.body() == ("" if scrubs else "private")


def with_own_screen(*devices: str) -> dict[str, str]:
    words = [word for device in devices for word in ("-device", device)]
    return emulator_options(*words) | {"AMPHIBOX_HYPERVISOR_ARGUMENTS": '["console-screen"]'}


def test_the_bridge_above_an_adapter_is_hidden_too(boot: Callable[..., Machine]) -> None:
    bridges = [f"pcie-root-port,id=port{slot},addr={slot},chassis={slot}" for slot in (10, 11)]
    variables = with_own_screen(*bridges, "bochs-display,bus=port10,romfile=")
    machine = boot(variables=variables, kind=MachineKind(firmware="uefi"))
    found = machine.shell("ls /sys/bus/pci/devices").stdout
    assert b"00:11.0" in found
    assert not re.search(rb"00:10\.0|:01:00\.0", found)


@pytest.mark.parametrize(
    ("firmware", "variables", "cause"),
    [
        ("bios", with_own_screen("VGA"), "needs a framebuffer from the boot loader"),
        ("uefi", with_own_screen("ramfb"), "in a PCI display adapter's BAR"),
        ("uefi", with_own_screen("vmware-svga,romfile="), "showing its framebuffer at 0xA0000"),
        ("bios", {"AMPHIBOX_HYPERVISOR_ARGUMENTS": json.dumps(["console-serial"])}, "at 0x2F8"),
    ],
)
def test_a_machine_that_cannot_keep_its_console_does_not_boot(
    tmp_path: Path, firmware: str, variables: dict[str, str], cause: str
) -> None:
    machine = Machine(tmp_path, variables=variables, kind=MachineKind(firmware=firmware))
    result = machine.os("--firmware", firmware, "--", "true")
    assert result.returncode == 125
    assert cause in result.stderr.decode()
