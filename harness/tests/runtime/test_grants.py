"""What a sandbox sees and may change. The machine sees all of `scratch`, and can write to it."""

from pathlib import Path

import pytest
from runtime_support import LAUNCHER, PROGRAMS, RUNTIME, snapshot

from support import BUSYBOX, native, outcome

ABSENT = b"No such file or directory"


@pytest.fixture
def tree(scratch: Path) -> Path:
    for folder in ("open/inner/kept/folder", "closed", "other"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "open/inner/kept/file").write_text("kept\n")
    (scratch / "open/note").write_text("note\n")
    (scratch / "closed/secret").write_text("secret\n")
    (scratch / "other/file").write_text("other\n")
    (scratch / "open/up").symlink_to("..")
    (scratch / "open/relative").symlink_to("../closed/secret")
    (scratch / "open/absolute").symlink_to(scratch / "closed/secret")
    (scratch / "open/across").symlink_to(scratch / "other")
    (scratch / "shortcut").symlink_to("open/inner")
    return scratch


def test_no_spelling_leaves_a_grant(machine, tree):
    paths = ["closed/secret", "open/../closed/secret", "open/up/closed/secret", "open/relative"]
    paths += [
        "open/absolute",
        "open/across/../closed/secret",
        f"/proc/self/fd/../../..{tree}/closed/secret",
    ]
    denied = machine.run("--rw", "open", "--ro", "other", BUSYBOX, "cat", *paths, cwd=tree)
    assert (denied.stdout, denied.stderr.count(ABSENT)) == (b"", len(paths))
    control = machine.run("--ro", ".", BUSYBOX, "cat", *paths, cwd=tree)
    assert outcome(control) == (0, b"secret\n" * len(paths), b"")


def test_links_between_grants_and_to_them(machine, tree):
    grants = ("--ro", "open", "--ro", "other")
    assert machine.run(*grants, BUSYBOX, "cat", "open/across/file", cwd=tree).stdout == b"other\n"
    command = (BUSYBOX, "cat", "shortcut/kept/file", "shortcut/../note")
    result = machine.run("--ro", "shortcut", *command, cwd=tree)
    assert (result.stdout, result.stderr.count(ABSENT)) == (b"kept\n", 1)


def test_ancestors_show_only_what_is_granted(machine, tree):
    result = machine.run("--ro", "open/inner/kept/file", BUSYBOX, "find", ".", cwd=tree)
    names = [".", "./open", "./open/inner", "./open/inner/kept", "./open/inner/kept/file"]
    assert (result.returncode, result.stdout.decode().split()) == (0, names)


@pytest.mark.parametrize("outer", [(), ("--rw", "open")], ids=["alone", "inside-rw"])
def test_nothing_under_ro_changes(machine, tree, outer):
    before = snapshot(tree, with_times=True)
    kept = "open/inner/kept"
    result = machine.run(*outer, "--ro", kept, PROGRAMS / "grants", kept, cwd=tree)
    answers = dict(line.split() for line in result.stdout.decode().splitlines())
    assert len(answers) > 20
    assert answers == dict.fromkeys(answers, "EROFS")
    assert snapshot(tree, with_times=True) == before


@pytest.mark.parametrize("outer", [(), ("--ro", "open")], ids=["alone", "inside-ro"])
def test_control_the_same_changes_succeed_under_rw(machine, tree, outer):
    kept = "open/inner/kept"
    result = machine.run(*outer, "--rw", kept, PROGRAMS / "grants", kept, cwd=tree)
    assert set(result.stdout.split()[1::2]) == {b"done"}
    assert {path.name for path in (tree / kept).iterdir()} == {
        "link",
        "made",
        "new",
        "plain",
        "second",
    }


@pytest.mark.parametrize(
    "command",
    [
        ("mv", "open/inner", "open/moved"),
        ("mv", "open/inner/kept", "open/moved"),
        ("ln", "open/inner/kept/file", "open/moved"),
        ("mv", "open/note", "closed/note"),
    ],
    ids=" ".join,
)
def test_names_cannot_be_moved_around_the_policy(machine, tree, command):
    before = snapshot(tree)
    grants = ("--rw", "open", "--ro", "open/inner/kept")
    assert machine.run(*grants, BUSYBOX, *command, cwd=tree).returncode == 1
    assert snapshot(tree) == before
    assert machine.run("--rw", ".", BUSYBOX, *command, cwd=tree).returncode == 0
    assert snapshot(tree) != before


def test_no_set_user_id_file_or_device_is_made(machine, tree):
    assert machine.run("--rw", tree, BUSYBOX, "chmod", 6755, tree / "open/note").returncode == 0
    assert (tree / "open/note").stat().st_mode & 0o7777 == 0o755
    result = machine.run("--rw", tree, BUSYBOX, "mknod", tree / "null", "c", 1, 3)
    assert b"not permitted" in result.stderr
    assert not (tree / "null").exists()


def test_a_failed_run_says_what_would_allow_it(machine, tree):
    script = "read x < closed/secret; echo > open/note; echo > other/new; exit $0"
    result = machine.run("--ro", "open", BUSYBOX, "sh", "-c", script, 3, cwd=tree)
    hints = [line for line in result.stderr.decode().splitlines() if str(tree) in line]
    assert hints == [
        f"amphibox: denied {tree}/closed/secret (allow it with --ro {tree}/closed/secret)",
        f"amphibox: denied {tree}/open/note (allow it with --rw {tree}/open)",
        f"amphibox: denied {tree}/other/new (allow it with --rw {tree}/other)",
    ]
    quiet = machine.run("--ro", "open", BUSYBOX, "sh", "-c", script, 0, cwd=tree)
    assert b"amphibox:" not in quiet.stderr


def test_tmp_is_private(machine):
    script = "echo text > /tmp/made; read x < /tmp/made; echo $x; test -e /tmp/hidden-$x"
    assert outcome(machine.run(BUSYBOX, "sh", "-c", script)) == (1, b"text\n", b"")
    assert machine.shell("test -e /tmp/made").returncode == 1
    assert machine.run(BUSYBOX, "test", "-e", "/tmp/made").returncode == 1


def test_own_places_win_over_a_shorter_grant(machine):
    script = """
        mkdir -p /tmp/outside && echo outside > /tmp/outside/file
        launch="$1 --runtime $2 --ro /"
        $launch -- /bin/busybox ls /amphibox/runtime.bin /tmp/outside/file /proc/1
        $launch --ro /tmp -- /bin/busybox cat /tmp/outside/file
    """
    result = machine.shell(script, LAUNCHER, RUNTIME)
    assert result.stdout == b"/amphibox/runtime.bin\noutside\n"


def test_fixed_surroundings(machine):
    assert machine.run(BUSYBOX, "env").stdout == native(BUSYBOX, "env").stdout
    result = machine.run(BUSYBOX, "cmp", "/proc/self/exe", BUSYBOX)
    assert outcome(result) == (0, b"", b"")
    assert machine.run(BUSYBOX, "id", "nobody").stdout.startswith(
        b"uid=65534(nobody) gid=65534(nogroup)"
    )


def test_a_fifo_that_linux_writes(machine):
    script = """
        cd "$(mktemp -d)" && "$1" --runtime "$2" --rw . -- /bin/busybox mkfifo fifo
        echo from outside > fifo &
        "$1" --runtime "$2" --ro fifo -- /bin/busybox cat fifo
    """
    assert outcome(machine.shell(script, LAUNCHER, RUNTIME)) == (0, b"from outside\n", b"")


def test_closed_streams_stay_closed(machine):
    script = '"$1" --runtime "$2" -- /bin/busybox ls /proc/self/fd/0 /proc/self/fd/1 <&-'
    result = machine.shell(script, LAUNCHER, RUNTIME)
    assert (result.returncode, result.stdout) == (1, b"/proc/self/fd/1\n")


def test_a_terminal_is_one_inside_too(machine):
    script = """
        exec < /dev/ttyS0
        stty -a; echo; "$1" --runtime "$2" -- /bin/busybox stty -a; echo
        "$1" --runtime "$2" -- /bin/busybox stty -F /dev/tty -a; echo
        "$1" --runtime "$2" -- /bin/busybox tty
    """
    result = machine.shell(script, LAUNCHER, RUNTIME)
    outside, *inside = result.stdout.split(b"\n\n")
    assert b"baud" in outside
    assert inside == [outside, outside, b"/dev/tty\n"]
