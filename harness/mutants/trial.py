"""Tries one edit: the programs must still compile, to C as well, and then the proofs are run."""

import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from mutants.coq import ToolError, Workspace, broken_proof
from mutants.faults import Edit, EditError, apply_edit


class Verdict(Enum):
    CAUGHT = "caught"
    PROVED = "still proved"
    DOES_NOT_APPLY = "does not apply"
    DOES_NOT_COMPILE = "does not compile"
    SAME_C = "leaves the C as it was"
    TIMED_OUT = "timed out"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    detail: str = ""

    def is_expected_of(self, edit: Edit) -> bool:
        return self.verdict is (Verdict.PROVED if edit.harmless else Verdict.CAUGHT)


@dataclass(frozen=True)
class Control:
    """The unchanged sources, which compile to `c_text` and whose `theorems` check."""

    workspace: Workspace
    theorems: Sequence[str]
    compile_to_c: Callable[[Workspace], str]
    c_text: str


def check_control(
    workspace: Workspace, theorems: Sequence[str], compile_to_c: Callable[[Workspace], str]
) -> Control:
    c_text = compile_to_c(workspace)
    for path in theorems:
        workspace.build(path)
    return Control(workspace, theorems, compile_to_c, c_text)


def try_edit(edit: Edit, control: Control, folder: Path) -> Result:
    """Works in `folder`, which starts as a copy of the control's and is removed afterwards."""
    try:
        sources = apply_edit(edit, control.workspace.sources)
    except EditError as error:
        return Result(Verdict.DOES_NOT_APPLY, str(error))
    shutil.copytree(control.workspace.folder, folder)
    try:
        return _judge(edit, control, replace(control.workspace, folder=folder, sources=sources))
    except subprocess.TimeoutExpired as error:
        return Result(Verdict.TIMED_OUT, f"{error.cmd[0]} on {error.cmd[-1]}")
    finally:
        shutil.rmtree(folder)


def _judge(edit: Edit, control: Control, mutant: Workspace) -> Result:
    try:
        if control.compile_to_c(mutant) == control.c_text:
            return Result(Verdict.SAME_C)
    except ToolError as error:
        return Result(Verdict.DOES_NOT_COMPILE, str(error))
    try:
        for path in [*_proofs_about(edit.program, mutant), *control.theorems]:
            mutant.build(path)
    except ToolError as error:
        lemma = broken_proof(str(error), mutant.sources)
        return Result(Verdict.CAUGHT, lemma) if lemma else Result(Verdict.UNDECIDED, str(error))
    return Result(Verdict.PROVED)


def _proofs_about(program: str, workspace: Workspace) -> list[str]:
    """The files that are likeliest to break. Trying them first only saves time."""
    mention = re.compile(rf"\b{re.escape(program)}\b")
    return [
        path
        for path, text in sorted(workspace.sources.items())
        if path.startswith("proofs/") and mention.search(text)
    ]
