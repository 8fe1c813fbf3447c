"""A 9P2000.L server for shares that are single files.

QEMU exports only whole folders, which would show a granted file's neighbours too. This server has
one flat folder that holds each shared file under its share's number. It can create, remove, rename
and list nothing, and refuses every change to a read-only file, whatever the guest's kernel asks.
"""

import errno
import os
import socket
import stat
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum, IntFlag
from typing import NamedTuple

from amphibox.protocol import receive_exactly
from amphibox.shares import Share

MESSAGE_LIMIT = 131072
VERSION = b"9P2000.L"

# Layouts and numbers are those of Linux's include/net/9p/9p.h and net/9p/client.c.
HEADER = struct.Struct("<IBH")
QID = struct.Struct("<BIQ")
TRANSFER = struct.Struct("<IQI")
SET_ATTRIBUTES = struct.Struct("<5I5Q")
QID_FOLDER = 0x80
BASIC_ATTRIBUTES = 0x7FF
FILE_SYSTEM_TYPE = 0x01021997
LOCK_SUCCESS = 0
LOCK_TYPE_UNLOCKED = 2
NANOSECONDS = 10**9
WORD_MASK = 2**64 - 1


class Request(IntEnum):
    """Each reply has its request's number plus one."""

    ERROR = 6
    STATFS = 8
    OPEN = 12
    GET_ATTRIBUTES = 24
    SET_ATTRIBUTES = 26
    SYNC = 50
    LOCK = 52
    GET_LOCK = 54
    VERSION = 100
    ATTACH = 104
    FLUSH = 108
    WALK = 110
    READ = 116
    WRITE = 118
    CLUNK = 120


class Change(IntFlag):
    MODE = 0x1
    USER = 0x2
    GROUP = 0x4
    SIZE = 0x8
    ACCESS_TIME = 0x10
    MODIFY_TIME = 0x20
    ACCESS_TIME_GIVEN = 0x80
    MODIFY_TIME_GIVEN = 0x100


class SharedFile(NamedTuple):
    """Found by name each time, to follow an editor that replaces it, but in a fixed folder."""

    number: int
    folder: int
    name: str
    writable: bool

    @contextmanager
    def located(self) -> Iterator[str]:
        """A path to the file that no symbolic link can redirect."""
        handle = os.open(self.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=self.folder)
        try:
            if not stat.S_ISREG(os.fstat(handle).st_mode):
                raise refusal(errno.ESTALE)
            yield f"/proc/self/fd/{handle}"
        finally:
            os.close(handle)


def refusal(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def qid(file: SharedFile | None) -> bytes:
    return QID.pack(QID_FOLDER, 0, 0) if file is None else QID.pack(0, 0, file.number + 1)


class FileServer:
    def __init__(self, shares: Sequence[Share]) -> None:
        self._files: dict[bytes, SharedFile] = {}
        for number, share in enumerate(shares):
            if not share.is_folder:
                folder, name = os.path.split(share.path)
                handle = os.open(folder, os.O_PATH | os.O_DIRECTORY)
                self._files[b"%d" % number] = SharedFile(number, handle, name, share.writable)
        # By the client's number for them ("fid"). None is the folder.
        self._walked: dict[int, SharedFile | None] = {}
        self._opened: dict[int, int] = {}
        self._handlers: dict[int, Callable[[int, bytes], bytes]] = {
            Request.STATFS: self._statfs,
            Request.OPEN: self._open,
            Request.GET_ATTRIBUTES: self._get_attributes,
            Request.SET_ATTRIBUTES: self._set_attributes,
            Request.SYNC: self._sync,
            # As with QEMU's folders, locks hold among the guest's processes only.
            Request.LOCK: lambda _fid, _body: bytes([LOCK_SUCCESS]),
            Request.GET_LOCK: lambda _fid, body: bytes([LOCK_TYPE_UNLOCKED]) + body[5:],
            Request.VERSION: self._version,
            Request.ATTACH: self._attach,
            Request.FLUSH: lambda _fid, _body: b"",
            Request.WALK: self._walk,
            Request.READ: self._read,
            Request.WRITE: self._write,
            Request.CLUNK: self._clunk,
        }

    def serve(self, connection: socket.socket) -> None:
        """Answers requests in order until the peer goes or breaks the framing."""
        with connection, suppress(EOFError, ConnectionError):
            while True:
                size, kind, tag = HEADER.unpack(receive_exactly(connection, HEADER.size))
                if not HEADER.size <= size <= MESSAGE_LIMIT:
                    return
                kind, reply = self.answer(kind, receive_exactly(connection, size - HEADER.size))
                connection.sendall(HEADER.pack(HEADER.size + len(reply), kind, tag) + reply)

    def answer(self, kind: int, body: bytes) -> tuple[int, bytes]:
        try:
            if kind not in self._handlers:
                raise refusal(errno.EOPNOTSUPP)
            return kind + 1, self._handlers[kind](int.from_bytes(body[:4], "little"), body)
        except OSError as error:
            number = error.errno or errno.EIO
        except KeyError:
            number = errno.EBADF
        except (struct.error, OverflowError, ValueError):
            number = errno.EINVAL
        return Request.ERROR + 1, struct.pack("<I", number)

    def _file(self, fid: int, *, to_change: bool = False) -> SharedFile:
        file = self._walked[fid]
        if file is None:
            raise refusal(errno.EACCES)
        if to_change and not file.writable:
            raise refusal(errno.EROFS)
        return file

    @contextmanager
    def _located(self, fid: int) -> Iterator[str]:
        if fid in self._opened:
            yield f"/proc/self/fd/{self._opened[fid]}"
        else:
            with self._file(fid).located() as path:
                yield path

    def _bind(self, fid: int, file: SharedFile | None) -> None:
        if fid in self._walked:
            raise refusal(errno.EBADF)
        self._walked[fid] = file

    def _version(self, size: int, _body: bytes) -> bytes:
        return struct.pack("<IH", min(size, MESSAGE_LIMIT), len(VERSION)) + VERSION

    def _attach(self, fid: int, _body: bytes) -> bytes:
        self._bind(fid, None)
        return qid(None)

    def _walk(self, fid: int, body: bytes) -> bytes:
        _, new_fid, steps = struct.unpack_from("<IIH", body)
        file = self._walked[fid]
        if steps > 0:
            name = body[struct.calcsize("<IIHH") :]
            if steps > 1 or file is not None or name not in self._files:
                raise refusal(errno.ENOENT)
            file = self._files[name]
        if new_fid == fid:
            self._clunk(fid, b"")
        self._bind(new_fid, file)
        return struct.pack("<H", steps) + (qid(file) if steps else b"")

    def _clunk(self, fid: int, _body: bytes) -> bytes:
        del self._walked[fid]
        if fid in self._opened:
            os.close(self._opened.pop(fid))
        return b""

    def _open(self, fid: int, body: bytes) -> bytes:
        # On x86-64 the protocol's flags have Linux's values.
        flags = struct.unpack_from("<II", body)[1] & (os.O_ACCMODE | os.O_TRUNC | os.O_APPEND)
        file = self._file(fid, to_change=flags & ~os.O_APPEND != os.O_RDONLY)
        if fid in self._opened:
            raise refusal(errno.EBADF)
        with file.located() as path:
            self._opened[fid] = os.open(path, flags)
        return qid(file) + struct.pack("<I", 0)

    def _read(self, fid: int, body: bytes) -> bytes:
        _, offset, count = TRANSFER.unpack_from(body)
        data = os.pread(self._opened[fid], min(count, MESSAGE_LIMIT), offset)
        return struct.pack("<I", len(data)) + data

    def _write(self, fid: int, body: bytes) -> bytes:
        _, offset, count = TRANSFER.unpack_from(body)
        return struct.pack(
            "<I", os.pwrite(self._opened[fid], body[TRANSFER.size :][:count], offset)
        )

    def _sync(self, fid: int, _body: bytes) -> bytes:
        os.fsync(self._opened[fid])
        return b""

    def _statfs(self, fid: int, _body: bytes) -> bytes:
        with self._located(fid) as path:
            status = os.statvfs(path)
        counts = (status.f_blocks, status.f_bfree, status.f_bavail, status.f_files, status.f_ffree)
        return struct.pack("<II6QI", FILE_SYSTEM_TYPE, status.f_bsize, *counts, 0, status.f_namemax)

    def _get_attributes(self, fid: int, _body: bytes) -> bytes:
        file = self._walked[fid]
        fields = [stat.S_IFDIR | stat.S_IRWXU, 0, 0, 2] + [0] * 10
        if file is not None:
            with self._located(fid) as path:
                status = os.stat(path)
            fields = [status.st_mode, status.st_uid, status.st_gid, status.st_nlink, 0]
            fields += [status.st_size, status.st_blksize, status.st_blocks]
            for time in (status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns):
                fields += [time // NANOSECONDS & WORD_MASK, time % NANOSECONDS]
        return struct.pack("<Q", BASIC_ATTRIBUTES) + qid(file) + struct.pack("<3I11Q32x", *fields)

    def _set_attributes(self, fid: int, body: bytes) -> bytes:
        _, changes, mode, user, group, size, *times = SET_ATTRIBUTES.unpack_from(body)
        self._file(fid, to_change=True)
        with self._located(fid) as path:
            if changes & (Change.USER | Change.GROUP):
                user = user if changes & Change.USER else -1
                os.chown(path, user, group if changes & Change.GROUP else -1)
            if changes & Change.MODE:
                os.chmod(path, stat.S_IMODE(mode))
            if changes & Change.SIZE:
                os.truncate(path, size)
            if changes & (Change.ACCESS_TIME_GIVEN | Change.MODIFY_TIME_GIVEN):
                status = os.stat(path)
                accessed, modified = status.st_atime_ns, status.st_mtime_ns
                if changes & Change.ACCESS_TIME:
                    accessed = times[0] * NANOSECONDS + times[1]
                if changes & Change.MODIFY_TIME:
                    modified = times[2] * NANOSECONDS + times[3]
                os.utime(path, ns=(accessed, modified))
            elif changes & (Change.ACCESS_TIME | Change.MODIFY_TIME):
                os.utime(path)
        return b""
