"""Starts launchers by hand, in the emulated machine's Linux."""

import os
import random
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from samples import Sample
from support import Machine

Item = TypeVar("Item")
Outcome = tuple[int, bytes, bytes]

# Each launch takes a fraction of a second.
BATCH_SIZE = 20


def command(*words: str | int | Path) -> str:
    return shlex.join(os.fspath(word) if isinstance(word, Path) else str(word) for word in words)


def permits(samples: Iterable[Sample]) -> list[str]:
    """The options under which the samples may use their sockets."""
    ports = sorted({port for sample in samples for port in sample.ports})
    return [word for port in ports for word in (f"--listen={port}", f"--connect=127.0.0.1:{port}")]


def run_each(machine: Machine, folder: Path, commands: Sequence[str]) -> list[Outcome]:
    """Runs shell commands one after another, in a shared folder."""
    lines = [
        f"({line}) > {index}.output 2> {index}.errors; echo $?"
        for index, line in enumerate(commands)
    ]
    statuses = []
    for start in range(0, len(lines), BATCH_SIZE):
        (folder / "batch").write_text("\n".join(lines[start : start + BATCH_SIZE]))
        statuses += machine.os("--", "sh", "batch", cwd=folder).stdout.split()
    assert len(statuses) == len(commands)
    return [
        (int(status), *((folder / f"{index}.{kind}").read_bytes() for kind in ("output", "errors")))
        for index, status in enumerate(statuses)
    ]


def some_of(items: Sequence[Item], count: int | None) -> Sequence[Item]:
    """The same few each time, or with None all of them."""
    return items if count is None else random.Random(1).sample(items, count)
