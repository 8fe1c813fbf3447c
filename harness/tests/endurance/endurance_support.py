"""Shared by the endurance tests. docs/endurance.md describes them."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

from isolation.attacks import LAUNCHER, RUNTIME, kernel_of
from support import BUILD, Argument, Machine, Result, emulator_options

MEBIBYTE = 1 << 20
PASSED = (0, b"passed\n", b"")
LAUNCH = (*LAUNCHER, RUNTIME)
LONG_TIME_LIMIT = 1800.0

# The programs are in Linux's own memory, as the emulator's shared folders are slow.
BUILT = BUILD / "tests/endurance"
INSTALLED = Path("/endurance")
FILES = {str(INSTALLED / program.name): program for program in BUILT.glob("*")}
FRAGMENT = INSTALLED / "fragment"
LARGE = INSTALLED / "large"
LAUNCHES = INSTALLED / "launches"
TENANT = INSTALLED / "tenant"

# These halve what a launch costs the emulator, which translates code anew at each new address and
# repeats a string instruction for each byte.
CHEAP_LAUNCHES = {
    "AMPHIBOX_KERNEL_ARGUMENTS": json.dumps(["norandmaps", "init_on_alloc=0"]),
    **emulator_options("-cpu", "max,erms=off,fsrm=off"),
}

# Less than a frame, and than 256 bytes for each of 5,000 sandboxes.
FREE_MEMORY_TOLERANCE = MEBIBYTE
SETTLING_TIME_LIMIT = 15.0


def figures(result: Result) -> dict[str, int]:
    """Of a scenario that has passed, and has printed a name and a number on each line."""
    assert (result.returncode, result.stderr) == (0, b""), result.stdout + result.stderr
    lines = re.findall(r"^(\w+) (\d+)$", result.stdout.decode(), re.MULTILINE)
    return {name: int(number) for name, number in lines}


@contextmanager
def started(machine: Machine, *command: Argument) -> Iterator[Popen[bytes]]:
    with machine.start("os", "--", *command, timeout=LONG_TIME_LIMIT) as process:
        yield process


def ask(process: Popen[bytes]) -> bytes:
    process.stdin.write(b"?")
    process.stdin.flush()
    return process.stdout.readline()


def finish(process: Popen[bytes]) -> tuple[int, bytes, bytes]:
    """Ends the input. Unlike `communicate`, it keeps what `readline` has read ahead."""
    process.stdin.close()
    output, errors = process.stdout.read(), process.stderr.read()
    return process.wait(), output, errors


def free_memory(machine: Machine) -> int:
    """Once Linux has given up what it only caches."""
    script = """
        echo 3 > /proc/sys/vm/drop_caches
        for cache in /sys/kernel/slab/*/shrink; do echo 1 > $cache; done
        echo 1 > /proc/sys/vm/stat_refresh"""
    result = machine.shell(script)
    assert (result.returncode, result.stderr) == (0, b"")
    return machine.free_memory()


def private_frames(machine: Machine) -> int:
    """The frames that the hypervisor keeps from Linux, whatever the driver believes."""
    with kernel_of(machine) as kernel:
        return len(kernel.private_frames())


@dataclass(frozen=True)
class Resources:
    private_frames: int
    free_domains: int
    free_memory: int

    @classmethod
    def of(cls, machine: Machine) -> "Resources":
        frames = private_frames(machine)
        domains = figures(machine.os("--", LAUNCHES, "free_domains"))["domains"]
        return cls(frames, domains, free_memory(machine))

    def lost_on(self, machine: Machine) -> set[str]:
        """Linux frees some of an ended process's memory a little later."""
        deadline = time.monotonic() + SETTLING_TIME_LIMIT
        while True:
            now = Resources.of(machine)
            changes = {
                "frames": now.private_frames != self.private_frames,
                "domains": now.free_domains != self.free_domains,
                "memory": now.free_memory < self.free_memory - FREE_MEMORY_TOLERANCE,
            }
            if not any(changes.values()) or time.monotonic() > deadline:
                print(f"before: {self}\nafter:  {now}")
                return {name for name, has_changed in changes.items() if has_changed}
            time.sleep(SETTLING_TIME_LIMIT / 3)


def kernel_complaints(machine: Machine) -> list[bytes]:
    """The driver warns when the hypervisor refuses to give something back."""
    log = machine.os("--", "dmesg").stdout
    assert log
    return re.findall(rb".*(?:WARNING: CPU|BUG:|Out of memory|allocation failure).*", log)
