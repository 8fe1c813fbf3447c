"""Address spaces, mapped files, System V objects, and memory that comes and goes."""

import signal

import pytest
from runtime_support import OWN_FAILURE, PROGRAMS, scenarios, snapshot

from support import native, outcome, wait_until

PASSED = (0, b"passed\n", b"")
MAPPED_FILES = PROGRAMS / "mapped_files"
LIMITS = PROGRAMS / "memory_limits"
MEBIBYTE = 1 << 20


def resume(process):
    process.stdin.write(b"\n")
    process.stdin.flush()


@pytest.mark.parametrize(
    ("program", "scenario"),
    [(program, name) for program in ("spaces", "system_v") for name in scenarios(program)],
)
def test_scenario(machine, program, scenario):
    assert outcome(native(PROGRAMS / program, scenario)) == PASSED
    assert outcome(machine.run("--memory", "32M", "--", PROGRAMS / program, scenario)) == PASSED


def test_mapped_files_granted_and_private(machine, scratch, tmp_path):
    assert outcome(native(MAPPED_FILES, "coherence", tmp_path)) == PASSED
    assert outcome(machine.run("--rw", scratch, MAPPED_FILES, "coherence", scratch)) == PASSED
    tmp_path.chmod(scratch.stat().st_mode)
    assert snapshot(scratch) == snapshot(tmp_path)
    assert outcome(machine.run(MAPPED_FILES, "coherence", "/tmp")) == PASSED


def test_a_mapped_file_may_be_larger_than_memory(machine, tmp_path):
    """The file is in Linux's memory, as the emulator's shared folders are slow."""
    assert outcome(native(MAPPED_FILES, "larger_than_memory", tmp_path)) == PASSED
    script = """
        folder=$(mktemp -d)
        amphibox-launcher --runtime /amphibox/runtime.bin --memory 12582912 --rw $folder -- \
            "$1" larger_than_memory $folder
        rm -r $folder"""
    assert outcome(machine.shell(script, MAPPED_FILES)) == PASSED


def test_linux_cannot_wipe_a_private_page_by_shrinking_its_file(machine, scratch, tmp_path):
    assert native(MAPPED_FILES, "outlasts_truncation", tmp_path).stdout == b"c\npassed\n"
    result = machine.run("--rw", scratch, MAPPED_FILES, "outlasts_truncation", scratch)
    assert result.stdout == b"b\npassed\n"


@pytest.mark.parametrize("last_cause", ["own signal", "signal from Linux", "time"])
def test_stores_reach_a_granted_file(machine, scratch, last_cause):
    def stored():
        return (scratch / "watched").read_bytes().count(b"x")

    command = ("run", "--rw", scratch, "--", MAPPED_FILES, "write_back", scratch)
    with machine.start(*command) as process:
        for count, step in enumerate([b"msync\n", b"fsync\n", b"munmap\n", b"close\n"], 1):
            assert (process.stdout.readline(), stored()) == (step, count)
            resume(process)
        assert process.stdout.readline() == b"stored\n"
        if last_cause == "own signal":
            resume(process)
            assert (process.wait(), stored()) == (128 + signal.SIGKILL, 6)
        elif last_cause == "signal from Linux":
            process.send_signal(signal.SIGTERM)
            assert (process.wait(), stored()) == (128 + signal.SIGTERM, 5)
        else:
            wait_until(lambda: stored() == 5)


def test_linux_gets_freed_memory_back(machine):
    with machine.start("run", "--", LIMITS, "giving_back") as process:
        readings = []
        for _ in range(3):
            assert process.stdout.readline() == b"waiting\n"
            readings.append(machine.free_memory() // MEBIBYTE)
            resume(process)
        assert process.stdout.read() == b"passed\n"
    before, full, after = readings
    assert before - full > 80
    assert after - full > 64


def test_the_limit_kills_only_who_faults_and_loses_nothing(machine, scratch):
    granted = scratch / "granted"
    granted.write_bytes(bytes(4 * MEBIBYTE))
    result = machine.run("--memory", "24M", "--ro", granted, "--", LIMITS, "exhaustion", granted)
    message = b"amphibox: a process was killed: the sandbox needs more than --memory\n"
    assert outcome(result) == (0, b"passed\n", 3 * message)


@pytest.mark.parametrize("is_changed", [False, True])
def test_unused_trusted_copies_are_dropped_and_verified_again(machine, scratch, is_changed):
    paths = [scratch / f"{index}" for index in range(4)]
    for index, path in enumerate(paths):
        path.write_bytes(bytes([index]) * 2 * MEBIBYTE)
    command = ("run", "--memory", "10M", "--trust", scratch, "--", LIMITS, "rereading", *paths)
    with machine.start(*command) as process:
        assert process.stdout.readline() == b"waiting\n"
        if is_changed:
            assert machine.shell('echo x 1<>"$1"', paths[1]).returncode == 0
        _, errors = process.communicate(b"\n\n")
    if is_changed:
        assert process.returncode == OWN_FAILURE
        assert f"{paths[1]} has changed".encode() in errors
    else:
        assert (process.returncode, errors) == (0, b"")


def test_memory_becomes_code_only_with_allow_jit(machine, scratch, tmp_path):
    expected = native(LIMITS, "making_code", tmp_path, tmp_path).stdout
    assert expected.count(b" ran\n") == 18
    command = ("--rw", scratch, "--", LIMITS, "making_code", "/tmp", scratch)
    assert machine.run("--allow-jit", *command).stdout == expected
    assert machine.run(*command).stdout == expected.replace(b" ran\n", b" refused\n")
