"""The rules by which a sandbox starts a program outside: docs/host-processes.md."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class HostProcess(NamedTuple):
    path: str  # what the sandbox executes
    command: tuple[str, ...]  # what the broker then starts

    def launcher_arguments(self) -> list[str]:
        words = (f"--host-argument={word}" for word in self.command)
        return [f"--host-process={self.path}", *words]


def of_manifest(lines: Iterable[Sequence[Any]]) -> list[HostProcess]:
    """Each `host-argument` belongs to the `host-process` before it."""
    found: list[HostProcess] = []
    for name, *values in lines:
        if name == "host-process":
            found.append(HostProcess(values[0], ()))
        elif name == "host-argument" and found:
            found[-1] = found[-1]._replace(command=(*found[-1].command, values[0]))
    return found
