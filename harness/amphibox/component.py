"""libamphibox for Python: runs a shared library in a domain, where it cannot harm this process.

    with Component("libz.so.1", time_limit=5) as zlib:
        checksum = zlib.call("crc32", 0, b"hello", 5)

docs/components.md is the manual. All that comes back from a component is untrusted.
"""

import ctypes
import enum
import functools
import math
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

from amphibox import settings

WORD_LIMIT = 1 << 64
CALLBACK_ARGUMENTS = 6
SHARE_STREAMS, ALLOW_JIT = 1, 2
BACKENDS = {None: 0, "hypervisor": 1, "kvm": 2}

Path = str | bytes | os.PathLike[str]


class Status(enum.IntEnum):
    """As in amphibox/component.h. From CRASHED on, the component has stopped until it is reset."""

    INVALID = 1
    NO_BACKEND = 2
    BAD_LIBRARY = 3
    NO_SYMBOL = 4
    BAD_ADDRESS = 5
    NO_MEMORY = 6
    CRASHED = 16
    EXITED = 17
    ABORTED = 18
    PRIVILEGED = 19
    TIMED_OUT = 20
    MEMORY_LIMIT = 21
    WAS_RESET = 22
    FAILED = 23


class ComponentError(Exception):
    def __init__(self, status: Status, cause: str) -> None:
        super().__init__(cause)
        self.status = status

    def __reduce__(self) -> tuple[type[Self], tuple[Status, str]]:
        return type(self), (self.status, str(self))


class Out(NamedTuple):
    """A buffer that the function gets as zeros, and that is only copied back."""

    buffer: bytearray


# An integer or an address; a null pointer; text or bytes to copy in; a buffer to copy both ways.
Argument = int | None | str | bytes | bytearray | Out

_Texts = ctypes.POINTER(ctypes.c_char_p)
_Word = ctypes.c_uint64
_Callback = ctypes.CFUNCTYPE(_Word, ctypes.c_void_p, ctypes.c_void_p, ctypes.POINTER(_Word))


class _Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("backend", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("memory_limit", _Word),
        ("time_limit", _Word),
        ("threads", ctypes.c_uint),
        *(
            (name, _Texts)
            for name in ("shims", "read_only", "read_write", "trusted", "environment")
        ),
    )


class _Argument(ctypes.Structure):
    _fields_ = (("value", _Word), ("source", ctypes.c_void_p), ("destination", ctypes.c_void_p))


def signed(value: int, bits: int = 32) -> int:
    """A result or a callback's argument, as C's signed type of that width: by default `int`."""
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(settings.product(settings.COMPONENT_LIBRARY))
    library.amphibox_error.restype = ctypes.c_char_p
    return library


def _check(status: int) -> None:
    if status != 0:
        raise ComponentError(Status(status), _library().amphibox_error().decode(errors="replace"))


def _word(value: int) -> _Word:
    if not -WORD_LIMIT // 2 <= value < WORD_LIMIT:
        raise OverflowError(f"{value} does not fit in 64 bits")
    return _Word(value)


def _text(text: Path) -> bytes:
    if b"\0" in (encoded := os.fsencode(text)):
        raise ValueError(f"{text!r} holds a zero byte")
    return encoded


def _texts(name: str, texts: Iterable[Path]) -> "ctypes.Array[ctypes.c_char_p]":
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError(f"{name} takes a list")
    encoded = [_text(text) for text in texts]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)


def _limit(name: str, value: float | None, most: int, scale: int = 1) -> int:
    if value is not None and not 0 < value <= most:
        raise ValueError(f"{name} must be above 0 and at most {most}")
    return math.ceil((value or 0) * scale)


def _convert(argument: Argument, held: list[Any]) -> _Argument:
    """`held` gets what must stay in place until the call is over."""
    if argument is None or isinstance(argument, int):
        return _Argument(_word(argument or 0))
    if isinstance(argument, str | bytes):
        content = _text(argument) + b"\0" if isinstance(argument, str) else argument
        held.append(content)
        return _Argument(len(content), ctypes.cast(ctypes.c_char_p(content), ctypes.c_void_p))
    buffer = argument.buffer if isinstance(argument, Out) else argument
    if not isinstance(buffer, bytearray):
        raise TypeError(f"a {type(buffer).__name__} is no integer, text, bytes or bytearray")
    held.append((ctypes.c_char * len(buffer)).from_buffer(buffer))
    address = ctypes.addressof(held[-1])
    return _Argument(len(buffer), None if isinstance(argument, Out) else address, address)


class Component:
    """Any thread may use it. `time_limit` is in seconds, and the rest is as in C."""

    def __init__(
        self,
        library: Path,
        *,
        shims: Iterable[Path] = (),
        memory_limit: int | None = None,
        time_limit: float | None = None,
        threads: int | None = None,
        backend: str | None = None,
        read_only: Iterable[Path] = (),
        read_write: Iterable[Path] = (),
        trusted: Iterable[Path] = (),
        environment: Mapping[str, str] | None = None,
        share_streams: bool = False,
        allow_jit: bool = False,
    ) -> None:
        if backend not in BACKENDS:
            raise ValueError(f"the backend {backend!r} is neither 'hypervisor' nor 'kvm'")
        options = _Options(
            ctypes.sizeof(_Options),
            BACKENDS[backend],
            SHARE_STREAMS * share_streams | ALLOW_JIT * allow_jit,
            _limit("memory_limit", memory_limit, 8 << 30),
            _limit("time_limit", time_limit, 10**9, scale=1000),
            _limit("threads", threads, 16),
            _texts("shims", shims),
            _texts("read_only", read_only),
            _texts("read_write", read_write),
            _texts("trusted", trusted),
            _texts("environment", map("=".join, (environment or {}).items())),
        )
        self._handle = ctypes.c_void_p()
        self._callbacks: list[Any] = []
        self._raised = threading.local()
        self._users = 0
        self._is_closed = False
        self._lock = threading.Lock()
        opened = ctypes.byref(self._handle)
        _check(_library().amphibox_open(_text(library), ctypes.byref(options), opened))
        self._finalizer = weakref.finalize(self, _library().amphibox_close, self._handle)
        # A thread that outlives the program may still be inside.
        self._finalizer.atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """If other threads are still inside, the last of them closes it."""
        with self._lock:
            self._is_closed = True
            is_unused = self._users == 0
        if is_unused:
            self._finalizer()

    @contextmanager
    def _open(self) -> Iterator[None]:
        with self._lock:
            if self._is_closed:
                raise ComponentError(Status.INVALID, "the component is closed")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
            if self._is_closed:
                self.close()

    def _use(self, function: str, *arguments: Any) -> None:
        with self._open():
            outer = self._raised.__dict__.pop("error", None)
            status = getattr(_library(), f"amphibox_{function}")(self._handle, *arguments)
            raised, self._raised.error = self._raised.__dict__.get("error"), outer
            if raised is not None:
                raise raised
            _check(status)

    def _ask(self, function: str, *arguments: Any) -> int:
        result = _Word()
        self._use(function, *arguments, ctypes.byref(result))
        return result.value

    def reset(self) -> None:
        """Starts it afresh. Every address, of a callback too, is void afterwards."""
        void = list(self._callbacks)
        self._use("reset")
        with suppress(ValueError):  # another thread has reset it too
            for pointer in void:
                self._callbacks.remove(pointer)

    def symbol(self, name: str) -> int:
        return self._ask("symbol", _text(name))

    def call(self, function: str | int, *arguments: Argument) -> int:
        """Gives the whole register, unsigned: see `signed`."""
        held: list[Any] = []
        converted = (_Argument * len(arguments))(*(_convert(one, held) for one in arguments))
        count = ctypes.c_size_t(len(arguments))
        try:
            if isinstance(function, int):
                return self._ask("call_at", _word(function), converted, count)
            return self._ask("call", _text(function), converted, count)
        finally:
            held.clear()

    def allocate(self, size: int) -> int:
        return self._ask("allocate", _word(size))

    def free(self, address: int) -> None:
        self._use("free", _word(address))

    def read(self, address: int, size: int) -> bytes:
        content = ctypes.create_string_buffer(size)
        self._use("read", _word(address), content, _word(size))
        return content.raw

    def write(self, address: int, content: bytes | bytearray) -> None:
        copy = memoryview(content).tobytes()
        self._use("write", _word(address), copy, _word(len(copy)))

    def callback(self, function: Callable[..., int | None], arguments: int) -> int:
        """A pointer by which the component calls `function` with that many unsigned integers.

        If it raises, the component gets 0, and the call that it was in raises that in the end.
        """
        if not 0 <= arguments <= CALLBACK_ARGUMENTS:
            raise ValueError(f"a callback has at most {CALLBACK_ARGUMENTS} arguments")
        raised = self._raised

        def relay(_component: int, _context: int, words: Any) -> int:
            try:
                return _word(function(*words[:arguments]) or 0).value
            except BaseException as error:
                raised.error = raised.__dict__.get("error") or error
                return 0

        self._callbacks.append(pointer := _Callback(relay))
        return self._ask("register", pointer, None)
