"""`amphibox check-report`: judges a report of the hardware kit afresh, from what it found."""

import re
import sys
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from amphibox import capture, settings
from amphibox.difftest import model
from amphibox.errors import AmphiboxError, quoted
from amphibox.replay import DifferenceError, Region, Replay

STATUS_FAILED = 1
STATUS_UNUSABLE = 2
STATUS_SKIPPED = 3

FIRST_RECORD = "begin 1"

# As in kit/main.c.
TESTS = (
    *("machine", "secret", "hypervisor-memory", "linux-privileges", "iommu", "domain-memory"),
    *("domain-ports", "domain-privileges", "containment", "registers", "scrub", "uncached-alias"),
    *("linux-shootdown", "domain-shootdown", "tag-reuse", "trace"),
)
NAME_COLUMNS = 20
VERDICT_COLUMNS = 9
FAILED = "FAILED"


class MalformedError(Exception):
    """The records pass their checksums, but the kit does not write such a report."""


@dataclass
class Test:
    name: str
    records: list[tuple[str, str]] = field(default_factory=list)  # each kind, and the rest
    verdict: str | None = None  # the kit's own

    def texts(self, *kinds: str) -> list[str]:
        return [text for kind, text in self.records if kind in kinds]

    def only(self, kind: str) -> list[int]:
        texts = self.texts(kind)
        if len(texts) != 1 or len(texts[0].split()) != 2:
            raise MalformedError(f"{self.name} needs one `{kind}` record, with two numbers")
        return _numbers(texts[0].split())


def _numbers(words: list[str]) -> list[int]:
    for word in words:
        if not re.fullmatch("(0x)?[0-9a-f]{1,16}", word):
            raise MalformedError(f"{quoted(word)} is not a number")
    return [int(word, 16) for word in words]


def _tests(records: list[str]) -> list[Test]:
    """All that have begun. Only the last of a report with no end may lack its verdict."""
    if records and records[0] != FIRST_RECORD:
        raise MalformedError(f"it opens with {quoted(records[0])}, not {quoted(FIRST_RECORD)}")
    tests: list[Test] = []
    for record in records[1:]:
        kind, _, text = record.partition(" ")
        is_between = not tests or tests[-1].verdict is not None
        if kind == "stopped":
            raise MalformedError(f"the kit stopped: {text}")
        if is_between:
            wanted = f"test {TESTS[len(tests)]}" if len(tests) < len(TESTS) else "end"
            if record != wanted:
                raise MalformedError(f"it has {quoted(record)} in place of {quoted(wanted)}")
            tests += [Test(text)] if kind == "test" else []
        elif kind == "verdict":
            tests[-1].verdict = text
        elif kind in ("test", "end"):
            raise MalformedError(f"{tests[-1].name} has no verdict")
        else:
            tests[-1].records.append((kind, text))
    return tests


def _judge_findings(test: Test) -> tuple[str, list[str]]:
    failures = []
    for kind, text in test.records:
        if kind in ("check", "control"):
            *numbers, what = text.split(" ", 2)
            if len(numbers) != 2:
                raise MalformedError(f"{quoted(text)} is not a {kind}")
            found, expected = _numbers(numbers)
            failures += [f"{kind}: {what}: {found}, not {expected}"] if found != expected else []
    if failures := failures + test.texts("error"):
        return FAILED, failures + test.texts("note")
    if test.texts("skip"):
        return "skipped", test.texts("skip")
    if test.name in ("machine", "trace"):
        return "recorded", test.texts("headline")
    if not test.texts("check"):
        raise MalformedError(f"{test.name} has checked nothing")
    return "passed", [f"checks: {len(test.texts('check'))}, controls: {len(test.texts('control'))}"]


def _regions(machine: Test) -> list[Region]:
    regions = []
    for text in machine.texts("region"):
        *bounds, kind = text.split(" ", 2)
        if len(bounds) != 2:
            raise MalformedError(f"{quoted(text)} is not a region")
        first, last = _numbers(bounds)
        regions.append(Region(first, last + 1, kind == "System RAM"))
    return regions


def _judge_trace(machine: Test, trace: Test, save: str | None) -> tuple[str, list[str]]:
    """A step counts from 1. The boot is step 0."""
    build = Path(settings.build_folder())
    if not (build / model.COMMAND).exists():
        raise AmphiboxError(
            f"{quoted(str(build / model.COMMAND))} is missing; `make model` builds it in a "
            "checkout, whose build folder AMPHIBOX_BUILD can name"
        )
    steps = [text.partition(" ")[::2] for text in trace.texts("step")]
    seed, calls = trace.only("trace")
    done = 0
    with closing(Replay(build)) as replay:
        try:
            replay.boot(_regions(machine), *machine.only("hypervisor"))
            for verb, numbers in steps:
                done += 1
                start = len(replay.lines)
                replay.step(verb, _numbers(numbers.split()))
        except DifferenceError as difference:
            lines = replay.lines[start:] if done else []
            return FAILED, [f"step {done} of seed {seed} differs: {difference}", *lines]
        except model.TraceError as error:
            raise MalformedError(f"step {done} of the trace: {error}") from None
        finally:
            if save is not None:
                Path(save).write_text("".join(f"{line}\n" for line in replay.lines))
    if trace.verdict == "recorded" and sum(verb in ("call", "visit") for verb, _ in steps) < calls:
        raise MalformedError(f"the trace has fewer than its {calls} calls")
    tally = ", ".join(f"{count} {name}" for name, count in replay.tally.items())
    return "passed", [f"all {done} steps of seed {seed} agree with the model", tally]


def _show(name: str, verdict: str, remarks: list[str]) -> None:
    indent = "\n" + " " * (NAME_COLUMNS + VERDICT_COLUMNS)
    print(f"{name:{NAME_COLUMNS}}{verdict:{VERDICT_COLUMNS}}{indent.join(remarks)}".rstrip())


def _describe(machine: Test) -> None:
    for text in machine.texts("about"):
        subject, _, rest = text.partition(" ")
        print(f"{subject:{NAME_COLUMNS}}{rest}")
    regions = _regions(machine)
    ram = sum(region.end - region.start for region in regions if region.is_usable)
    print(f"{'memory map':{NAME_COLUMNS}}{len(regions)} regions, {ram >> 20} MiB for Linux\n")


def _judge(tests: list[Test], save: str | None) -> Counter[str]:
    verdicts: Counter[str] = Counter()
    for test in tests:
        if test.name == "machine":
            _describe(test)
        if test.verdict is None:
            _show(test.name, "begun", ["the report ends in this test"])
            continue
        verdict, remarks = _judge_findings(test)
        if verdict != test.verdict:
            raise MalformedError(f"the findings of {test.name} say {verdict}, not {test.verdict}")
        if test.name == "trace" and test.texts("step") and tests[0].verdict == "recorded":
            outcome, details = _judge_trace(tests[0], test, save)
            verdict, remarks = (FAILED if verdict == FAILED else outcome), details + remarks
        elif test.name == "trace" and verdict != FAILED and not verdicts[FAILED]:
            raise MalformedError("the trace has no step")
        _show(test.name, verdict, remarks)
        verdicts[verdict] += 1
    return verdicts


def check(path: str, save: str | None, *, allow_skips: bool) -> int:
    records, defect, last_words = capture.read(path)
    if save is not None and Path(save).exists() and Path(save).samefile(path):
        raise AmphiboxError(f"--save-trace would overwrite the capture {quoted(path)}")
    try:
        verdicts = _judge(_tests(records), save)
    except MalformedError as error:
        raise AmphiboxError(f"{quoted(path)} is not usable: {error}", STATUS_UNUSABLE) from None
    if records:
        print(f"\n{verdicts['passed']} passed, {verdicts['skipped']} skipped, ", end="")
        print(f"{verdicts[FAILED]} failed")
    sys.stdout.flush()
    if last_words is not None:
        raise AmphiboxError(f"the machine stopped before the end: {last_words}", STATUS_FAILED)
    if defect is not None:
        status = STATUS_FAILED if verdicts[FAILED] else STATUS_UNUSABLE
        raise AmphiboxError(f"{quoted(path)}: {defect}", status)
    if verdicts[FAILED]:
        return STATUS_FAILED
    return STATUS_SKIPPED if verdicts["skipped"] and not allow_skips else 0
