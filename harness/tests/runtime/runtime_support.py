"""Shared by the tests of the service runtime and the launcher."""

import os
import re
from pathlib import Path

from support import BUILD, REPOSITORY, Machine

PROGRAMS = BUILD / "tests/runtime"
LAUNCHER = "amphibox-launcher"
RUNTIME = "/amphibox/runtime.bin"
OWN_FAILURE = 125


def scenarios(program: str) -> list[str]:
    source = (REPOSITORY / f"harness/tests/programs/runtime/{program}.c").read_text()
    names = re.findall(r'\{"(\w+)", \1\}', source)
    assert names
    return names


def outside(path: str, script: str, *arguments: str | Path) -> list[str]:
    """The launcher's options for a host process that is a script for Linux's shell."""
    words = ("/bin/sh", "-c", script, *arguments)
    return [f"--host-process={path}", *(f"--host-argument={word}" for word in words)]


def runs_outside(machine: Machine, pattern: str) -> bool:
    listing = machine.os("--", "ps", "-o", "args")
    assert listing.returncode == 0, listing.stderr
    return re.search(pattern.encode(), listing.stdout) is not None


def snapshot(root: Path, with_times: bool = False) -> dict[Path, tuple[object, ...]]:
    """Each name under `root` with its mode and content."""

    def describe(path: Path) -> tuple[object, ...]:
        status = path.lstat()
        times = (status.st_mtime_ns, status.st_ctime_ns) if with_times else ()
        if path.is_symlink():
            return (os.readlink(path), *times)
        return (status.st_mode, path.read_bytes() if path.is_file() else None, *times)

    paths = [root]
    for folder, folders, files in os.walk(root):
        paths += [Path(folder, name) for name in folders + files]
    return {path.relative_to(root): describe(path) for path in paths}
