"""What the units have shown together."""

import re
import subprocess
from pathlib import Path
from typing import Any

from .units import ProofError

TOOLS = {"frama-c": "-version", "why3": "--version", "cvc4": "--version", "z3": "--version"}


def version(tool: str) -> str:
    return subprocess.check_output([tool, TOOLS[tool]], text=True).splitlines()[0]


def check_generated_is_covered(entries: list[dict[str, Any]]) -> None:
    """Each generated function is proved by some unit of its file."""
    for source in sorted(Path("extracted/c").glob("*.c")):
        readers = [entry for entry in entries if str(source) in entry["sources"]]
        if not readers:
            raise ProofError(f"no unit has {source} among its sources")
        left_out = set.intersection(*(set(entry["others"]) for entry in readers))
        if missed := sorted(left_out & set(re.findall(r"\w+", source.read_text()))):
            raise ProofError(f"no unit covers these functions of {source}: {', '.join(missed)}")


def summarise(entries: list[dict[str, Any]]) -> dict[str, Any]:
    check_generated_is_covered(entries)
    return {
        "tools": {tool: version(tool) for tool in TOOLS},
        "goals": sum(entry["goals"] for entry in entries),
        "proved": sum(entry["proved"] for entry in entries),
        "units": entries,
    }
