"""From samples to medians, ratios and verdicts."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from amphibox.bench.catalogue import Row, Trial
from amphibox.bench.results import Results
from amphibox.bench.samples import Sample

# A run may make a few more calls than an empty one, for reasons that are not the work's.
EXIT_DIGITS = 2
NOTABLE_IDLE_SHARE = 0.001
PLATFORMS = ("ptrace", "kvm")


class Figure(NamedTuple):
    """A row's medians. None stands for what was not measured."""

    row: Row
    subject: Sample | None
    reference: Sample | None
    rivals: dict[str, Sample | None]  # by gVisor's platform
    spread: float | None  # of the subject's rounds, as a share of their median
    is_met: bool | None
    notes: list[str]

    @property
    def ratio(self) -> float | None:
        return self.relative(self.subject)

    @property
    def time_ratio(self) -> float | None:
        """The interrupts are only a small part of the time that their workload takes."""
        if self.subject is None or self.reference is None or not self.reference.nanoseconds:
            return None
        if self.row.subject.workload == "interrupt":
            return None
        return self.subject.nanoseconds / self.reference.nanoseconds

    def relative(self, sample: Sample | None) -> float | None:
        return sample.ticks / self.reference.ticks if sample and self.reference else None

    def encode(self) -> dict[str, object]:
        return {
            "name": self.row.name,
            "work": self.row.work,
            "against": self.row.against,
            "subject": self.subject and self.subject._asdict(),
            "reference": self.reference and self.reference._asdict(),
            "ratio": self.ratio,
            "time_ratio": self.time_ratio,
            "spread": self.spread,
            "target": self.row.target,
            "exit_target": self.row.exit_target,
            "met": self.is_met,
            "gvisor": {platform: self.relative(rival) for platform, rival in self.rivals.items()},
            "notes": self.notes,
        }


def median(samples: Sequence[Sample]) -> Sample:
    """Of each quantity by itself."""

    def of_counted(values: Sequence[float | None]) -> float | None:
        counted = [value for value in values if value is not None]
        return statistics.median(counted) if counted else None

    return Sample(
        statistics.median(sample.ticks for sample in samples),
        statistics.median(sample.nanoseconds for sample in samples),
        statistics.median(sample.idle for sample in samples),
        of_counted([sample.exits for sample in samples]),
        of_counted([sample.interrupt_exits for sample in samples]),
    )


def _median_of(trial: Trial, results: Results) -> Sample | None:
    is_measured = trial in results.samples and trial not in results.absent
    return median(results.samples[trial]) if is_measured else None


def _sum_of(trials: Sequence[Trial], results: Results) -> Sample | None:
    parts = [part for trial in trials if (part := _median_of(trial, results)) is not None]
    if len(parts) < len(trials):
        return None
    return Sample(
        sum(part.ticks for part in parts),
        sum(part.nanoseconds for part in parts),
        sum(part.idle for part in parts),
    )


def _verdict(
    row: Row, subject: Sample | None, reference: Sample | None, results: Results
) -> bool | None:
    """The ratios' targets are for instructions, so cycles are not judged."""
    if subject is None:
        return None
    if row.target is None:
        is_judged = results.has_x2apic and subject.exits is not None
        return subject.exits == row.exit_target if is_judged else None
    if reference is None or not results.is_counting:
        return None
    if row.exit_target is not None:
        if subject.exits is None or subject.interrupt_exits is None:
            return None
        if round(subject.exits - subject.interrupt_exits, EXIT_DIGITS) != row.exit_target:
            return False
    return subject.ticks / reference.ticks <= row.target


def _notes(row: Row, results: Results) -> list[str]:
    notes = []
    for trial in (row.subject, *row.references, *row.rivals):
        is_rival = trial in row.rivals
        name = f"gVisor on {PLATFORMS[row.rivals.index(trial)]}" if is_rival else str(trial)
        if trial in results.absent:
            notes.append(f"{name} is absent: {results.absent[trial]}")
        elif (sample := _median_of(trial, results)) is not None:
            share = sample.idle / (sample.ticks + sample.idle)
            if share >= NOTABLE_IDLE_SHARE:
                notes.append(f"{name} was idle for {share:.1%} of its time, which is not counted")
    if row.subject.workload == "interrupt" and (own := _median_of(row.subject, results)):
        if not results.has_x2apic:
            notes.append("the target is for exits with an x2APIC, and the CPU has no x2APIC")
        elif own.exits:
            notes.append("Linux uses the x2APIC only beside VT-d, or with the boot option x2apic")
    return notes


def figure(row: Row, results: Results) -> Figure:
    subject = _median_of(row.subject, results)
    reference = _sum_of(row.references, results)
    ticks = [sample.ticks for sample in results.samples.get(row.subject, [])]
    return Figure(
        row,
        subject,
        reference,
        {
            platform: _median_of(trial, results)
            for platform, trial in zip(PLATFORMS, row.rivals, strict=False)
            if trial in results.samples or trial in results.absent
        },
        (max(ticks) - min(ticks)) / subject.ticks if subject else None,
        _verdict(row, subject, reference, results),
        _notes(row, results),
    )
