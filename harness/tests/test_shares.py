"""What an emulated machine sees of the host, even as its root."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amphibox import shares
from amphibox.shares import Grant
from support import BUSYBOX, Machine, outcome

ODD_NAMES = [b"a b", b"a,b,,readonly=off", b'it\'s "$x" `y`\\', b"line\nbreak", b"-n", b"\xff\xfe"]
FILE_CONTENT = bytes(range(256)) * 2000


@pytest.fixture(scope="module")
def sharing(build, machine_kind, tmp_path_factory):
    """A machine with every kind of share, whose commands start in the folder that holds them."""
    folder = tmp_path_factory.mktemp("sharing")
    machine = Machine(folder, build, process_options={"cwd": folder}, kind=machine_kind)
    options = []
    for name in map(os.fsdecode, ODD_NAMES):
        (folder / name).mkdir()
        (folder / name / name).write_bytes(os.fsencode(name))
        (folder / f"{name}.file").write_bytes(os.fsencode(name))
        options += ["--ro", name, "--ro", f"{name}.file"]
    for name in ("files", "rw/inner", "ro/outlet", "many", "replaced", "hidden"):
        (folder / name).mkdir(parents=True)
    for name in ("files/fixed", "files/changing", "files/edited", "files/secret", "ro/file"):
        (folder / name).write_bytes(FILE_CONTENT)
    for number in range(20):
        (folder / f"many/{number}").mkdir()
        (folder / f"many/{number}/file").write_text(f"{number}\n")
        options += ["--ro", f"many/{number}"]
    (folder / "hidden/link").symlink_to("../ro")
    (folder / "ro/escape").symlink_to("../files/secret")
    options += ["--ro", "files/fixed", "--rw", "files/changing", "--ro", "files/edited"]
    options += ["--ro", "rw/inner", "--rw", "ro/outlet", "--ro", "replaced"]
    with machine.running(*options):
        yield machine


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_paths(sharing, name):
    paths = (b"./%s/%s" % (name, name), b"./%s.file" % name)
    result = sharing.run("--ro", name, "--ro", name + b".file", "--", BUSYBOX, "cat", *paths)
    assert outcome(result) == (0, name * 2, b"")


def test_odd_working_folder_and_program(sharing):
    folder = sharing.folder / "hidden" / os.fsdecode(b"".join(ODD_NAMES))
    folder.mkdir()
    (folder / "pwd").symlink_to(BUSYBOX)
    assert outcome(sharing.run(folder / "pwd", cwd=folder)) == (0, bytes(folder) + b"\n", b"")


def test_many_shares(sharing):
    result = sharing.shell("cat many/*/file | sort -n")
    assert result.stdout.split() == [b"%d" % number for number in range(20)]


def test_neighbours_are_not_seen(sharing):
    assert sharing.os("ls", "files").stdout == b"changing\nedited\nfixed\n"
    assert sharing.os("cat", "ro/file").stdout == FILE_CONTENT
    for path in ("files/secret", "ro/escape", "ro/../files/secret", "home/machine/console.log"):
        assert (sharing.folder / path).exists()
        assert b"No such file" in sharing.os("cat", path).stderr


def test_there_is_no_network_device(sharing):
    network_class = b"0x02"
    classes = sharing.shell("cat /sys/bus/pci/devices/*/class").stdout.split()
    assert classes
    assert not any(code.startswith(network_class) for code in classes)


CHANGES = 'echo more >> "$1"; chmod 600 "$1"; touch -d 2001-01-01 "$1"; truncate -s 3 "$1"'


@pytest.mark.parametrize(("mount", "path"), [("ro", "ro/file"), ("files/fixed", "files/fixed")])
def test_read_only_is_enforced_by_the_host(sharing, mount, path):
    """Root first makes the guest's own mount writable, in a namespace that no other test sees."""
    before = os.stat(sharing.folder / path)
    script = f'mount -o remount,rw x "$2" && grep -c " $2 9p rw" /proc/mounts; {CHANGES}'
    result = sharing.os("unshare", "-m", "sh", "-c", script, "sh", path, sharing.folder / mount)
    assert result.stdout == b"1\n"
    assert result.stderr.count(b"Read-only file system") == 4
    assert os.stat(sharing.folder / path).st_ctime_ns == before.st_ctime_ns


@pytest.mark.parametrize("path", ["rw/new", "ro/outlet/new", "files/changing"])
def test_the_same_changes_reach_a_writable_share(sharing, path):
    file = sharing.folder / path
    assert outcome(sharing.shell('cat > "$1"', path, input=FILE_CONTENT)) == (0, b"", b"")
    assert file.read_bytes() == FILE_CONTENT
    assert outcome(sharing.shell(CHANGES, path)) == (0, b"", b"")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (FILE_CONTENT[:3], 0o600)
    assert outcome(sharing.os("touch", "-d", "@1000000000", path)) == (0, b"", b"")
    assert file.stat().st_mtime == 1000000000


def test_inner_read_only_share_wins(sharing):
    assert b"Read-only file system" in sharing.os("touch", "rw/inner/new").stderr


def test_a_sandbox_writes_a_shared_file(sharing):
    grants = ("--ro", "files/fixed", "--rw", "files/changing")
    result = sharing.run(*grants, BUSYBOX, "dd", "if=files/fixed", "of=files/changing", "bs=100000")
    assert result.returncode == 0, result.stderr
    assert (sharing.folder / "files/changing").read_bytes() == FILE_CONTENT


def test_changes_on_the_host_are_seen_at_once(sharing):
    assert sharing.os("cat", "files/edited").stdout == FILE_CONTENT
    (sharing.folder / "files/draft").write_bytes(b"saved")
    (sharing.folder / "files/draft").rename(sharing.folder / "files/edited")
    assert sharing.os("cat", "files/edited").stdout == b"saved"


def test_links_to_a_grant_are_recreated(sharing):
    result = sharing.run("--ro", "hidden/link", BUSYBOX, "cat", "hidden/link/file")
    assert outcome(result) == (0, FILE_CONTENT, b"")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--ro", "files"], "does not see"),
        (["--rw", "ro/file"], "read-only"),
        (["--memory", "2G"], "has only 512M"),
        (["--cpus", "64"], "was started with --cpus"),
        (["--firmware", "uefi"], "was started with --firmware bios"),
    ],
)
def test_what_the_running_machine_lacks(sharing, options, cause):
    result = sharing.run(*options, BUSYBOX, "echo", "ran")
    assert (result.returncode, result.stdout) == (125, b"")
    assert cause in result.stderr.decode()
    assert b"amphibox down" in result.stderr


def test_a_replaced_folder_is_noticed(sharing):
    assert sharing.os("--ro", "replaced", "true").returncode == 0
    (sharing.folder / "replaced").rmdir()
    (sharing.folder / "replaced").mkdir()
    result = sharing.os("--ro", "replaced", "true")
    assert result.returncode == 125
    assert b"has since been replaced" in result.stderr


@pytest.mark.parametrize("rights", [(False, True), (True, False)])
def test_a_path_granted_both_ways_is_writable(tmp_path, rights):
    (share,) = shares.view_of(Grant(str(tmp_path), writable) for writable in rights).shares
    assert share.writable


def test_granting_the_root_shares_its_entries():
    view = shares.view_of([Grant("/", writable=False)])
    paths = {share.path for share in view.shares}
    assert {"/usr", "/etc"} <= paths
    assert not paths & {"/", "/proc", "/sys", "/dev"}


@pytest.fixture(scope="module")
def maze(tmp_path_factory) -> Path:
    root = tmp_path_factory.mktemp("maze")
    (root / "a/b").mkdir(parents=True)
    for folder in (root, root / "a", root / "a/b"):
        (folder / "relative").symlink_to(os.path.relpath(root / "a/b", folder) + "/../b")
        (folder / "absolute").symlink_to(root / "a")
        (folder / "chain").symlink_to("relative/absolute")
    return root


@given(st.lists(st.sampled_from(["relative", "absolute", "chain", "b", ".", "..", ""]), max_size=5))
def test_resolution_is_the_kernels(maze, steps):
    path = "/".join([str(maze), *steps])
    if not os.path.exists(path):
        with pytest.raises(FileNotFoundError):
            shares.resolve(path)
        return
    end, waypoints = shares.resolve(path)
    assert end == os.path.realpath(path)
    for passed, target in waypoints:
        assert target == (os.readlink(passed) if os.path.islink(passed) else None)
