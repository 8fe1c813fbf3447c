"""Runs one command in a machine, joined to this process's streams and signals.

The standard descriptors are shared with other processes, so they stay in blocking mode and each has
a thread. The main thread only waits for events, and so always notices a signal or a deadline.
"""

import errno
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import NamedTuple

from amphibox import progress, settings
from amphibox.command import Command
from amphibox.errors import (
    STATUS_TIMEOUT,
    STDERR,
    STDIN,
    STDOUT,
    AmphiboxError,
    Interrupted,
    MachineError,
    describe,
    ending_signals,
)
from amphibox.protocol import (
    AMOUNT,
    FIRST_CONNECTION,
    PAYLOAD_LIMIT,
    REPORT_STREAM,
    WINDOW_SIZE,
    Channel,
    Frame,
    Kind,
)
from amphibox.threads import spawn

STREAM_NAMES = ("standard input", "standard output", "standard error")

REPORT_SIZE_LIMIT = 17 << 20  # more than the launcher's --learn writes
SIGNAL_GRACE_SECONDS = 5
BACKGROUND_RETRY_SECONDS = 0.2


class Deadline(NamedTuple):
    time: float
    error: BaseException


class Answered:
    """The agent has shown that it is alive."""


# A signal that arrived, the exit status, or a thread's failure.
Event = signal.Signals | int | Answered | Exception


class Session:
    def __init__(self, channel: Channel, command: Command) -> None:
        self._channel = channel
        self._command = command
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._outgoing: SimpleQueue[Frame] = SimpleQueue()
        # None ends each of these.
        self._input_credit: SimpleQueue[int | None] = SimpleQueue()
        self._outputs: dict[int, SimpleQueue[bytes | None]] = {
            STDOUT: SimpleQueue(),
            STDERR: SimpleQueue(),
        }
        self._received = dict.fromkeys(self._outputs, 0)
        self._credited = dict.fromkeys(self._outputs, 0)

    def run(self, timeout: float | None) -> int:
        """Returns the exit status. After an exception, closing the channel kills the command."""
        previous = {
            number: signal.signal(
                number, lambda number, _frame: self._events.put(signal.Signals(number))
            )
            for number in ending_signals()
        }
        # In a shell's background, reading the terminal then fails instead of stopping the job.
        previous[signal.SIGTTIN] = signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        try:
            for work in (self._send, self._receive, self._read_input):
                self._spawn(work)
            return self._wait(timeout)
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _spawn(self, work: Callable[..., None], *arguments: int) -> threading.Thread:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                self._events.put(error)

        return spawn(guarded)

    def _wait(self, timeout: float | None) -> int:
        patience = settings.boot_timeout()
        silence = MachineError(f"the emulated machine did not answer within {patience:g} s")
        deadlines = {"answer": Deadline(time.monotonic() + patience, silence)}
        if timeout is not None:
            late = AmphiboxError("the time limit was reached", STATUS_TIMEOUT)
            deadlines["timeout"] = Deadline(time.monotonic() + timeout, late)
        while True:
            first = min(deadlines.values(), key=lambda deadline: deadline.time, default=None)
            try:
                event = self._events.get(timeout=first and max(0, first.time - time.monotonic()))
            except Empty:
                assert first is not None
                raise first.error from None
            if isinstance(event, Exception):
                raise event
            if isinstance(event, Answered):
                del deadlines["answer"]
            elif not isinstance(event, signal.Signals):
                return event
            elif "signal" in deadlines:
                raise Interrupted(event)
            else:
                self._outgoing.put(Frame(Kind.SIGNAL, event))
                grace = time.monotonic() + SIGNAL_GRACE_SECONDS
                deadlines["signal"] = Deadline(grace, Interrupted(event))

    def _send(self) -> None:
        merge_outputs = os.path.sameopenfile(STDOUT, STDERR)
        try:
            frames = self._command.frames(merge_outputs=merge_outputs)
            # The line must be gone before the program can write.
            with progress.step("copying files into the machine"):
                while (frame := next(frames)).kind != Kind.START:
                    self._channel.send(frame)
            self._channel.send(frame)
            while True:
                self._channel.send(self._outgoing.get())
        except MachineError:
            # The receiver reports it, after whatever arrived before.
            return

    def _receive(self) -> None:
        network = self._command.network
        writers = [self._spawn(self._write_output, stream) for stream in self._outputs]
        try:
            frame = self._channel.receive()
            self._events.put(Answered())
            if self._command.report is not None:
                self._outgoing.put(Frame(Kind.CREDIT, REPORT_STREAM, AMOUNT.pack(WINDOW_SIZE)))
            if network is not None:
                network.start(self._outgoing.put)
            while frame.kind != Kind.EXIT:
                if network is not None and frame.value >= FIRST_CONNECTION:
                    network.handle(frame)
                else:
                    self._handle(frame)
                frame = self._channel.receive()
            if network is not None:
                network.finish()
        finally:
            for queue in self._outputs.values():
                queue.put(None)
            for writer in writers:
                writer.join()
        self._events.put(frame.value)

    def _handle(self, frame: Frame) -> None:
        stream = frame.value
        report = self._command.report
        if frame.kind == Kind.DATA and stream in self._outputs:
            self._received[stream] += len(frame.payload)
            if self._received[stream] > self._credited[stream]:
                raise MachineError("the emulated machine sent more output than it was asked for")
            self._outputs[stream].put(frame.payload)
        elif frame.kind == Kind.DATA and stream == REPORT_STREAM and report is not None:
            report += frame.payload[: REPORT_SIZE_LIMIT - len(report)]
            self._outgoing.put(Frame(Kind.CREDIT, REPORT_STREAM, AMOUNT.pack(len(frame.payload))))
        elif frame.kind == Kind.CREDIT and len(frame.payload) == AMOUNT.size:
            self._input_credit.put(AMOUNT.unpack(frame.payload)[0])
        elif frame.kind == Kind.CLOSE:
            self._input_credit.put(None)
        elif frame.kind == Kind.FAILED:
            cause = frame.payload.decode(errors="backslashreplace")
            raise AmphiboxError(f"the emulated machine cannot create {cause}")
        else:
            raise MachineError(f"the emulated machine sent a stray {frame.kind.name} frame")

    def _give_credit(self, stream: int, amount: int) -> None:
        self._credited[stream] += amount
        self._outgoing.put(Frame(Kind.CREDIT, stream, AMOUNT.pack(amount)))

    def _write_output(self, stream: int) -> None:
        self._give_credit(stream, WINDOW_SIZE)
        try:
            while (data := self._outputs[stream].get()) is not None:
                write_all(stream, data)
                self._give_credit(stream, len(data))
        except BrokenPipeError:
            self._outgoing.put(Frame(Kind.CLOSE, stream))
        except OSError as error:
            raise AmphiboxError(f"cannot write {STREAM_NAMES[stream]}: {describe(error)}") from None

    def _read_input(self) -> None:
        credit = 0
        while True:
            while credit == 0 or not self._input_credit.empty():
                if (more := self._input_credit.get()) is None:
                    return
                credit += more
            data = _read_some(min(credit, PAYLOAD_LIMIT)) if self._command.has_input else b""
            if not data:
                self._outgoing.put(Frame(Kind.CLOSE, STDIN))
                return
            credit -= len(data)
            self._outgoing.put(Frame(Kind.DATA, STDIN, data))


def write_all(stream: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(stream, rest) :]
        except BlockingIOError:
            select.select([], [stream], [])


def _read_some(limit: int) -> bytes:
    while True:
        try:
            return os.read(STDIN, limit)
        except BlockingIOError:
            select.select([STDIN], [], [])
        except OSError as error:
            if error.errno == errno.EBADF:  # nohup opens it for writing
                return b""
            if error.errno != errno.EIO or not os.isatty(STDIN):
                raise AmphiboxError(
                    f"cannot read {STREAM_NAMES[STDIN]}: {describe(error)}"
                ) from None
            time.sleep(BACKGROUND_RETRY_SECONDS)
