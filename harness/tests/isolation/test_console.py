"""The trusted console on a serial port: a program's terminal, and who may hold it."""

import os
import pty
import random
import select
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from attacks import FRAME, MONITOR, Kernel, kernel_of
from console_support import (
    ACCEPT,
    CLEAR,
    ENDED,
    OFFERED,
    REDRAW,
    STATUS_ROWS,
    STATUS_STYLE,
    STROKE,
    SerialConsole,
    policy_for,
    serial_of,
)
from support import (
    BUSYBOX,
    PYTHON_LIBRARY,
    REPOSITORY,
    TIME_LIMIT,
    Argument,
    Machine,
    wait_until,
)

slow = pytest.mark.slow

# From hypervisor-glue/terminal/messages.h.
REQUEST = struct.Struct("5B80s")
CLAIM, DRAW, POLL = 1, 2, 3
OK, BAD_MESSAGE, BUSY, NOT_HELD = range(4)
MESSAGES = 0x1000
ANSWERED = 0x77


@pytest.fixture(scope="module")
def serial_machine(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    machine = Machine(tmp_path_factory.mktemp("console"), build)
    with machine.running("--console", "serial", "--trust", PYTHON_LIBRARY):
        yield machine


@dataclass
class Desk:
    machine: Machine
    console: SerialConsole

    def options(self, script: str, *resources: str) -> list[Argument]:
        return [*policy_for(self.machine.folder, *resources), "--", BUSYBOX, "sh", "-c", script]

    @contextmanager
    def running(self, script: str, *resources: str) -> Iterator[subprocess.Popen[bytes]]:
        with self.machine.start("run", *self.options(script, *resources)) as process:
            yield process
        self.console.wait_for(ENDED, in_status=True)

    def show(self, script: str) -> None:
        self.console.received = b""
        result = self.machine.run(*self.options(script))
        assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
        self.console.wait_for(ENDED, in_status=True)


@pytest.fixture
def desk(serial_machine: Machine) -> Iterator[Desk]:
    with serial_of(serial_machine) as console:
        yield Desk(serial_machine, console)


def test_a_program_has_a_terminal_there_under_its_measurement(desk: Desk) -> None:
    script = 'stty size; read -sp "Password: " word </dev/tty; echo "has ${#word}"; exec sleep 999'
    measured = desk.machine.amphibox("measure", *desk.options(script)).stdout.decode().strip()
    with desk.running(script) as process:
        desk.console.accept()
        assert desk.console.rows()[1].split() == ["sandbox", measured]
        desk.console.wait_for("Password:")
        desk.console.type("sesamX\x7fe\r")
        desk.console.wait_for("has 6")
        assert desk.console.body().startswith("22 80\nPassword:")
        assert b"sesam" not in desk.console.received
        desk.console.type("\x03")
        assert process.communicate() == (b"", b"")
        assert process.returncode == 130


def test_nothing_passes_from_one_holder_to_the_next(desk: Desk) -> None:
    with desk.running("echo of the first; exec sleep 999"):
        desk.console.accept()
        desk.console.wait_for("of the first")
        refused = desk.machine.run(*desk.options("echo of an intruder"))
        assert refused.returncode == 125
        assert b"another sandbox holds the trusted console" in refused.stderr
    # More than the port holds, with the key that would accept a holder.
    desk.console.type(f"{ACCEPT}too early\r" * 40)
    with desk.running('read line; echo "read $line"') as process:
        desk.console.wait_for(OFFERED, in_status=True)
        desk.console.type(f"not accepted\r{ACCEPT}in time\r")
        assert process.wait() == 0
    assert desk.console.body() == "in time\nread in time"


def test_a_route_needs_a_console(machine: Machine, tmp_path: Path) -> None:
    result = machine.run(*policy_for(tmp_path), "--", BUSYBOX, "true")
    assert result.returncode == 125
    assert b"booted without one; see --console" in result.stderr


def exchanges(kernel: Kernel, messages: Sequence[bytes]) -> list[int]:
    """A runtime of a few instructions sends each message. Returns the statuses of the answers."""
    code = b""
    for number, message in enumerate(messages):
        place = MESSAGES + number * 0x100
        call = (MONITOR.CALL_EXCHANGE, MONITOR.CHANNEL_CONSOLE, place, len(message), 64)
        # Moves to EAX, EDI, ESI, EDX and ECX, and VMMCALL; then a yield with the first byte.
        code += b"".join(map(struct.Struct("<BI").pack, b"\xb8\xbf\xbe\xba\xb9", call))
        code += b"\x0f\x01\xd9\x0f\xb6\x35" + struct.pack("<I", place)
        code += struct.pack("<BIBI", 0xB8, MONITOR.CALL_YIELD, 0xBF, ANSWERED) + b"\x0f\x01\xd9"
    image = code.ljust(MESSAGES, b"\0") + b"".join(each.ljust(0x100, b"\0") for each in messages)
    statuses: list[int] = []
    with kernel.frame() as frame, kernel.frame() as buffer, kernel.spare_domain() as domain:
        kernel.write(frame * FRAME, image)
        assert kernel.call(MONITOR.CALL_LOAD, domain, 0, frame) == MONITOR.OK
        assert kernel.call(MONITOR.CALL_LAUNCH, domain, 0, 1) == MONITOR.OK
        while len(statuses) < len(messages):
            _, _, reason, status, _ = kernel("run", domain, 0, buffer * FRAME, FRAME)
            assert reason in (ANSWERED, MONITOR.YIELD_INTERRUPTED)
            statuses += [status] * (reason == ANSWERED)
    return statuses


def request(
    command: int, text: bytes = b"", row: int = 0, column: int = 0, style: int = 0
) -> bytes:
    return REQUEST.pack(command, row, column, style, len(text), text)


def assert_only_the_hypervisor_drew_its_rows(console: SerialConsole) -> None:
    sent = console.received.rpartition(CLEAR)[2]
    assert STROKE.sub(b"", sent) == b""
    for row, _, style, text in STROKE.findall(sent):
        is_status = int(row) <= STATUS_ROWS
        assert (style.decode() == STATUS_STYLE) == is_status
        assert text.startswith((b" Amphibox ", b" sandbox ")) or not is_status


def test_a_hostile_runtime_cannot_touch_the_status_line(desk: Desk) -> None:
    attempts = [
        (request(DRAW, b"unclaimed"), NOT_HELD),
        (request(POLL), NOT_HELD),
        (request(CLAIM)[:-1], BAD_MESSAGE),
        (request(CLAIM), OK),
        (request(9), BAD_MESSAGE),
        (request(DRAW, b"above", row=255), BAD_MESSAGE),
        (request(DRAW, b"below", row=22), BAD_MESSAGE),
        (request(DRAW, b"wraps", row=21, column=76), BAD_MESSAGE),
        (request(DRAW, b"beside", column=255), BAD_MESSAGE),
        (request(DRAW, b"x" * 255), BAD_MESSAGE),
        (request(DRAW, b"yellow", style=8), BAD_MESSAGE),
        (request(DRAW, b"\x1b[H\x9bH\n\r\x7f\0end"), OK),
        (request(DRAW, b"fits", row=21, column=76, style=7), OK),
    ]
    with kernel_of(desk.machine) as kernel:
        statuses = exchanges(kernel, [message for message, _ in attempts])
    assert statuses == [status for _, status in attempts]
    desk.console.wait_for(ENDED, in_status=True)
    assert desk.console.body().split() == ["?[H?H????end", "fits"]
    assert_only_the_hypervisor_drew_its_rows(desk.console)


@slow
def test_only_the_holder_draws_and_gets_keys(desk: Desk) -> None:
    with desk.running("exec cat"), kernel_of(desk.machine) as kernel:
        desk.console.accept()
        messages = [request(CLAIM), request(DRAW, b"intruder"), request(POLL)]
        assert exchanges(kernel, messages) == [BUSY, NOT_HELD, NOT_HELD]
        desk.console.type("still mine\r")
        desk.console.wait_for("still mine\nstill mine")


@slow
def test_no_output_of_a_program_reaches_the_terminal_as_a_sequence(desk: Desk) -> None:
    chosen = random.Random(8)
    pieces = [b"\x1b[", b"\x1b", b";", b"?", b"99999", b"\n", *(bytes([n]) for n in range(256))]
    noise = b"".join(chosen.choices(pieces, weights=[40] * 6 + [1] * 256, k=100_000))
    options = desk.options(r"stty -F /dev/tty -echo; cat; printf '\033csound'", "stdout")
    assert desk.machine.run(*options, input=noise).returncode == 0
    desk.console.wait_for(ENDED, in_status=True)
    assert desk.console.body() == "sound"
    assert_only_the_hypervisor_drew_its_rows(desk.console)


@slow
def test_text_wraps_scrolls_and_has_stand_ins(desk: Desk) -> None:
    desk.show(r"seq 100; printf '%090d\n\303\251\342\200\234\346\227\245\t\033[1;4;38;5;7mx' 0")
    assert desk.console.body().split("\n")[-5:] == ["99", "100", "0" * 80, "0" * 10, '?"??    x']
    assert desk.console.cells()[-1][8] == ("x", ";1;4")


@slow
@pytest.mark.parametrize("terminal", ["vt102", "linux", "xterm"])
def test_curses_and_the_console_agree_on_the_screen(desk: Desk, terminal: str) -> None:
    script = REPOSITORY / "harness/tests/programs/isolation/scribble.py"
    options = [
        *policy_for(desk.machine.folder, "stdin", "stdout"),
        *("--trust", PYTHON_LIBRARY, "--trust", script, "--env", f"TERM={terminal}"),
        *("--trust", f"/lib/terminfo/{terminal[0]}/{terminal}"),
    ]
    with desk.machine.start("run", *options, "--", "/usr/bin/python3", "-S", script) as process:
        desk.console.accept()
        for _ in range(4):
            believed = [process.stderr.readline().decode().rstrip() for _ in range(22)]
            wait_until(lambda believed=believed: desk.console.rows()[STATUS_ROWS:] == believed)
            desk.console.type("\x1b[A")
        assert process.wait() == 0, process.stderr.read()
    desk.console.wait_for(ENDED, in_status=True)


@slow
def test_a_path_leads_there_and_a_late_terminal_is_shown_all(desk: Desk) -> None:
    with desk.running(
        "echo early >/dev/console; echo to Linux; exec cat", "/dev/console"
    ) as process:
        assert process.stdout.readline() == b"to Linux\n"
        desk.console.wait_for("early")
        desk.console.received = b""
        desk.console.type(REDRAW)
        desk.console.wait_for("early")
        assert desk.console.status().startswith(" Amphibox      (no phrase without the TPM)")


@slow
def test_a_debug_sandbox_is_named_so(desk: Desk) -> None:
    assert desk.machine.run("--trace", *desk.options("true")).returncode == 0
    desk.console.wait_for("DEBUG sandbox", in_status=True)


@slow
def test_the_command_joins_a_terminal_to_the_port(serial_machine: Machine) -> None:
    master, slave = pty.openpty()

    def await_text(text: bytes) -> None:
        shown, deadline = b"", time.monotonic() + TIME_LIMIT
        while text not in shown:
            assert select.select([master], [], [], max(0, deadline - time.monotonic()))[0], shown
            shown += os.read(master, 4096)

    script = 'read line; echo "read $line"'
    options = [*policy_for(serial_machine.folder), "--", BUSYBOX, "sh", "-c", script]
    with (
        serial_machine.start("console", stdin=slave, stdout=slave) as joined,
        serial_machine.start("run", *options) as process,
    ):
        await_text(OFFERED.encode())
        os.write(master, f"{ACCEPT}hello\r".encode())
        await_text(ENDED.encode())
        assert process.wait() == 0
        os.write(master, b"\x1d")
        await_text(b"\x1b[?25h")
        assert joined.wait() == 0
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["console"], "no machine is running with --console serial"),
        (["up", "--console", "screen", "--firmware", "bios"], "needs --firmware uefi"),
        (["up", "--console", "serial", "--machine", "intel"], "has no trusted console"),
    ],
)
def test_what_cannot_be_had_is_refused(cold: Machine, words: list[str], cause: str) -> None:
    result = cold.amphibox(*words)
    assert result.returncode == 125
    assert cause in result.stderr.decode()
