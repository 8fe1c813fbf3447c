"""From what harness/bench/observer.c prints to the cost of one operation."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from amphibox.bench.sites import Outcome
from amphibox.errors import AmphiboxError

MARKS = re.compile(rb"@(ready|done (\d{1,20}) (\d{1,20})|busy (\d{1,20})|checked)\r?")

# Only a workload that counts Linux's own exits prints it, while it checks.
EXITS_MARK = re.compile(rb"@exits (\d{1,20})")

# The sandbox's exit, and the hypercall by which Linux resumes it.
EXITS_PER_SWITCH = 2


class Job(NamedTuple):
    workload: str
    operations: int


class Sample(NamedTuple):
    """Each is for one operation."""

    ticks: float  # of the TSC, less `idle`
    nanoseconds: float  # of real time
    idle: float = 0.0  # the ticks that a counting machine skipped
    exits: float | None = None
    interrupt_exits: float | None = None  # the part of them that Linux's interrupts caused


class Switches(NamedTuple):
    """How often a whole run gave the CPU back to Linux."""

    total: int
    interrupts: int

    @classmethod
    def parse(cls, statistics: bytes) -> "Switches":
        try:
            exits = json.loads(statistics)["exits"]
            return cls(int(exits["total"]), int(exits["interrupt"]))
        except (ValueError, KeyError, TypeError):
            raise AmphiboxError("the launcher's statistics have no count of exits") from None


def parse(outcome: Outcome, jobs: Sequence[Job], *, is_counting: bool) -> list[Sample]:
    """One for each job that checked its result, in their order.

    A counting machine has no real time, so there it is taken from when the lines arrived.
    """
    samples: list[Sample] = []
    marks: list[tuple[re.Match[bytes], int]] = []
    exits = None
    for line, arrival in zip(outcome.output.split(b"\n"), outcome.arrivals, strict=False):
        if counted := EXITS_MARK.fullmatch(line):
            exits = int(counted[1])
        if (match := MARKS.fullmatch(line)) is None:
            continue
        marks.append((match, arrival))
        if match[1] != b"checked":
            continue
        words = [mark[1].split()[0] for mark, _ in marks]
        if words != [b"ready", b"done", b"busy", b"checked"] or len(samples) == len(jobs):
            raise AmphiboxError("a workload's output is out of order")
        (_, start), (done, end), (rest, _), _ = marks
        job = jobs[len(samples)]
        ticks = int(done[2])
        # The observer's interval is the wider one, so this never takes off too much.
        idle = max(0, ticks - int(rest[4])) if is_counting else 0
        if job.operations > 0 and idle >= ticks:
            raise AmphiboxError(f"{job.workload}: the machine was idle for all of the work")
        nanoseconds = end - start if is_counting else int(done[3])
        operations = max(job.operations, 1)
        sample = Sample((ticks - idle) / operations, nanoseconds / operations, idle / operations)
        samples.append(sample if exits is None else sample._replace(exits=exits / operations))
        marks, exits = [], None
    return samples


def with_exits(sample: Sample, run: Switches, empty: Switches, operations: int) -> Sample:
    """`empty` is of the same run with no operations."""

    def per_operation(switches: int) -> float:
        return EXITS_PER_SWITCH * max(switches, 0) / operations

    interrupts = per_operation(run.interrupts - empty.interrupts)
    others = per_operation((run.total - run.interrupts) - (empty.total - empty.interrupts))
    return sample._replace(exits=interrupts + others, interrupt_exits=interrupts)
