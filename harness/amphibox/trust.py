"""The trusted files of a sandbox in an emulated machine.

The launcher finds and hashes them on the host, and lists them among the manifest's records.
Those are brought into the machine, with a copy of each file that the machine does not see.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amphibox import shares
from amphibox.errors import AmphiboxError
from amphibox.protocol import PAYLOAD_LIMIT, Frame, Kind

COPIES_SIZE_LIMIT = 256 << 20

# As runtime/common/manifest.h has them.
MANIFEST_HEADER = struct.Struct("<6Q")
FILE_RECORD = b"F"
FACTS = struct.Struct("<32sQqQ")


class Copy(NamedTuple):
    number: int
    path: str
    size: int


class Trust(NamedTuple):
    records: bytes
    guest_folder: str
    needs_files: bool  # not so if the program will not run
    bundle: str | None = None  # a folder that has each file by its number, in place of its path
    copies: Sequence[Copy] = ()

    @property
    def copies_size(self) -> int:
        return sum(copy.size for copy in self.copies)

    def launcher_arguments(self) -> list[str]:
        return ["--load-trust", self.guest_folder, "--records", f"{self.guest_folder}/list"]

    def for_machine(self, present: Sequence[shares.Share]) -> "Trust":
        if not self.needs_files:
            return self
        if self.bundle is None:
            unseen = [file for file in self._files() if not shares.shows(present, file.path)]
        else:
            unseen = [file._replace(path=f"{self.bundle}/{file.number}") for file in self._files()]
        trust = self._replace(copies=unseen)
        if trust.copies_size > COPIES_SIZE_LIMIT:
            raise AmphiboxError(
                f"trusted files over {COPIES_SIZE_LIMIT >> 20} MiB cannot be brought into an "
                "emulated machine; show it their folder with --ro as well"
            )
        return trust

    def frames(self) -> Iterator[Frame]:
        yield self._bring("list")
        for start in range(0, len(self.records), PAYLOAD_LIMIT):
            yield Frame(Kind.CONTENT, payload=self.records[start : start + PAYLOAD_LIMIT])
        for number, path, size in self.copies:
            yield self._bring(str(number))
            with open(path, "rb") as content:
                while chunk := content.read(min(PAYLOAD_LIMIT, size - content.tell())):
                    yield Frame(Kind.CONTENT, payload=chunk)

    def _bring(self, name: str) -> Frame:
        return Frame(Kind.BRING, payload=f"{self.guest_folder}/{name}\0".encode())

    def _files(self) -> Iterator[Copy]:
        records = iter(self.records.split(b"\0"))
        paths = (record[1:] for record in records if record.startswith(FILE_RECORD))
        for number, path in enumerate(paths):
            _, size, _, _ = FACTS.unpack(bytes.fromhex(next(records)[1:].decode()))
            yield Copy(number, os.fsdecode(path), size)
