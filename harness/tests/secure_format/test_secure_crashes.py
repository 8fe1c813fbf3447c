"""Power cuts at every write, and a Linux that tampers with the blocks or lies about fsync."""

import errno
import os
import random
import stat

import pytest
from secure_engine import BLOCK, REPLACE, ROOT, ZEROS, Disk, RefusalError, Sandbox, plain_tree

from amphibox import owner

SECTOR = 512


def work(folder, draws):
    """Gives the tree at each commit that it asks for, by the counter's value."""
    trees = {}

    def commit():
        folder.commit()
        trees[value_of(folder.tpm)] = folder.tree()

    commit()
    inner = folder.create((ROOT, b"inner"), stat.S_IFDIR | 0o755)
    large = folder.put(b"large", draws.randbytes(90 * BLOCK))
    commit()
    for _ in range(5):
        folder.write(large, draws.randbytes(draws.randrange(70 * BLOCK)), draws.randrange(99999))
        folder.write(folder.create((inner, b"new")), draws.randbytes(5000))
        replaced = folder.call("rename", (inner, b"new"), (ROOT, b"current"), REPLACE)
        commit()
        if replaced:
            folder.call("collect", replaced)
        folder.call("truncate", large, draws.randrange(90 * BLOCK))
        commit()
    return trees


def value_of(tpm):
    return max((value for value, _ in tpm.counters.values()), default=0)


def after_cut(start, events, draws, *, honours_sync=True):
    """Of what was not synced any part may have arrived, in any order, down to a sector."""
    disk, pending = start.copy(), []
    for event in events:
        if event[0] == "write":
            pending += enumerate(event[2], event[1])
        elif event[0] == "sync" and honours_sync:
            for address, block in pending:
                disk.put(address, [block])
            pending.clear()
    draws.shuffle(pending)
    share = draws.choice([0, 0.5, 0.9, 1])
    for address, block in pending:
        if draws.random() < share:
            old = disk.blocks[address] if address < len(disk.blocks) else ZEROS
            tear = draws.choice([0, 0, 0, draws.randrange(BLOCK // SECTOR) * SECTOR])
            disk.put(address, [old[:tear] + block[tear:]])
    return disk


def cuts(tpm, events):
    """Each moment between two events, with the TPM as it then is."""
    for count, event in enumerate(events):
        if event[0] != "read":
            yield events[:count], tpm.rebooted()
        tpm = event[1] if event[0] == "advance" else tpm
    yield events, tpm.rebooted()


def record(vault, sandbox, seed):
    start, tpm = Disk.load(vault), sandbox.tpm.rebooted()
    with sandbox.open(vault, start.copy(), seed) as folder:
        trees = work(folder, random.Random(seed))
    return start, list(cuts(tpm, folder.disk.events)), {0: {}, **trees}


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))]
)
def test_a_cut_anywhere_leaves_the_state_that_the_counter_names(vault, sandbox, seed):
    start, moments, trees = record(vault, sandbox, seed)
    draws = random.Random(seed)
    assert len(moments) > 100
    for events, tpm in moments:
        expected = trees[value_of(tpm)]
        with Sandbox(tpm).open(vault, after_cut(start, events, draws)) as folder:
            assert folder.tree() == expected
            folder.put(b"after", b"the cut")
            folder.check()


def test_an_owner_reads_the_old_or_the_new_state_after_a_cut(vault, sandbox, tmp_path):
    start, moments, trees = record(vault, sandbox, 1)
    draws = random.Random(1)
    late = [
        (events, tpm)
        for events, tpm in moments
        if events and (events[-1][0] != "write" or events[-1][1] < 2) and events[-1][0] != "read"
    ]
    for number, (events, tpm) in enumerate(late[8:20]):
        after_cut(start, events, draws).store(vault)
        value = value_of(tpm)
        blind, proved = tmp_path / f"blind{number}", tmp_path / f"proved{number}"
        owner.unpack(str(vault), str(blind), None, None, is_accepted=True)
        assert plain_tree(blind) in (trees[value], trees[value + 1])
        owner.unpack(str(vault), str(proved), None, Sandbox(tpm).attest(vault), is_accepted=True)
        assert plain_tree(proved) == trees[value]


def test_a_cut_while_a_full_disk_is_emptied_leaves_the_old_or_the_new_size(vault, sandbox):
    start = Disk.load(vault)
    start.limit = 14000
    with sandbox.open(vault, start) as folder:
        inode = folder.create((ROOT, b"file"))
        for index in range(start.limit):
            try:
                folder.write(inode, b"x", index * 64 * BLOCK)
            except OSError:
                break
        size = folder.attributes(inode).size
    tpm = sandbox.tpm.rebooted()
    with sandbox.open(vault, start.copy()) as folder:
        folder.call("truncate", inode, 1)
    events = folder.disk.events
    moments = [moment for moment in cuts(tpm, events) if moment[0] and moment[0][-1][0] == "sync"]
    assert len(moments) > 3, "the truncation should have needed commits of its own"
    for number, (events, tpm) in enumerate(moments[:3]):
        with Sandbox(tpm).open(vault, after_cut(start, events, random.Random(1))) as folder:
            found = folder.attributes(inode)
            assert found.size == (size if number == 0 else 1)
            assert number == 0 or found.blocks == 1
            folder.check()


def test_a_cut_while_a_hole_is_punched_leaves_all_of_it_or_none(vault, sandbox, tmp_path):
    """With no room to grow, the blocks that it frees and moves need commits of their own."""
    stride, count = 64 * BLOCK, 300
    start = Disk.load(vault)
    with sandbox.open(vault, start) as folder:
        inode = folder.create((ROOT, b"file"))
        for index in range(count):
            folder.write(inode, b"x" * 2 * BLOCK, index * stride)
    start.limit = len(start.blocks)
    tpm = sandbox.tpm.rebooted()
    with sandbox.open(vault, start.copy()) as folder:
        folder.call("punch", inode, 1, (count - 1) * stride + 1)
    moments = [
        (events, tpm)
        for events, tpm in cuts(tpm, folder.disk.events)
        if events and events[-1][0] == "advance"
    ]
    assert len(moments) > 1, "the hole should have needed a commit of its own"
    events, tpm = moments[0]
    disk = after_cut(start, events, random.Random(1))
    disk.store(vault)
    owner.unpack(str(vault), str(tmp_path / "target"), None, None, is_accepted=True)
    expected = [b"x\0", *[b"\0\0"] * (count - 2), b"\0x"]
    with (tmp_path / "target/file").open("rb") as file:
        assert [os.pread(file.fileno(), 2, index * stride) for index in range(count)] == expected
    with Sandbox(tpm).open(vault, disk) as folder:
        assert [folder.read(inode, 2, index * stride) for index in range(count)] == expected
        folder.check()


def test_a_reservation_that_does_not_fit_changes_no_byte(vault, sandbox):
    disk = Disk.load(vault)
    disk.limit = len(disk.blocks)
    with sandbox.open(vault, disk) as folder:
        inode = folder.put(b"file", b"kept")
        with pytest.raises(OSError, match="No space"):
            folder.call("reserve", inode, 0, disk.limit * BLOCK)
        assert folder.read(inode) == b"kept"
        folder.call("truncate", inode, len(b"kept"))
        assert folder.attributes(inode).blocks == 1
        folder.check()


def outcome(sandbox, vault, disk):
    """The folder's tree, or None if it is refused or gives EIO."""
    try:
        return Sandbox(sandbox.tpm.rebooted()).open(vault, disk).tree()
    except RefusalError:
        return None
    except OSError as error:
        assert error.errno == errno.EIO
        return None


def test_a_linux_that_lies_about_fsync_cannot_roll_back(vault, sandbox):
    start, moments, trees = record(vault, sandbox, 1)
    draws = random.Random(1)
    destroyed = 0
    for events, tpm in moments[::4]:
        found = outcome(Sandbox(tpm), vault, after_cut(start, events, draws, honours_sync=False))
        assert found in (None, trees[value_of(tpm)])
        destroyed += found is None
    assert destroyed > 0


@pytest.fixture
def versions(vault, sandbox):
    """Two disks, of which the second is the latest, and its tree."""
    disk = Disk.load(vault)
    with sandbox.open(vault, disk) as folder:
        inner = folder.create((ROOT, b"inner"), stat.S_IFDIR | 0o755)
        inodes = [folder.put(b"one", b"1" * 3 * BLOCK), folder.create((inner, b"two"))]
        folder.write(inodes[1], b"2" * 2 * BLOCK)
        folder.commit()
        old = disk.copy()
        for _ in range(3):
            for inode in inodes:
                folder.write(inode, b"later", BLOCK)
            folder.commit()
        return old, disk.copy(), folder.tree()


def flipped(block, place):
    return block[:place] + bytes([block[place] ^ 1]) + block[place + 1 :]


def test_no_change_to_a_block_gives_wrong_data(vault, sandbox, versions):
    old, latest, tree = versions
    untouched = latest.copy()
    assert outcome(sandbox, vault, untouched) == tree
    needed = {
        address
        for kind, first, blocks in untouched.events
        for address in range(first, first + len(blocks))
        if kind == "read" and blocks[address - first] != ZEROS
    }
    assert len(needed) >= 11
    draws = random.Random(1)
    for address, block in enumerate(latest.blocks[: max(needed) + 3]):
        other = latest.blocks[draws.choice(sorted(needed - {address}))]
        for forgery in (flipped(block, draws.randrange(BLOCK)), ZEROS, other, old.blocks[address]):
            if forgery != block:
                disk = latest.copy()
                disk.blocks[address] = forgery
                assert outcome(sandbox, vault, disk) == (None if address in needed else tree)


def test_an_older_copy_or_a_shorter_one_is_refused(vault, sandbox, versions):
    old, latest, _ = versions
    with pytest.raises(RefusalError, match="older copy"):
        sandbox.open(vault, old)
    with pytest.raises(RefusalError, match="older copy"):
        sandbox.open(vault, Disk.load(vault))
    for length in (0, 1, 2, len(latest.blocks) - 1):
        with pytest.raises(RefusalError, match="cut short"):
            sandbox.open(vault, Disk(latest.blocks[:length]))


def test_blocks_swapped_under_an_open_folder_give_eio(vault, sandbox, versions):
    old, latest, _ = versions
    folder = sandbox.open(vault, latest)
    latest.blocks[:] = old.blocks
    with pytest.raises(OSError, match="Input/output"):
        folder.tree()


def test_nothing_is_stored_plainly_or_twice_alike_even_after_a_crash(vault, sandbox):
    start, written = Disk.load(vault), []
    for _ in range(2):
        with Sandbox(sandbox.tpm.rebooted()).open(vault, start.copy()) as folder:
            inode = folder.put(b"secret name", b"secret content!!" * 4096)
            folder.commit()
            folder.write(inode, b"secret content!!" * 4096)
        for event in folder.disk.events:
            written += (
                [block for block in event[2] if block != ZEROS] if event[0] == "write" else []
            )
    assert b"secret" not in b"".join(written)

    # One key and nonce would give these equal plain blocks equal ciphertexts.
    assert len({block[BLOCK // 2 :][:16] for block in written}) == len(written) > 64
