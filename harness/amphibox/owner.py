"""What the owner of a secure folder does with it. docs/secure-format.md has the rules."""

import hashlib
import os
import stat
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from amphibox import freshness, ledger, owner_tool
from amphibox.errors import AmphiboxError, quoted, tell
from amphibox.evidence import RejectedError, Verified
from amphibox.freshness import NO_TAG, Copy
from amphibox.freshness import Attested as Attested
from amphibox.ledger import Ledger, Page, Release, State
from amphibox.owner_tool import RefusedError

IDENTITY = "identity"
RELEASE = "release"
BLOCKS = "blocks"

IDENTITY_MAGIC = b"amphibox folder\0"
IDENTITY_STAMP = IDENTITY_MAGIC + (1).to_bytes(8, "little")
IDENTITY_SIZE = 120
PUBLIC_FILE = 0o644

Place = str | os.PathLike[str]


class ElsewhereError(RefusedError):
    """The folder was never released to this machine."""


class Contents(NamedTuple):
    state: State
    is_proved: bool
    files: int
    folders: int
    size: int


def _identity_file(folder: str) -> bytes:
    path = os.path.join(folder, IDENTITY)
    if IDENTITY not in os.listdir(folder) or not stat.S_ISREG(os.lstat(path).st_mode):
        raise RefusedError(folder, f"it is not a secure folder, or its file `{IDENTITY}` is gone")
    with open(path, "rb") as file:
        content = file.read(IDENTITY_SIZE + 1)
    if content.startswith(IDENTITY_MAGIC) and not content.startswith(IDENTITY_STAMP):
        raise RefusedError(folder, "the folder has a version of the format that is not known here")
    if not content.startswith(IDENTITY_STAMP) or len(content) != IDENTITY_SIZE:
        raise RefusedError(folder, f"the folder's file `{IDENTITY}` is damaged")
    return content


def _identity_of(page: Page) -> bytes:
    return hashlib.sha256(bytes.fromhex(page.identity)).digest()


def identity(folder: Place) -> bytes:
    return hashlib.sha256(_identity_file(os.fspath(folder))).digest()


def attested(folder: Place, verified: Verified) -> Attested:
    shown = verified.evidence
    counter = shown.folders.get(identity(folder))
    if counter is None:
        raise RejectedError(f"its sandbox does not have the folder {quoted(os.fspath(folder))}")
    return Attested(shown.public_key, *counter, shown.measurement, verified.machine)


def is_unused(folder: Place) -> bool:
    return not os.path.lexists(folder) or (os.path.isdir(folder) and not os.listdir(folder))


def _require_unused(folder: str) -> None:
    if not is_unused(folder):
        raise AmphiboxError(f"{quoted(folder)} exists and is not an empty folder")


def _page_of(book: Ledger, folder: str) -> Page:
    blank = Page(_identity_file(folder).hex())
    return book.read(_identity_of(blank)) or blank


@contextmanager
def _scratch(parent: str) -> Iterator[str]:
    """What was unpacked may be too deep for shutil.rmtree, and closed to its own user."""
    try:
        folder = os.path.abspath(tempfile.mkdtemp(prefix=".partial-", dir=parent))
    except OSError as error:
        raise OSError(error.errno, error.strerror, parent) from None
    try:
        yield folder
    finally:
        # After a success the files here are links to the target's, whose modes must stay.
        if subprocess.run(["rm", "-rf", folder], check=False, capture_output=True).returncode:
            subprocess.run(["chmod", "-R", "u+rwX", folder], check=False)
            subprocess.run(["rm", "-rf", folder], check=False)


def _pack(book: Ledger, source: str, folder: str, key: str | None) -> Page:
    """The identity comes last, so that half a folder is none."""
    _require_unused(folder)
    secret = book.secret(key, may_create=True)
    is_new = not os.path.lexists(folder)
    if is_new:
        os.mkdir(folder)
    try:
        with _scratch(folder) as scratch:
            owner_tool.call(["pack", scratch, source], secret, folder)
            page = Page(_identity_file(scratch).hex(), os.path.realpath(folder), not source)
            for name in (BLOCKS, IDENTITY):
                os.rename(os.path.join(scratch, name), os.path.join(folder, name))
    except BaseException:
        if is_new:
            with suppress(OSError):
                os.rmdir(folder)
        raise
    ledger.sync_folder(folder)
    book.write(_identity_of(page), page)
    return page


def pack(source: str, folder: str, key: str | None = None) -> bytes:
    """Gives the new folder's identity."""
    os.listdir(source)
    outer = os.path.realpath(source)
    if os.path.commonpath([outer, os.path.realpath(folder)]) == outer:
        raise AmphiboxError(f"{quoted(folder)} lies within {quoted(source)}")
    with ledger.opened() as book:
        if os.path.commonpath([outer, os.path.realpath(book.key_path(key))]) == outer:
            raise AmphiboxError(f"{quoted(source)} holds the owner's key, which no sandbox may get")
        return _identity_of(_pack(book, source, folder, key))


def pack_first_use(folder: Place) -> None:
    path = os.fspath(folder)
    with ledger.opened() as book:
        if book.packed_at(path):
            raise AmphiboxError(
                f"{quoted(path)} held a secure folder, which is gone: it was deleted or tampered "
                "with. If you removed it, `amphibox secure forget` with this path clears the place"
            )
        _pack(book, "", path, None)


def awaits_first_release(folder: Place) -> bool:
    with ledger.opened() as book:
        page = _page_of(book, os.fspath(folder))
    return page.is_automatic and not page.releases


def _read(
    copy: Copy,
    page: Page,
    secret: bytes,
    sandbox: Attested | None,
    *,
    is_accepted: bool,
    targets: tuple[str, ...] = (),
) -> Contents:
    """Checks every block, unpacks if there are targets, and notes the state on the page."""
    state = freshness.choose(copy, secret, sandbox)
    stale = freshness.staleness(state, page, sandbox)
    if stale and not is_accepted:
        raise RefusedError(
            copy.folder, f"the copy is stale: {stale}. --accept-state takes it as it is"
        )
    if stale:
        tell(f"taking a stale copy: {stale}")
    words = ["unpack" if targets else "check", copy.folder, state.tag, *targets]
    files, folders, size = map(int, owner_tool.call(words, secret, copy.folder).split())
    is_proved = sandbox is not None and sandbox.proves(state) and not stale
    if not stale:
        page.is_proved = is_proved or (page.is_proved and page.seen == state)
        page.seen = state
    return Contents(state, is_proved, files, folders, size)


def _examine(
    folder: str,
    key: str | None,
    sandbox: Attested | None,
    *,
    is_accepted: bool,
    targets: tuple[str, ...] = (),
) -> Contents:
    if sandbox and not sandbox.shows_counter and not is_accepted:
        raise RefusedError(
            folder,
            "the evidence shows no counter for the folder, so it cannot tell whether this copy is "
            "the latest: that sandbox has no release, or never started, or the counter is gone",
        )
    with ledger.opened() as book:
        page = _page_of(book, folder)
        secret = book.secret(key)
        copy = freshness.inspect(folder, secret)
        if copy.release_problem and not targets:
            raise RefusedError(folder, copy.release_problem)
        contents = _read(copy, page, secret, sandbox, is_accepted=is_accepted, targets=targets)
        book.write(_identity_of(page), page)
    last = page.releases[-1] if page.releases else None
    if last and last.base and last.serial > contents.state.serial:
        tell(f"this copy holds no work of your latest release, number {last.serial}")
    return contents


def check(
    folder: str, key: str | None, sandbox: Attested | None, *, is_accepted: bool = False
) -> Contents:
    return _examine(folder, key, sandbox, is_accepted=is_accepted)


def unpack(
    folder: str, target: str, key: str | None, sandbox: Attested | None, *, is_accepted: bool
) -> Contents:
    """The target appears whole, or not at all."""
    _require_unused(target)
    place = os.path.realpath(target)
    if place == os.getcwd() or os.path.ismount(place):
        raise AmphiboxError(f"{quoted(target)} cannot be replaced; name a new folder within it")
    with _scratch(os.path.dirname(place)) as scratch:
        targets = (os.path.join(scratch, "tree"), os.path.join(scratch, "links"))
        for path in targets:
            os.mkdir(path, stat.S_IRWXU)
        contents = _examine(folder, key, sandbox, is_accepted=is_accepted, targets=targets)
        os.rename(targets[0], place)
    ledger.sync_folder(os.path.dirname(place))
    return contents


def _issue(book: Ledger, folder: str, page: Page, entry: Release, content: bytes) -> None:
    """The ledger knows of a release before anyone can use it."""
    with ledger.staged(os.path.join(folder, RELEASE), content, PUBLIC_FILE):
        page.releases.append(replace(entry, seen=page.seen.tag if page.seen else None))
        book.write(_identity_of(page), page)


def _next_serial(page: Page, *others: int) -> int:
    seen = page.seen.serial if page.seen else 0
    return 1 + max([seen, *others, *(made.serial for made in page.releases)])


def release(
    folder: Place, sandbox: Attested, key: str | None = None, *, is_accepted: bool = False
) -> State:
    """Gives the state that the sandbox will start from."""
    path = os.fspath(folder)
    with ledger.opened() as book:
        page = _page_of(book, path)
        secret = book.secret(key)
        copy = freshness.inspect(path, secret)
        state = _read(copy, page, secret, sandbox, is_accepted=is_accepted).state
        value, tag = freshness.first_counter(copy, state, page, sandbox, is_accepted=is_accepted)
        serial = _next_serial(page, copy.release_serial, *(head.serial for head in copy.heads))
        words = ["release", path, str(serial), sandbox.public_key.hex(), str(value), tag.hex()]
        content = owner_tool.call([*words, state.tag], secret, path)
        floor = value if tag == NO_TAG else None
        entry = Release(serial, sandbox.machine.hex(), sandbox.measurement.hex(), state.tag, floor)
        _issue(book, path, page, entry, content)
    return state


def forget(folder: str, sandbox: Attested, key: str | None = None) -> None:
    """Writes a release that gives no data, and has that sandbox free the counter when it starts.

    The counter must then read as it does in the evidence.
    """
    with ledger.opened() as book:
        page = _page_of(book, folder)
        if page.releases and all(made.machine != sandbox.machine.hex() for made in page.releases):
            raise ElsewhereError(
                folder,
                "its counter is not on that machine, as it is now booted; boot it with the "
                "console and the CPUs that the folder was used with",
            )
        serial = _next_serial(page)
        words = ["forget", folder, str(serial), sandbox.public_key.hex()]
        reading = [str(sandbox.counter_value), sandbox.counter_tag.hex()]
        content = owner_tool.call([*words, *reading], book.secret(key), folder)
        entry = Release(serial, sandbox.machine.hex(), sandbox.measurement.hex(), None, None)
        _issue(book, folder, page, entry, content)


def check_key(folder: str, key: str | None) -> None:
    """Fails if that key did not pack the folder."""
    _identity_file(folder)
    with ledger.opened() as book:
        owner_tool.call(["owns", folder], book.secret(key), folder)


@contextmanager
def _stand_in(folder: str, page: Page) -> Iterator[None]:
    """A folder with the identity of one that is gone, and no data."""
    with ExitStack() as undo:
        if not os.path.lexists(folder):
            os.mkdir(folder)
            undo.callback(os.rmdir, folder)
        for name in (IDENTITY, RELEASE, BLOCKS):
            path = Path(folder, name)
            undo.callback(path.unlink, missing_ok=True)
            path.write_bytes(bytes.fromhex(page.identity) if name == IDENTITY else b"")
        yield


def clear_place(folder: str, free_counter: Callable[[], None]) -> None:
    """Lets a new folder be made where deleted ones were, and has their counters freed."""
    with ledger.opened() as book:
        pages = book.packed_at(folder)
    if not pages:
        raise AmphiboxError(f"the ledger has no secure folder at {quoted(folder)}")
    for page in pages:
        if page.releases:
            with _stand_in(folder, page), suppress(ElsewhereError):
                free_counter()
        with ledger.opened() as book:
            latest = book.read(_identity_of(page)) or page
            book.write(_identity_of(page), replace(latest, place=None))
