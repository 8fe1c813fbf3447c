"""The background process that `amphibox up` leaves to keep a machine."""

import os
import signal
import socket
import traceback
from typing import NoReturn

from amphibox import emulator, progress, settings
from amphibox.console import announce_question
from amphibox.errors import (
    STATUS_FAILURE,
    STDERR,
    STDIN,
    STDOUT,
    AmphiboxError,
    Interrupted,
    describe,
    quoted,
    raise_on_signals,
)
from amphibox.machine import Configuration
from amphibox.relay import Relay
from amphibox.state import CONSOLE, PRIVATE_FILE, StateFolder
from amphibox.threads import spawn

BOOTED = b"\0"


def start(configuration: Configuration) -> None:
    """Returns when the machine is ready. If this process ends sooner, so does the machine."""
    state = StateFolder()
    _close_inherited_descriptors()
    state.create()
    lock = state.try_lock()
    if lock is None:
        raise AmphiboxError(
            f"a machine is already running or starting in {quoted(settings.home_folder())}; "
            "`amphibox down` stops it"
        )
    emulator.review(configuration)
    state.remove_socket()
    console = state.open(CONSOLE, os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND)

    reader, writer = os.pipe()
    parent = os.getpid()
    supervisor = os.fork()
    if supervisor == 0:
        os.close(reader)
        _supervise(configuration, state, lock=lock, console=console, report=writer, parent=parent)
    os.close(writer)
    os.close(lock)
    if configuration.consoles:
        spawn(announce_question, console)
    try:
        with open(reader, "rb") as report, progress.step(emulator.BOOTING):
            outcome = report.read()
        if outcome != BOOTED:
            raise AmphiboxError(outcome.decode() or "the machine was stopped while it booted")
    except BaseException:
        os.kill(supervisor, signal.SIGTERM)
        os.waitpid(supervisor, 0)
        raise


def _close_inherited_descriptors() -> None:
    """A pipe that stayed open in the supervisor would keep its reader waiting."""
    os.closerange(STDERR + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)


def _supervise(
    configuration: Configuration,
    state: StateFolder,
    *,
    lock: int,
    console: int,
    report: int,
    parent: int,
) -> NoReturn:
    booted = False
    try:
        os.setsid()
        raise_on_signals()
        emulator.signal_on_death(parent, signal.SIGTERM)
        os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
        os.dup2(console, STDOUT)
        os.dup2(console, STDERR)
        # Listening from the start lets `run` wait for the boot, and `down` cut it short.
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(state.socket_address)
        os.chmod(state.socket_address, PRIVATE_FILE)
        listener.listen()
        with emulator.boot(configuration, console, held=[lock]) as machine:
            os.chdir("/")
            emulator.signal_on_death(parent, 0)
            os.write(report, BOOTED)
            os.close(report)
            booted = True
            Relay(machine, listener).serve()
    except Interrupted:
        state.remove_socket()
    except (AmphiboxError, OSError) as error:
        # After the boot the socket stays, for the next command to learn that the machine died.
        if not booted:
            state.remove_socket()
            os.write(report, describe(error).encode())
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(STATUS_FAILURE)
