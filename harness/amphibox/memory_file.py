"""A file with no name, which a child process can open by a path."""

import os


class MemoryFile:
    def __init__(self, content: bytes = b"") -> None:
        self._file = open(os.memfd_create("amphibox", 0), "w+b")  # noqa: SIM115
        self._file.write(content)
        self._file.flush()
        self.descriptor = self._file.fileno()
        self.path = f"/proc/self/fd/{self.descriptor}"

    def content(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def __enter__(self) -> "MemoryFile":
        return self

    def __exit__(self, *_exception: object) -> None:
        self._file.close()
