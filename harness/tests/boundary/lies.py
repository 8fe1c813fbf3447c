"""Messages on and just past each bound of a form. Only the model says which are allowed."""

import errno
import signal
import struct
from collections.abc import Iterator
from dataclasses import replace
from select import POLLHUP, POLLIN, POLLPRI

from messages import (
    ARGUMENT_COUNT,
    HANDLE_LIMIT,
    LAST_ERROR,
    POLL_RECORD,
    WORD_LIMIT,
    Argument,
    Reply,
    Request,
    little_endian,
    patched,
)

from samples import some_bytes

# A linux_dirent64 with a short name, and where its parts are.
DIRECTORY_RECORD = struct.Struct("<QQHB5s")
RECORD_SIZE, RECORD_TYPE, RECORD_NAME = 16, 18, 19
DT_REG, DT_WHT = 8, 14

Patch = tuple[str, int, bytes]


def with_item(numbers: tuple[int, ...], position: int, number: int) -> tuple[int, ...]:
    return (*numbers[:position], number % WORD_LIMIT, *numbers[position + 1 :])


def plausible_reply(request: Request, largest_result: int) -> Reply:
    """One that an honest Linux might give, and that fills every output."""
    result, body, lengths = largest_result, b"", [0] * ARGUMENT_COUNT
    for position, argument in enumerate(request.form.arguments):
        size = request.values[position]
        if argument.kind == "InOutLength":
            lengths[position] = size
        elif argument.content == "Structure" and argument.is_output:
            body += b"".join(little_endian(most // 2, width) for width, most in argument.fields)
        elif argument.content == "Polled":
            asked = POLL_RECORD.iter_unpack(request.input(position))
            body += b"".join(
                POLL_RECORD.pack(handle, events, POLLIN) for handle, events, _ in asked
            )
        elif argument.content == "DirectoryRecords":
            record = DIRECTORY_RECORD.pack(1, 2, DIRECTORY_RECORD.size, DT_REG, b"ab")
            result = min(2, size // len(record)) * len(record)
            body += (record * 2)[:result].ljust(size, b"\0")
        elif argument.is_output:
            body += some_bytes(size)
    return Reply(result, body, tuple(lengths))


def _field_patches(argument: Argument) -> Iterator[Patch]:
    for offset, size, most in argument.field_places():
        yield f"field at {offset} on its bound", offset, little_endian(most, size)
        if most + 1 < 256**size:
            yield f"field at {offset} past its bound", offset, little_endian(most + 1, size)


def _output_patches(argument: Argument) -> Iterator[Patch]:
    yield from _field_patches(argument)
    if argument.content == "LinkTarget":
        yield "zero in a link", 1, b"\0"
    elif argument.content == "Polled":
        yield "another handle", 0, little_endian(1, 4)
        yield "other events", 4, little_endian(POLLPRI, 2)
        yield "an event that was not asked for", 6, little_endian(POLLPRI, 2)
        yield "a hang-up", 6, little_endian(POLLHUP, 2)
        yield "fewer events than the result", 6, bytes(2)
    elif argument.content == "DirectoryRecords":
        for size in (0, 16, 25, 32, 48, 56, 0xFFF8):
            yield f"a record of {size} bytes", RECORD_SIZE, little_endian(size, 2)
        for kind in (DT_WHT, DT_WHT + 1):
            yield f"a record of type {kind}", RECORD_TYPE, bytes([kind])
        for name in (b"\0", b"a/", b"abcde", b"ab\0/"):
            yield f"the name {name!r}", DIRECTORY_RECORD.size + RECORD_NAME, name


def replies(request: Request, largest_result: int) -> Iterator[tuple[str, Reply]]:
    honest = plausible_reply(request, largest_result)
    errors = (-errno.EPERM, -LAST_ERROR, -LAST_ERROR - 1)
    results = {0, max(honest.result - 1, 0), largest_result + 1, -(2**63), *errors}
    yield "plausible", honest
    for result in sorted(results):
        yield f"result {result}", replace(honest, result=result)
    yield "a missing byte", replace(honest, body=honest.body[:-1])
    yield "the previous answer again", replace(honest, answers=0)
    for number in (signal.SIGWINCH, signal.SIGSEGV):
        yield number.name, replace(honest, signals=1 << number - 1)
    for position, argument in enumerate(request.form.arguments):
        size = request.values[position]
        for length in (0, size - 1, size + 1, 2**32 + 1) if argument.kind == "InOutLength" else ():
            lengths = with_item(honest.lengths, position, length)
            yield f"length {length} for argument {position}", replace(honest, lengths=lengths)
        for name, offset, patch in _output_patches(argument) if argument.is_output else ():
            body = patched(honest.body, request.output_place(position) + offset, patch)
            yield f"{name} in argument {position}", replace(honest, body=body)


def _input_patches(argument: Argument, size: int) -> Iterator[Patch]:
    yield from _field_patches(argument)
    if argument.kind == "Terminated":
        yield "no terminator", size - 1, b"x"
        yield "an early terminator", 1, b"\0"
    elif argument.content == "Polled":
        yield "a handle past the limit", 0, little_endian(HANDLE_LIMIT, 4)
        yield "an answer", 6, little_endian(POLLIN, 2)


def _values_to_try(argument: Argument, value: int) -> tuple[int, ...]:
    match argument.kind:
        case "Descriptor":
            return HANDLE_LIMIT, -1
        case "Flags" | "Masked":
            return (value | (~argument.operand & (argument.operand + 1)),)
        case "Length" | "InOutLength":
            return argument.operand + 1, value + 2**61
        case "Base" | "Constant" | "Command":
            return (value + 3,)
    return value + 1, -8


def requests(honest: Request) -> Iterator[tuple[str, Request]]:
    yield "an extra byte", replace(honest, payload=honest.payload + b"\0")
    yield "a missing byte", replace(honest, payload=honest.payload[:-1])
    yield "more room for the reply", replace(honest, capacity=honest.capacity + 1)
    yield "less room for the reply", replace(honest, capacity=max(honest.capacity - 1, 0))
    yield "a last word", replace(honest, values=with_item(honest.values, ARGUMENT_COUNT - 1, 1))
    for position, argument in enumerate(honest.form.arguments):
        for value in _values_to_try(argument, honest.values[position]):
            values = with_item(honest.values, position, value)
            yield f"{value} for argument {position}", replace(honest, values=values)
        patches = _input_patches(argument, honest.values[position]) if argument.is_input else ()
        for name, offset, patch in patches:
            payload = patched(honest.payload, honest.input_place(position) + offset, patch)
            yield f"{name} in argument {position}", replace(honest, payload=payload)
