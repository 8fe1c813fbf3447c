"""The tables of units: what Frama-C reads, what it must show, and what it may assume."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

TABLES = Path("proofs/frama-c")


class ProofError(Exception):
    """Frama-C has not shown what a unit asks for, or could not try."""


@dataclass(frozen=True)
class Canary:
    """A bug to plant in a copy of a source, and the function in which a goal must then fail."""

    source: str
    old: str
    new: str
    function: str
    flags: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Unit:
    """One run of Frama-C. docs/frama-c.md explains the fields."""

    name: str
    table: Path
    method: Literal["wp", "eva"]
    sources: list[str]
    prover: Literal["cvc4", "z3"] = "cvc4"
    drivers: list[str] = field(default_factory=list)
    functions: list[str] | None = None
    assumes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    canaries: list[Canary] = field(default_factory=list)


def read_units() -> dict[str, Unit]:
    units: dict[str, Unit] = {}
    for table in sorted(TABLES.glob("*.toml")):
        for name, entry in tomllib.loads(table.read_text()).items():
            if name in units:
                raise ProofError(f"{table}: {units[name].table} has a unit {name} too")
            if entry.get("method") not in ("wp", "eva"):
                raise ProofError(f"{table}: the method of {name} must be wp or eva")
            try:
                canaries = [Canary(**canary) for canary in entry.pop("canaries", [])]
                units[name] = Unit(name, table, canaries=canaries, **entry)
            except TypeError as error:
                raise ProofError(f"{table}: {name}: {error}") from error
    return units
