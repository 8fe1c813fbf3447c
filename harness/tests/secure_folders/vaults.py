"""A secure folder that is released to a shell whose script is a free argument."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from runtime_support import PROGRAMS

from support import BUSYBOX, Argument, Machine, Result

BLOCK = 4096
CALLS = PROGRAMS / "secure_calls"
OPEN = ("--open-streams",)


@dataclass
class Vault:
    """It lies at `public`/middle/vault, and `public` is granted. $1 is the folder."""

    machine: Machine
    public: Path
    options: Sequence[Argument]

    @classmethod
    def make(cls, machine: Machine, options: Sequence[Argument] = OPEN) -> "Vault":
        vault = cls(machine, Path(tempfile.mkdtemp(dir=machine.rw)), options)
        vault.path.parent.mkdir()
        made = vault.run("true")
        assert (made.returncode, b"is a new secure folder" in made.stderr) == (0, True), made.stderr
        return vault

    @property
    def path(self) -> Path:
        return self.public / "middle/vault"

    def words(self, script: str, *more: Argument) -> list[Argument]:
        grants: list[Argument] = ["--rw", self.public, "--secure", self.path]
        command: list[Argument] = [BUSYBOX, "sh", "-c", script, "sh", self.path]
        return ["run", *grants, "--free-argument", 3, *self.options, *more, "--", *command]

    def run(self, script: str, *more: Argument) -> Result:
        return self.machine.amphibox(*self.words(script, *more))

    def output(self, script: str) -> bytes:
        result = self.run(script)
        assert result.returncode == 0, (result.stdout, result.stderr)
        return result.stdout

    @contextmanager
    def waiting(self, script: str, *more: Argument) -> Iterator[subprocess.Popen[bytes]]:
        """Once the script has printed `waiting`."""
        with self.machine.start(*self.words(script, *more)) as process:
            assert process.stdout is not None
            assert process.stdout.readline() == b"waiting\n"
            yield process

    def files(self) -> dict[str, bytes]:
        """All that Linux has."""
        return {path.name: path.read_bytes() for path in self.path.iterdir()}

    def restore(self, files: dict[str, bytes]) -> None:
        for path in self.path.iterdir():
            if path.name not in files:
                path.unlink()
        for name, content in files.items():
            (self.path / name).write_bytes(content)


def refusal(result: Result) -> str:
    """Of a run that Amphibox refused or stopped."""
    assert (result.returncode, result.stdout) == (125, b""), result.stderr
    return result.stderr.decode()


def in_new_folder(program: Path, scenario: str) -> str:
    return f'rm -rf "$1/work" && mkdir "$1/work" && exec {program} {scenario} "$1/work"'
