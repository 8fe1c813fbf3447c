"""Fixtures for all tests. They find the build by $AMPHIBOX_BUILD, or else in build/."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from support import (
    BUILD,
    DEBIAN,
    MEASURED,
    ON_KVM,
    PYTHON_LIBRARY,
    Argument,
    Machine,
    MachineKind,
    variant_build,
)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--machine",
        choices=("amd", "intel", "ryzen"),
        default="amd",
        help="the kind of machine that the fixtures boot",
    )
    parser.addoption("--cpus", type=int, default=1, help="how many CPUs it has")
    parser.addoption("--backend", choices=("hypervisor", "kvm"), default="hypervisor")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=lambda item: item.get_closest_marker("last") is not None)


@pytest.fixture(scope="session")
def build() -> Path:
    assert (BUILD / "bin/amphibox").exists(), f"nothing is built in {BUILD}: run `make test`"
    return BUILD


@pytest.fixture(scope="session")
def machine_kind(pytestconfig: pytest.Config) -> MachineKind:
    option = pytestconfig.getoption
    return MachineKind(option("machine"), option("cpus"), backend=option("backend"))


@pytest.fixture(scope="session")
def machine(
    build: Path, machine_kind: MachineKind, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Machine]:
    """The one running machine that most tests share."""
    shared = Machine(tmp_path_factory.mktemp("shared"), build, kind=machine_kind)
    try:
        # Otherwise each run of Python would bring a copy of all of it.
        shared.up("--trust", PYTHON_LIBRARY)
        yield shared
    finally:
        shared.down()


@pytest.fixture(scope="session")
def intel_machine(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    """The one boot of Bochs that the quick tests share."""
    shared = Machine(tmp_path_factory.mktemp("intel, 'a $name'"), build, kind=MachineKind("intel"))
    with shared.running():
        yield shared


@pytest.fixture(scope="session")
def tpm_machine(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    """The one measured boot that the quick tests share."""
    shared = Machine(tmp_path_factory.mktemp("measured"), build, kind=MEASURED)
    with shared.running("--trust", PYTHON_LIBRARY):
        yield shared


def _with_debian(folder: Path, build: Path, kind: MachineKind) -> Iterator[Machine]:
    shared = Machine(folder, build, kind=kind)
    with shared.running(*DEBIAN):
        yield shared


@pytest.fixture(scope="session")
def debian_machine(
    build: Path, machine_kind: MachineKind, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Machine]:
    """Its Linux sees this computer's programs and libraries."""
    yield from _with_debian(tmp_path_factory.mktemp("debian"), build, machine_kind)


@pytest.fixture(scope="session")
def kvm_machine(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    """The same with no hypervisor."""
    yield from _with_debian(tmp_path_factory.mktemp("kvm"), build, ON_KVM)


@pytest.fixture
def scratch(machine: Machine) -> Path:
    """An empty folder that the shared machine sees, writable."""
    folder = Path(tempfile.mkdtemp(dir=machine.rw))
    folder.chmod(0o755)
    return folder


@pytest.fixture
def cold(build: Path, tmp_path: Path) -> Iterator[Machine]:
    """An $AMPHIBOX_HOME in which no machine is running."""
    private = Machine(tmp_path, build)
    yield private
    private.down()


@pytest.fixture
def boot(
    build: Path, machine_kind: MachineKind, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Machine]]:
    """Starts machines for one test, with another hypervisor image or more files if it asks.

    `variables` may hold those of amphibox/variation.py.
    """
    with ExitStack() as stack:

        def start(
            image: Path | None = None,
            files: Mapping[str, Path] | None = None,
            options: Sequence[Argument] = (),
            variables: Mapping[str, str] | None = None,
            kind: MachineKind = machine_kind,
        ) -> Machine:
            folder = tmp_path_factory.mktemp("private")
            variant = variant_build(folder / "build", image, files or {})
            private = Machine(folder, variant, variables or {}, kind=kind)
            stack.callback(private.down)
            private.up(*options)
            return private

        yield start
