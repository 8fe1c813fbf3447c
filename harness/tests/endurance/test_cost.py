"""What starting and destroying a sandbox cost, in instructions of the whole machine."""

from statistics import median

import pytest
from endurance_support import BUILT, FILES, INSTALLED, LAUNCHES, MEBIBYTE, TENANT, figures

from support import Machine, variant_build

PHASES = ("start", "destruction")
REPETITIONS = 3
TOLERANCE = 0.02

# In MiB. Each is also measured at ten times this size.
USUAL_RAM = 1024
USUAL_LIMIT = 512
USUAL_TOUCHED = 16
USUAL_FILE = 4

# What a machine gets besides its --memory.
SYSTEM_MEMORY = 512

CASES = {
    "usual": {},
    "limit": {"limit": 10 * USUAL_LIMIT},
    "half touched": {"touched": 5 * USUAL_TOUCHED},
    "touched": {"touched": 10 * USUAL_TOUCHED},
    "half file": {"file": 5 * USUAL_FILE},
    "file": {"file": 10 * USUAL_FILE},
}


def measure(machine, touched=USUAL_TOUCHED, limit=USUAL_LIMIT, file=USUAL_FILE):
    """A program's whole file is loaded and measured, so padding makes it a larger one."""
    padded = INSTALLED / "padded"
    script = 'cp "$1" "$2" && head -c $3 /dev/zero >> "$2"'
    padding = file * MEBIBYTE - (BUILT / "tenant").stat().st_size
    assert machine.shell(script, TENANT, padded, padding).returncode == 0
    command = ("--", LAUNCHES, "cost", padded, touched, limit * MEBIBYTE)
    runs = [figures(machine.os(*command)) for _ in range(REPETITIONS)]
    return {phase: median(run[phase] for run in runs) for phase in PHASES}


def costs_with(folder, ram, cases):
    machine = Machine(folder, variant_build(folder / "build", None, FILES))
    with machine.running("--icount", "--memory", f"{ram - SYSTEM_MEMORY}M"):
        total = int(machine.os("--", "grep", "MemTotal", "/proc/meminfo").stdout.split()[1]) // 1024
        assert 0.85 * ram < total <= ram
        costs = {name: measure(machine, **CASES[name]) for name in cases}
    for name, cost in costs.items():
        print(f"{ram} MiB of RAM, {name}: {cost}")
    return costs


@pytest.fixture(scope="module")
def costs(build, tmp_path_factory):
    return costs_with(tmp_path_factory.mktemp("usual"), USUAL_RAM, CASES)


def test_cost_does_not_grow_with_the_machines_ram(costs, tmp_path):
    larger = costs_with(tmp_path, 10 * USUAL_RAM, ["usual", "touched"])
    for name, cost in larger.items():
        assert cost == pytest.approx(costs[name], rel=TOLERANCE)


def test_a_limit_that_is_not_reached_costs_nothing(costs):
    assert costs["limit"] == pytest.approx(costs["usual"], rel=TOLERANCE)


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("size", ["touched", "file"])
def test_cost_grows_in_step_with_the_sandbox(costs, size, phase):
    """That it grows at all is the control of the two tests above."""
    once, five_times, ten_times = (costs[name][phase] for name in ("usual", f"half {size}", size))
    assert (1 + 5 * TOLERANCE) * once < ten_times < 10 * once
    on_the_line = once + (ten_times - once) * (5 - 1) / (10 - 1)
    assert five_times == pytest.approx(on_the_line, rel=TOLERANCE)
