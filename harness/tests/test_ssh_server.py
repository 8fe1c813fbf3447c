"""examples/ssh-server: Debian's dropbear, a real ssh client, and what Linux gets to see."""

import os
import secrets
import subprocess
from contextlib import suppress

import pytest

import secret_scan
from network_support import LOOPBACK, connect, free_port
from support import BUILD, MEASURED, REPOSITORY, TIME_LIMIT, execute, outcome, wait_until

EXAMPLE = REPOSITORY / "examples/ssh-server"
ACCOUNT = "root" if os.geteuid() == 0 else "user"


class Client:
    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        self.asker = folder / "ask"
        self.asker.write_text('#!/bin/sh\necho "$PASSWORD"\n')
        self.asker.chmod(0o755)

    def know(self, public_key):
        (self.folder / "known").write_text(f"[{LOOPBACK}]:{self.port} {public_key}")

    def is_greeted(self):
        with suppress(OSError), connect(self.port) as connection:
            return connection.recv(4) == b"SSH-"
        return False

    def options(self, password, *words):
        settings = (
            "UserKnownHostsFile=known",
            "StrictHostKeyChecking=yes",
            "PreferredAuthentications=password",
            "NumberOfPasswordPrompts=1",
            "LogLevel=error",
        )
        command = ["ssh", "-F", "none", *(f"-o{one}" for one in settings), "-p", str(self.port)]
        asking = {"SSH_ASKPASS": str(self.asker), "SSH_ASKPASS_REQUIRE": "force"}
        environment = {"PATH": os.defpath, "TERM": "dumb", "PASSWORD": password, **asking}
        command += [f"{ACCOUNT}@{LOOPBACK}", *words]
        return command, {"env": environment, "cwd": self.folder}

    def run(self, password, *words, data=b""):
        command, options = self.options(password, *words)
        return execute(*command, input=data, **options)

    def start(self, password, *words):
        command, options = self.options(password, *words)
        limited = ["timeout", str(5 * TIME_LIMIT), *command]
        return subprocess.Popen(limited, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)


def type_and_await(session, keys, answer):
    session.stdin.write(keys)
    session.stdin.flush()
    seen = b""
    while answer not in seen:
        piece = session.stdout.read1()
        assert piece, seen
        seen += piece


def private_parts(machine, vault, plain):
    """The owner can read the folder. An Ed25519 key ends in its secret half and its public one."""
    result = machine.amphibox("secure", "unpack", vault, plain)
    assert result.returncode == 0, result.stderr
    return {
        "host key": (plain / "host-key").read_bytes()[-64:-32],
        "hash": (plain / "shadow").read_bytes().split(b":")[1][-32:],
    }


def test_the_policy_is_short():
    assert len((EXAMPLE / "policy.toml").read_text().splitlines()) < 50


@pytest.mark.slow
def test_a_password_gives_a_shell_outside_and_linux_sees_no_secret(boot, tmp_path):
    machine = boot(kind=MEASURED)
    folder, client = machine.rw / "an SSH server", Client(tmp_path, free_port())
    password, typed = secrets.token_hex(12), secrets.token_hex(12)
    (tmp_path / "password").write_text(f"{password}\n")
    machine.shell('echo "only in Linux" > /tmp/mark')
    variables = {
        "AMPHIBOX_HOME": str(machine.home),
        "AMPHIBOX_BUILD": str(machine.build),
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
    }
    with (tmp_path / "password").open() as given:
        serve = [EXAMPLE / "serve", folder, str(client.port)]
        server = subprocess.Popen(serve, stdin=given, env=os.environ | variables)
    try:
        wait_until(lambda: server.poll() is not None or client.is_greeted(), 3 * TIME_LIMIT)
        assert server.poll() is None
        client.know((folder / "host-key.pub").read_text())

        refused = client.run("not the password", "cat /tmp/mark")
        assert (refused.returncode, refused.stdout) == (255, b"")
        assert b"Permission denied" in refused.stderr

        script = "cat /tmp/mark -\nprintf '%s\\n' 'a\\nb' >&2; exit 3"
        answer = (3, b"only in Linux\ninput\n", b"a\\nb\n")
        assert outcome(client.run(password, script, data=b"input\n")) == answer

        with client.start(password, "-tt") as session:
            type_and_await(session, f"kept={typed}; cat /tmp/mark\n".encode(), b"only in Linux")
            type_and_await(session, b"sh -c 'echo $((6 * 7))!; exec sleep 6004'\n", b"42!")
            type_and_await(session, b"\x03", b"^C")
            type_and_await(session, b"echo $((7 * 7))!\n", b"49!")

            # What is typed to the shell is Linux's, which shows that the scan sees its processes.
            private = private_parts(machine, folder / "vault", tmp_path / "plain")
            private["password"] = password.encode()
            assert secret_scan.in_memory(machine, private | {"typed": typed.encode()}) == {"typed"}
            assert secret_scan.on_disk(machine, private) == set()
            # The input stays open, as its end would hang the terminal up.
            type_and_await(session, b"exit 4\n", b"exit 4")
            assert session.wait() == 4
    finally:
        server.terminate()
        server.wait(TIME_LIMIT)

    # The control: the same files where an ordinary server would have them.
    plain = (tmp_path / "plain").rename(machine.rw / "plain")
    (plain / "password").write_text(password)
    assert machine.shell('cp -r "$1" /tmp', plain).returncode == 0
    assert secret_scan.in_memory(machine, private) == private.keys()
    assert secret_scan.on_disk(machine, private) == private.keys()
