"""An emulated machine as a command sees it, whoever started it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from amphibox.errors import AmphiboxError, MachineError
from amphibox.protocol import Channel
from amphibox.shares import Share

MEBIBYTE = 1 << 20
DEFAULT_MEMORY = 512 * MEBIBYTE
# For the hypervisor, Linux, its files in memory and the programs that are brought along.
SYSTEM_MEMORY = 512 * MEBIBYTE

KINDS = ("amd", "intel")
FIRMWARES = ("bios", "uefi")
BACKENDS = ("hypervisor", "kvm")
CONSOLES = ("serial", "screen")
CPU_LIMIT = 64
BOCHS_SLOWNESS = 5

CONSOLE_TAIL_BYTES = 16384
CONSOLE_TAIL_LINES = 25


class Configuration(NamedTuple):
    kind: str
    memory: int  # for sandboxes
    shares: list[Share]
    build: list[int]
    cpus: int
    firmware: str
    tpm: bool = False
    consoles: Sequence[str] = ()  # the trusted console's devices, in the order of CONSOLES
    backend: str = "hypervisor"
    icount: bool = False  # its clocks count instructions

    @property
    def total_mebibytes(self) -> int:
        return -(-(SYSTEM_MEMORY + self.memory) // MEBIBYTE)

    @property
    def slowness(self) -> int:
        """How many times as long as the amd machine this one is waited for."""
        return BOCHS_SLOWNESS if self.kind == "intel" else 1

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, text: bytes) -> "Configuration":
        try:
            fields = cls(*json.loads(text))
            return fields._replace(shares=[Share(*share) for share in fields.shares])
        except (TypeError, ValueError):
            raise AmphiboxError(
                "the running machine was started by another release of Amphibox; "
                "`amphibox down` stops it"
            ) from None


class Machine(NamedTuple):
    configuration: Configuration
    channel: Channel


def console_tail(console: int) -> bytes:
    start = max(0, os.fstat(console).st_size - CONSOLE_TAIL_BYTES)
    return os.pread(console, CONSOLE_TAIL_BYTES, start)


@contextmanager
def showing_console(console: int) -> Iterator[None]:
    """Adds the end of the console's log, an open file, to a machine's failure."""
    try:
        yield
    except MachineError as error:
        text = console_tail(console).decode(errors="replace")
        # The guest must not be able to send the user's terminal control sequences.
        lines = ["".join(filter(str.isprintable, line)) for line in text.split("\n")]
        tail = "".join([f"\n  | {line}" for line in lines if line][-CONSOLE_TAIL_LINES:])
        if not tail:
            raise
        raise MachineError(f"{error}; its console ends with:{tail}") from None
