import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from messages import PROGRAMS, Model

from samples import fill_folder


@pytest.fixture(scope="session")
def model() -> Iterator[Model]:
    pipe = subprocess.PIPE
    with subprocess.Popen([PROGRAMS / "model"], stdin=pipe, stdout=pipe, text=True) as process:
        yield Model(process)


@pytest.fixture
def tree(scratch: Path) -> Path:
    """`rw` is granted for writing, and `rw/inner/ro` within it only for reading."""
    for folder in ("rw", "rw/inner/ro", "rw/swapped", "closed", "rwx"):
        fill_folder(scratch / "tree" / folder)
    for name, target in {"to-ro": "inner/ro", "to-file": "inner/ro/file", "up": ".."}.items():
        (scratch / "tree/rw" / name).symlink_to(target)
    return scratch / "tree"
