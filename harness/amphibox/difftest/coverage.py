"""Which branches of the generated C the traces have taken, as gcov counts them."""

import json
import os
import subprocess
from pathlib import Path

PROGRAM = "difftest/counted"
TIME_LIMIT = 120
ALL_FOLDERS = "999"


class Coverage:
    def __init__(self, build: Path, folder: Path) -> None:
        self._program = build / PROGRAM
        self._notes = folder / f"{self._program.name}.gcno"
        self._notes.symlink_to(self._program.with_suffix(".gcno"))
        self._environment = os.environ | {
            "GCOV_PREFIX": str(folder),
            "GCOV_PREFIX_STRIP": ALL_FOLDERS,
        }
        self.total = 0
        self.missed: list[str] = []
        self._count()

    def record(self, questions: bytes) -> None:
        """Runs a trace that has passed again, on the build that counts."""
        if not self.missed:
            return
        subprocess.run(
            [self._program],
            input=questions,
            stdout=subprocess.DEVNULL,
            env=self._environment,
            timeout=TIME_LIMIT,
            check=True,
        )
        self._count()

    def _count(self) -> None:
        report = subprocess.run(
            ["gcov", "--branch-probabilities", "--json-format", "--stdout", self._notes],
            capture_output=True,
            check=True,
        )
        branches = [
            (f"{source['file']}:{line['line_number']}: branch {index}", branch["count"])
            for source in json.loads(report.stdout)["files"]
            for line in source["lines"]
            for index, branch in enumerate(line["branches"])
        ]
        assert branches, "gcov knows of no branch"
        self.total = len(branches)
        self.missed = [place for place, count in branches if count == 0]
