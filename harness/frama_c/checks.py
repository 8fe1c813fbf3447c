"""A unit passes if all its goals are proved, and each of its canaries loses one."""

import dataclasses
import re
import resource
import subprocess
from pathlib import Path
from typing import Any

from .analysis import PREPROCESSOR, analyse, check_assumptions
from .units import Canary, ProofError, Unit


def check_canary(unit: Unit, canary: Canary, folder: Path) -> None:
    source = Path(canary.source)
    text = source.read_text()
    if canary.source not in unit.sources or text.count(canary.old) != 1:
        raise ProofError(f"a canary's text must occur once, in a source: {canary.old!r}")
    planted = folder.with_suffix(".c")
    planted.write_text(text.replace(canary.old, canary.new))
    faulty = dataclasses.replace(
        unit,
        sources=[str(planted) if path == canary.source else path for path in unit.sources],
        flags=[f"-iquote{source.parent}", *unit.flags, *canary.flags],
        functions=[canary.function] if unit.method == "wp" else unit.functions,
    )
    goals = analyse(faulty, folder).goals
    if all(goal.proved for goal in goals if goal.function == canary.function):
        raise ProofError(f"the bug planted in {canary.function} went unnoticed: {canary.new!r}")


def check_no_axiom(unit: Unit) -> None:
    """Frama-C's report lists no axiom, and WP uses a lemma that it was not asked to prove."""
    words = set(dependencies(unit, Path("unit.json")).split())
    for file in sorted(word for word in words if word.endswith((".c", ".h"))):
        for annotation in re.findall(r"/\*@.*?\*/|//@[^\n]*", Path(file).read_text(), re.DOTALL):
            if found := re.search(r"\b(axiom|lemma) +\w+", annotation):
                raise ProofError(f"admitted: {file}: {found[0]}")


def check_unit(unit: Unit, results: Path) -> dict[str, Any]:
    """Gives the unit's entry in the summary."""
    outcome = analyse(unit, results / unit.name)
    if not outcome.goals:
        raise ProofError("there is no goal")
    if unproved := [goal for goal in outcome.goals if not goal.proved]:
        lines = [f"  {goal.function}: {goal.description}" for goal in unproved]
        raise ProofError("\n".join([f"unproved, as {results / unit.name}/log shows:", *lines]))
    if missed := sorted(set(outcome.functions) - outcome.analysed):
        raise ProofError(f"not analysed: {', '.join(missed)}")
    check_no_axiom(unit)
    check_assumptions(unit, outcome.analysed, results / unit.name)
    for number, canary in enumerate(unit.canaries, 1):
        check_canary(unit, canary, results / f"{unit.name}-canary-{number}")
    return {
        "name": unit.name,
        "method": unit.method,
        "sources": unit.sources,
        "functions": outcome.functions,
        "others": sorted(set(outcome.defined) - set(outcome.functions)),
        "assumes": sorted(unit.assumes),
        "goals": len(outcome.goals),
        "proved": sum(goal.proved for goal in outcome.goals),
        "canaries": len(unit.canaries),
    }


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def dependencies(unit: Unit, target: Path) -> str:
    """Rules for make, by which a unit runs again when a file that it reads has changed."""
    library = subprocess.check_output(["frama-c", "-print-share-path"], text=True).strip()
    command = ["gcc", "-MM", "-MP", "-MT", str(target), "-D__FRAMAC__", "-D__FC_MACHDEP_GCC_X86_64"]
    command += ["-nostdinc", "-isystem", f"{library}/libc", *PREPROCESSOR, *unit.flags]
    files = [*unit.sources, *unit.drivers]
    rules = subprocess.check_output([*command, *files], text=True)
    return f"{rules}{target}: {unit.table}\n{unit.table} {' '.join(files)}:\n"
