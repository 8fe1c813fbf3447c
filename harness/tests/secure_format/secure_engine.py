"""The engine of secure folders as a sandbox uses it, on a disk and a TPM that are simulated."""

import ctypes
import errno
import hashlib
import os
import random
import stat
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from ctypes import c_int64 as i64
from ctypes import c_uint64 as u64
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from amphibox.owner import Attested
from support import BUILD

BLOCK = 4096
ZEROS = bytes(BLOCK)
ROOT = 1
LEAST_MEMORY = 768 << 10
NO_TAG = bytes(16)
READ, CLAIM, ADVANCE, FORGET = range(4)
REPLACE, NO_REPLACE, EXCHANGE = range(3)


def structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


Bytes = ctypes.c_ubyte
Counter = structure(value=u64, tag=Bytes * 16)
Name = structure(parent=u64, text=c_char_p, length=c_size_t)
Credentials = structure(identity=Bytes * 32, seed=Bytes * 32, release=c_char_p, size=c_size_t)
Entry = structure(inode=u64, type=c_uint32, length=c_uint32, name=ctypes.c_char * 256)
Attributes = structure(
    **dict.fromkeys(("mode", "links", "user", "group"), c_uint32),
    **dict.fromkeys(("size", "blocks", "parent"), u64),
    times=i64 * 6,
)
Transfer = CFUNCTYPE(c_int, c_void_p, u64, c_size_t, c_void_p)
Host = structure(
    context=c_void_p,
    read=Transfer,
    write=Transfer,
    sync=CFUNCTYPE(c_int, c_void_p),
    grow=CFUNCTYPE(c_int, c_void_p, u64, c_size_t),
    random=CFUNCTYPE(None, c_void_p, c_void_p, c_size_t),
    now=CFUNCTYPE(i64, c_void_p),  # the nanoseconds are whatever their register holds
    counter=CFUNCTYPE(c_int, c_void_p, c_int, c_void_p, POINTER(Counter)),
)


@cache
def library():
    engine = ctypes.CDLL(str(BUILD / "tests/secure-engine.so"))
    engine.secure_refusal_text.restype = engine.owner_check.restype = c_char_p
    for name in ("lookup", "create", "unlink", "rename", "read", "write", "seek"):
        getattr(engine, f"secure_{name}").restype = i64
    return engine


class RefusalError(Exception):
    pass


@dataclass
class Tpm:
    """The counters of one machine, as spec/MicroTpm/Commands.v has them."""

    name: bytes = b"machine"
    floor: int = 0
    counters: dict = field(default_factory=dict)
    holders: dict = field(default_factory=dict)
    capacity: int = 48

    def read(self, label):
        return self.counters.get(label, (self.floor, NO_TAG))

    def perform(self, caller, command, label, tag):
        if command == CLAIM:
            if self.holders.get(label, caller) is not caller:
                return -errno.EBUSY
            if label not in self.counters and len(self.counters) == self.capacity:
                return -errno.ENOSPC
            self.counters[label] = self.read(label)
            self.holders[label] = caller
        elif command != READ:
            assert self.holders[label] is caller
            value = self.counters.pop(label)[0] + 1
            if command == ADVANCE:
                self.counters[label] = (value, tag)
            else:
                self.floor = max(self.floor, value)
        return 0

    def rebooted(self):
        return Tpm(self.name, self.floor, dict(self.counters))


@dataclass
class Disk:
    """`events` has ("read" | "write", first, blocks), ("sync",) and ("advance", the TPM after)."""

    blocks: list
    limit: int = 1 << 40
    events: list = field(default_factory=list)
    errors: dict = field(default_factory=dict)

    @classmethod
    def load(cls, folder):
        content = (folder / "blocks").read_bytes()
        return cls([content[at : at + BLOCK] for at in range(0, len(content) - BLOCK + 1, BLOCK)])

    def store(self, folder):
        (folder / "blocks").write_bytes(b"".join(self.blocks))

    def copy(self):
        return Disk(list(self.blocks), self.limit)

    def read(self, _context, first, count, buffer):
        if first + count > len(self.blocks):
            return -errno.EIO
        blocks = self.blocks[first : first + count]
        self.events.append(("read", first, blocks))
        ctypes.memmove(buffer, b"".join(blocks), count * BLOCK)
        return 0

    def put(self, first, blocks):
        if first + len(blocks) > self.limit:
            return -errno.ENOSPC
        self.blocks += [ZEROS] * (first - len(self.blocks))
        self.blocks[first : first + len(blocks)] = blocks
        self.events.append(("write", first, blocks))
        return 0

    def write(self, _context, first, count, buffer):
        blocks = [ctypes.string_at(buffer + index * BLOCK, BLOCK) for index in range(count)]
        return -self.errors.get("write", 0) or self.put(first, blocks)

    def grow(self, _context, first, count):
        return self.put(first, [ZEROS] * count)

    def sync(self, _context):
        self.events.append(("sync",))
        return -self.errors.get("sync", 0)


@dataclass
class Sandbox:
    """One measurement on one machine."""

    tpm: Tpm
    measurement: bytes = b"program"

    def credentials(self, folder):
        identity = hashlib.sha256((folder / "identity").read_bytes()).digest()
        seed = hashlib.sha256(self.tpm.name + self.measurement).digest()
        release = (folder / "release").read_bytes() if (folder / "release").exists() else b""
        return Credentials(tuple(identity), tuple(seed), release, len(release))

    def attest(self, folder):
        credentials = self.credentials(folder)
        key, label = ctypes.create_string_buffer(65), ctypes.create_string_buffer(32)
        library().secure_public_key(credentials.seed, key)
        library().secure_counter_label(byref(credentials), label)
        return Attested(key.raw, *self.tpm.read(label.raw), self.measurement, self.tpm.name)

    def open(self, folder, disk=None, seed=None):
        return Folder(self, folder, disk, seed)


class Folder:
    """An open folder. Unless it was given a disk, its end writes the blocks back to their file."""

    def __init__(self, sandbox: Sandbox, path: Path, disk: Disk | None, seed: int | None):
        self.path = None if disk else path
        self.disk = disk or Disk.load(path)
        self.tpm = sandbox.tpm
        draws = random.Random(seed)
        functions = (
            self.disk.read,
            self.disk.write,
            self.disk.sync,
            self.disk.grow,
            lambda _, buffer, size: ctypes.memmove(buffer, draws.randbytes(size), size),
            lambda _: 1_800_000_000,
            self._counter,
        )
        kinds = [kind for _, kind in Host._fields_[1:]]
        self._host = Host(None, *(kind(call) for kind, call in zip(kinds, functions, strict=True)))
        self.memory = ctypes.create_string_buffer(b"\xa5" * LEAST_MEMORY)
        refusal = library().secure_open(
            self.memory, u64(LEAST_MEMORY), byref(self._host), byref(sandbox.credentials(path))
        )
        if refusal != 0:
            self.end()
            raise RefusalError(library().secure_refusal_text(u64(refusal)).decode())

    def _counter(self, _context, command, label, counter):
        label = ctypes.string_at(label, 32)
        result = self.tpm.perform(self, command, label, bytes(counter[0].tag))
        value, tag = self.tpm.read(label)
        counter[0] = Counter(value, tuple(tag))
        if command == ADVANCE:
            self.disk.events.append(("advance", self.tpm.rebooted()))
        return result

    def end(self):
        """As when the sandbox is killed: nothing more is committed."""
        self.tpm.holders = {label: one for label, one in self.tpm.holders.items() if one != self}

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind is None:
            self.commit()
        if self.path:
            self.disk.store(self.path)
        self.end()

    def call(self, name, *arguments):
        """A pair of a folder's inode and a name stands for a struct secure_name."""

        def convert(value):
            if isinstance(value, tuple):
                return Name(*value, len(value[1] or b""))
            return u64(value) if isinstance(value, int) else value

        result = getattr(library(), f"secure_{name}")(self.memory, *map(convert, arguments))
        if result < 0:
            raise OSError(-result, os.strerror(-result))
        return result

    def commit(self):
        self.call("commit")

    def check(self):
        """The owner's check, which also fails on a block that is leaked."""
        self.commit()
        assert library().owner_check(self.memory, (u64 * 3)()) is None

    def create(self, name, mode=stat.S_IFREG | 0o644, target=b""):
        return self.call("create", name, byref(Attributes(mode)), target, len(target))

    def write(self, inode, content, offset=0):
        return self.call("write", inode, content, len(content), offset)

    def put(self, name, content):
        inode = self.create((ROOT, name))
        assert self.write(inode, content) == len(content)
        return inode

    def remove(self, name, *, is_folder=False):
        self.call("collect", self.call("unlink", name, is_folder))

    def attributes(self, inode):
        attributes = Attributes()
        self.call("get_attributes", inode, byref(attributes))
        return attributes

    def read(self, inode, size=None, offset=0):
        buffer = ctypes.create_string_buffer(size or self.attributes(inode).size)
        count = self.call("read", inode, buffer, len(buffer), offset)
        return buffer.raw[:count]

    def entries(self, inode):
        position, entry = u64(), Entry()
        while self.call("list", inode, byref(position), byref(entry)):
            yield entry.name, entry.inode

    def tree(self, inode=ROOT):
        """As `plain_tree` gives it."""
        found = self.attributes(inode)
        if stat.S_ISDIR(found.mode):
            return {name: self.tree(child) for name, child in self.entries(inode)}
        return found.mode, found.links, self.read(inode)


def plain_tree(path):
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        return {os.fsencode(child.name): plain_tree(child) for child in path.iterdir()}
    content = b""
    if stat.S_ISLNK(status.st_mode):
        content = os.fsencode(os.readlink(path))
    elif stat.S_ISREG(status.st_mode):
        content = path.read_bytes()
    return status.st_mode, status.st_nlink, content
