"""The user at an emulated machine's trusted console, who types and reads what it shows."""

import re
import socket
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from amphibox.viewer import Picture, Viewer
from support import DISC_TIME_LIMIT, REPOSITORY, TIME_LIMIT, Argument, Machine, wait_until

ROWS, COLUMNS, STATUS_ROWS = 24, 80, 2
ACCEPT, RENEW, REDRAW = "\x19", "\x0e", "\0"
OFFERED, ACCEPTED, ENDED = "Ctrl-Y gives it the keyboard", "has the keyboard", "has ended"
QUESTION, FREE = "type a phrase, then Enter", "no sandbox holds the console"

# All that the hypervisor ever sends.
CLEAR = b"\x1b[0m\x1b[?7l\x1b[?25l\x1b[2J"
STROKE = re.compile(rb"\x1b\[(\d\d);(\d\d)H\x1b\[0((?:;1)?(?:;4)?(?:;7)?(?:;30;43)?)m([ -~]*)")
STATUS_STYLE = ";30;43"

CELL_WIDTH, CELL_HEIGHT = 6, 10
BLACK, YELLOW = bytes(3), b"\xff\xff\0"


def policy_for(folder: Path, *resources: str) -> list[Argument]:
    """Options that route streams and paths to the console: by default the three streams."""
    rules = [
        f'[[route]]\n{"path" if name.startswith("/") else "stream"} = "{name}"\nto = "console"\n'
        for name in resources or ("stdin", "stdout", "stderr")
    ]
    (folder / "console.toml").write_text("".join(rules))
    return ["--policy", folder / "console.toml"]


class Console(ABC):
    @abstractmethod
    def type(self, text: str) -> None: ...

    @abstractmethod
    def cells(self) -> list[list[tuple[str, str]]]:
        """Each one's character, and its style as the parameters of an SGR sequence."""

    def rows(self) -> list[str]:
        return ["".join(character for character, _ in row).rstrip() for row in self.cells()]

    def status(self) -> str:
        return "\n".join(self.rows()[:STATUS_ROWS])

    def body(self) -> str:
        return "\n".join(self.rows()[STATUS_ROWS:]).rstrip()

    def wait_for(self, text: str, *, in_status: bool = False) -> None:
        deadline = time.monotonic() + TIME_LIMIT
        while text not in (self.status() if in_status else self.body()):
            assert time.monotonic() < deadline, "\n".join([f"{text!r} is not in:", *self.rows()])
            time.sleep(0.05)

    def accept(self) -> None:
        """Gives a new holder the keyboard."""
        self.wait_for(OFFERED, in_status=True)
        self.type(ACCEPT)
        self.wait_for(ACCEPTED, in_status=True)


class SerialConsole(Console):
    """A terminal that knows the hypervisor's few sequences."""

    def __init__(self, port: socket.socket) -> None:
        self._port = port
        self.received = b""
        threading.Thread(target=self._listen, daemon=True).start()
        self.type(REDRAW)

    def _listen(self) -> None:
        with suppress(OSError):
            while more := self._port.recv(1 << 16):
                self.received += more

    def type(self, text: str) -> None:
        self._port.sendall(text.encode())

    def cells(self) -> list[list[tuple[str, str]]]:
        cells = [[(" ", "")] * COLUMNS for _ in range(ROWS)]
        for row, column, style, text in STROKE.findall(self.received.rpartition(CLEAR)[2]):
            for place, character in enumerate(text.decode(), start=int(column) - 1):
                cells[int(row) - 1][place] = (character, style.decode())
        return cells


def _glyphs() -> dict[tuple[int, ...], tuple[str, str]]:
    source = (REPOSITORY / "hypervisor-glue/terminal/font.c").read_text()
    full = (1 << CELL_WIDTH) - 1
    glyphs = {}
    for code, listed in enumerate(re.findall(r"\{(0x.*?)\}", source), start=ord(" ")):
        plain = (0, *(int(row, 16) << 1 for row in listed.split(",")))
        for dots, style in (((*plain[:-1], full), ";4"), (plain, "")):
            glyphs[dots] = (chr(code), style)
            glyphs[tuple(row ^ full for row in dots)] = (chr(code), f"{style};7")
    return glyphs


class ScreenConsole(Console):
    """Reads the pixels. A cell that shows no character of the font reads as U+FFFD."""

    def __init__(self, connection: socket.socket) -> None:
        self.viewer = Viewer(connection)
        self._glyphs = _glyphs()

    def type(self, text: str) -> None:
        self.viewer.type(text)

    def cells(self) -> list[list[tuple[str, str]]]:
        picture = self.viewer.look()
        return [[self._cell(picture, row, at) for at in range(COLUMNS)] for row in range(ROWS)]

    def _cell(self, picture: Picture, row: int, column: int) -> tuple[str, str]:
        size = picture.width // (COLUMNS * CELL_WIDTH)
        rows, colours = [], set()
        for down in range(row * CELL_HEIGHT, (row + 1) * CELL_HEIGHT):
            start = 3 * size * (down * picture.width + column * CELL_WIDTH)
            line = picture.pixels[start : start + 3 * size * CELL_WIDTH]
            dots = [line[place : place + 3] for place in range(0, len(line), 3 * size)]
            rows.append(sum((dot != BLACK) << bit for bit, dot in enumerate(reversed(dots))))
            colours.update(dots)
        character, style = self._glyphs.get(tuple(rows), ("\N{REPLACEMENT CHARACTER}", ""))
        return character, STATUS_STYLE if YELLOW in colours else style


@contextmanager
def _dialled(machine: Machine, name: str) -> Iterator[socket.socket]:
    """The machine may still be starting."""
    path = str(machine.home / "console" / name)
    with socket.socket(socket.AF_UNIX) as connection:
        wait_until(lambda: connection.connect_ex(path) == 0)
        try:
            yield connection
        finally:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def serial_of(machine: Machine) -> Iterator[SerialConsole]:
    with _dialled(machine, "serial") as port:
        yield SerialConsole(port)


@contextmanager
def screen_of(machine: Machine) -> Iterator[ScreenConsole]:
    """Only once the firmware has set the screen's size."""
    with _dialled(machine, "screen") as connection:
        connection.settimeout(TIME_LIMIT)
        yield ScreenConsole(connection)


@contextmanager
def starting(machine: Machine, *options: Argument) -> Iterator[subprocess.Popen[bytes]]:
    """`up` in the background, for a boot that may wait for the user. Leaving waits for its end."""
    with machine.start("up", *options, timeout=DISC_TIME_LIMIT) as process:
        yield process
        _, errors = process.communicate()
        assert process.returncode == 0, errors.decode(errors="replace")


def up_with_phrase(machine: Machine, phrase: str, *options: Argument) -> None:
    """The first measured boot with the serial console."""
    with starting(machine, "--tpm", "--console", "serial", *options), serial_of(machine) as console:
        console.wait_for(QUESTION, in_status=True)
        console.type(f"{phrase}\r")
        console.wait_for(FREE, in_status=True)
