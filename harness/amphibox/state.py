"""The machine that `amphibox up` keeps, as other commands find it under $AMPHIBOX_HOME.

No process number is stored, so none can be stale. The supervisor and its emulator hold a lock for
exactly as long as they live, and the kernel says who listens on the socket.
"""

import fcntl
import os
import signal
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from amphibox import progress, settings
from amphibox.errors import AmphiboxError, MachineError, quoted
from amphibox.machine import Configuration, Machine, showing_console
from amphibox.protocol import Channel, Kind

LOCK = "lock"
SOCKET = "socket"
CONSOLE = "console.log"

PRIVATE_FOLDER = 0o700
PRIVATE_FILE = 0o600
PEER_CREDENTIALS = struct.Struct("3i")
STOP_SECONDS = 5
RETRY_SECONDS = 0.02


class StateFolder:
    def __init__(self, name: str = "machine") -> None:
        self.path = os.path.join(settings.home_folder(), name)
        self._handle: int | None = None

    def create(self) -> None:
        os.makedirs(self.path, PRIVATE_FOLDER, exist_ok=True)

    def has_socket(self) -> bool:
        """Whether a machine was brought up and not down, be it still alive or not."""
        return os.path.lexists(os.path.join(self.path, SOCKET))

    @property
    def handle(self) -> int:
        if self._handle is None:
            self._handle = os.open(self.path, os.O_PATH | os.O_DIRECTORY)
            # Its owner could otherwise read another user's programs and streams.
            if os.fstat(self._handle).st_uid != os.geteuid():
                raise AmphiboxError(
                    f"{quoted(self.path)} belongs to another user; set AMPHIBOX_HOME to a folder "
                    "of your own"
                )
        return self._handle

    def address_of(self, name: str) -> str:
        """An address has room for only 107 bytes, so it goes through a descriptor."""
        return f"/proc/self/fd/{self.handle}/{name}"

    @property
    def socket_address(self) -> str:
        return self.address_of(SOCKET)

    def open(self, name: str, flags: int) -> int:
        return os.open(os.path.join(self.path, name), flags | os.O_NOFOLLOW, PRIVATE_FILE)

    def try_lock(self) -> int | None:
        """A descriptor that holds the lock, or None if a machine has it."""
        lock = self.open(LOCK, os.O_RDWR | os.O_CREAT)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return None
        return lock

    def remove_socket(self) -> None:
        """Only for the holder of the lock."""
        with suppress(FileNotFoundError):
            os.unlink(self.socket_address)

    def dial(self, name: str = SOCKET) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(self.address_of(name))
        except (ConnectionRefusedError, FileNotFoundError):
            connection.close()
            return None
        return connection

    @contextmanager
    def attach(self) -> Iterator[Machine]:
        """Waits for a machine that is still booting."""
        connection = self.dial()
        console = self.open(CONSOLE, os.O_RDONLY | os.O_CREAT)
        with showing_console(console):
            if connection is None:
                raise MachineError(
                    "the machine that `amphibox up` started has died (`amphibox up` starts "
                    "another, `amphibox down` forgets it)"
                )
            with connection:
                channel = Channel(connection)
                text = b""
                patience = settings.boot_timeout()
                complaint = "the running machine did not answer"
                with progress.step("waiting for the machine"):
                    while (frame := channel.receive_within(patience, complaint)).kind != Kind.READY:
                        text += frame.payload
                yield Machine(Configuration.decode(text), channel)

    def stop(self) -> bool:
        """Returns once no process of the machine is left. False if there was none."""
        if not os.path.isdir(self.path):
            return False
        was_running = False
        for number in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + STOP_SECONDS
            signalled = False
            while time.monotonic() < deadline:
                if (lock := self.try_lock()) is not None:
                    self.remove_socket()
                    os.close(lock)
                    return was_running
                was_running = True
                signalled = signalled or self._signal_supervisor(number)
                time.sleep(RETRY_SECONDS)
        raise AmphiboxError(f"the machine in {quoted(self.path)} does not stop")

    def _signal_supervisor(self, number: int) -> bool:
        connection = self.dial()
        if connection is None:
            return False
        with connection:
            peer = connection.getsockopt(
                socket.SOL_SOCKET, socket.SO_PEERCRED, PEER_CREDENTIALS.size
            )
        process, _user, _group = PEER_CREDENTIALS.unpack(peer)
        if process <= 0:
            raise AmphiboxError("the machine was started in another container; stop it there")
        with suppress(ProcessLookupError):
            os.kill(process, number)
        return True
