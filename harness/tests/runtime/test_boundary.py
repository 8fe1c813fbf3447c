"""Each side of a forwarded call against a peer that breaks the rules."""

import errno
import os
import re
import signal
import struct
from pathlib import Path

import pytest
from runtime_support import LAUNCHER, OWN_FAILURE, PROGRAMS, RUNTIME, snapshot

from support import BUSYBOX, REPOSITORY

FORMS = re.findall(r"FORM_(\w+),", (REPOSITORY / "extracted/c/syscall_table.h").read_text())
HEADER = struct.Struct("<QII6Q")
REPLY_HEADER_SIZE = 24
STAT_SIZE = 144
HANDLE = 7


@pytest.fixture
def tree(scratch: Path) -> Path:
    for folder in ("rw/inner/ro", "closed"):
        (scratch / folder).mkdir(parents=True)
        (scratch / folder / "file").write_text("text\n")
    (scratch / "rw/file").write_text("text\n")
    (scratch / "rw/link").symlink_to("../closed/file")
    (scratch / "rw/up").symlink_to("..")
    return scratch


def launch_faulty(machine, tree, settings, *command):
    grants = ("--rw", tree / "rw", "--ro", tree / "rw/inner/ro", "--ro", tree / "closed/file")
    launcher = (PROGRAMS / "faulty_launcher", "--runtime", RUNTIME, *grants)
    return machine.os("--", "env", *settings, *launcher, "--", BUSYBOX, *command, cwd=tree)


READ = ("sh", "-c", "read line < rw/file; echo $line")
LIST = ("ls", "rw")
FOLLOW = ("cat", "rw/link")


@pytest.mark.parametrize(
    ("fault", "command", "call"),
    [
        ("long-read", READ, "read"),
        ("wild-error", READ, "read"),
        ("old-reply", READ, "read"),
        ("no-reply", READ, "read"),
        ("fault-signal", READ, "read"),
        ("long-write", READ, "write"),
        ("unasked-event", READ, "poll"),
        ("chosen-descriptor", READ, "openat"),
        ("negative-size", LIST, "newfstatat"),
        ("record-stalls", LIST, "getdents64"),
        ("record-overruns", LIST, "getdents64"),
        ("name-unterminated", LIST, "getdents64"),
        ("name-with-slash", LIST, "getdents64"),
        ("zero-in-link", FOLLOW, "readlinkat"),
    ],
)
def test_an_impossible_reply_stops_the_sandbox(machine, tree, fault, command, call):
    result = launch_faulty(machine, tree, [f"FAULT={fault}"], *command)
    message = f"amphibox: the sandbox stopped: Linux gave an impossible reply to {call}\n"
    assert (result.returncode, result.stderr.decode()) == (OWN_FAILURE, message)


@pytest.mark.parametrize("command", [READ, LIST, FOLLOW])
def test_control_the_same_launcher_without_a_fault(machine, tree, command):
    result = launch_faulty(machine, tree, [], *command)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("fault", "target", "status"),
    [
        ("read-file", "/etc/passwd", 1),
        ("write-file", "closed/file", 1),
        ("unlisted-call", "", 128 + signal.SIGSYS),
        ("unlisted-command", "", 128 + signal.SIGSYS),
    ],
)
def test_linux_confines_the_launcher_itself(machine, tree, fault, target, status):
    settings = [f"FAULT={fault}", f"TARGET={target}"]
    assert launch_faulty(machine, tree, settings, "false").returncode == status
    assert launch_faulty(machine, tree, [*settings, "UNCONFINED=1"], "false").returncode == 0


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def request(form, *arguments, output=0, handle=HANDLE, extra=b""):
    """A request as requester.S takes it. A string is sent terminated, and bytes as they are."""
    words = [f"{word}\0".encode() if isinstance(word, str) else word for word in arguments]
    values = [len(word) if isinstance(word, bytes) else word for word in words]
    number = FORMS.index(form) if isinstance(form, str) else form
    message = HEADER.pack(1, number, handle, *values, *[0] * (6 - len(values)))
    message += b"".join(padded(word) for word in words if isinstance(word, bytes)) + extra
    capacity = REPLY_HEADER_SIZE + output
    body = message.ljust(min(capacity, 4096), b"\0")
    return struct.pack("<4I", len(message), capacity, 16 + len(body), 0) + body


def send(machine, tree, requests):
    runtime = tree / "runtime.bin"
    runtime.write_bytes((PROGRAMS / "requester.bin").read_bytes() + b"".join(requests) + bytes(16))
    before = snapshot(tree, with_times=True)
    grants = ("--rw", tree / "rw", "--ro", tree / "rw/inner/ro")
    result = machine.os("--", LAUNCHER, "--runtime", runtime, *grants, "--", BUSYBOX)
    return result, snapshot(tree, with_times=True) != before


def opening(path, flags=os.O_RDONLY, **options):
    return request("OPENAT", 0, path, flags, 0, **options)


MALFORMED = {
    "dots": lambda tree: [opening(f"{tree}/rw/../closed/file")],
    "empty name": lambda tree: [opening(f"{tree}/rw/inner//ro/file", os.O_TRUNC)],
    "relative path": lambda tree: [opening("rw/file")],
    "unterminated": lambda tree: [opening(f"{tree}/rw/file".encode())],
    "unlisted flag": lambda tree: [opening(f"{tree}/rw", os.O_TMPFILE | os.O_WRONLY)],
    "handle in use": lambda tree: [opening(f"{tree}/rw/file", handle=1)],
    "handle too high": lambda tree: [request("FSYNC", 1 << 20)],
    "own base": lambda tree: [request("OPENAT", 3, f"{tree}/rw/file", 0, 0)],
    "set-user-id": lambda tree: [request("FCHMODAT", 0, f"{tree}/rw/file", 0o4755)],
    "own command": lambda tree: [request("BYTES_WAITING", 0, 0x5412, output=8)],
    "unknown form": lambda tree: [request(len(FORMS))],
    "missing bytes": lambda tree: [request("WRITE", 1, 0, 4096)],
    "extra bytes": lambda tree: [request("FSYNC", 1, extra=bytes(8))],
    "huge length": lambda tree: [request("READ", 0, 0, 2**64 - 8)],
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_request_stops_the_sandbox(machine, tree, name):
    result, changed = send(machine, tree, MALFORMED[name](tree))
    assert (result.returncode, result.stdout, changed) == (OWN_FAILURE, b"", False)
    assert b"malformed request" in result.stderr


REFUSED = {
    "not granted": (errno.ENOENT, lambda tree: [opening(f"{tree}/closed/file")]),
    "name with the same start": (errno.ENOENT, lambda tree: [opening(f"{tree}/rwfile")]),
    "link": (errno.ELOOP, lambda tree: [opening(f"{tree}/rw/link", os.O_TRUNC)]),
    "status through a link": (
        errno.ELOOP,
        lambda tree: [request("NEWFSTATAT", 0, f"{tree}/rw/up/closed/file", output=STAT_SIZE)],
    ),
    "inner grant": (errno.EROFS, lambda tree: [opening(f"{tree}/rw/inner/ro/file", os.O_TRUNC)]),
    "mode by handle": (
        errno.EROFS,
        lambda tree: [opening(f"{tree}/rw/inner/ro/file"), request("FCHMOD", HANDLE, 0)],
    ),
    "mode of a stream": (errno.EROFS, lambda tree: [request("FCHMOD", 1, 0)]),
    "moving an ancestor": (
        errno.EBUSY,
        lambda tree: [request("RENAMEAT2", 0, f"{tree}/rw/inner", 0, f"{tree}/rw/moved")],
    ),
    "the launcher's descriptor": (errno.EBADF, lambda tree: [request("CLOSE", 4)]),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_launcher_applies_the_policy_itself(machine, tree, name):
    error, requests = REFUSED[name]
    result, changed = send(machine, tree, requests(tree))
    assert (result.returncode, changed) == (error, False)


def test_a_mode_does_not_follow_a_link(machine, tree):
    before = snapshot(tree / "closed", with_times=True)
    send(machine, tree, [request("FCHMODAT", 0, f"{tree}/rw/link", 0o600)])
    assert snapshot(tree / "closed", with_times=True) == before


def test_control_proper_requests_are_served(machine, tree):
    requests = [opening(f"{tree}/rw/file", os.O_TRUNC), request("FCHMOD", HANDLE, 0o600)]
    result, changed = send(machine, tree, requests)
    assert (result.returncode, changed) == (0, True)
    assert snapshot(tree / "rw")[Path("file")] == (0o100600, b"")
