"""The launcher against a runtime whose vCPUs race each other."""

import json
import struct

from hostile import entry, launch, request
from messages import PROGRAMS, REPLY_HEADER
from runtime_support import OWN_FAILURE, snapshot

from samples import NEW_HANDLE

# From racer.S.
HEADER = struct.Struct("<II")
LIST_SIZE = 0x1000
ENDLESS = 0

VCPUS = ("--vcpus", 3)
OTHER_VCPUS = 0b110
FAULTY = (PROGRAMS / "faulty_launcher",)
TIMED_OUT = 124


def as_list(*requests):
    entries = [entry(bytes(one), REPLY_HEADER.size + one.capacity) for one in requests[:-1]]
    last = entry(bytes(requests[-1]), REPLY_HEADER.size + requests[-1].capacity, distance=0)
    return b"".join([*entries, last]).ljust(LIST_SIZE, b"\0")


def racer(tree, rounds, to_wake=OTHER_VCPUS):
    """One vCPU uses a handle for two files in turn, and the others close it all the while."""
    close = request("close", NEW_HANDLE)
    uses = [
        one
        for name in ("file", "inner/ro/file")
        for one in (
            request("openat", None, name, 0, folder=tree / "rw"),
            request("fchmod", NEW_HANDLE, 0o755),
            close,
        )
    ]
    code = (PROGRAMS / "racer.bin").read_bytes()
    return code + HEADER.pack(to_wake, rounds) + as_list(*uses) + as_list(close)


def test_no_request_comes_between_the_check_of_another_and_its_use(machine, tree):
    before = snapshot(tree / "rw/inner/ro", with_times=True)
    found = launch(machine, tree, [racer(tree, 20)], VCPUS, FAULTY, before="LINGER=1 ")
    assert found == [(0, b"", b"")]
    assert snapshot(tree / "rw/inner/ro", with_times=True) == before


def test_control_without_turns_one_does(machine, tree):
    fault = "LINGER=1 NO_TURNS=1 "
    [(status, _, errors)] = launch(machine, tree, [racer(tree, ENDLESS)], VCPUS, FAULTY, fault)
    assert status == OWN_FAILURE
    assert b"malformed request" in errors


def test_the_time_limit_ends_a_race_once_and_the_statistics_are_whole(machine, tree):
    options = (*VCPUS, "--timeout", "0.7", "--stats", "/proc/self/fd/1")
    [(status, output, errors)] = launch(machine, tree, [racer(tree, ENDLESS)], options)
    assert (status, errors.count(b"ran past --timeout")) == (TIMED_OUT, 1)
    assert json.loads(output)["status"] == TIMED_OUT


def test_only_the_measured_vcpus_can_be_woken(machine, tree):
    [(status, _, errors)] = launch(machine, tree, [racer(tree, 1, to_wake=0b1000)], VCPUS)
    assert status == OWN_FAILURE
    assert b"wakes a vCPU that it lacks" in errors
