"""`amphibox console`."""

import fcntl
import os
import select
import socket
import termios
import tty
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from amphibox import console, settings
from amphibox.errors import STDIN, STDOUT
from amphibox.grammar import Subcommand
from amphibox.options import Options
from amphibox.session import write_all
from amphibox.state import RETRY_SECONDS
from amphibox.viewer import Viewer

REDRAW_KEY = b"\0"
LEAVING_KEY = b"\x1d"
# Undoes the hypervisor's modes, and takes the phrase off the user's screen.
RESTORE = b"\x1b[0m\x1b[?7h\x1b[?25h\x1b[2J\x1b[H"
CHUNK_SIZE = 4096


def _declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--type",
        dest="typed",
        metavar="TEXT",
        help="press these keys on the PS/2 keyboard; a control character is Ctrl and its letter",
    )
    parser.add_argument(
        "--screenshot", metavar="FILE", help="write what the screen shows there, as a PPM picture"
    )


@contextmanager
def _raw_terminal() -> Iterator[None]:
    if not os.isatty(STDIN):
        yield
        return
    modes = termios.tcgetattr(STDIN)
    tty.setraw(STDIN)
    try:
        yield
    finally:
        termios.tcsetattr(STDIN, termios.TCSADRAIN, modes)
        write_all(STDOUT, RESTORE)


def _converse(port: socket.socket) -> None:
    port.sendall(REDRAW_KEY)
    sources = [STDIN, port.fileno()]
    # QEMU would drop the keys that it has not yet read.
    while STDIN in sources or any(fcntl.ioctl(port, termios.TIOCOUTQ, bytes(4))):
        ready, _, _ = select.select(sources, [], [], None if STDIN in sources else RETRY_SECONDS)
        if port.fileno() in ready:
            if not (shown := port.recv(CHUNK_SIZE)):
                return
            write_all(STDOUT, shown)
        if STDIN in ready:
            keys, leaves, _ = os.read(STDIN, CHUNK_SIZE).partition(LEAVING_KEY)
            port.sendall(keys)
            if leaves:
                return
            if not keys:
                sources.remove(STDIN)


def _perform(options: Options) -> int:
    if options.typed is None and options.screenshot is None:
        with console.dial("serial") as port, _raw_terminal(), suppress(ConnectionError):
            _converse(port)
        return 0
    with console.dial("screen") as connection:
        connection.settimeout(settings.boot_timeout())
        viewer = Viewer(connection)
        viewer.type(options.typed or "")
        if options.screenshot is not None:
            Path(options.screenshot).write_bytes(viewer.look().as_ppm())
    return 0


COMMAND = Subcommand(
    summary="reach the trusted console of the emulated machine",
    details="Without an option, this terminal is joined to the port of --console serial, until\n"
    "Ctrl-] is typed or the port has taken all input. The options are for --console\n"
    "screen, which a VNC viewer also reaches, at $AMPHIBOX_HOME/console/screen.",
    example="--screenshot screen.ppm",
    declare=_declare,
    perform=_perform,
)
