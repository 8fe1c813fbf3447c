"""The steps of `make frama-c`. Run from the top of the repository."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from .checks import check_unit, dependencies, processor_seconds
from .page import page
from .summary import summarise
from .units import ProofError, read_units


def write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def run_unit(target: Path) -> None:
    unit = read_units()[target.stem]
    entry = check_unit(unit, target.parent)
    target.with_suffix(".d").write_text(dependencies(unit, target))
    write_json(target, entry)
    print(
        f"Frama-C, {unit.name}: {entry['proved']} of {entry['goals']} goals proved,"
        f" canaries caught: {entry['canaries']} ({processor_seconds():.0f} s)"
    )


def write_summary(target: Path) -> None:
    results = [target.with_stem(name) for name in read_units()]
    write_json(target, summarise([json.loads(result.read_text()) for result in results]))


def write_page(target: Path) -> None:
    target.write_text(page(list(read_units().values())))


def main() -> None:
    steps = {"unit": run_unit, "summary": write_summary, "page": write_page}
    parser = argparse.ArgumentParser(prog="frama_c", description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("target", type=Path, help="the file to write; a unit's bears its name")
    arguments = parser.parse_args()
    try:
        steps[arguments.step](arguments.target)
    except ProofError as error:
        sys.exit(f"Frama-C, {arguments.target.stem}: {error}")


main()
