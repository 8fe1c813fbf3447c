"""Exit statuses, and the ways in which a command ends early."""

import os
import signal
from contextlib import suppress
from types import FrameType
from typing import NoReturn

STDIN, STDOUT, STDERR = 0, 1, 2

STATUS_TIMEOUT = 124
STATUS_FAILURE = 125
STATUS_CANNOT_RUN = 126
STATUS_NOT_FOUND = 127
STATUS_SIGNAL_BASE = 128


class AmphiboxError(Exception):
    """A failure with a message for the user."""

    def __init__(self, message: str, status: int = STATUS_FAILURE) -> None:
        super().__init__(message)
        self.status = status


class LauncherError(AmphiboxError):
    """A failure that the launcher has explained."""

    def __init__(self, status: int) -> None:
        super().__init__("the launcher failed", status)


class MachineError(AmphiboxError):
    """The machine died, hangs or talks nonsense, so its console is worth showing."""


class Interrupted(BaseException):
    """A signal asked this process to end."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.status = STATUS_SIGNAL_BASE + number


def ending_signals() -> list[signal.Signals]:
    """The signals to handle: a hang-up is not among them under nohup."""
    signals = [signal.SIGINT, signal.SIGQUIT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    return signals


def raise_on_signals() -> None:
    """Turns ending signals into `Interrupted`, so that `with` blocks clean up."""

    def interrupt(number: int, _frame: FrameType | None) -> NoReturn:
        raise Interrupted(number)

    for number in ending_signals():
        signal.signal(number, interrupt)


def quoted(text: str) -> str:
    """A user's path or argument, on one line and safe for a terminal."""
    return repr(text) if text.isprintable() else repr(os.fsencode(text))[1:]


def describe(error: AmphiboxError | OSError) -> str:
    """An error's message without Python's trimmings."""
    if isinstance(error, AmphiboxError):
        return str(error)
    cause = error.strerror or str(error)
    return f"{quoted(error.filename)}: {cause}" if isinstance(error.filename, str) else cause


def tell(message: str) -> None:
    with suppress(OSError):
        os.write(STDERR, f"amphibox: {message}\n".encode(errors="backslashreplace"))
