"""A sandbox that takes all it can, and a Linux that has nothing to give."""

import json
import signal
from contextlib import contextmanager

import pytest
from endurance_support import (
    BUILT,
    CHEAP_LAUNCHES,
    FILES,
    FRAGMENT,
    LAUNCH,
    LAUNCHES,
    LONG_TIME_LIMIT,
    MEBIBYTE,
    PASSED,
    TENANT,
    Resources,
    ask,
    finish,
    free_memory,
    kernel_complaints,
    started,
)

from support import outcome

MARK = 77
NO_BLOCK = b"Linux has no free 2 MiB block of memory to give it\n"
STOPPED = b"amphibox: the sandbox was stopped: " + NO_BLOCK
OWN_FAILURE = 125


@pytest.fixture
def machine(boot):
    """It has the usual 1 GiB."""
    private = boot(files=FILES, variables=CHEAP_LAUNCHES)
    yield private
    assert kernel_complaints(private) == []


@contextmanager
def neighbour_on(machine):
    """Gives a function that tells whether another sandbox still works and has its memory."""
    with started(machine, *LAUNCH, TENANT, "resident", 8, MARK) as neighbour:
        assert neighbour.stdout.readline() == b"ready\n"
        yield lambda: ask(neighbour) == b"%d\n" % MARK
        assert ask(neighbour) == b"%d\n" % MARK
        assert finish(neighbour) == PASSED


def can_take(machine, mebibytes):
    command = (*LAUNCH, "--memory", 4096 * MEBIBYTE, TENANT, "resident", mebibytes, 0)
    result = outcome(machine.os("--", *command, timeout=LONG_TIME_LIMIT))
    assert result in [(0, b"ready\npassed\n", b""), (OWN_FAILURE, b"", STOPPED)]
    return result[0] == 0


def set_for_memory(machine, name, value):
    assert outcome(machine.shell(f"echo {value} > /proc/sys/vm/{name}")) == (0, b"", b"")


def launcher_threads(machine):
    return machine.os("--", "ps", "-T", "-o", "comm").stdout.count(b"amphibox-launch")


@contextmanager
def exploded(machine, scenario, mebibytes, refusal):
    """While the bomb forks on, a neighbour answers and a new sandbox starts."""
    before = Resources.of(machine)
    stats = machine.rw / "stats.json"
    command = ("run", "--memory", f"{mebibytes}M", "--stats", stats, BUILT / "tenant", scenario)
    with (
        neighbour_on(machine) as neighbour_works,
        machine.start(*command, timeout=LONG_TIME_LIMIT) as bomb,
    ):
        assert bomb.stdout.readline() == refusal
        assert all(neighbour_works() for _ in range(10))
        assert can_take(machine, 8)
        assert 2 <= launcher_threads(machine) < 10
        assert bomb.poll() is None
        yield bomb
    peak = json.loads(stats.read_text())["peak_memory"] // MEBIBYTE
    print(f"peak memory: {peak} MiB")
    assert peak <= mebibytes
    assert before.lost_on(machine) == set()


def test_a_fork_bomb_stays_in_its_sandbox_and_ends_with_it(machine):
    with exploded(machine, "fork_bomb", 512, b"EAGAIN\n") as bomb:
        bomb.send_signal(signal.SIGTERM)
        assert finish(bomb) == (128 + signal.SIGTERM, b"", b"")


def test_a_fork_bomb_that_uses_up_its_memory_ends_only_its_own_sandbox(machine):
    with exploded(machine, "greedy_fork_bomb", 32, b"ENOMEM\n") as bomb:
        status, _, errors = finish(bomb)
        assert status == 128 + signal.SIGKILL
        assert errors.endswith(b"amphibox: the program was killed: it needs more than --memory\n")


def test_linux_short_of_memory_stops_only_the_sandbox_that_asks(machine):
    before = Resources.of(machine)
    with neighbour_on(machine):
        assert not can_take(machine, 2048)
    assert before.lost_on(machine) == set()


def test_linux_short_of_contiguous_memory_says_so(machine):
    wanted = 256
    set_for_memory(machine, "compact_unevictable_allowed", 0)
    with neighbour_on(machine), started(machine, FRAGMENT) as fragment:
        assert fragment.stdout.readline() == b"ready\n"
        assert not can_take(machine, wanted)
        with started(machine, LAUNCHES, "until_refused", TENANT) as crowd:
            assert crowd.stdout.readline() == b"status %d\n" % OWN_FAILURE
            running, free = crowd.stdout.readline(), free_memory(machine) // MEBIBYTE
            print(f"{running.decode().strip()}, with {free} MiB free")
            assert free > 2 * wanted
            status, output, errors = finish(crowd)
        assert (status, output, errors.count(b"\n")) == (0, b"passed\n", 1)
        assert errors.endswith(NO_BLOCK)

        # The control: the same request succeeds once Linux has moved those pages together.
        set_for_memory(machine, "compact_unevictable_allowed", 1)
        set_for_memory(machine, "compact_memory", 1)
        assert can_take(machine, wanted)
        assert finish(fragment) == (0, b"", b"")
