"""Many sandboxes at once and in a row, and what they leave behind."""

import os

import pytest
from endurance_support import (
    LAUNCH,
    LAUNCHES,
    LONG_TIME_LIMIT,
    PASSED,
    TENANT,
    Resources,
    figures,
    finish,
    started,
)

from isolation.attacks import FRAME, MONITOR

AT_ONCE = 100
IN_A_ROW = int(os.environ.get("AMPHIBOX_TEST_LAUNCHES") or 5000)
WARMING_UP = 20
SEED = 20
LAUNCHER_SIZE = 1 << 20


def churn(machine, count):
    return figures(
        machine.os("--", LAUNCHES, "churn", TENANT, count, SEED, timeout=4 * LONG_TIME_LIMIT)
    )


@pytest.fixture(scope="module")
def machine(roomy_machine):
    """Linux keeps some of what it allocates for the first launchers."""
    churn(roomy_machine, WARMING_UP)
    return roomy_machine


def test_a_hundred_sandboxes_at_once(machine):
    before = Resources.of(machine)
    with started(machine, LAUNCHES, "at_once", TENANT, AT_ONCE) as crowd:
        assert crowd.stdout.readline() == b"%d running\n" % AT_ONCE
        during = Resources.of(machine)
        print(f"during: {during}")
        assert during.free_domains == before.free_domains - AT_ONCE
        assert during.private_frames >= before.private_frames + 2 * AT_ONCE
        frames_and_buffers = (during.private_frames + AT_ONCE) * FRAME
        launchers = before.free_memory - during.free_memory - frames_and_buffers
        assert launchers < AT_ONCE * LAUNCHER_SIZE
        assert finish(crowd) == PASSED
    assert before.lost_on(machine) == set()


def test_one_more_than_the_limit_is_refused_and_harms_no_other(machine):
    with started(machine, LAUNCHES, "until_refused", TENANT) as crowd:
        assert crowd.stdout.readline() == b"status 125\n"
        assert crowd.stdout.readline() == b"%d running\n" % MONITOR.DOMAIN_COUNT
        refusal = b"amphibox: all %d domains are in use\n" % MONITOR.DOMAIN_COUNT
        assert finish(crowd) == (0, b"passed\n", refusal)


def test_control_one_sandbox_left_behind_is_seen(machine):
    before = Resources.of(machine)
    with started(machine, *LAUNCH, TENANT, "resident", 1, 0) as resident:
        assert resident.stdout.readline() == b"ready\n"
        assert before.lost_on(machine) == {"frames", "domains", "memory"}
        assert finish(resident) == PASSED
    assert before.lost_on(machine) == set()


def test_control_a_small_leak_for_each_sandbox_is_seen(machine):
    """A file in Linux's memory stands for 400 bytes that each of 5,000 had left there."""
    before = Resources.of(machine)
    assert machine.shell(f"head -c {400 * 5000} /dev/zero > /tmp/leak").returncode == 0
    lost = before.lost_on(machine)
    assert machine.os("--", "rm", "/tmp/leak").returncode == 0
    assert lost == {"memory"}


def test_thousands_come_and_go_and_leave_nothing(machine):
    before = Resources.of(machine)
    assert (before.private_frames, before.free_domains) == (0, MONITOR.DOMAIN_COUNT)
    fates = churn(machine, IN_A_ROW)
    print(fates)
    assert fates["finished"] + fates["killed_running"] + fates["killed_starting"] == IN_A_ROW
    assert min(fates["killed_running"], fates["killed_starting"]) >= IN_A_ROW // 200
    assert before.lost_on(machine) == set()
