"""A machine on which commands run one after another, with a scratch folder on its own disk."""

import itertools
import os
import select
import shutil
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import NamedTuple

from amphibox import emulator, host, settings
from amphibox.command import BroughtFile, Command
from amphibox.errors import STDERR, STDIN, STDOUT, AmphiboxError, MachineError
from amphibox.machine import CONSOLE_TAIL_LINES, Configuration, Machine
from amphibox.protocol import AMOUNT, WINDOW_SIZE, Frame, Kind
from amphibox.state import StateFolder

TIME_LIMIT_SECONDS = 300.0
OUTPUT_LIMIT = 4 << 20
COMPLAINT_LINES = 2
GO_FAILURES = ("fatal error:", "panic:")
GUEST_TEMPORARY = "/tmp"

# Gives each piece of output with its stream, and then returns the exit status.
Pieces = Generator[tuple[int, bytes], None, int]


class Outcome(NamedTuple):
    status: int
    output: bytes
    arrivals: list[int]  # for each line of the output, in nanoseconds of this computer's
    errors: bytes

    @property
    def complaint(self) -> str:
        """The first errors, or else a console's last lines, made safe for a terminal."""
        lines = (self.errors.strip() or self.output).decode(errors="replace").splitlines()
        lines = [line for line in lines if line and not line.startswith("@")]
        lines = [line for line in lines if line.startswith(GO_FAILURES)] or lines
        lines = lines[:COMPLAINT_LINES] if self.errors.strip() else lines[-CONSOLE_TAIL_LINES:]
        words = "".join(filter(str.isprintable, "; ".join(lines)))
        return f"status {self.status}: {words}" if words else f"status {self.status}"


class Site(ABC):
    is_emulated: bool
    is_counting = False
    slowness = 1

    def __init__(self, parent: str) -> None:
        self.scratch = f"{parent}/amphibox-bench-{os.urandom(8).hex()}"

    @abstractmethod
    def _pieces(self, arguments: Sequence[str]) -> Pieces: ...

    @abstractmethod
    def put(self, source: str, destination: str) -> None:
        """Copies a file of this computer's there."""

    @abstractmethod
    def program(self, path: str, name: str) -> str:
        """Where that file of this computer's is found there. A copy gets `name`."""

    def product(self, name: str) -> str:
        return self.program(settings.product(name), name)

    def run(self, arguments: Sequence[str]) -> Outcome:
        streams = {STDOUT: b"", STDERR: b""}
        arrivals: list[int] = []
        with closing(self._pieces(arguments)) as pieces:
            while True:
                try:
                    stream, piece = next(pieces)
                except StopIteration as end:
                    return Outcome(end.value, streams[STDOUT], arrivals, streams[STDERR])
                streams[stream] += piece
                if len(streams[stream]) > OUTPUT_LIMIT:
                    raise MachineError(f"a workload wrote over {OUTPUT_LIMIT >> 20} MiB")
                if stream == STDOUT:
                    arrivals += [time.monotonic_ns()] * piece.count(b"\n")

    def check(self, *arguments: str) -> bytes:
        outcome = self.run(arguments)
        if outcome.status != 0:
            raise AmphiboxError(f"{os.path.basename(arguments[0])} gave {outcome.complaint}")
        return outcome.output

    @contextmanager
    def occupied(self) -> Iterator["Site"]:
        self.check("mkdir", "-m", "700", self.scratch)
        answers = True
        try:
            yield self
        except MachineError:
            answers = False
            raise
        finally:
            if answers:
                with suppress(AmphiboxError):
                    self.check("rm", "-rf", self.scratch)


def _readable(descriptors: list[int], deadline: float) -> list[int]:
    """None of them, once the deadline has passed."""
    remaining = deadline - time.monotonic()
    return select.select(descriptors, [], [], remaining)[0] if remaining > 0 else []


class Here(Site):
    is_emulated = False

    def _pieces(self, arguments: Sequence[str]) -> Pieces:
        deadline = time.monotonic() + TIME_LIMIT_SECONDS
        with subprocess.Popen(
            arguments,
            env=dict(variable.split("=", 1) for variable in host.ENVIRONMENT),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            assert process.stdout and process.stderr
            streams = {process.stdout.fileno(): STDOUT, process.stderr.fileno(): STDERR}
            try:
                while streams:
                    if not (ready := _readable(list(streams), deadline)):
                        raise AmphiboxError(f"it took over {TIME_LIMIT_SECONDS:g} s")
                    if piece := os.read(ready[0], WINDOW_SIZE):
                        yield streams[ready[0]], piece
                    else:
                        del streams[ready[0]]
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        return process.returncode

    def put(self, source: str, destination: str) -> None:
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        shutil.copyfile(source, destination)

    def program(self, path: str, name: str) -> str:
        return path


class Emulated(Site):
    is_emulated = True

    def __init__(
        self, configuration: Configuration, reach: Callable[[], AbstractContextManager[Machine]]
    ) -> None:
        super().__init__(GUEST_TEMPORARY)
        self.is_counting = configuration.icount
        self.slowness = configuration.slowness
        self._reach = reach
        # A running machine's relay gives its own numbers, which start at 1 and never get so far.
        self._numbers = itertools.count(1 << 31)
        self._dropped: set[int] = set()
        self._copied: set[str] = set()
        self._bringing: list[BroughtFile] = []

    def _pieces(self, arguments: Sequence[str]) -> Pieces:
        number = next(self._numbers)
        limit = TIME_LIMIT_SECONDS * self.slowness
        deadline = time.monotonic() + limit
        files, self._bringing = self._bringing, []
        credits = [Frame(Kind.CREDIT, n, AMOUNT.pack(WINDOW_SIZE)) for n in (STDOUT, STDERR)]
        opening = Command(arguments, files=files).frames(merge_outputs=False)
        with self._reach() as machine:
            channel = machine.channel
            for frame in itertools.chain(opening, credits, [Frame(Kind.CLOSE, STDIN)]):
                channel.send(frame._replace(command=number))
            while _readable([channel.connection.fileno()], deadline):
                frame = channel.receive_within(limit, "the emulated machine did not answer")
                if frame.command in self._dropped:
                    continue
                if frame.kind == Kind.DATA and frame.value in (STDOUT, STDERR):
                    yield frame.value, frame.payload
                    amount = AMOUNT.pack(len(frame.payload))
                    channel.send(Frame(Kind.CREDIT, frame.value, amount, number))
                elif frame.kind == Kind.EXIT:
                    return frame.value
                elif frame.kind == Kind.FAILED:
                    raise MachineError(f"the emulated machine cannot create {frame.payload!r}")
            channel.send(Frame(Kind.DROP, command=number))
            self._dropped.add(number)
        raise AmphiboxError(f"it took over {limit:g} s")

    def put(self, source: str, destination: str) -> None:
        file = BroughtFile.open(source, stands_in=False)
        self._bringing = [file]
        script = 'mkdir -p "${2%/*}" && ln -f "$1" "$2"'
        self.check("sh", "-c", script, "sh", file.guest_path, destination)

    def program(self, path: str, name: str) -> str:
        """The scratch folder is laid out as the build folder is."""
        destination = f"{self.scratch}/{name}"
        if name not in self._copied:
            self.put(path, destination)
            self._copied.add(name)
        return destination


def running_configuration() -> Configuration | None:
    """That of the machine that `up` keeps."""
    if not (state := StateFolder()).has_socket():
        return None
    with state.attach() as machine:
        return machine.configuration


def running(configuration: Configuration) -> AbstractContextManager[Site]:
    return Emulated(configuration, StateFolder().attach).occupied()


@contextmanager
def booted(configuration: Configuration) -> Iterator[Site]:
    with (
        emulator.boot(configuration, os.memfd_create("console")) as machine,
        Emulated(configuration, lambda: nullcontext(machine)).occupied() as site,
    ):
        yield site
