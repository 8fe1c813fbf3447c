"""The marshaler's C, as gcc compiles it, called on the host."""

import ctypes
from functools import cache

from messages import ARGUMENT_COUNT, PROGRAMS, Reply, Request

from samples import Call

MARSHAL_OK = 0
MARSHAL_INVALID = 2


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(PROGRAMS / "host_marshaler.so"))


def _address(array: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(_library(), array))


def _store(array: str, data: bytes) -> None:
    ctypes.memmove(_address(array), data, len(data))


def try_marshal(call: Call) -> Request | None:
    header = (ctypes.c_uint64 * (ARGUMENT_COUNT + 2))()
    words = (ctypes.c_uint64 * ARGUMENT_COUNT)(*call.words)
    _store("arena", call.memory)
    if _library().host_marshal(call.form.number, words, header) != MARSHAL_OK:
        return None
    *values, size, capacity = header
    payload = ctypes.string_at(_address("request"), size)
    return Request(call.form, tuple(values), payload, capacity, call.new_handle * call.form.creates)


def marshal(call: Call) -> Request:
    request = try_marshal(call)
    assert request is not None, f"the marshaler refuses a call of {call.form.label}"
    return request


def accept(call: Call, reply: Reply) -> tuple[int, bytes]:
    """The status, and the caller's memory afterwards."""
    marshal(call)
    _store("reply", reply.body)
    status = _library().host_accept(bytes(reply))
    return status, ctypes.string_at(_address("arena"), len(call.memory))


def unmarshal(request: Request) -> int:
    _store("request", request.payload)
    sizes = map(ctypes.c_uint64, (len(request.payload), request.capacity))
    return int(_library().host_unmarshal(bytes(request), *sizes))
