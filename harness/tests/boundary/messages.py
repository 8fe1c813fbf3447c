"""The table's forms, the messages that cross for them, and the specification's word on those."""

import json
import struct
import subprocess
from dataclasses import dataclass
from functools import cache
from typing import Any

from support import BUILD, execute

PROGRAMS = BUILD / "tests/boundary"

# From runtime/common/protocol.h and extracted/c/.
REQUEST_HEADER = struct.Struct("<QHHI6Q")
REPLY_HEADER = struct.Struct("<4Q6Q")
ARGUMENT_COUNT = 6
HANDLE_LIMIT = 4096
LAST_ERROR = 133
RIGHT_READ, RIGHT_WRITE, RIGHT_CHANGE, RIGHT_SOCKET, RIGHT_LISTEN = 1, 2, 4, 8, 16

WORD_LIMIT = 2**64
POLL_RECORD = struct.Struct("<IHH")


@dataclass(frozen=True)
class Argument:
    """A constructor of Signature.v's `argument`, or for a buffer that of its `extent`."""

    kind: str
    is_input: bool
    is_output: bool
    sample: Any
    operand: int = 0
    forced: int = 0
    needs: int = 0
    content: str = ""
    fields: tuple[tuple[int, int], ...] = ()

    def field_places(self) -> list[tuple[int, int, int]]:
        """Each field's offset, size and largest value."""
        sizes = [size for size, _ in self.fields]
        return [(sum(sizes[:index]), *field) for index, field in enumerate(self.fields)]


@dataclass(frozen=True)
class Form:
    number: int
    label: str
    call: str
    call_number: int
    needs_no_code: bool
    is_service: bool
    creates: bool
    arguments: tuple[Argument, ...]

    def positions(self, content: str) -> list[int]:
        return [index for index, one in enumerate(self.arguments) if one.content == content]


@cache
def forms() -> dict[str, Form]:
    table = json.loads(execute(PROGRAMS / "model", input=b"table\n").stdout)
    for number, entry in enumerate(table):
        entry["number"] = number
        entry["arguments"] = tuple(Argument(**argument) for argument in entry["arguments"])
    return {entry["label"]: Form(**entry) for entry in table}


def little_endian(number: int, size: int) -> bytes:
    return (number % 256**size).to_bytes(size, "little")


def patched(data: bytes, offset: int, patch: bytes) -> bytes:
    return data[:offset] + patch + data[offset + len(patch) :]


@dataclass(frozen=True)
class Request:
    """Its sequence number is 0."""

    form: Form
    values: tuple[int, ...]
    payload: bytes
    capacity: int
    new_handle: int = 0
    riders: tuple["Request", ...] = ()

    def header(self) -> bytes:
        numbers = (self.form.number, len(self.riders), self.new_handle)
        return REQUEST_HEADER.pack(0, *numbers, *self.values)

    def __bytes__(self) -> bytes:
        return self.header() + self.payload + b"".join(rider.header() for rider in self.riders)

    def input_place(self, position: int) -> int:
        before = zip(self.form.arguments[:position], self.values, strict=False)
        return sum(value for argument, value in before if argument.is_input)

    def output_place(self, position: int) -> int:
        before = zip(self.form.arguments[:position], self.values, strict=False)
        return sum(value for argument, value in before if argument.is_output)

    def input(self, position: int) -> bytes:
        return self.payload[self.input_place(position) :][: self.values[position]]


@dataclass(frozen=True)
class Reply:
    result: int
    body: bytes
    lengths: tuple[int, ...] = (0,) * ARGUMENT_COUNT
    answers: int = WORD_LIMIT - 1
    signals: int = 0

    def __bytes__(self) -> bytes:
        header = (self.answers, self.result % WORD_LIMIT, self.signals, len(self.body))
        return REPLY_HEADER.pack(*header, *self.lengths) + self.body


Delivery = list[list[int] | int | None]


class Model:
    """spec/Syscalls/Messages.v, extracted to OCaml."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def _ask(self, question: str, request: Request, *more: int | bytes | tuple[int, ...]) -> Any:
        def spell(word: int | bytes | tuple[int, ...]) -> str:
            if isinstance(word, tuple):
                return ",".join(map(str, word))
            return f"x{word.hex()}" if isinstance(word, bytes) else str(word)

        words = (request.form.number, request.values, request.payload, *more)
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        print(question, *map(spell, words), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def allows(self, request: Request) -> bool:
        verdict = self._ask("request", request)
        return verdict is not None and verdict["capacity"] == request.capacity

    def largest_result(self, request: Request) -> int:
        return int(self._ask("request", request)["largest_result"])

    def delivery(self, request: Request, reply: Reply) -> Delivery | None:
        """The bytes or new length that each argument gets, or None if the reply is impossible."""
        header = (0, reply.answers, reply.result % WORD_LIMIT, reply.signals, reply.lengths)
        verdict: Delivery | None = self._ask("reply", request, *header, reply.body)
        return verdict
