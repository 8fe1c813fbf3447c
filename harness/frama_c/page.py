"""The page of docs/ that lists the units."""

import textwrap

from .units import Unit

INTRODUCTION = """\
# What Frama-C covers

Generated from the tables in proofs/frama-c by `make frama-c-units`: do not edit.
[frama-c.md](frama-c.md) says what is proved of these functions. Every function in extracted/c is
covered, or `make frama-c` fails. build/frama-c/summary.json names each, and counts the goals.
"""
METHOD_NAMES = {"wp": "WP", "eva": "Eva"}
WIDTH = 100


def quoted(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def section(unit: Unit, units: list[Unit]) -> str:
    """Only the units of one table share their contracts."""
    proved = {
        name for other in units if other.table == unit.table for name in other.functions or []
    }
    scope = "all" if unit.method == "wp" else f"all that {quoted(unit.drivers)} reaches"
    facts = {
        "Method": METHOD_NAMES[unit.method],
        "Sources": quoted(unit.sources),
        "Functions": quoted(unit.functions) if unit.functions else scope,
        "Callees that another unit proves": quoted(sorted(set(unit.assumes) & proved)),
        "Callees that are trusted": quoted(sorted(set(unit.assumes) - proved)),
        "Canaries in": quoted([canary.function for canary in unit.canaries]),
    }
    items = [
        textwrap.fill(f"- {title}: {text}", WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for title, text in facts.items()
        if text
    ]
    return "\n".join([f"## {unit.name}", "", *items, ""])


def page(units: list[Unit]) -> str:
    return "\n".join([INTRODUCTION, *(section(unit, units) for unit in units)])
