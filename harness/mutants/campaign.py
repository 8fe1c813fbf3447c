"""Runs a list of edits against a control, remembers the results, and sums them up."""

import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mutants.coq import digest
from mutants.faults import Edit
from mutants.trial import Control, Result, Verdict, try_edit


def result_key(edit: Edit, control: Control) -> str:
    """Changes with anything that could change the verdict, this package's code included."""
    own_code = [path.read_text() for path in sorted(Path(__file__).parent.glob("*.py"))]
    workspace = control.workspace
    sources = repr(sorted(workspace.sources.items()))
    return digest(repr(edit), sources, workspace.compiler_version, *own_code)


def recall_or_try(edit: Edit, control: Control, folder: Path) -> tuple[Result, str]:
    """The result, and how it came. Only an expected result is kept: any other is tried again."""
    key = result_key(edit, control)
    record = folder / "results" / key
    if record.exists():
        verdict = Verdict.PROVED if edit.harmless else Verdict.CAUGHT
        return Result(verdict, record.read_text()), "remembered"
    started = time.monotonic()
    trial = folder / "trials" / key
    result = try_edit(edit, control, trial)
    if result.is_expected_of(edit):
        draft = record.with_suffix(".draft")
        draft.write_text(result.detail)
        draft.replace(record)
    return result, f"{time.monotonic() - started:.0f} s"


def run_campaign(edits: Sequence[Edit], control: Control, folder: Path, jobs: int) -> bool:
    """Prints a line for each edit, then the totals. True if every result is the expected one."""
    shutil.rmtree(folder / "trials", ignore_errors=True)
    (folder / "results").mkdir(parents=True, exist_ok=True)
    width = max(len(edit.name) for edit in edits)
    failed = []
    with ThreadPoolExecutor(jobs) as pool:
        try:
            outcomes = pool.map(lambda edit: recall_or_try(edit, control, folder), edits)
            for edit, (result, cost) in zip(edits, outcomes, strict=True):
                if not result.is_expected_of(edit):
                    failed.append(edit)
                mark = "FAIL" if edit in failed else "ok"
                finding = ": ".join(filter(None, [result.verdict.value, result.detail]))
                print(f"{mark:4} {edit.name:{width}} {finding} [{cost}]", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    for harmless, claim in ((True, "harmless edits still proved"), (False, "mutants caught")):
        tried = [edit for edit in edits if edit.harmless == harmless]
        if tried:
            print(f"{sum(edit not in failed for edit in tried)} of {len(tried)} {claim}")
    return not failed
