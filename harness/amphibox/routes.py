"""Routing rules, and the launcher's flags for those that no option of `run` spells."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from amphibox import endpoints
from amphibox.endpoints import Request

ROUTE_LIMIT = 256  # as in the launcher

KINDS = ("path", "unix", "tcp", "stream")
STREAMS = ("stdin", "stdout", "stderr")
TARGETS = ("linux", "private", "secure", "console", "handler", "deny")


class Route(NamedTuple):
    """Its paths are absolute."""

    kind: str
    resource: str
    target: str  # one of TARGETS, or "trusted" for --trust
    writes: bool = False
    listens: bool = False
    is_file: bool = False  # of a private path
    folder: str | None = None  # a secure one
    file: str | None = None  # in that folder
    library: str | None = None  # a handler's

    @property
    def launcher_target(self) -> str:
        if self.is_file:
            return "private-file"
        return ":".join(filter(None, (self.target, self.folder, self.library)))


def launcher_names(kind: str, resource: str) -> Iterator[tuple[str, list[str]]]:
    """KIND:NAME for each address of a resource, with the flags that give that address its name."""
    if kind != "tcp" or resource.isdigit():
        yield f"{kind}:{resource}", []
        return
    for endpoint in endpoints.resolve([Request(listens=False, text=resource, option="tcp")]):
        _, address, *naming = endpoint.launcher_arguments()
        yield f"tcp:{address}", naming


def launcher_arguments(routes: Iterable[Route]) -> list[str]:
    arguments = []
    for route in routes:
        for name, naming in launcher_names(route.kind, route.resource):
            arguments += [*naming, "--route", name, "--to", route.launcher_target]
            arguments += [] if route.file is None else ["--to-file", route.file]
    return arguments
