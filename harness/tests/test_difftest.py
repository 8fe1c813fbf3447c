"""The differential tests can fail: faults that are planted in a scratch copy are caught.

`make difftest` runs them on the real sources.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import BUILD, REPOSITORY, Argument, Result, execute

COMMAND = "bin/amphibox-difftest"
SAMPLE = REPOSITORY / "examples/life-cycle.trace"
MONITOR = "extracted/c/monitor.c"
EFFECTS = "hypervisor-glue/hypercall.c"
MEMORY = "hypervisor-glue/memory.c"
ZEROING = "zero_bytes(start, AMPHIBOX_FRAME_SIZE"
FRAME = "at_physical(frame * AMPHIBOX_FRAME_SIZE), AMPHIBOX_FRAME_SIZE"
PRODUCTS = {"host": "difftest/sanitized", "qemu": "difftest/tapped.elf"}
TIME_LIMIT = 900


@dataclass(frozen=True)
class Fault:
    target: str
    path: str
    sound: str  # its first occurrence is replaced
    faulty: str
    symptom: str  # a regular expression


FAULTS = {
    "zero_stops_short": Fault("qemu", MEMORY, ZEROING, f"{ZEROING} - 1", "after zeroing"),
    "copy_stops_short": Fault(
        "qemu", MEMORY, "[source], length);\n}", "[source], length & ~7UL);}", "after copying"
    ),
    "copy_overruns": Fault(
        "qemu", MEMORY, "[source], length);\n}", "[source], length + 1);}", "after copying"
    ),
    "measurement_stops_short": Fault(
        "qemu",
        "hypervisor-glue/measurement.c",
        f"hash_bytes(domain, {FRAME}",
        f"hash_bytes(domain, {FRAME} - 1",
        "the measurement of domain",
    ),
    "exit_register_wrong": Fault("qemu", EFFECTS, "rdx = second", "rdx = second ^ 1", "RDX is"),
    "interrupt_lost": Fault(
        "qemu",
        EFFECTS,
        "    offer_pending_interrupt(entered);",
        "    (void)offer_pending_interrupt;",
        "none of the injected interrupts",
    ),
    "start_leaks_a_register": Fault(
        "qemu", EFFECTS, "rbx = vcpu;", "rbx = vcpu, started->registers.r9 = 1;", "the vCPU's start"
    ),
    "ring_ignored": Fault(
        "qemu", EFFECTS, "= backend->view(vcpu).privilege;", "= 0;", "the monitor was called with"
    ),
    "os_escapes_nested_paging": Fault(
        "qemu",
        "hypervisor-glue/svm/run.c",
        "vmcb->nested_root = root;",
        "vmcb->nested_root = root, vmcb->nested_control = space != AMPHIBOX_SPACE_OS;",
        "did not reach|the guest took the exceptions",
    ),
    "flush_dropped": Fault(
        "host", MONITOR, "    perform_flush(AMPHIBOX_SPACE_DMA);", "", "the outcomes differ"
    ),
    "bound_off_by_one": Fault(
        "host",
        MONITOR,
        "slot >= AMPHIBOX_SLOT_COUNT",
        "slot > AMPHIBOX_SLOT_COUNT",
        "out of bounds|the outcomes differ",
    ),
    "array_too_small": Fault(
        "host", MONITOR, "vcpu_deadline[128][16]", "vcpu_deadline[128][15]", "out of bounds"
    ),
    "buffer_owner_not_checked_again": Fault(
        "host",
        MONITOR,
        "TOO_LONG;\n    }\n    if (frame_owner[buffer / AMPHIBOX_FRAME_SIZE] != OWNER_OS)",
        "TOO_LONG;\n    }\n    if (0)",
        "model:  not_owner",
    ),
    "ept_link_wrong": Fault("host", MONITOR, "return EPT_LINK;", "return 7;", "the tables differ"),
    "partial_frame_is_ram": Fault(
        "host", MONITOR, "return 1UL - touched;", "return 1UL + 0 * touched;", "differ"
    ),
}
QUICK = ("zero_stops_short", "copy_stops_short", "array_too_small")


class Scratch:
    """A checkout with a build of its own. All that a fault cannot reach is a link."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.build = root / "build"
        for folder in ("hypervisor-glue", "extracted/c"):
            shutil.copytree(REPOSITORY / folder, root / folder)
        for name in ("Makefile", "make", "harness", "runtime", "spec", "proofs"):
            (root / name).symlink_to(REPOSITORY / name)
        for folder in ("hypervisor-glue", "difftest"):
            shutil.copytree(BUILD / folder, self.build / folder, symlinks=True)
        (self.build / "bin").mkdir()
        shutil.copy2(BUILD / COMMAND, self.build / COMMAND)
        for name in ("venv", "bin/amphibox-model"):
            (self.build / name).symlink_to(BUILD / name)

    @contextmanager
    def planted(self, fault: Fault) -> Iterator[None]:
        source = self.root / fault.path
        sound = source.read_text()
        assert fault.sound in sound, f"{fault.path} has changed: update the fault"
        source.write_text(sound.replace(fault.sound, fault.faulty, 1))
        try:
            goal = f"build/{PRODUCTS[fault.target]}"
            environment = {"PATH": os.environ["PATH"]}
            made = execute("make", "-C", self.root, goal, env=environment, timeout=TIME_LIMIT)
            assert made.returncode == 0, made.stderr.decode()
            yield
        finally:
            source.write_text(sound)

    def difftest(self, *arguments: Argument) -> Result:
        return execute(self.build / COMMAND, *arguments, timeout=TIME_LIMIT)


@pytest.fixture(scope="module")
def copy(tmp_path_factory: pytest.TempPathFactory) -> Scratch:
    return Scratch(tmp_path_factory.mktemp("faulty"))


@pytest.mark.parametrize(
    "name",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in FAULTS],
)
def test_planted_fault_is_caught(copy: Scratch, name: str) -> None:
    fault = FAULTS[name]
    with copy.planted(fault):
        result = copy.difftest(fault.target, "--shrink", 0)
    assert result.returncode == 1, result.stderr
    assert re.search(fault.symptom, result.stdout.decode()), result.stdout[-1000:]


@pytest.mark.parametrize(
    ("name", "runs", "most_calls"),
    [("flush_dropped", 48, 10), pytest.param("zero_stops_short", 80, 20, marks=pytest.mark.slow)],
)
def test_failure_is_shrunk_and_replays(
    copy: Scratch, tmp_path: Path, name: str, runs: int, most_calls: int
) -> None:
    fault, saved = FAULTS[name], tmp_path / "a trace"
    with copy.planted(fault):
        found = copy.difftest(fault.target, "--seed", 5, "--shrink", runs, "--save", saved)
        again = copy.difftest(fault.target, "--replay", saved)
    assert (found.returncode, again.returncode) == (1, 1)
    assert b"FAILED with seed 5" in found.stdout
    assert saved.read_bytes() in found.stdout
    assert saved.read_text().count(" time=") <= most_calls
    assert re.search(fault.symptom, again.stdout.decode())
    assert execute(BUILD / "bin/amphibox-model", saved).returncode == 0
    assert execute(BUILD / COMMAND, fault.target, "--replay", saved).returncode == 0


def test_missed_branch_fails_the_run() -> None:
    result = execute(BUILD / COMMAND, "host", "--steps", 1)
    assert result.returncode == 1
    assert re.search(rb"no trace took:\n  extracted/c/monitor.c:\d+", result.stdout)


@pytest.mark.parametrize("target", PRODUCTS)
def test_sample_trace_replays(target: str) -> None:
    result = execute(BUILD / COMMAND, target, "--replay", SAMPLE)
    assert result.stdout.startswith(f"{target} agrees with the model".encode()), result


@pytest.mark.parametrize(
    ("target", "line", "cause"),
    [
        ("host", "stop", "stop needs domain="),
        ("qemu", "stop domain=0 cpu=1", "the emulated machine has no CPU 1"),
    ],
)
def test_bad_trace_is_no_disagreement(tmp_path: Path, target: str, line: str, cause: str) -> None:
    trace = tmp_path / "bad.trace"
    trace.write_text(f"# note\n{line}\n")
    result = execute(BUILD / COMMAND, target, "--replay", trace)
    assert result.returncode == 2
    assert result.stderr.decode() == f"amphibox-difftest: {trace}:2: {cause}\n"


def test_users_command_does_without_hypothesis() -> None:
    load = "import sys, amphibox.cli; list(amphibox.commands.AMPHIBOX.members.values())"
    check = f"{load}; sys.exit('hypothesis' in sys.modules)"
    assert execute(sys.executable, "-B", "-c", check, cwd=REPOSITORY / "harness").returncode == 0
