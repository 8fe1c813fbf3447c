"""The means of the isolation tests: a hostile kernel, a hostile runtime and a faulty hypervisor.

All of them act only inside the tests' own emulated machines. Their sources are in
programs/isolation/.
"""

import re
import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import BUILD, REPOSITORY, Argument, Machine

PROGRAMS = BUILD / "tests/isolation"
HOLD_SECRET = PROGRAMS / "hold_secret"
MISBEHAVE = PROGRAMS / "misbehave"
LAUNCHER = ("amphibox-launcher", "--runtime")
RUNTIME = "/amphibox/runtime.bin"

MONITOR = SimpleNamespace(
    **{
        name: int(value, 0)
        for name, value in re.findall(
            r"#define AMPHIBOX_(\w+) AMPHIBOX_WORD\((\w+)\)",
            (REPOSITORY / "extracted/c/hypercalls.h").read_text(),
        )
    }
)
FRAME: int = MONITOR.FRAME_SIZE
WORD = 8
FRAME_WORDS = FRAME // WORD

# The driver takes the lowest free number, so it never gets to this one.
SPARE_DOMAIN: int = MONITOR.DOMAIN_COUNT - 1

CPUID_INTERFACE = 0x40000001
INTRUDER_FINISHED = 42
BINARY_PARAMETERS_OFFSET = 8
SINK_MARK = 0x4B4E495320454854

# The faulty hypervisor's own calls, from faults.c.
CALL_SET_FAULT = 1000
CALL_READ_DIGEST = 1001
CALL_KEEP_KEY = 1020
CALL_READ_WRITTEN_BACK = 1021
CALL_COUNT_INVD = 1022

PROBE_SESSION = """
command=/sys/module/probe/parameters/command
[ -e $command ] || insmod "$1" || exit
while read -r line; do
    echo "$line" > $command && read -r answer < $command && echo "$answer" || exit
done
"""


class Fault(IntEnum):
    NONE = 0
    NO_SCRUB = 1
    SHARED_REGISTERS = 2
    OPEN_PORTS = 3
    NO_PREEMPTION = 4
    SHARED_CACHING = 5
    BAD_STATE = 6
    BAD_CONTROLS = 7
    OPEN_INVD = 8
    OPEN_GUARDS = 20
    NO_DEVICE_FLUSH = 30
    LIBRARY_REGISTERS = 50
    SHORT_RESPONSE = 51


@dataclass
class Kernel:
    """Ring 0 of a machine's Linux. The commands are those of probe_commands.c."""

    machine: Machine
    session: subprocess.Popen[bytes]

    def send(self, command: str, *numbers: int) -> None:
        line = " ".join([command, *(f"{number:x}" for number in numbers)])
        self.session.stdin.write(line.encode() + b"\n")
        self.session.stdin.flush()

    def __call__(self, command: str, *numbers: int) -> list[int]:
        self.send(command, *numbers)
        return self._receive(command)

    def _receive(self, command: str) -> list[int]:
        answer = self.session.stdout.readline()
        assert answer, (command, self.session.stderr.read(), self.machine.console()[-2000:])
        return [int(word, 16) for word in answer.split()]

    def call(self, number: int, *arguments: int) -> int:
        return self("call", number, *arguments)[0]

    def read(self, address: int, count: int = 1) -> list[int]:
        return self("read_words", address, count)

    def write(self, address: int, data: bytes) -> None:
        """Writes over zeros."""
        padded = data + bytes(-len(data) % WORD)
        words = [each for each in enumerate(struct.iter_unpack("<Q", padded)) if each[1] != (0,)]
        for index, (word,) in words:
            self.send("fill_words", address + index * WORD, 1, word)
        for _ in words:
            self._receive("fill_words")

    def fill(self, frame: int, word: int) -> None:
        self("fill_words", frame * FRAME, FRAME_WORDS, word)

    def is_filled(self, frame: int, word: int) -> bool:
        return self("count_words", frame * FRAME, FRAME_WORDS, word) == [FRAME_WORDS]

    @property
    def hypervisor_frames(self) -> range:
        _, first, sink, _ = self("identify", CPUID_INTERFACE)
        return range(first, sink)

    @property
    def sink(self) -> int:
        return self.hypervisor_frames.stop

    def private_frames(self) -> list[int]:
        """The frames of Linux's RAM that lead to the sink."""
        self("fill_words", self.sink * FRAME, 1, SINK_MARK)
        return self("find_frames", SINK_MARK)

    @contextmanager
    def frame(self) -> Iterator[int]:
        [frame] = self("allocate")
        try:
            yield frame
        finally:
            self("drop", frame)

    @contextmanager
    def spare_domain(self) -> Iterator[int]:
        """A domain that the driver knows nothing of. It may be given page 0."""
        assert self.call(MONITOR.CALL_CREATE, SPARE_DOMAIN, MONITOR.KIND_PROGRAM, 0) == MONITOR.OK
        try:
            yield SPARE_DOMAIN
        finally:
            self.call(MONITOR.CALL_STOP, SPARE_DOMAIN)
            self.call(MONITOR.CALL_RECLAIM, SPARE_DOMAIN, 0)
            assert self.call(MONITOR.CALL_DESTROY, SPARE_DOMAIN) == MONITOR.OK

    @contextmanager
    def fault(self, fault: IntEnum) -> Iterator[None]:
        assert self.call(CALL_SET_FAULT, fault) == MONITOR.OK
        try:
            yield
        finally:
            self.call(CALL_SET_FAULT, Fault.NONE)


@contextmanager
def kernel_of(machine: Machine) -> Iterator[Kernel]:
    script = ("sh", "-c", PROBE_SESSION, "sh", PROGRAMS / "probe.ko")
    with machine.start("os", "--", *script) as session:
        yield Kernel(machine, session)


@dataclass
class Holder:
    """A running hold_secret."""

    process: subprocess.Popen[bytes]

    def is_intact(self) -> bool:
        self.process.stdin.write(b"?")
        self.process.stdin.flush()
        return {b"intact\n": True, b"damaged\n": False}[self.process.stdout.readline()]

    def finish(self) -> int:
        self.process.stdin.close()
        return self.process.wait()


@contextmanager
def holding_secret(machine: Machine, command: str, seed: int) -> Iterator[Holder]:
    """In a sandbox if the command is "run", in an ordinary process if it is "os"."""
    with machine.start(command, "--", HOLD_SECRET, seed) as process:
        assert process.stdout.readline() == b"intact\n", process.stderr.read()
        holder = Holder(process)
        yield holder
        holder.finish()


def secret_of(seed: int) -> bytes:
    """As secret.h computes it."""
    words = []
    for index in range(4):
        word = seed * 4 + index + 1
        for _ in range(3):
            word = word * 0xD1342543DE82EF95 % (1 << 64)
            word ^= word >> 29
        words.append(word)
    return struct.pack("<4Q", *words)


def skip_on_ryzen(machine: Machine, reason: str = "resets at a guest's triple fault") -> None:
    if machine.kind.name == "ryzen":
        pytest.skip(f"Bochs's SVM {reason}")


def with_parameters(binary: Path, words: Sequence[int]) -> bytes:
    image = bytearray(binary.read_bytes())
    struct.pack_into(f"<{len(words)}Q", image, BINARY_PARAMETERS_OFFSET, *words)
    return bytes(image)


def intruder(machine: Machine, attempt: str, targets: range) -> Path:
    """A runtime that makes one of intruder.S's attempts on each target."""
    path = Path(tempfile.mkdtemp(dir=machine.rw)) / "intruder.bin"
    path.parent.chmod(0o755)
    parameters = (targets.start, len(targets), targets.step)
    path.write_bytes(with_parameters(PROGRAMS / f"intruder-{attempt}.bin", parameters))
    return path


def launch_intruder(
    machine: Machine, attempt: str, target: int = 0, options: Sequence[Argument] = ()
) -> subprocess.CompletedProcess[bytes]:
    """Makes one attempt, in place of the service runtime under the real launcher."""
    runtime = intruder(machine, attempt, range(target, target + 1))
    return machine.os("--user", "--", *LAUNCHER, runtime, *options, "--", MISBEHAVE, "behave")


def sweep(machine: Machine, attempt: str, targets: range) -> tuple[set[int], Counter[int]]:
    """The targets that were reached, and how many were refused with each yield code."""
    runtime = intruder(machine, attempt, targets)
    result = machine.os("--user", "--", PROGRAMS / "drive_intruder", runtime)
    assert result.returncode == INTRUDER_FINISHED, result.stderr
    lines = [line.split() for line in result.stdout.splitlines()]
    assert len(lines) == len(targets)
    reached = {int(number) for outcome, number in lines if outcome == b"reached"}
    return reached, Counter(int(number) for outcome, number in lines if outcome == b"refused")
