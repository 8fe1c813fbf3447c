"""One run of Frama-C, and what its output says."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .units import TABLES, ProofError, Unit

# Frama-C 25 cannot parse _Alignas, which changes no value.
PREPROCESSOR = ["-D_Alignas(alignment)=", "-Iextracted/c", f"-I{TABLES}"]
KERNEL = ["-c11", "-machdep", "gcc_x86_64", "-kernel-warn-key", "annot:missing-spec=abort"]

# The prover is limited by steps, so that a verdict does not depend on the machine's speed or load.
# The limits in seconds only end a run that is stuck.
PROVER_STEPS = {"cvc4": 500_000, "z3": 10_000_000}
PROVER_SECONDS = 600
RUN_SECONDS = 3600
METHODS = {
    "wp": f"-wp -wp-rte -wp-par 1 -wp-cache none -wp-timeout {PROVER_SECONDS}",
    "eva": "-eva -eva-no-show-progress -eva-msg-key=-initial-state,-final-states",
}

LIBRARY = "FRAMAC_SHARE"
ASSUMED = "Considered valid"
# The last three are Eva's words for a goal in code that no execution reaches.
SHOWN = {"Valid", "Dead", "Unreachable", "Valid but dead"}


@dataclass(frozen=True)
class Goal:
    function: str
    description: str
    proved: bool


@dataclass(frozen=True)
class Outcome:
    defined: list[str]
    functions: list[str]
    analysed: set[str]
    goals: list[Goal]


def run(command: list[str], folder: Path) -> str:
    """Leaves the command and its output in the folder's log."""
    log = folder / "log"
    environment = {**os.environ, "WHY3CONFIG": str(folder.parent / "why3.conf"), "PWD": os.getcwd()}
    with log.open("w") as output:
        print(shlex.join(command), file=output, flush=True)
        status = subprocess.call(
            command, stdout=output, stderr=output, env=environment, timeout=RUN_SECONDS
        )
    text = log.read_text()
    if status != 0:
        raise ProofError("\n".join([f"Frama-C failed. {log} ends:", *text.splitlines()[-20:]]))
    return text


def command_for(unit: Unit, folder: Path) -> list[str]:
    # Frama-C hands these to a shell, and splits them at commas.
    flags = shlex.join([*PREPROCESSOR, *unit.flags]).replace(",", "\\,")
    command = ["frama-c", *KERNEL, f"-cpp-extra-args={flags}", *unit.sources, *unit.drivers]
    if unit.method == "eva":
        # Eva names only the checks that fail. With the guards written out, all can be counted.
        command += ["-warn-invalid-pointer", "-rte", "-then"]
    else:
        command += ["-wp-prover", unit.prover, "-wp-steps", str(PROVER_STEPS[unit.prover])]
        command += ["-wp-report-json", str(folder / "goals.json")]
        command += ["-wp-fct", ",".join(unit.functions)] if unit.functions else []
    command += [*METHODS[unit.method].split(), *unit.options]
    command += ["-then", "-report-csv", str(folder / "properties.csv")]
    command += ["-metrics", "-metrics-by-function"]
    return command + (["-metrics-eva-cover"] if unit.method == "eva" else [])


def read_properties(folder: Path) -> list[dict[str, str]]:
    with (folder / "properties.csv").open() as table:
        rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if not row["directory"].startswith(LIBRARY)]


def describe(row: dict[str, str]) -> str:
    return f"{row['file']}:{row['line']}: {row['property kind']}: {row['property']}"


def wp_goals(folder: Path, log: str) -> list[Goal]:
    report = json.loads((folder / "goals.json").read_text())
    groups = {**report.get("wp:axiomatics", {}), **report.get("wp:functions", {})}
    goals = [
        Goal(function, name, part < provers["wp:main"].get("valid", 0))
        for function, properties in groups.items()
        for name, provers in properties.items()
        if name != "wp:section"
        for part in range(provers["wp:main"]["total"])
    ]
    if not re.search(rf"Proved goals: +{sum(goal.proved for goal in goals)} / {len(goals)}\n", log):
        raise ProofError(f"WP's report and its log disagree: see {folder}")
    return goals


def eva_goals(reached: set[str], folder: Path) -> list[Goal]:
    """An assumed function's preconditions count where it is called."""
    return [
        Goal(row["function"], describe(row), row["status"] in SHOWN)
        for row in read_properties(folder)
        if row["function"] in reached and row["status"] != ASSUMED
    ]


def function_places(log: str) -> dict[str, Path]:
    """The file of each function that has a body. Frama-C breaks a long heading before the name."""
    headings = re.findall(r"Stats for function <(.*)/\s*(\w+)>", log)
    if not headings or len(headings) != log.count("Stats for function"):
        raise ProofError("Frama-C's list of functions cannot be read")
    return {name: Path(path) for path, name in headings}


def analyse(unit: Unit, folder: Path) -> Outcome:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = command_for(unit, folder)
    log = run([*command, "-cg", str(folder / "calls.dot"), "-cg-no-services"], folder)
    places = function_places(log)
    sources = [Path(source).resolve() for source in unit.sources]
    defined = sorted(name for name, path in places.items() if path.resolve() in sources)

    if unit.method == "wp":
        analysed = set(unit.functions or places)
        goals = wp_goals(folder, log)
    else:
        analysed = set(re.findall(r"^  (\w+): [1-9]\d* stmts out of", log, re.MULTILINE))
        goals = eva_goals(analysed, folder)
        if "[eva:alarm]" in log and all(goal.proved for goal in goals):
            raise ProofError(f"Eva raised an alarm: see {folder / 'log'}")

    functions = sorted(unit.functions or set(defined) & analysed)
    return Outcome(defined, functions, analysed & set(places), goals)


def check_assumptions(unit: Unit, analysed: set[str], folder: Path) -> None:
    """Frama-C trusts an `admit`, and the contracts of functions that it did not analyse."""
    for row in read_properties(folder):
        if row["status"] == ASSUMED and row["function"] in {"", "global", *analysed}:
            raise ProofError(f"admitted: {describe(row)}")
    calls = re.findall(r'"?(\w+)"? -> "?(\w+)', (folder / "calls.dot").read_text())
    called = {callee for caller, callee in calls if caller in analysed}
    trusted = {name for name in called - analysed if not name.startswith("Frama_C_")}
    if trusted != set(unit.assumes):
        raise ProofError(f"`assumes` must list exactly {sorted(trusted)}")
