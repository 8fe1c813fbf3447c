"""The format of an image's certificate, for its writer and its reader. See docs/certified.md."""

import hashlib
import json
import os
import stat
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from amphibox import settings
from amphibox.errors import AmphiboxError, quoted

FORMAT = "amphibox-certificate"
VERSION = 1
SUFFIX = ".cert.json"
DISC = "amphibox.iso"
CERTIFICATE_LIMIT = 1 << 24
FILE_LIMIT = 1 << 30

PRODUCTS = {
    "hypervisor": settings.IMAGE,
    "runtime": settings.RUNTIME,
    "launcher": settings.LAUNCHER,
    "owner_tool": "amphibox-owner",
    "driver": "amphibox.ko",
    "initramfs": settings.INITRAMFS,
    "kernel": "kernel/vmlinuz",
}

# A file belongs to the first part that holds it.
SOURCE_PARTS = {
    "specification": ("spec",),
    "generated_c": ("extracted/c",),
    "programs": ("extracted",),
    "proofs": ("proofs", "_CoqProject"),
    "glue": ("hypervisor-glue",),
    "runtime": ("runtime", "include"),
    "build": ("Makefile", "make", "scripts", "harness/certify", "harness/frama_c", "LICENSE"),
    "harness": ("harness", "pyproject.toml"),
}
NOT_SOURCES = (".vo", ".vok", ".vos", ".glob", ".egg-info", "__pycache__", "~")
# Of the tests, only their programs go into an image: the disc's hardware kit.
TESTS = "harness/tests/"
TEST_PROGRAMS = "harness/tests/programs/"

ELF_MAGIC = b"\x7fELF"
# e_shoff, e_shnum and e_shstrndx; sh_name, sh_type, sh_offset and sh_size.
ELF_HEADER = struct.Struct("<40xQ12xHH")
SECTION_HEADER = struct.Struct("<II16xQQ24x")
SECTION_WITHOUT_BYTES = 8

Certificate = dict[str, Any]


class Section(NamedTuple):
    name: str
    offset: int
    size: int

    def of(self, content: bytes) -> bytes:
        return content[self.offset : self.offset + self.size]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_file(path: Path, limit: int = FILE_LIMIT) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise AmphiboxError(f"{quoted(str(path))} is not a regular file")
    if status.st_size > limit:
        raise AmphiboxError(f"{quoted(str(path))} is larger than {limit >> 20} MiB")
    return path.read_bytes()


def path_beside(image: Path) -> Path:
    return image.parent / (image.name.removesuffix(".elf") + SUFFIX)


def sections(elf: bytes) -> list[Section]:
    """Those that have bytes in the file."""
    table, count, names_index = ELF_HEADER.unpack_from(elf)
    headers = list(SECTION_HEADER.iter_unpack(elf[table : table + count * SECTION_HEADER.size]))
    names = Section("", *headers[names_index][2:]).of(elf)
    return [
        Section(names[name:].partition(b"\0")[0].decode(), offset, size)
        for name, kind, offset, size in headers
        if size and kind != SECTION_WITHOUT_BYTES
    ]


def compilers_named_in(elf: bytes) -> list[str]:
    comments = b"".join(section.of(elf) for section in sections(elf) if section.name == ".comment")
    return sorted({name.decode() for name in comments.split(b"\0") if name})


def describe_image(path: Path) -> dict[str, Any]:
    content = read_file(path)
    return {
        "file": path.name,
        "size": len(content),
        "sha256": digest(content),
        "sections": [
            section._asdict() | {"sha256": digest(section.of(content))}
            for section in (sections(content) if content.startswith(ELF_MAGIC) else [])
        ],
    }


def _files_under(root: Path, name: str) -> Iterator[str]:
    path = root / name
    if path.name.startswith(".") or name.endswith(NOT_SOURCES):
        return
    if path.is_dir():
        for member in os.listdir(path):
            yield from _files_under(root, f"{name}/{member}")
    elif path.exists() and (name.startswith(TEST_PROGRAMS) or not name.startswith(TESTS)):
        yield name


def describe_sources(root: Path) -> dict[str, Any]:
    """A part's digest is that of what sha256sum prints for its files."""
    parts = {}
    taken: set[str] = set()
    for part, places in SOURCE_PARTS.items():
        names = {name for place in places for name in _files_under(root, place)} - taken
        taken |= names
        files = {name: digest(read_file(root / name)) for name in sorted(names)}
        listing = "".join(f"{value}  {name}\n" for name, value in files.items())
        parts[part] = {"sha256": digest(os.fsencode(listing)), "files": files}
    return parts


def encode(value: object) -> bytes:
    return f"{json.dumps(value, indent=1)}\n".encode()


def checksums(certificate: Mapping[str, Any]) -> dict[str, str]:
    """One for each entry, so that damage can be named. Anyone can compute them anew."""
    entries: dict[str, Any] = {}
    for name, value in certificate.items():
        if name in ("sources", "products"):
            entries |= {f"{name}.{part}": entry for part, entry in value.items()}
        elif name != "checksums":
            entries[name] = value
    return {name: digest(encode(value)) for name, value in entries.items()}


def with_checksums(certificate: Certificate) -> Certificate:
    return certificate | {"checksums": checksums(certificate)}
