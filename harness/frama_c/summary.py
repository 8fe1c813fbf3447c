"""What the units have shown together."""

import subprocess
from typing import Any

TOOLS = {"frama-c": "-version", "why3": "--version", "cvc4": "--version"}


def version(tool: str) -> str:
    return subprocess.check_output([tool, TOOLS[tool]], text=True).splitlines()[0]


def summarise(entries: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "tools": {tool: version(tool) for tool in TOOLS},
        "goals": sum(entry["goals"] for entry in entries),
        "proved": sum(entry["proved"] for entry in entries),
        "units": entries,
    }
