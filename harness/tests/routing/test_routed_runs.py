"""Routes in a running sandbox. A launcher that spies shows all that its requests carry."""

import socket
from pathlib import Path
from typing import NamedTuple

import pytest

from support import BUILD, BUSYBOX, Machine

PROGRAMS = BUILD / "tests/routing"
SECRET = b"hush-hush"
PRIVATE = {"path:app/keys": "private", "path:single": "private-file"}


class Run(NamedTuple):
    outcomes: dict[str, str]
    requests: bytes
    errors: bytes


def attempt(
    machine: Machine, folder: Path, scenario: str, routes: dict[str, str], *more: str
) -> Run:
    notes = folder.with_name("requests")
    options = [word for name, to in routes.items() for word in (f"--route={name}", f"--to={to}")]
    launcher = (PROGRAMS / "spying_launcher", "--runtime", "/amphibox/runtime.bin", "--rw", ".")
    command = (*launcher, *options, *more, "--", PROGRAMS / "attempts", scenario)
    result = machine.os("--", "env", f"SPY={notes}", *command, cwd=folder)
    *lines, last = result.stdout.decode().splitlines() or [""]
    assert (result.returncode, last) == (0, "passed"), (result.stdout, result.stderr)
    return Run(dict(line.split() for line in lines), notes.read_bytes(), result.stderr)


def stored(folder: Path) -> bytes:
    """Every name and byte that Linux has."""
    return b"".join(
        bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in folder.rglob("*")
    )


def failures(run: Run) -> dict[str, str]:
    return {name: outcome for name, outcome in run.outcomes.items() if outcome != "ok"}


@pytest.fixture
def granted(scratch: Path) -> Path:
    (scratch / "granted/app/keys").mkdir(parents=True)
    return scratch / "granted"


def test_private_data_reaches_no_request(machine, granted):
    run = attempt(machine, granted, "keeping", PRIVATE)
    across = ("link-out", "link-out-by-proc", "rename-out", "rename-in")
    assert failures(run) == dict.fromkeys(across, "EXDEV") | {"rename-above": "EBUSY"}
    assert SECRET not in run.requests + stored(granted)

    control = attempt(machine, granted, "keeping", {})
    assert failures(control) == {}
    assert (SECRET in control.requests, SECRET in stored(granted)) == (True, True)


def test_the_program_can_send_it_out_itself(machine, granted):
    run = attempt(machine, granted, "exporting", PRIVATE)
    assert (failures(run), run.requests.count(SECRET)) == ({}, 1)
    assert (granted / "exported").read_bytes() == SECRET


@pytest.mark.parametrize("is_a_link", [False, True], ids=["absent", "link"])
def test_linux_cannot_lead_the_way_to_a_private_path_elsewhere(machine, granted, is_a_link):
    (granted / "app").rename(granted / "bait")
    if is_a_link:
        (granted / "app").symlink_to("bait")
    run = attempt(machine, granted, "keeping", PRIVATE)
    assert (run.outcomes["write"], run.outcomes["dots"]) == ("ok", "ok")
    assert SECRET not in run.requests + stored(granted)
    if is_a_link:
        attempt(machine, granted, "keeping", {})
        assert SECRET in stored(granted / "bait")


def test_a_link_of_linux_leads_to_nothing_private(machine, granted):
    (granted / "note").touch()
    targets = {
        "file": "/tmp/key",
        "absent": "/tmp/absent",
        "climbing": "app/../" + "../" * len(granted.parts) + "tmp/key",
        "proc": "/proc/self/fd/9",
        "root": "/",
    }
    harmless = {"honest": "note", "null": "/dev/null", "stderr": "/dev/stderr"}
    for name, target in (targets | harmless | {"folder": "/tmp"}).items():
        (granted / name).symlink_to(target)
    run = attempt(machine, granted, "misled", {})
    assert failures(run) == {
        **dict.fromkeys([*targets, "create", "folder", "private-stderr"], "ENOENT"),
        **{f"read-{name}": "EACCES" for name in targets},
    }
    assert {run.outcomes[name] for name in (*harmless, "read-honest", "own-link")} == {"ok"}


def test_a_denied_path_cannot_be_reached(machine, granted):
    (granted / "closed/ajar").mkdir(parents=True)
    for name in ("closed/file", "closed/ajar/file", "closed-not"):
        (granted / name).touch()
    (granted / "to-closed").symlink_to("closed/file")
    routes = {"path:closed": "deny", "path:/dev/zero": "deny"}
    run = attempt(machine, granted, "denied", routes, "--ro=closed/ajar")
    refused = dict.fromkeys(("open", "create", "dots", "link", "own-file"), "EACCES")
    assert failures(run) == refused
    assert b"closed/file" not in run.requests
    assert failures(attempt(machine, granted, "denied", {})) == {}


def test_endpoints(machine, granted):
    private = dict.fromkeys(("tcp:192.0.2.7:1337", "unix:socket"), "private")
    denied = dict.fromkeys(("tcp:1338", "tcp:127.0.0.1:1339", "unix:/tmp/shut"), "deny")
    run = attempt(machine, granted, "meeting", private | denied)
    assert failures(run) == dict.fromkeys(
        ("denied-port", "denied-address", "denied-unix"), "EACCES"
    )
    assert (SECRET in run.requests, (granted / "socket").exists()) == (False, False)
    control = attempt(machine, granted, "meeting", {})
    assert failures(control) == {"private-address": "EADDRNOTAVAIL", "private-unix": "EACCES"}


def test_a_private_address_is_not_bound_with_its_port(machine, granted):
    address = socket.inet_aton("192.0.2.7")
    private = {"tcp:192.0.2.7:1340": "private"}
    run = attempt(machine, granted, "sharing_a_port", private, "--listen=1340")
    assert (failures(run), address in run.requests) == ({}, False)
    assert address in attempt(machine, granted, "sharing_a_port", {}, "--listen=1340").requests


def test_linux_cannot_lead_the_way_to_a_trusted_file_elsewhere(machine, granted):
    """The folder becomes a link once the launcher has measured it."""
    (granted / "app/settings").write_text("trusted")
    (granted / "bait").mkdir()
    (granted / "bait/settings").write_text("Linux's")
    script = "cat app/settings > /dev/null; echo ready; read _; cd app; cat settings"

    def read(*options: str) -> bytes:
        words = ("--runtime", "/amphibox/runtime.bin", "--ro=.", *options, "--", BUSYBOX, "sh")
        with machine.start(
            "os", "--", "amphibox-launcher", *words, "-c", script, cwd=granted
        ) as run:
            assert run.stdout.readline() == b"ready\n"
            assert machine.shell("mv app away; ln -s bait app", cwd=granted).returncode == 0
            output = run.communicate(b"\n")[0]
        assert machine.shell("rm app; mv away app", cwd=granted).returncode == 0
        return output

    assert read() == b"Linux's"
    assert read("--trust=app/settings") == b"trusted"


def test_streams(machine, granted):
    run = attempt(machine, granted, "streams", {"stream:stdin": "deny", "stream:stderr": "private"})
    assert (failures(run), run.errors, SECRET in run.requests) == ({"stdin": "EBADF"}, b"", False)
    control = attempt(machine, granted, "streams", {})
    assert (failures(control), control.errors) == ({}, SECRET * 2)


SECURE_POLICY = """
rw = ["."]
free-argument = [3]

[[route]]
path = "/var/lib/app"
to = "secure"
folder = "vault"

[[route]]
path = "/etc/shadow"
to = "secure"
folder = "vault"
file = "shadow"

[[route]]
stream = "stderr"
to = "secure"
folder = "vault"
file = "log"

[[route]]
stream = "stdout"
to = "linux"
"""


@pytest.mark.slow
def test_a_secure_folder_at_a_path_of_its_own(tpm_machine):
    folder = tpm_machine.rw / "routed"
    folder.mkdir()
    (folder / "policy.toml").write_text(SECURE_POLICY)

    def output(script: str) -> bytes:
        result = tpm_machine.run("--policy", "policy.toml", BUSYBOX, "sh", "-c", script, cwd=folder)
        assert result.returncode == 0, result.stderr
        return result.stdout

    word = SECRET.decode()
    assert (
        output(f"echo {word} > /etc/shadow; echo {word} >&2; ls vault; ln /etc/shadow x; :") == b""
    )
    assert SECRET not in stored(folder)
    lines = output("cat /var/lib/app/shadow /var/lib/app/log | tee copy").splitlines()
    assert lines[:3] == [SECRET, SECRET, b"ls: vault: Permission denied"]
    assert (b"cross-device" in lines[3], SECRET in stored(folder)) == (True, True)
