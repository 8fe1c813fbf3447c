"""`amphibox secure` without a machine, and the stored sample that every release must open."""

import ctypes
import json
import os
import re
import shutil
import socket
import stat
from base64 import b64decode

import pytest
from secure_engine import BLOCK, ROOT, ZEROS, Disk, Sandbox, Tpm, plain_tree

from amphibox import owner, settings
from amphibox.errors import AmphiboxError
from support import BUSYBOX, REPOSITORY, execute

SAMPLE = REPOSITORY / "harness/tests/samples/secure-folder"
REFUSED, FAILED = 1, 125


@pytest.fixture
def secure(build, home, tmp_path):
    def call(*words, status=0, says=b""):
        result = execute(build / "bin/amphibox", "secure", *words, cwd=tmp_path)
        assert (result.returncode, says in result.stderr) == (status, True), result.stderr
        return result.stdout

    return call


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    (folder / "inner").mkdir(parents=True)
    (folder / "inner/secret name").write_bytes(b"secret content" * 30000)
    return folder


def test_a_folder_comes_back_as_it_was_packed(secure, source, home, tmp_path, monkeypatch):
    (source / os.fsdecode(b"-\xff\n")).touch(0o400)
    os.link(source / "inner/secret name", source / "twin")
    (source / "twin").chmod(0o444)
    (source / "link").symlink_to("/nowhere")
    os.mkfifo(source / "fifo")
    monkeypatch.chdir(source)
    with socket.socket(socket.AF_UNIX) as bound:
        bound.bind("socket")
    with (source / "sparse").open("wb") as sparse:
        sparse.seek(20 << 20)
        sparse.write(b"end")
    os.utime(source / "inner", ns=(1, 1_234_567_891))
    (source / "inner").chmod(0o550)

    secure("pack", "source", "--", "-a vault", says=b"making the owner's key")
    vault = tmp_path / "-a vault"
    assert sorted(os.listdir(vault)) == ["blocks", "identity"]
    assert b"secret" not in (vault / "blocks").read_bytes()
    assert (vault / "blocks").stat().st_size < 3 << 20
    assert [path.stat().st_mode & 0o777 for path in (home / "owner", home / "owner/key")] == [
        0o700,
        0o600,
    ]
    assert b"files: 6\nfolders: 1\n" in secure("check", vault)
    assert b"latest: not proved" in secure("unpack", vault, "target")
    assert plain_tree(tmp_path / "target") == plain_tree(source)
    inner = (tmp_path / "target/inner").stat()
    assert (inner.st_mtime_ns, inner.st_mode & 0o777) == (1_234_567_891, 0o550)


def test_mistakes_are_named_and_nothing_is_overwritten(secure, source, home, tmp_path):
    secure("pack", "source", "vault")
    before = plain_tree(tmp_path)
    secure("pack", "source", "vault", status=FAILED, says=b"not an empty folder")
    secure("pack", "absent", "new", status=FAILED, says=b"'absent': No such file")
    secure("pack", "source", "source/new", status=FAILED, says=b"lies within")
    secure("pack", home, "new", status=FAILED, says=b"holds the owner's key")
    secure("pack", "/dev/pts", "new", status=FAILED, says=b"cannot hold a device")
    secure("unpack", "vault", "source", status=FAILED, says=b"not an empty folder")
    secure("unpack", "source", "new", status=REFUSED, says=b"not a secure folder")
    secure("unpack", "vault", "new", "--key", "absent", status=FAILED, says=b"no owner's key")
    secure("check", "vault", "--key", "vault/identity", status=FAILED, says=b"not an owner's key")
    secure("release", "vault", status=FAILED, says=b"--evidence is needed")
    secure("check", "vault", "--nonce", "00", status=FAILED, says=b"need --evidence")
    secure("forget", "new", status=FAILED, says=b"no secure folder at")
    assert plain_tree(tmp_path) == before


def test_a_key_must_be_the_owners_and_private(secure, source, tmp_path):
    secure("pack", "source", "default")
    secure("pack", "source", "vault", "--key", "key")
    secure("check", "vault", status=REFUSED, says=b"not packed with this owner's key")
    secure("forget", "vault", status=REFUSED, says=b"not packed with this owner's key")
    secure("check", "vault", "--key", "key")
    (tmp_path / "key").chmod(0o640)
    secure("check", "vault", "--key", "key", status=FAILED, says=b"closed to others")


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


def to_fifo(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    ("name", "damage", "reason"),
    [
        ("blocks", lambda path: flip(path, 50 * BLOCK), b"tampered"),
        ("blocks", lambda path: flip(path, 2 * BLOCK - 100), b"head is damaged"),
        ("blocks", lambda path: flip(path, BLOCK + 17), b"version"),
        ("blocks", lambda path: os.truncate(path, path.stat().st_size - 1), b"cut short"),
        ("blocks", os.unlink, b"missing"),
        ("blocks", to_fifo, b"not a regular file"),
        ("identity", lambda path: flip(path, 30), b"belongs to another folder"),
        ("identity", lambda path: flip(path, 17), b"version"),
        ("identity", to_fifo, b"not a secure folder"),
    ],
)
def test_damage_is_refused_and_leaves_no_target(secure, source, tmp_path, name, damage, reason):
    owner.pack(str(source), str(tmp_path / "vault"))
    damage(tmp_path / "vault" / name)
    secure("unpack", "vault", "target", status=REFUSED, says=reason)
    assert sorted(os.listdir(tmp_path)) == ["home", "source", "vault"]


def test_an_emptied_place_does_not_pass_for_a_new_one(secure, tmp_path):
    owner.pack_first_use(tmp_path / "vault")
    assert owner.awaits_first_release(tmp_path / "vault")
    shutil.rmtree(tmp_path / "vault")
    with pytest.raises(AmphiboxError, match="which is gone"):
        owner.pack_first_use(tmp_path / "vault")
    secure("forget", "vault")
    owner.pack_first_use(tmp_path / "vault")


def test_what_a_hostile_program_made_stays_in_the_target(secure, vault, sandbox, tmp_path):
    outside = tmp_path / "outside"
    outside.write_bytes(b"mine")
    before = outside.stat()
    with sandbox.open(vault) as folder:
        link = folder.create((ROOT, b"link"), stat.S_IFLNK | 0o777, os.fsencode(outside))
        folder.call("link", (ROOT, b"twin"), link)
        folder.create((ROOT, b"program"), stat.S_IFREG | 0o6755)
        parent = ROOT
        for _ in range(30):
            parent = folder.create((parent, b"d" * 255), stat.S_IFDIR)
    secure("unpack", vault, "target")
    assert outside.stat() == before
    assert (tmp_path / "target/twin").is_symlink()
    assert (tmp_path / "target/program").stat().st_mode & 0o7777 == 0o755
    execute("chmod", "-R", "u+rwX", tmp_path / "target")


def test_a_name_that_a_hostile_runtime_forged_is_refused(secure, vault, sandbox, tmp_path):
    with sandbox.open(vault) as folder:
        folder.put(b"..|..|escaped", b"x")
        place = folder.memory.raw.index(b"..|..|escaped")
        ctypes.memmove(ctypes.byref(folder.memory, place), b"../../", 6)
    secure("unpack", vault, "target", status=REFUSED, says=b"do not form a file system")
    assert sorted(os.listdir(tmp_path)) == ["empty", "home", "vault"]


def test_the_launcher_syncs_the_release_before_a_start(build, vault, tmp_path):
    """The last sync is made to fail, which ends the launcher before it needs a machine."""
    log = tmp_path / "calls"
    tracer = ["strace", "-y", "-o", log, "-e", "trace=fsync", "-e", "inject=fsync:error=EIO:when=4"]
    launcher = [build / settings.LAUNCHER, "--runtime", build / settings.RUNTIME]
    result = execute(*tracer, *launcher, "--secure", vault, "--", BUSYBOX, "true")
    assert (result.returncode, b"cannot sync it" in result.stderr) == (FAILED, True), result.stderr
    synced = [vault / "identity", vault / "release", vault, tmp_path]
    assert re.findall("<(.*)>", log.read_text()) == [str(path.resolve()) for path in synced]


def test_the_stored_sample_opens(secure, home, tmp_path):
    sample = json.loads((SAMPLE / "folder.json").read_text())
    vault = tmp_path / "vault"
    vault.mkdir()
    for name in ("identity", "release"):
        (vault / name).write_bytes(b64decode(sample[name]))
    disk = Disk([ZEROS] * sample["length"])
    for address, block in sample["blocks"].items():
        disk.blocks[int(address)] = b64decode(block)
    disk.store(vault)
    (home / "owner").mkdir(0o700, parents=True)
    shutil.copy(SAMPLE / "test-only-key", home / "owner/key")
    (home / "owner/key").chmod(0o600)
    shutil.copy(SAMPLE / "ledger.json", home / f"owner/{owner.identity(vault).hex()}.json")
    hello = (stat.S_IFREG | 0o640, 2, b"hello\n")
    expected = {
        b"inner": {b"hello": hello},
        b"twin": hello,
        b"link": (stat.S_IFLNK | 0o777, 1, b"inner/hello"),
        b"sparse": (stat.S_IFREG | 0o644, 1, bytes(5000) + b"result\n"),
    }

    assert b"state: 3, of release 1" in secure("unpack", "vault", "target")
    assert plain_tree(tmp_path / "target") == expected

    counter = sample["counter"]
    tpm = Tpm()
    tpm.counters[bytes.fromhex(counter["label"])] = counter["value"], bytes.fromhex(counter["tag"])
    with Sandbox(tpm).open(vault) as folder:
        assert folder.tree() == expected
    upgraded = Sandbox(tpm, b"upgraded")
    owner.release(vault, upgraded.attest(vault))
    with upgraded.open(vault) as folder:
        assert folder.tree() == expected
        folder.check()
