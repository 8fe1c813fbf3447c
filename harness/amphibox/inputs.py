"""A sandbox's measured inputs, and the manifest file that spells them out.

Each line stands for one or two of the records of runtime/common/manifest.h, in their order. The
launcher alone lays them out in an image and measures that.
"""

import hashlib
import ipaddress
import itertools
import json
import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from amphibox.errors import AmphiboxError, quoted
from amphibox.trust import FACTS, MANIFEST_HEADER

FIRST_LINE = "amphibox-manifest 1"
SIZE_LIMIT = 16 << 20
FRAME_SIZE = 2 << 20
ENDPOINT = struct.Struct("<16sI")

# A name, and then JSON's strings and numbers.
Line = tuple[Any, ...]

# For each name, the kinds of its records. A flag's records have no text.
FLAGS = {
    "free-argument": "va",
    "allow-jit": "j",
    "count-calls": "K",
    "gdb": "G",
    "trace": "T",
    "open-streams": "O",
    "component": "C",
}
TEXTS = {
    "argument": "a",
    "environment": "e",
    "folder": "f",
    "program-path": "p",
    "read-only": "r",
    "read-write": "w",
    "secure": "sI",
    "route": "Ro",
    "link": "lt",
    "interpreter": "i",
    "trusted-folder": "D",
    "trusted-link": "Lt",
    "trusted-file": "FH",
    "host-process": "x",
    "host-argument": "y",
    "absent": "A",
    "listen": "n",
    "connect": "c",
    "host": "h",
}
KINDS = FLAGS | TEXTS
NAMES = {kinds[0]: name for name, kinds in KINDS.items()}

ENDPOINT_ROUTES = ("port:", "server:")

FAULTS = (ValueError, TypeError, LookupError, RecursionError, struct.error)


class Inputs(NamedTuple):
    runtime: str  # the SHA-256 of its file
    program: str  # likewise
    debug: bool
    cpus: int
    memory: int
    lines: tuple[Line, ...]

    @classmethod
    def of_launcher(cls, manifest: bytes, runtime: str, program: str) -> "Inputs":
        """From the file of the launcher's --save-manifest, and the paths of the other two."""
        _, frames, cpus, *_ = MANIFEST_HEADER.unpack_from(manifest)
        lines = tuple(_lines_of(manifest[MANIFEST_HEADER.size :]))
        debug = ("trace",) in lines or ("gdb",) in lines
        digests = file_digest(runtime), file_digest(program)
        return cls(*digests, debug, cpus, frames * FRAME_SIZE, lines)

    @property
    def records(self) -> bytes:
        return b"".join(map(_records_of, self.lines))

    @property
    def arguments(self) -> list[str | None]:
        """None for one that is free."""
        chosen = (line for line in self.lines if line[0] in ("argument", "free-argument"))
        return [line[1] if line[0] == "argument" else None for line in chosen]

    def texts(self, *names: str) -> list[str]:
        return [line[1] for line in self.lines if line[0] in names]

    def has(self, flag: str) -> bool:
        return (flag,) in self.lines

    def encode(self) -> bytes:
        head = zip(self._fields[:-1], self, strict=False)
        spelled = map(spell, [*head, *self.lines])
        return "".join(f"{text}\n" for text in (FIRST_LINE, *spelled)).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Inputs":
        """Takes only the one spelling that `encode` gives, so a reader sees all that is there."""
        first, *rest = content.removesuffix(b"\n").split(b"\n")
        if first != FIRST_LINE.encode():
            raise ValueError(f"it does not begin with `{FIRST_LINE}`")
        head = []
        lines = []
        fields = zip(cls._fields, (str, str, bool, int, int), strict=False)
        for number, (text, field) in enumerate(itertools.zip_longest(rest, fields), 2):
            try:
                line = _parse(text or b"")
                if field is None:
                    lines.append(_checked(line))
                elif (line[0], *map(type, line[1:])) == field:
                    head.append(line[1])
                else:
                    raise ValueError
            except FAULTS:
                raise ValueError(f"line {number} is malformed") from None
        return cls._make([*head, tuple(lines)])


def read(path: str) -> Inputs:
    with open(path, "rb") as file:
        content = file.read(SIZE_LIMIT + 1)
    try:
        if len(content) > SIZE_LIMIT:
            raise ValueError(f"it has more than {SIZE_LIMIT >> 20} MiB")
        return Inputs.decode(content)
    except ValueError as error:
        raise AmphiboxError(f"{quoted(path)} is not a manifest: {error}") from None


def file_digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def spell(line: Line) -> str:
    """In printable ASCII, whatever the line holds."""
    return f"{line[0]} {json.dumps(line[1:])[1:-1]}".rstrip()


def _parse(text: bytes) -> Line:
    name, _, values = text.decode("ascii").partition(" ")
    line = (name, *json.loads(f"[{values}]"))
    if spell(line).encode() != text:
        raise ValueError
    return line


def _checked(line: Line) -> Line:
    """A zero byte in a text would otherwise bring in a record that no line shows."""
    if [spell(found) for found in _lines_of(_records_of(line))] != [spell(line)]:
        raise ValueError
    return line


def _records_of(line: Line) -> bytes:
    name, *values = line
    if name in FLAGS:
        values = [""] * len(FLAGS[name])
    elif name == "trusted-file":
        path, digest, size, modified, mode = values
        values = [path, FACTS.pack(bytes.fromhex(digest), size, modified, int(mode, 8)).hex()]
    elif name in ("listen", "connect") and "/" not in values[0]:
        values = [_pack_endpoint(values[0]).hex()]
    elif name == "route" and str(values[0]).startswith(ENDPOINT_ROUTES):
        kind, _, endpoint = values[0].partition(":")
        values = [f"{kind}:{_pack_endpoint(endpoint).hex()}", *values[1:]]
    pairs = zip(KINDS[name], values, strict=True)
    return b"".join((kind + text + "\0").encode(errors="surrogateescape") for kind, text in pairs)


def _lines_of(records: bytes) -> Iterator[Line]:
    rest = iter(records.decode(errors="surrogateescape").split("\0")[:-1])
    for record in rest:
        name = NAMES[record[0]]
        whole = [record, *itertools.islice(rest, len(KINDS[name]) - 1)]
        yield (name, *_values_of(name, [part[1:] for part in whole]))


def _values_of(name: str, texts: list[str]) -> Iterable[str | int]:
    if name in FLAGS:
        return ()
    if name == "trusted-file":
        digest, size, modified, mode = FACTS.unpack(bytes.fromhex(texts[1]))
        return texts[0], digest.hex(), size, modified, f"{mode:o}"
    if name in ("listen", "connect") and "/" not in texts[0]:
        return [_spell_endpoint(bytes.fromhex(texts[0]))]
    if name == "route" and texts[0].startswith(ENDPOINT_ROUTES):
        kind, _, endpoint = texts[0].partition(":")
        return f"{kind}:{_spell_endpoint(bytes.fromhex(endpoint))}", *texts[1:]
    return texts


def _spell_endpoint(endpoint: bytes) -> str:
    """A struct endpoint, as --listen or --connect takes it."""
    packed, port = ENDPOINT.unpack(endpoint)
    host = ipaddress.IPv6Address(packed)
    if host.ipv4_mapped is not None:
        return f"{host.ipv4_mapped}:{port}"
    return str(port) if host.is_unspecified else f"[{host}]:{port}"


def _pack_endpoint(text: str) -> bytes:
    host, _, port = str(text).rpartition(":")
    address = host[1:-1] if host.startswith("[") else f"::ffff:{host}" if host else "::"
    return ENDPOINT.pack(ipaddress.IPv6Address(address).packed, int(port))
