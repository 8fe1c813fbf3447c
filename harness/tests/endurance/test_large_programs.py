"""One sandbox that takes much memory, data, threads or processes."""

import json

import pytest
from endurance_support import (
    BUILT,
    LARGE,
    LAUNCH,
    LONG_TIME_LIMIT,
    MEBIBYTE,
    PASSED,
    Resources,
)

from support import native, outcome

GIBIBYTE_IN_MEBIBYTES = 1024
THREADS = 500

# Process ids come round after 32,768.
SPAWNS = 34000


def run(machine, *command, options=()):
    """On Linux, and then in a sandbox. Gives the latter's --stats."""
    assert outcome(native(BUILT / "large", *command, timeout=LONG_TIME_LIMIT)) == PASSED
    file = machine.rw / "stats.json"
    arguments = ("--stats", file, *options, "--", BUILT / "large", *command)
    assert outcome(machine.run(*arguments, timeout=LONG_TIME_LIMIT)) == PASSED
    stats = json.loads(file.read_text())
    print(f"peak memory: {stats['peak_memory'] // MEBIBYTE} MiB, exits: {stats['exits']}")
    return stats


def test_a_heap_of_a_gibibyte(roomy_machine):
    before = Resources.of(roomy_machine)
    stats = run(roomy_machine, "heap", GIBIBYTE_IN_MEBIBYTES, options=("--memory", "1088M"))
    assert stats["peak_memory"] > GIBIBYTE_IN_MEBIBYTES * MEBIBYTE
    assert stats["exits"]["release_frame"] > stats["exits"]["need_frame"] / 2
    assert before.lost_on(roomy_machine) == set()


def test_a_gibibyte_through_a_pipe_inside(roomy_machine):
    run(roomy_machine, "own_pipe", GIBIBYTE_IN_MEBIBYTES, options=("--memory", "16M"))


def test_a_gibibyte_through_linuxs_pipe_between_two_sandboxes(roomy_machine):
    script = 'set -o pipefail; size=$1; shift; "$@" source $size | "$@" sink $size'
    command = (GIBIBYTE_IN_MEBIBYTES, *LAUNCH, "--memory", 16 * MEBIBYTE, LARGE)
    assert outcome(roomy_machine.shell(script, *command, timeout=LONG_TIME_LIMIT)) == PASSED


def test_control_the_sink_finds_any_damage():
    def passes(stream):
        return native(BUILT / "large", "sink", 2, input=stream).returncode == 0

    stream = native(BUILT / "large", "source", 2).stdout
    assert passes(stream)
    assert not passes(stream[:-1] + bytes([stream[-1] ^ 1]))
    assert not passes(stream[MEBIBYTE:] + stream[:MEBIBYTE])
    assert not passes(stream[:-1])
    assert not passes(stream + b"\0")


def test_five_hundred_threads(roomy_machine):
    run(roomy_machine, "threads", THREADS)


@pytest.mark.parametrize(("scenario", "count"), [("threads", THREADS), ("spawns", SPAWNS // 50)])
def test_on_four_vcpus(roomy_machine, scenario, count):
    command = (*LAUNCH, "--vcpus", 4, LARGE, scenario, count)
    assert outcome(roomy_machine.os("--", *command, timeout=LONG_TIME_LIMIT)) == PASSED


def test_spawns_until_the_ids_come_round(roomy_machine):
    """Half a KiB lost with each would use up the memory."""
    run(roomy_machine, "spawns", SPAWNS, options=("--memory", "16M"))
