"""Gives hatchling the files of the wheel, which `make` builds. It needs no root and no Coq."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.sdist import SdistBuilder

# The programs are x86-64 Linux's, and none is an extension of Python.
TAG = "py3-none-linux_x86_64"
# These would have the build's own Python and make act as parts of their callers.
FOREIGN_VARIABLES = ("PYTHON", "MAKE", "MFLAGS")


class Hook(BuildHookInterface[BuilderConfig]):
    _scratch: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data.update(tag=TAG, pure_python=False)
        if version == "editable":
            raise SystemExit("To work on Amphibox, run `make` and put build/bin in PATH.")
        # `make wheel` has the files already.
        staged = os.environ.get("AMPHIBOX_STAGED") or self._build()
        build_data["force_include"][staged] = "amphibox"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._scratch is not None:
            self._scratch.cleanup()

    def _build(self) -> str:
        """In a copy, as the source may be read-only or have a path that make cannot take."""
        self._scratch = tempfile.TemporaryDirectory(prefix="amphibox-")
        copy = Path(self._scratch.name)
        for file in SdistBuilder(self.root).recurse_included_files():
            target = copy / file.distribution_path
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.path, target)
        lists = re.findall(
            r"^COMPILE_PACKAGES [:+]= (.*)", (copy / "make/packages.mk").read_text(), re.MULTILINE
        )
        _run(copy, "scripts/install-packages", "--check", *" ".join(lists).split())
        jobs = len(os.sched_getaffinity(0))
        _run(copy, "make", "--silent", f"--jobs={jobs}", "BUILD=build", "staged")
        return str(copy / "build/staged")


def _run(folder: Path, *command: str) -> None:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_VARIABLES)
    }
    if subprocess.run(command, cwd=folder, env=environment, check=False).returncode != 0:
        raise SystemExit("Amphibox was not built, for the reason above.")
