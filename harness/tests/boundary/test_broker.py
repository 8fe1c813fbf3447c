"""The broker against a runtime and a launcher that ask for whatever they like."""

import errno
import signal
from dataclasses import replace

import pytest
from hostile import Runtime, launch, request, results
from launching import command, run_each
from messages import PROGRAMS
from runtime_support import RUNTIME, outside, runs_outside

from support import BUSYBOX, wait_until

CONTROL, PIPE = 100, 101
PATIENCE_MILLISECONDS = 60_000
RUNNING_LIMIT = 64


def start(index, handle=CONTROL):
    return replace(request("start_host_process", index), new_handle=handle)


def take(stream, handle=PIPE):
    return replace(request("take_host_pipe", stream), new_handle=handle)


def await_input(handle):
    return request("poll", handle, 1, PATIENCE_MILLISECONDS)


def test_a_runtime_gets_only_what_a_rule_names(machine, tree):
    log = tree / "log"
    rule = outside("/job", 'echo started >> "$0"', log)
    assert results(machine, tree, [start(0), take(0)]) == [-errno.ENOENT, -errno.EBADF]
    refused = [start(1), start(RUNNING_LIMIT), start(2**32 - 1), take(0)]
    assert results(machine, tree, refused, options=rule) == [*[-errno.ENOENT] * 3, -errno.EBADF]
    assert not log.exists()

    served = [start(0), take(1), await_input(CONTROL)]
    misused = {
        take(1, PIPE + 1): errno.EBADF,
        take(3, PIPE + 1): errno.EBADF,
        request("fchmod", PIPE, 0o777): errno.EROFS,
        request("send", CONTROL): errno.ENOTSOCK,
    }
    expected = [0, 0, 1, *(-error for error in misused.values())]
    assert results(machine, tree, [*served, *misused], options=rule) == expected
    assert log.read_text() == "started\n"


def test_only_listed_signals_are_passed_on(machine, tree):
    unlisted = [0, signal.SIGKILL, signal.SIGSEGV, signal.SIGSTOP, signal.SIGRTMIN, 65, 255]
    sent = [request("write", CONTROL, [number]) for number in (*unlisted, signal.SIGUSR2)]
    runtime = Runtime([start(0), *sent, await_input(CONTROL), request("read", CONTROL)])
    [(status, output, errors)] = launch(
        machine, tree, [runtime], options=outside("/job", "exec sleep 600")
    )
    assert (status, errors) == (0, b"")
    assert runtime.results(output) == [0, *[1] * len(sent), 1, 2]
    assert runtime.payload(output, -1, 2) == bytes([signal.SIGUSR2, 0])


@pytest.mark.slow
def test_commands_that_go_into_the_background_count_and_are_ended(machine, tree):
    one = [start(0), await_input(CONTROL), request("close", CONTROL)]
    runtime = Runtime([*one * RUNNING_LIMIT, start(0)])
    rule = outside("/job", "setsid sleep 6001 &")
    [(status, output, errors)] = launch(machine, tree, [runtime], options=rule)
    assert status == 0
    assert b"64 are running already" in errors
    assert runtime.results(output) == [*[0, 1, 0] * RUNNING_LIMIT, -errno.EAGAIN]
    wait_until(lambda: not runs_outside(machine, "sleep 6001"))


@pytest.mark.slow
def test_a_launcher_that_is_taken_over_gets_no_more(machine, scratch):
    rule = ["--host-process=/job", "--host-argument=/bin/echo", "--host-argument=fixed"]
    words = (
        PROGRAMS / "greedy_launcher",
        "--runtime",
        RUNTIME,
        *rule,
        "--",
        BUSYBOX,
        "env",
        "/job",
    )
    expected = {
        "none": (0, b"fixed\n"),
        "rewrite-early": (0, b"rewritten\n"),
        "rewrite": (0, b"fixed\n"),
        "long": (126, b""),
        "short": (126, b""),
        "execute": (128 + signal.SIGSYS, b""),
    }
    commands = [command("env", f"GREED={greed}", *words) for greed in expected]
    found = [outcome[:2] for outcome in run_each(machine, scratch, commands)]
    assert dict(zip(expected, found, strict=True)) == expected
