"""Runs the tools whose output goes into a certificate."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from amphibox.errors import AmphiboxError


def run(*command: str | Path, variables: Mapping[str, str] = {}, shown: bool = False) -> str:
    """Gives all that the command printed. It must succeed."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    output = ""
    with subprocess.Popen(
        command,
        env=environment | {"LC_ALL": "C", **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            output += line
            if shown:
                print(line, end="", flush=True)
    if process.returncode != 0:
        message = f"`{shlex.join(map(str, command))}` failed"
        raise AmphiboxError(message if shown else f"{message}:\n{output}")
    return output


def find(pattern: str, output: str) -> re.Match[str]:
    match = re.search(pattern, output, re.MULTILINE)
    if match is None:
        raise AmphiboxError(f"a tool's output lacks {pattern!r}:\n{output}")
    return match


def versions(*programs: str) -> dict[str, str]:
    return {program: run(program, "--version").splitlines()[0] for program in programs}


def package_versions(*packages: str) -> dict[str, str]:
    listing = run("dpkg-query", "--show", "--showformat=${Package} ${Version}\n", *packages)
    return dict(line.split(" ", 1) for line in listing.splitlines())
