"""A command for the guest's agent, and the frames that start it."""

import os
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

from amphibox.errors import AmphiboxError, quoted
from amphibox.network import Network
from amphibox.protocol import PAYLOAD_LIMIT, START, Frame, Kind, texts
from amphibox.shares import Waypoint
from amphibox.trust import Trust

GUEST_FOLDER = "/amphibox"
GUEST_ENVIRONMENT = (f"PATH={GUEST_FOLDER}/bin:/usr/bin:/bin", "HOME=/tmp", "LANG=C.UTF-8")
PROGRAM_SIZE_LIMIT = 256 << 20
DEFAULT_UMASK = 0o022


class Identity(NamedTuple):
    user: int
    group: int
    groups: Sequence[int] = ()


ROOT = Identity(0, 0)
NOBODY = Identity(65534, 65534)


def caller() -> Identity:
    return Identity(os.geteuid(), os.getegid(), os.getgroups())


def new_guest_folder() -> str:
    return f"{GUEST_FOLDER}/brought/{os.urandom(8).hex()}"


class BroughtFile(NamedTuple):
    """A program that is copied into the machine for as long as its command lasts."""

    content: BinaryIO
    guest_path: str
    stands_in: bool  # for a command that the machine lacks; never so for a sandbox's program

    @classmethod
    def open(cls, path: str, *, stands_in: bool) -> "BroughtFile":
        if os.stat(path).st_size > PROGRAM_SIZE_LIMIT:
            raise AmphiboxError(
                f"{quoted(path)}: a file over {PROGRAM_SIZE_LIMIT >> 20} MiB cannot be brought "
                "into an emulated machine"
            )
        return cls(open(path, "rb"), f"{new_guest_folder()}/{os.path.basename(path)}", stands_in)


class Command(NamedTuple):
    arguments: Sequence[str]
    variables: Sequence[str] = GUEST_ENVIRONMENT
    folder: str = "/"
    identity: Identity = ROOT
    umask: int = DEFAULT_UMASK
    waypoints: Sequence[Waypoint] = ()
    brought: BroughtFile | None = None
    files: Sequence[BroughtFile] = ()  # that it reads
    trust: Trust | None = None
    network: Network | None = None
    report: bytearray | None = None  # gets what the command writes to REPORT_STREAM
    has_input: bool = True  # if not, the caller's is left unread

    def frames(self, *, merge_outputs: bool) -> Iterator[Frame]:
        """Everything from OPEN to START."""
        yield Frame(Kind.OPEN)
        for argument in self.arguments:
            yield Frame(Kind.ARGUMENT, payload=texts(argument))
        for variable in self.variables:
            yield Frame(Kind.VARIABLE, payload=texts(variable))
        for path, target in self.waypoints:
            if target is None:
                yield Frame(Kind.FOLDER, payload=texts(path))
            else:
                yield Frame(Kind.LINK, payload=texts(path, target))
        if self.trust is not None:
            yield from self.trust.frames()
        if self.network is not None:
            yield from self.network.frames()
        for file in filter(None, [*self.files, self.brought]):
            yield Frame(Kind.BRING, file.stands_in, texts(file.guest_path))
            with file.content as content:
                while chunk := content.read(PAYLOAD_LIMIT):
                    yield Frame(Kind.CONTENT, payload=chunk)
        for group in self.identity.groups:
            yield Frame(Kind.GROUP, group)
        user, group, _ = self.identity
        start = START.pack(user, group, self.umask, merge_outputs, self.report is not None)
        yield Frame(Kind.START, payload=start + texts(self.folder))
