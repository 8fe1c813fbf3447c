"""Which of the host's files an emulated machine sees.

A grant is a path as the user typed it. A share is the file or folder that it leads to, which the
machine mounts at the same path. Waypoints are the folders and links on the way there, which the
machine recreates, empty, so that the grant means the same on both sides.
"""

import errno
import itertools
import os
import stat
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from amphibox.errors import AmphiboxError, quoted

SHARE_LIMIT = 64  # a folder takes two of the 200 or so interrupt vectors that one CPU has
LINK_LIMIT = 40  # as in Linux

# Where the emulated machine has its own files. Below /dev, only ordinary ones can be shared.
OWN_TREES = ("/amphibox", "/proc", "/sys")
OWN_PATHS = (*OWN_TREES, "/dev")


class Grant(NamedTuple):
    path: str
    writable: bool

    @property
    def option(self) -> str:
        return "--rw" if self.writable else "--ro"


class Share(NamedTuple):
    path: str
    writable: bool
    is_folder: bool
    device: int
    inode: int


class Waypoint(NamedTuple):
    path: str
    link_target: str | None = None


class View(NamedTuple):
    """What a command needs of a machine. Outer paths come before inner ones."""

    shares: list[Share]
    waypoints: list[Waypoint]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def is_machines_own(path: str) -> bool:
    return path in OWN_PATHS or any(is_within(path, tree) for tree in OWN_TREES)


def innermost(shares: Iterable[Share], path: str) -> Share | None:
    """The share through which a machine sees `path`."""
    around = (share for share in shares if is_within(path, share.path))
    return max(around, key=lambda share: len(share.path), default=None)


def working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise AmphiboxError("the current folder has been removed") from None


def folders_down_to(folder: str) -> list[Waypoint]:
    """For a path that holds no link."""
    steps = (f"/{name}" for name in folder.split("/") if name)
    return [Waypoint(path) for path in itertools.accumulate(steps)]


def resolve(path: str) -> tuple[str, list[Waypoint]]:
    """Follows `path` as the kernel would, and returns its end and all that it passed."""
    os.stat(path)
    pending = (path if os.path.isabs(path) else os.path.join(working_folder(), path)).split("/")
    position = "/"
    waypoints: list[Waypoint] = []
    links = 0
    while pending:
        step = os.path.normpath(os.path.join(position, pending.pop(0)))
        if os.path.islink(step):
            links += 1
            if links > LINK_LIMIT:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            target = os.readlink(step)
            waypoints.append(Waypoint(step, target))
            pending[:0] = target.split("/")
            position = "/" if os.path.isabs(target) else position
        else:
            position = step
            if step != "/" and os.path.isdir(step):
                waypoints.append(Waypoint(step))
    return position, waypoints


def _view_of_grant(grant: Grant) -> View:
    path, waypoints = resolve(grant.path)
    if path == "/":
        return _view_of_root(grant.writable)
    status = os.stat(grant.path)
    is_folder = stat.S_ISDIR(status.st_mode)
    if not is_folder and not stat.S_ISREG(status.st_mode):
        raise OSError(0, "an emulated machine can be given only files and folders")
    if is_machines_own(path) or any(is_within(passed, "/proc") for passed, _ in waypoints):
        raise OSError(0, f"an emulated machine has its own {', '.join(OWN_PATHS)}")
    if not os.access(path, os.R_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return View([Share(path, grant.writable, is_folder, status.st_dev, status.st_ino)], waypoints)


def _view_of_root(writable: bool) -> View:
    """A mount over / would go unseen, so its entries are shared one by one."""
    view = View([], [])
    for entry in os.scandir("/"):
        if is_machines_own(entry.path):
            continue
        if entry.is_symlink():
            view.waypoints.append(Waypoint(entry.path, os.readlink(entry.path)))
        elif (entry.is_dir() or entry.is_file()) and os.access(entry.path, os.R_OK):
            part = _view_of_grant(Grant(entry.path, writable))
            view.shares.extend(part.shares)
            view.waypoints.extend(part.waypoints)
    return view


def view_of(grants: Iterable[Grant]) -> View:
    wanted: dict[str, Share] = {}
    waypoints: list[Waypoint] = []
    for grant in grants:
        try:
            part = _view_of_grant(grant)
        except OSError as error:
            raise AmphiboxError(f"{grant.option} {quoted(grant.path)}: {error.strerror}") from None
        waypoints += part.waypoints
        for share in part.shares:
            # As in the launcher, a path that is given with both options is writable.
            if share.writable or share.path not in wanted:
                wanted[share.path] = share

    shares: list[Share] = []
    for share in sorted(wanted.values()):
        outer = innermost(shares, share.path)
        if outer is None or outer.writable != share.writable:
            shares.append(share)
    return View(shares, waypoints)


def waypoints_to_create(waypoints: Iterable[Waypoint], shares: Sequence[Share]) -> list[Waypoint]:
    """Those inside a share are there already, and are the host's to change."""
    return [
        waypoint
        for waypoint in dict.fromkeys(waypoints)
        if innermost(shares, waypoint.path) is None and not is_machines_own(waypoint.path)
    ]


def shows(present: Sequence[Share], path: str) -> bool:
    """Whether a machine with the shares `present` can read a file, through a shared folder."""
    outer = innermost(present, path)
    return outer is not None and outer.is_folder and explain_lack(present, outer) is None


def explain_lack(present: Sequence[Share], wanted: Share) -> str | None:
    """Why a machine with the shares `present` cannot provide `wanted`, if it cannot."""
    outer = innermost(present, wanted.path)
    if outer is None:
        return f"does not see {quoted(wanted.path)}"
    if wanted.writable and not outer.writable:
        return f"sees {quoted(wanted.path)} read-only"
    status = os.stat(outer.path)
    if outer.is_folder and (status.st_dev, status.st_ino) != (outer.device, outer.inode):
        return f"sees a folder {quoted(outer.path)} that has since been replaced"
    return None
