from collections.abc import Iterator
from pathlib import Path

import pytest
from endurance_support import CHEAP_LAUNCHES, FILES, kernel_complaints

from support import Machine, variant_build


@pytest.fixture(scope="module")
def roomy_machine(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    """An amd machine with 2 GiB."""
    folder = tmp_path_factory.mktemp("roomy")
    shared = Machine(folder, variant_build(folder / "build", None, FILES), CHEAP_LAUNCHES)
    with shared.running("--memory", "1536M"):
        yield shared
        assert kernel_complaints(shared) == []
