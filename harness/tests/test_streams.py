"""Streams, signals and statuses between the caller and a command in the machine."""

import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from amphibox.protocol import PAYLOAD_LIMIT, WINDOW_SIZE
from support import BUSYBOX, outcome, wait_until

NOISE = random.Random(1).randbytes(16 * WINDOW_SIZE + 1)
BOTH_WAYS = pytest.mark.parametrize("action", ["os", "run"])


@BOTH_WAYS
def test_large_streams_are_exact(machine, action):
    assert outcome(machine.amphibox(action, BUSYBOX, "cat", input=NOISE)) == (0, NOISE, b"")


def test_outputs_are_separate(machine):
    assert outcome(machine.shell("tee /dev/stderr; exit 3", input=NOISE)) == (3, NOISE, NOISE)


def test_joined_outputs_keep_their_order(machine):
    script = "for i in $(seq 0 2 198); do echo $i; echo $((i + 1)) >&2; done"
    result = machine.shell(script, stderr=subprocess.STDOUT)
    assert result.stdout.split() == [b"%d" % number for number in range(200)]


@BOTH_WAYS
def test_odd_arguments_and_variables(machine, action):
    words = [
        b"",
        b"a b,c",
        b"'\"\\$`",
        b"\n",
        b"\xff\xfe",
        b"--",
        b"-h",
        b"x" * (PAYLOAD_LIMIT - 1),
    ]
    result = machine.amphibox(action, BUSYBOX, "printf", "%s|", *words)
    assert outcome(result) == (0, b"|".join([*words, b""]), b"")

    result = machine.amphibox(action, "--env", b"A=\xff= ,", "--env", "HOME=/x", BUSYBOX, "env")
    variables = dict(line.split(b"=", 1) for line in result.stdout.splitlines())
    assert variables.pop(b"PATH")
    assert variables == {b"A": b"\xff= ,", b"HOME": b"/x", b"LANG": b"C.UTF-8"}


@BOTH_WAYS
def test_a_closed_output_gives_sigpipe(machine, action):
    with machine.start(action, BUSYBOX, "yes") as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE
        assert process.stderr.read() == b""


@BOTH_WAYS
def test_unread_input_holds_nothing_up(machine, action):
    with open("/dev/zero", "rb") as endless:
        result = machine.amphibox(action, BUSYBOX, "head", "-c", "3", stdin=endless)
    assert outcome(result) == (0, bytes(3), b"")
    with machine.start(action, BUSYBOX, "true") as silent:
        assert silent.wait() == 0


@BOTH_WAYS
def test_a_dialogue(machine, action):
    with machine.start(action, BUSYBOX, "cat", bufsize=0) as process:
        for line in (b"one\n", b"two\n"):
            process.stdin.write(line)
            assert process.stdout.readline() == line
        process.stdin.close()
        assert process.wait() == 0


def test_a_full_disk_is_reported(machine):
    with open("/dev/full", "wb") as full:
        result = machine.os("echo", "lost", stdout=full)
    assert result.returncode == 125
    assert result.stderr == b"amphibox: cannot write standard output: No space left on device\n"


def test_closed_descriptors(machine):
    result = machine.shell("cat; echo out; echo error >&2", preexec_fn=lambda: os.closerange(0, 2))
    assert outcome(result) == (0, b"", b"error\n")


def test_non_blocking_descriptors(machine):
    def unblock():
        os.set_blocking(0, False)
        os.set_blocking(1, False)

    assert outcome(machine.os("cat", input=NOISE, preexec_fn=unblock)) == (0, NOISE, b"")


def test_a_stalled_reader_stalls_only_its_own_command(machine):
    def written(writer: bytes) -> int:
        counters = machine.os("cat", b"/proc/%s/io" % writer).stdout.split()
        return int(counters[counters.index(b"wchar:") + 1])

    with machine.start("os", "sh", "-c", "echo $$; exec dd if=/dev/zero bs=4096") as stalled:
        writer = stalled.stdout.readline().strip()
        inputs = [NOISE[start : start + 2 * WINDOW_SIZE] for start in range(6)]
        with ThreadPoolExecutor(len(inputs)) as pool:
            results = list(pool.map(lambda data: machine.os("cat", input=data), inputs))
        assert [outcome(result) for result in results] == [(0, data, b"") for data in inputs]
        assert WINDOW_SIZE <= written(writer) < 2 * WINDOW_SIZE


def test_background_processes_are_not_waited_for(machine):
    sleeper = machine.shell("sleep 1000 & echo $!").stdout.strip()
    assert machine.os("kill", sleeper).returncode == 0


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 255"], 255),
        (["sh", "-c", "kill -KILL $$"], 128 + signal.SIGKILL),
        (["no-such-tool"], 127),
        (["/amphibox/runtime.bin"], 126),
        (["/etc/passwd"], 126),
        (["/usr/bin/make"], 126),
        (["--timeout", "0.2", "sleep", "1000"], 124),
    ],
)
def test_statuses_of_os(machine, command, status):
    assert machine.os(*command).returncode == status


def test_timeout_of_a_sandbox(machine):
    assert machine.run("--timeout", "0.5", BUSYBOX, "awk", "BEGIN { while (1); }").returncode == 124


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
def test_signals_reach_the_command(machine, number):
    script = f"trap 'echo caught; exit 7' {number}; echo ready; while :; do sleep 0.1; done"
    with machine.start("os", "sh", "-c", script) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        assert (process.wait(), process.stdout.read()) == (7, b"caught\n")


@pytest.mark.parametrize("signals", [[signal.SIGKILL], [signal.SIGINT, signal.SIGTERM]])
def test_a_stubborn_command_ends_with_its_caller(machine, signals):
    with machine.start("os", "sh", "-c", "trap '' INT TERM; echo $$; exec sleep 1000") as process:
        probe = ("test", "-d", b"/proc/" + process.stdout.readline().strip())
        assert machine.os(*probe).returncode == 0
        for number in signals:
            process.send_signal(number)
        assert process.wait() in (-signal.SIGKILL, 128 + signal.SIGINT, 128 + signal.SIGTERM)
    wait_until(lambda: machine.os(*probe).returncode == 1)


def test_users(machine):
    ordinary = os.geteuid() or 65534
    assert machine.os("id", "-u").stdout == b"0\n"
    assert machine.os("--user", "id", "-u").stdout == b"%d\n" % ordinary
    assert machine.run(BUSYBOX, "id", "-u").stdout == b"%d\n" % os.geteuid()
    assert machine.os("head", "-c", "4", "/proc/kcore").stdout == b"\x7fELF"
    assert b"Permission denied" in machine.os("--user", "head", "-c", "4", "/proc/kcore").stderr
    assert machine.shell("umask", umask=0o027).stdout == b"0027\n"


def test_without_a_launcher_nothing_runs(machine):
    launcher = "/amphibox/bin/amphibox-launcher"
    assert machine.run(BUSYBOX, "true").returncode == 0
    assert machine.os("mv", launcher, "/tmp/launcher").returncode == 0
    try:
        result = machine.run(BUSYBOX, "true")
    finally:
        machine.os("mv", "/tmp/launcher", launcher)
    assert result.stderr.decode() == f"amphibox: {launcher}: No such file or directory\n"


def test_a_program_is_brought_and_taken_away(machine, tmp_path):
    script = tmp_path / "script"
    script.write_text('#!/bin/sh\necho "$0"\n')
    script.chmod(0o700)
    result = machine.os("--user", script)
    assert result.returncode == 0, result.stderr
    copy = result.stdout.strip()
    assert copy.startswith(b"/amphibox/brought/")
    assert machine.os("test", "-e", os.path.dirname(copy)).returncode == 1
