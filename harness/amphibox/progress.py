"""One line on a terminal that says what takes long, and is gone when that is over."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from amphibox.errors import STDERR, STDOUT, tell
from amphibox.threads import spawn

# A step that is over sooner shows nothing.
REDRAW_SECONDS = 0.5
USUAL_COLUMNS = 80

# Of steps inside one another, the outermost has the line.
_line = threading.Lock()


@contextmanager
def step(activity: str) -> Iterator[None]:
    """The block must not write to the terminal, and must not fork, as a thread draws the line."""
    if not os.isatty(STDERR) or not _line.acquire(blocking=False):
        yield
        return
    finished = threading.Event()
    drawer = spawn(_draw, activity, finished)
    try:
        yield
    finally:
        finished.set()
        drawer.join()
        _line.release()


def interrupt(message: str) -> None:
    """Tells it while a step may have the line, which is drawn again below."""
    if _line.locked():
        with suppress(OSError):
            os.write(STDERR, b"\n")
    tell(message)


def run(
    activity: str, command: list[str], output: int = STDOUT, places: Mapping[str, str] | None = None
) -> int:
    """Runs a program with no environment, and gives its wait status. Its messages come after.

    `places` has the lines of a policy on which the subjects of such messages stand.
    """
    with open(os.memfd_create("messages"), "rb") as messages:
        redirections = [
            (os.POSIX_SPAWN_DUP2, output, STDOUT),
            (os.POSIX_SPAWN_DUP2, messages.fileno(), STDERR),
        ]
        process = os.posix_spawn(command[0], command, {}, file_actions=redirections)
        with step(activity):
            _, wait_status = os.waitpid(process, 0)
        messages.seek(0)
        with suppress(OSError):
            os.write(STDERR, _located(messages.read(), places or {}))
    return wait_status


def _located(messages: bytes, places: Mapping[str, str]) -> bytes:
    """The launcher ends a message's subject with a colon."""
    text = os.fsdecode(messages)
    found = [(text.find(f"{lead}{name}: "), name) for name in places for lead in " :"]
    _, subject = min((pair for pair in found if pair[0] >= 0), default=(0, None))
    if subject is None:
        return messages
    return os.fsencode(text.replace("amphibox: ", f"amphibox: {places[subject]}: ", 1))


def _draw(activity: str, finished: threading.Event) -> None:
    start = time.monotonic()
    shown = ""
    with suppress(OSError):
        while not finished.wait(REDRAW_SECONDS):
            if not _is_in_background():
                columns = os.get_terminal_size(STDERR).columns or USUAL_COLUMNS
                shown = f"amphibox: {activity} ({time.monotonic() - start:.0f} s)"[: columns - 1]
                os.write(STDERR, f"\r{shown}".encode())
        if shown:
            os.write(STDERR, f"\r{' ' * len(shown)}\r".encode())


def _is_in_background() -> bool:
    """A job that the shell runs behind its prompt would write over what the user types."""
    try:
        return os.tcgetpgrp(STDERR) != os.getpgrp()
    except OSError:
        return False
