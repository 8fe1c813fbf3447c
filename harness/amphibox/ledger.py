"""What an owner keeps under $AMPHIBOX_HOME: the key, and a ledger of each secure folder."""

import fcntl
import json
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from amphibox import settings
from amphibox.errors import AmphiboxError, quoted, tell
from amphibox.state import PRIVATE_FILE, PRIVATE_FOLDER

VERSION = 1
SECRET_SIZE = 32
KEY_HEADING = f"amphibox owner key {VERSION}\n"
KEY_PATTERN = re.compile(rb"amphibox owner key ([0-9]{1,9})\n([0-9a-f]{64})\n")
KEY_FILE_LIMIT = 256


@dataclass(frozen=True)
class State:
    """A committed state: under which release, its number, and what the counter then held."""

    serial: int
    sequence: int
    value: int
    tag: str


@dataclass(frozen=True)
class Release:
    """`base` is the tag of the state to start from, or None for a release that frees the counter.

    `floor` is what an absent counter must read as, or None if the release continues one.
    `seen` is the tag of the latest state that the owner had seen when the release was made.
    """

    serial: int
    machine: str
    measurement: str
    base: str | None
    floor: int | None
    seen: str | None = None


@dataclass
class Page:
    """All that is known of one folder. `identity` is the content of the file of that name."""

    identity: str
    place: str | None = None
    is_automatic: bool = False
    seen: State | None = None
    is_proved: bool = False
    releases: list[Release] = field(default_factory=list)


def sync_folder(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def staged(path: str, content: bytes, mode: int, *, replaces: bool = True) -> Iterator[None]:
    """The file appears whole once the block has ended well, or not at all."""
    folder = os.path.dirname(os.path.abspath(path))
    try:
        descriptor, temporary = tempfile.mkstemp(prefix=".partial-", dir=folder)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        yield
        (os.replace if replaces else os.link)(temporary, path)
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)
    sync_folder(folder)


def _check_private(path: str, status: os.stat_result) -> None:
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise AmphiboxError(
            f"{quoted(path)} must belong to you and be closed to others (`chmod go=` closes it)"
        )


def _decode(text: bytes) -> Page:
    fields = json.loads(text)
    if fields.pop("version") != VERSION:
        raise ValueError
    page = Page(**fields)
    page.seen = State(**fields["seen"]) if fields["seen"] else None
    page.releases = [Release(**release) for release in fields["releases"]]
    return page


def new_key() -> bytes:
    """The content of an owner's key file."""
    return f"{KEY_HEADING}{os.urandom(SECRET_SIZE).hex()}\n".encode()


class Ledger:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def key_path(self, chosen: str | None) -> str:
        return chosen or os.path.join(self._folder, "key")

    def secret(self, chosen: str | None, *, may_create: bool = False) -> bytes:
        path = self.key_path(chosen)
        if not os.path.lexists(path):
            if not may_create:
                raise AmphiboxError(
                    f"there is no owner's key at {quoted(path)}; name the one that packed the "
                    "folder with --key"
                )
            with staged(path, new_key(), PRIVATE_FILE, replaces=False):
                tell(f"making the owner's key {quoted(path)}; keep a copy, as nothing replaces it")
        status = os.stat(path)
        match = None
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                match = KEY_PATTERN.fullmatch(file.read(KEY_FILE_LIMIT))
        if match is None or int(match[1]) != VERSION:
            raise AmphiboxError(f"{quoted(path)} is not an owner's key of version {VERSION}")
        _check_private(path, status)
        return bytes.fromhex(match[2].decode())

    def _path(self, identity: bytes) -> str:
        return os.path.join(self._folder, f"{identity.hex()}.json")

    def _load(self, path: str) -> Page:
        with open(path, "rb") as file:
            try:
                return _decode(file.read())
            except (ValueError, TypeError, KeyError, AttributeError):
                raise AmphiboxError(
                    f"{quoted(path)} is not a page of a ledger of version {VERSION}"
                ) from None

    def read(self, identity: bytes) -> Page | None:
        path = self._path(identity)
        return self._load(path) if os.path.lexists(path) else None

    def write(self, identity: bytes, page: Page) -> None:
        text = json.dumps({"version": VERSION, **asdict(page)}, indent=2) + "\n"
        with staged(self._path(identity), text.encode(), PRIVATE_FILE):
            pass

    def packed_at(self, folder: str) -> list[Page]:
        names = sorted(name for name in os.listdir(self._folder) if name.endswith(".json"))
        pages = (self._load(os.path.join(self._folder, name)) for name in names)
        return [page for page in pages if page.place == os.path.realpath(folder)]


@contextmanager
def opened() -> Iterator[Ledger]:
    """One command at a time has the ledger."""
    folder = os.path.join(settings.home_folder(), "owner")
    os.makedirs(folder, PRIVATE_FOLDER, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _check_private(folder, os.fstat(descriptor))
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield Ledger(folder)
    finally:
        os.close(descriptor)
