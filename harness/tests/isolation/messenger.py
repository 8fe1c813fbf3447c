"""A runtime that speaks to the micro-TPM for a test, in the blocks of messenger.h."""

import re
import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

from attacks import MONITOR, PROGRAMS, WORD, with_parameters
from support import REPOSITORY, TIME_LIMIT, Machine

TPM = SimpleNamespace(
    **{
        name: int(value, 0)
        for name, value in re.findall(
            r"#define MICRO_TPM_(\w+) \D*(0x[0-9a-fA-F]+|\d+)",
            (REPOSITORY / "extracted/c/micro_tpm_messages.h").read_text(),
        )
    }
)
HEAD = struct.Struct("<4Q")
ROOM = 992
BLOCK_SIZE = 1536
XMM_REGISTERS = slice(1024 + 160, 1024 + 416)
FILLER = b"\xa5"
DIGEST = 32
LABEL = b"a label".ljust(DIGEST, b".")


class Exchanged(NamedTuple):
    status: int  # of the hypercall
    room: bytes  # where the message was
    vectors: bytes


def message(command: int, selector: int = 0, payload: bytes = b"") -> bytes:
    return struct.pack("<2Q", command, selector) + payload


@dataclass
class Messenger:
    process: subprocess.Popen[bytes]

    def exchange(
        self, sent: bytes, capacity: int = ROOM, channel: int = 0, *, is_kept: bool = False
    ) -> Exchanged:
        block = HEAD.pack(channel, len(sent), capacity, is_kept) + sent
        self.process.stdin.write(block.ljust(BLOCK_SIZE, FILLER))
        self.process.stdin.flush()
        block = self.process.stdout.read(BLOCK_SIZE)
        assert len(block) == BLOCK_SIZE, self.process.stderr.read()
        return Exchanged(
            HEAD.unpack_from(block)[0], block[HEAD.size :][:ROOM], block[XMM_REGISTERS]
        )

    def attempt(self, command: int, selector: int = 0, payload: bytes = b"") -> tuple[int, bytes]:
        """The first status that is not PENDING, and what follows it."""
        deadline = time.monotonic() + TIME_LIMIT
        while True:
            status, room, _ = self.exchange(message(command, selector, payload))
            assert status == MONITOR.OK
            if (answer := int.from_bytes(room[:WORD], "little")) != TPM.PENDING:
                return answer, room[WORD:]
            assert time.monotonic() < deadline, "the TPM never finished"

    def ask(self, command: int, selector: int = 0, payload: bytes = b"") -> bytes:
        status, rest = self.attempt(command, selector, payload)
        assert status == TPM.OK
        return rest

    def measurement(self) -> bytes:
        return self.ask(TPM.IDENTIFY)[WORD:][:DIGEST]

    def key(self, label: bytes = LABEL) -> bytes:
        return self.ask(TPM.KEY, TPM.REGISTER_COUNT, label)[:DIGEST]

    def counter(self, label: bytes, command: int = TPM.COUNTER_READ) -> tuple[int, bytes]:
        return struct.unpack_from("<Q16s", self.ask(command, TPM.SHARED, label))

    def advance(self, label: bytes, tag: bytes) -> None:
        self.ask(TPM.COUNTER_ADVANCE, TPM.SHARED, label + tag)


@contextmanager
def messenger_in(machine: Machine, variant: int = 0, *, debug: bool = False) -> Iterator[Messenger]:
    """Its domain is gone when the block ends."""
    runtime = machine.rw / f"messenger-{variant}.bin"
    runtime.write_bytes(with_parameters(PROGRAMS / "messenger_runtime.bin", [variant]))
    words = ["--", PROGRAMS / "drive_messenger", runtime, *(["debug"] if debug else [])]
    with machine.start("os", *words) as process:
        yield Messenger(process)
        process.stdin.close()
        assert process.wait() == 0, process.stderr.read()
