"""The engine as a file system: against Linux's, on a full disk, and what its work grows with."""

import ctypes
import errno
import os
import random
import stat

import pytest
from secure_engine import (
    BLOCK,
    EXCHANGE,
    NO_REPLACE,
    REPLACE,
    ROOT,
    Disk,
    Host,
    library,
    plain_tree,
)

LIBC = ctypes.CDLL(None, use_errno=True)
AT_FDCWD = -100
NAMES = (b"a", b"b", b"c", b"d", b"...", b"\xff\n", b"n" * 255, b"n" * 256)
MEGABYTE = 1 << 20


def error_of(action):
    try:
        action()
    except OSError as error:
        return error.errno
    return 0


def rename_with(source, target, how):
    if LIBC.renameat2(AT_FDCWD, source, AT_FDCWD, target, how) != 0:
        raise OSError(ctypes.get_errno(), "renameat2")


class Twins:
    """Does each thing to a secure folder and to a plain one, and expects the same of both."""

    def __init__(self, folder, plain, draws):
        self.folder, self.plain, self.draws = folder, os.fsencode(plain), draws
        self.held = []

    def same(self, secure, plain):
        expected = error_of(plain)
        assert error_of(secure) == expected
        return expected == 0

    def pick(self):
        parent, path = ROOT, self.plain
        while True:
            name = self.draws.choice(NAMES)
            path = os.path.join(path, name)
            if not os.path.isdir(path) or self.draws.random() < 0.4:
                return (parent, name), path
            parent = self.folder.call("lookup", (parent, name))

    def collect(self, inode):
        if inode and all(inode != held for held, _ in self.held):
            self.folder.call("collect", inode)

    def create(self):
        name, path = self.pick()
        kind = self.draws.choice([stat.S_IFREG] * 3 + [stat.S_IFIFO, stat.S_IFSOCK]) | 0o600
        self.same(lambda: self.folder.create(name, kind), lambda: os.mknod(path, kind))

    def make_folder(self):
        name, path = self.pick()
        self.same(lambda: self.folder.create(name, stat.S_IFDIR), lambda: os.mkdir(path))

    def make_symbolic_link(self):
        name, path = self.pick()
        target = b"t" * self.draws.choice([1, 300, 1000])
        self.same(
            lambda: self.folder.create(name, stat.S_IFLNK | 0o777, target),
            lambda: os.symlink(target, path),
        )

    def link(self):
        (source, source_path), (name, path) = self.pick(), self.pick()
        self.same(
            lambda: self.folder.call("link", name, self.folder.call("lookup", source)),
            lambda: os.link(source_path, path, follow_symlinks=False),
        )

    def remove(self):
        name, path = self.pick()
        is_folder = self.draws.random() < 0.3
        self.same(
            lambda: self.collect(self.folder.call("unlink", name, is_folder)),
            lambda: (os.rmdir if is_folder else os.unlink)(path),
        )

    def rename(self):
        (source, source_path), (name, path) = self.pick(), self.pick()
        how = self.draws.choice([REPLACE, REPLACE, NO_REPLACE, EXCHANGE])
        if max(len(source[1]), len(name[1])) <= 255:
            self.same(
                lambda: self.collect(self.folder.call("rename", source, name, how)),
                lambda: rename_with(source_path, path, how),
            )

    def hold(self):
        name, path = self.pick()
        if os.path.isfile(path):
            self.held.append((self.folder.call("lookup", name), os.open(path, os.O_RDWR)))
        if len(self.held) > 4:
            self.drop()

    def drop(self):
        inode, descriptor = self.held.pop(self.draws.randrange(len(self.held)))
        assert self.folder.read(inode) == os.pread(descriptor, 4 * MEGABYTE, 0)
        assert self.folder.attributes(inode).links == os.fstat(descriptor).st_nlink
        os.close(descriptor)
        self.collect(inode)

    def extent(self):
        blocks = self.draws.choice([0, 0, 1, 2, 63, 64, 130])
        return blocks * BLOCK + self.draws.choice([0, 1, BLOCK - 1, self.draws.randrange(BLOCK)])

    def use_content(self):
        if not self.held:
            return
        inode, descriptor = self.draws.choice(self.held)
        offset, size = self.extent(), self.extent() + 1
        action = self.draws.randrange(6)
        if action == 0:
            self.folder.call("truncate", inode, offset)
            os.ftruncate(descriptor, offset)
        elif action == 1:
            self.folder.call("punch", inode, offset, offset + size)
            os.pwrite(descriptor, bytes(len(os.pread(descriptor, size, offset))), offset)
        elif action == 2:
            self.folder.call("reserve", inode, offset, offset + size)
        else:
            content = self.draws.randbytes(size)
            assert self.folder.write(inode, content, offset) == os.pwrite(
                descriptor, content, offset
            )
        offset, size = self.extent(), self.extent() + 1
        assert self.folder.read(inode, size, offset) == os.pread(descriptor, size, offset)

    def step(self):
        making = [self.create, self.make_folder, self.make_symbolic_link, self.link]
        self.draws.choice([*making, *[self.remove, self.rename, self.hold, self.use_content] * 2])()


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 30))]
)
def test_the_engine_behaves_as_a_plain_folder(vault, sandbox, tmp_path, seed):
    plain = tmp_path / "plain"
    plain.mkdir()
    draws, disk = random.Random(seed), Disk.load(vault)
    for _ in range(4):
        with sandbox.open(vault, disk, seed) as folder:
            assert folder.tree() == plain_tree(plain)
            twins = Twins(folder, plain, draws)
            for _ in range(600):
                twins.step()
                if draws.random() < 0.02:
                    folder.commit()
            folder.check()
            for _, descriptor in twins.held:
                os.close(descriptor)
        disk.events.clear()
    assert len(plain_tree(plain)) > 2


def test_a_large_folder_lists_each_name_once_while_others_go(vault, sandbox):
    names = [b"%d" % number for number in range(3000)]
    with sandbox.open(vault) as folder:
        inodes = {name: folder.create((ROOT, name)) for name in names}
        folder.check()
        listed = {}
        for name, inode in folder.entries(ROOT):
            listed[name] = inode
            folder.remove((ROOT, name))
        assert (listed, folder.tree()) == (inodes, {})
        folder.check()


def test_a_sparse_file_reaches_four_terabytes(vault, sandbox):
    limit = 1 << 42
    with sandbox.open(vault) as folder:
        inode = folder.put(b"sparse", b"first")
        assert folder.write(inode, b"last!", limit - 4) == 4
        assert error_of(lambda: folder.write(inode, b"x", limit)) == errno.EFBIG
    with sandbox.open(vault) as folder:
        assert folder.attributes(inode).blocks == 2
        assert (folder.read(inode, 6), folder.read(inode, 9, limit - 5)) == (b"first\0", b"\0last")
        assert folder.call("seek", inode, 0, False) == BLOCK
        assert folder.call("seek", inode, BLOCK, True) == limit - BLOCK
        folder.call("truncate", inode, 3)
        folder.check()


def test_files_without_a_name_are_freed_after_a_crash(vault, sandbox):
    disk = Disk.load(vault)
    for _ in range(8):
        with sandbox.open(vault, disk) as folder:
            folder.commit()
            folder.write(folder.create((ROOT, None)), bytes(MEGABYTE))
            folder.put(b"open", bytes(MEGABYTE))
            folder.call("unlink", (ROOT, b"open"), False)
    assert len(disk.blocks) * BLOCK < 4 * MEGABYTE


def test_space_is_reused_without_any_fsync(vault, sandbox):
    with sandbox.open(vault, Disk.load(vault)) as folder:
        for _ in range(40):
            folder.put(b"scratch", bytes(MEGABYTE))
            folder.remove((ROOT, b"scratch"))
        folder.check()
    assert len(folder.disk.blocks) * BLOCK < 10 * MEGABYTE


@pytest.mark.parametrize("limit", [500, 1111, 3000])
def test_a_full_disk_loses_nothing_and_can_be_emptied(vault, sandbox, limit):
    disk = Disk.load(vault)
    disk.limit = limit
    content = random.Random(limit).randbytes(limit * BLOCK)
    with sandbox.open(vault, disk) as folder:
        folder.put(b"small", b"kept")
        inode = folder.create((ROOT, b"large"))
        accepted = 0
        with pytest.raises(OSError, match="No space"):
            while True:
                accepted += folder.write(inode, content[accepted:], accepted)
        assert accepted > (limit * 0.98 - 260) * BLOCK
        assert error_of(lambda: folder.create((ROOT, b"more"))) == errno.ENOSPC
    with sandbox.open(vault, disk) as folder:
        assert folder.read(inode) == content[:accepted]

        # A database rolls back by overwriting, and then removes its journal.
        assert folder.write(inode, content[-accepted:]) == accepted
        for number in range(300):
            folder.write(inode, content[-accepted:][:number])
            folder.commit()
        folder.call("rename", (ROOT, b"small"), (ROOT, b"renamed"), REPLACE)
        assert folder.read(inode) == content[-accepted:]
        folder.remove((ROOT, b"large"))
        folder.put(b"again", content[: accepted - 20 * BLOCK])
        folder.check()
        assert folder.tree()[b"renamed"][2] == b"kept"


def test_a_disk_that_refuses_reserved_space_can_be_tried_again(vault, sandbox):
    with sandbox.open(vault) as folder:
        folder.put(b"file", b"content")
        folder.disk.errors["write"] = errno.ENOSPC
        assert error_of(folder.commit) == errno.ENOSPC
        folder.disk.errors.clear()
        folder.check()
    with sandbox.open(vault) as folder:
        assert folder.tree()[b"file"][2] == b"content"


@pytest.mark.parametrize("call", ["write", "sync"])
def test_a_failed_disk_stops_the_folder_at_its_last_commit(vault, sandbox, call):
    folder = sandbox.open(vault, Disk.load(vault))
    inode = folder.put(b"file", b"content")
    folder.disk.errors[call] = errno.EIO
    assert error_of(folder.commit) == errno.EIO
    folder.disk.errors.clear()
    assert error_of(folder.commit) == error_of(lambda: folder.write(inode, b"x")) == errno.EIO
    folder.end()
    assert sandbox.open(vault, folder.disk).tree() == {}


def test_a_damaged_block_stops_the_folder_and_spares_other_files(vault, sandbox):
    with sandbox.open(vault) as folder:
        damaged, spared = folder.put(b"damaged", b"content"), folder.put(b"spared", b"content")
    disk = Disk.load(vault)
    folder = sandbox.open(vault, disk)
    folder.read(damaged)
    _, address, _ = disk.events[-1]
    folder.end()
    disk.blocks[address] = bytes(BLOCK)

    folder = sandbox.open(vault, disk)
    assert error_of(lambda: folder.read(damaged)) == errno.EIO
    assert error_of(lambda: folder.read(spared)) == error_of(folder.commit) == errno.EIO
    folder.end()
    with sandbox.open(vault, disk) as folder:
        folder.remove((ROOT, b"damaged"))
        assert folder.read(spared) == b"content"
    sandbox.open(vault, disk).check()


def test_a_cpu_without_aes_instructions_writes_the_same_format(vault, sandbox):
    with sandbox.open(vault) as folder:
        cipher = (ctypes.c_void_p * 2).from_buffer(folder.memory, ctypes.sizeof(Host))
        cipher[:] = [
            ctypes.addressof(ctypes.c_char.in_dll(library(), name))
            for name in ("br_aes_ct64_ctr_vtable", "br_ghash_ctmul64")
        ]
        folder.put(b"file", b"content")
    assert sandbox.open(vault).tree()[b"file"][2] == b"content"


def traffic(disk):
    """The blocks read and written since the last time, and the calls that did it."""
    moves = [event for event in disk.events if event[0] in ("read", "write")]
    disk.events.clear()
    read, written = (
        sum(len(blocks) for kind, _, blocks in moves if kind == wanted)
        for wanted in ("read", "write")
    )
    return read, written, len(moves)


def test_the_work_for_one_write_does_not_grow_with_the_file(vault, sandbox):
    """The engine has 768 KiB throughout. At 100 MB the file's tree has one more level."""
    disk, costs = Disk.load(vault), []
    with sandbox.open(vault, disk) as folder:
        inode = folder.create((ROOT, b"file"))
    for start, size in ((0, 10), (10, 100)):
        with sandbox.open(vault, disk) as folder:
            for offset in range(start, size):
                folder.write(inode, bytes(MEGABYTE), offset * MEGABYTE)
        _, written, calls = traffic(disk)
        assert calls < written / 8
        with sandbox.open(vault, disk) as folder:
            opening = traffic(disk)
            folder.write(inode, b"x", size * MEGABYTE // 2)
        read, written, _ = traffic(disk)
        costs.append((opening[0], read, written))
        print(f"{size} MB: blocks read to open, and read and written for one byte: {costs[-1]}")
    for small, large in zip(*costs, strict=True):
        assert large <= min(small + 2, 9)
    with sandbox.open(vault, disk) as folder:
        for offset in range(0, 10 * MEGABYTE, BLOCK):
            folder.read(inode, BLOCK, offset)
    read, _, calls = traffic(disk)
    assert calls < read / 8
