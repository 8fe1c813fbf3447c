from collections.abc import Iterator
from pathlib import Path

import pytest

from attacks import Kernel, kernel_of
from cpus_support import control_socket
from support import Machine, MachineKind, emulator_options, variant_build


@pytest.fixture
def kernel(machine: Machine) -> Iterator[Kernel]:
    with kernel_of(machine) as probe:
        yield probe


@pytest.fixture(scope="session")
def faulty_machine(
    build: Path, machine_kind: MachineKind, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Machine]:
    """Runs the hypervisor of faults.c, against which the attacks must succeed."""
    folder = tmp_path_factory.mktemp("faulty")
    variant = variant_build(folder / "build", build / "amphibox-faulty.elf", {})
    faulty = Machine(folder, variant, kind=machine_kind)
    with faulty.running():
        yield faulty


@pytest.fixture
def faulty_kernel(faulty_machine: Machine) -> Iterator[Kernel]:
    with kernel_of(faulty_machine) as probe:
        yield probe


@pytest.fixture
def bochs_machine(machine_kind: MachineKind, request: pytest.FixtureRequest) -> Machine:
    """The shared machine if Bochs runs that, and else the shared Intel one."""
    return request.getfixturevalue("intel_machine" if machine_kind.name == "amd" else "machine")


@pytest.fixture
def vmx_kernel(bochs_machine: Machine) -> Iterator[Kernel]:
    if bochs_machine.kind.name != "intel":
        pytest.skip("it takes VMX")
    with kernel_of(bochs_machine) as probe:
        yield probe


def _two_cpus(folder: Path, build: Path, kind: MachineKind) -> Iterator[Machine]:
    """In QEMU it has a control socket, and room for a third CPU."""
    pair = Machine(folder, build, kind=MachineKind(kind.name, cpus=2))
    if kind.name == "amd":
        control = f"unix:{control_socket(pair)},server=on,wait=off"
        pair.variables = emulator_options("-smp", "2,maxcpus=3", "-qmp", control)
    with pair.running():
        yield pair


@pytest.fixture(scope="session")
def pair_machine(
    build: Path, machine_kind: MachineKind, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Machine]:
    yield from _two_cpus(tmp_path_factory.mktemp("pair"), build, machine_kind)


@pytest.fixture(scope="session")
def recorder_machine(
    build: Path, machine_kind: MachineKind, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Machine]:
    """Runs the hypervisor of recorder.c on two CPUs."""
    folder = tmp_path_factory.mktemp("recorder")
    variant = variant_build(folder / "build", build / "amphibox-recorder.elf", {})
    yield from _two_cpus(folder, variant, machine_kind)


@pytest.fixture
def pair(pair_machine: Machine) -> Iterator[Kernel]:
    with kernel_of(pair_machine) as probe:
        yield probe


@pytest.fixture
def recorder(recorder_machine: Machine) -> Iterator[Kernel]:
    with kernel_of(recorder_machine) as probe:
        yield probe
