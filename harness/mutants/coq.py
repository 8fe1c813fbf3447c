"""Compiles Coq sources in a scratch folder, and says which proof an error lies in."""

import hashlib
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

LIBRARIES = {"spec": "Spec", "extracted": "Extracted", "proofs": "Proofs"}
LOAD_PATH = [word for path, name in LIBRARIES.items() for word in ("-Q", path, f"Amphibox.{name}")]

ERROR = re.compile(r'^File "(?:\./)?([^"]+)", line (\d+), [^\n]*\nError:(.*)', re.M | re.S)
STATEMENT = re.compile(r"\s*(?:Lemma|Theorem|Corollary) ([\w']+)")
END_OF_PROOF = re.compile(r"\b(?:Qed|Defined)\.")

# Errors that say nothing about the statement being proved.
GAVE_UP = re.compile(r"Out of memory|Stack overflow|Anomaly|Timeout|User interrupt")


class ToolError(Exception):
    """A tool ended with an error. The message is what it printed."""


def digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def run(command: Sequence[str], folder: Path, seconds: float) -> str:
    """What the command prints. Raises ToolError, or subprocess.TimeoutExpired."""
    ended = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=seconds,
        check=False,
    )
    if ended.returncode != 0:
        raise ToolError(ended.stderr.strip() or f"{command[0]} ended with {ended.returncode}")
    return ended.stdout


def requirements(root: Path, targets: Iterable[str], seconds: float) -> dict[str, list[str]]:
    """The targets and all that they depend on, each with the files that it requires."""
    graph: dict[str, list[str]] = {}
    pending = set(targets)
    while pending:
        rules = run(["coqdep", *LOAD_PATH, *sorted(pending)], root, seconds)
        for stem, needed in re.findall(r"^(\S+)\.vo .*: (.*)$", rules, re.M):
            graph[f"{stem}.v"] = re.findall(r"(\S+\.v)o\b", needed)
        missing = pending - graph.keys()
        if missing:
            raise ToolError(f"coqdep cannot read {', '.join(sorted(missing))}")
        pending = {path for needed in graph.values() for path in needed} - graph.keys()
    return graph


@dataclass(frozen=True)
class Workspace:
    """A folder in which a file is compiled again only if it, or one that it requires, changed."""

    folder: Path
    sources: Mapping[str, str]
    graph: Mapping[str, Sequence[str]]
    compiler_version: str
    seconds: float

    def build(self, target: str) -> None:
        keys: dict[str, str] = {}
        for path in TopologicalSorter(self._needed_by(target)).static_order():
            required = [keys[other] for other in self.graph[path]]
            keys[path] = digest(self.compiler_version, self.sources[path], *required)
            self._compile(path, keys[path])

    def _needed_by(self, target: str) -> dict[str, Sequence[str]]:
        needed: dict[str, Sequence[str]] = {}
        pending = [target]
        while pending:
            path = pending.pop()
            if path not in needed:
                needed[path] = self.graph[path]
                pending += self.graph[path]
        return needed

    def _compile(self, path: str, key: str) -> None:
        source = self.folder / path
        stamp = source.with_suffix(".key")
        if stamp.exists() and stamp.read_text() == key:
            return
        stamp.unlink(missing_ok=True)
        for library in LIBRARIES:
            (self.folder / library).mkdir(parents=True, exist_ok=True)
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(self.sources[path], encoding="utf-8")
        run(["coqc", "-q", "-noglob", *LOAD_PATH, path], self.folder, self.seconds)
        stamp.write_text(key)


def broken_proof(output: str, sources: Mapping[str, str]) -> str | None:
    """The lemma whose proof coqc rejected, with its file; None if it failed for another reason."""
    error = ERROR.search(output)
    if error is None or error[1] not in sources or GAVE_UP.search(error[3]):
        return None
    lines = sources[error[1]].splitlines()[: int(error[2])]
    for index in reversed(range(len(lines))):
        if index < len(lines) - 1 and END_OF_PROOF.search(lines[index]):
            return None
        statement = STATEMENT.match(lines[index])
        if statement:
            in_proof = any("Proof." in line for line in lines[index:])
            return f"{statement[1]} ({error[1]})" if in_proof else None
    return None
