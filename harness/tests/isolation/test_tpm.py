"""Linux tries to get at the TPM and its secrets: under the hypervisor, and across reboots."""

import errno
import hashlib
import hmac
import os
import shutil
import signal
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import tpm_owner
from attacks import FRAME, Fault, Kernel, kernel_of
from chipset import Register, Space
from messenger import DIGEST, LABEL, TPM, message, messenger_in
from support import BUILD, MEASURED, Machine, emulator_options, processes, variant_build, wait_until

LOCALITIES = range(0xFED40000, 0xFED45000, 0x1000)
VENDOR_REGISTER = 0xF00
IBM = 0x1014
ABSENT = 0xFFFF
TAG = b"before the cut.."
# Enough to lie in two of the TPM's indices.
LABELS = [bytes([number]) * DIGEST for number in range(1, 15)]
CHUNK = 64 << 20


@dataclass
class Before:
    """What a sandbox knew on the shared machine, and that machine's TPM after a power cut."""

    state: Path
    first_index: int
    measurement: bytes
    key: bytes
    counters: list[tuple[int, bytes]]

    @property
    def shares(self) -> list[bytes]:
        return tpm_owner.shares(self.state, self.first_index)

    def key_for(self, label: bytes) -> bytes:
        derived = self.measurement + struct.pack("<Q", TPM.REGISTER_COUNT) + label
        return hmac.digest(b"".join(self.shares), derived, hashlib.sha256)


@pytest.fixture(scope="module")
def before(tpm_machine: Machine, tmp_path_factory: pytest.TempPathFactory) -> Before:
    """A copy of the state's file is what a power cut at that moment leaves."""
    state = tmp_path_factory.mktemp("cut")
    with messenger_in(tpm_machine) as runtime:
        for label in LABELS:
            runtime.counter(label, TPM.COUNTER_CLAIM)
            runtime.advance(label, TAG)
        runtime.ask(TPM.COUNTER_FORGET, TPM.SHARED, LABELS[0])
        counters = [runtime.counter(label) for label in LABELS]
        shutil.copytree(tpm_machine.home / "tpm/state", state, dirs_exist_ok=True)
        for label in LABELS[1:]:
            runtime.ask(TPM.COUNTER_FORGET, TPM.SHARED, label)
        first_index = tpm_owner.first_index(tpm_machine.console())
        return Before(state, first_index, runtime.measurement(), runtime.key(), counters)


@contextmanager
def booted(machine: Machine, *options: str) -> Iterator[Machine]:
    """Leaving cuts the power: it kills the emulator and swtpm."""
    with machine.running(*options):
        yield machine


def with_tpm_of(before: Before, folder: Path) -> Machine:
    machine = Machine(folder, kind=MEASURED)
    shutil.copytree(before.state, machine.home / "tpm/state")
    return machine


def vendors(kernel: Kernel) -> list[int]:
    return [Register(Space.MEMORY, at + VENDOR_REGISTER, 2).read(kernel) for at in LOCALITIES]


def frames_with(machine: Machine, needles: Sequence[bytes]) -> dict[bytes, set[int]]:
    """Searches all RAM from outside, in the memory file that QEMU was told to keep it in."""
    [emulator] = [number for number, line in processes(machine).items() if b"qemu-system" in line]
    [path] = [each for each in Path(f"/proc/{emulator}/fd").iterdir() if is_ram(each)]
    found: dict[bytes, set[int]] = {needle: set() for needle in needles}
    with path.open("rb") as ram:
        for start, content in used_parts(ram.fileno()):
            for needle in needles:
                position = -1
                while (position := content.find(needle, position + 1)) >= 0:
                    found[needle].add((start + position) // FRAME)
    return found


def is_ram(descriptor: Path) -> bool:
    return "memory-backend-memfd" in os.path.realpath(descriptor)


def used_parts(ram: int) -> Iterator[tuple[int, bytes]]:
    end = 0
    while True:
        try:
            start = os.lseek(ram, end, os.SEEK_DATA)
        except OSError as error:
            assert error.errno == errno.ENXIO
            return
        end = min(os.lseek(ram, start, os.SEEK_HOLE), start + CHUNK)
        yield start, os.pread(ram, end - start + DIGEST, start)


def test_linux_finds_no_tpm_and_reaches_none(tpm_machine: Machine) -> None:
    tables = tpm_machine.os("ls", "/sys/firmware/acpi/tables").stdout.split()
    assert b"xPM2" in tables
    assert b"TPM2" not in tables
    assert tpm_machine.shell("ls /sys/class/tpm; ls /dev | grep tpm").stdout == b""
    with kernel_of(tpm_machine) as kernel:
        assert vendors(kernel) == [ABSENT] * len(LOCALITIES)


def test_a_key_is_derived_from_what_the_tpm_holds(before: Before) -> None:
    assert before.key == before.key_for(LABEL)


def test_no_key_stays_in_the_vector_registers(tpm_machine: Machine) -> None:
    with messenger_in(tpm_machine) as runtime:
        assert not any(runtime.exchange(message(TPM.KEY, 0, LABEL)).vectors)


@pytest.fixture(scope="module")
def changed(before: Before, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    """The faulty hypervisor, with the same TPM."""
    machine = with_tpm_of(before, tmp_path_factory.mktemp("changed"))
    machine.build = variant_build(machine.folder / "build", BUILD / "amphibox-faulty.elf", {})
    with booted(machine):
        yield machine


def test_without_the_guards_linux_reaches_the_tpm_and_registers_leak(changed: Machine) -> None:
    with kernel_of(changed) as kernel, messenger_in(changed) as runtime:
        with kernel.fault(Fault.OPEN_GUARDS):
            assert vendors(kernel) == [IBM] * len(LOCALITIES)
        assert not any(runtime.exchange(message(TPM.KEY, 0, LABEL)).vectors)
        with kernel.fault(Fault.LIBRARY_REGISTERS):
            assert any(runtime.exchange(message(TPM.KEY, 0, LABEL)).vectors)


def test_a_changed_hypervisor_gets_other_keys_and_counters(
    changed: Machine, before: Before
) -> None:
    with messenger_in(changed) as runtime:
        assert runtime.measurement() == before.measurement
        assert runtime.key() != before.key
        assert runtime.counter(LABELS[1]) == (0, bytes(len(TAG)))


def test_a_malformed_response_fails_the_tpm_and_spoils_no_quote(changed: Machine) -> None:
    """It ends the use of that machine."""
    with kernel_of(changed) as kernel, messenger_in(changed) as runtime:
        earlier = runtime.ask(TPM.QUOTE, 0, b"earlier")
        with kernel.fault(Fault.SHORT_RESPONSE):
            assert runtime.attempt(TPM.QUOTE, 0, b"cut short")[0] == TPM.FAILED
        assert runtime.attempt(TPM.QUOTE, 0, b"later")[0] == TPM.FAILED
        assert runtime.ask(TPM.QUOTE, 0, b"earlier") == earlier


@pytest.fixture(scope="module")
def restored(changed: Machine) -> Iterator[Machine]:
    """The first hypervisor again, with another Linux, memory, grant and interface to the TPM."""
    changed.down()
    files = {"/another-file": Path(__file__)}
    variables = {"AMPHIBOX_TPM_INTERFACE": "crb"} | emulator_options(
        "-object", "memory-backend-memfd,id=ram,size=1112M", "-machine", "memory-backend=ram"
    )
    build = variant_build(changed.folder / "first build", None, files)
    with booted(replace(changed, build=build, variables=variables), "--memory", "600M") as machine:
        yield machine


def test_keys_and_counters_outlast_a_power_cut_and_another_hypervisor(
    restored: Machine, before: Before
) -> None:
    with messenger_in(restored) as runtime:
        assert runtime.key() == before.key
        assert [runtime.counter(label) for label in LABELS] == before.counters
        assert before.counters[0][0] > 0
        assert before.counters[-1][1] == TAG
        value, _ = runtime.counter(LABELS[1], TPM.COUNTER_CLAIM)
        runtime.advance(LABELS[1], bytes(len(TAG)))
        assert runtime.counter(LABELS[1])[0] == value + 1


def test_the_secret_is_nowhere_in_memory_and_a_key_only_in_its_sandbox(
    restored: Machine, before: Before
) -> None:
    """The controls are the key while the sandbox lives, and one that it has told Linux."""
    kept, told = before.key_for(b"k" * DIGEST), before.key_for(b"t" * DIGEST)
    with kernel_of(restored) as kernel, messenger_in(restored) as runtime:
        runtime.exchange(message(TPM.KEY, TPM.REGISTER_COUNT, b"k" * DIGEST), is_kept=True)
        assert frames_with(restored, [kept])[kept] == set(kernel.private_frames()) != set()
        assert runtime.key(b"t" * DIGEST) == told
        assert frames_with(restored, [told])[told] - set(kernel.private_frames())
    assert not any(frames_with(restored, [kept, *before.shares]).values())


def test_a_dead_tpm_acknowledges_nothing(restored: Machine) -> None:
    """It ends the use of that machine."""
    with messenger_in(restored) as runtime:
        runtime.counter(LABELS[2], TPM.COUNTER_CLAIM)
        [tpm] = [number for number, line in processes(restored).items() if b"swtpm\0" in line]
        os.kill(tpm, signal.SIGKILL)
        wait_until(lambda: tpm not in processes(restored))
        runtime.advance(LABELS[2], TAG)
        assert runtime.attempt(TPM.COUNTER_READ, TPM.SHARED, LABELS[2])[0] == TPM.FAILED
        assert runtime.attempt(TPM.QUOTE)[0] == TPM.FAILED


def test_the_tpms_owner_can_neither_read_nor_write_an_index(before: Before, tmp_path: Path) -> None:
    with tpm_owner.owner_of(shutil.copytree(before.state, tmp_path / "state")) as owner:
        tpm_owner.assert_locked_out(owner, before.first_index)


@pytest.mark.slow
def test_a_changed_command_line_gets_another_key(before: Before, tmp_path: Path) -> None:
    machine = with_tpm_of(before, tmp_path)
    machine.variables = {"AMPHIBOX_HYPERVISOR_ARGUMENTS": '["allow-no-iommu"]'}
    machine.variables["AMPHIBOX_IOMMU"] = "none"
    with booted(machine), messenger_in(machine) as runtime:
        assert runtime.key() != before.key
        assert runtime.ask(TPM.IDENTIFY)[0] == TPM.FLAG_NO_IOMMU


@pytest.mark.slow
def test_a_reset_ends_a_measured_machine_that_was_told_to_reboot(
    before: Before, tmp_path: Path
) -> None:
    machine = with_tpm_of(before, tmp_path)
    machine.variables = {"AMPHIBOX_ON_RESET": "reboot"}
    with booted(machine):
        machine.shell("echo b > /proc/sysrq-trigger")
        wait_until(lambda: not any(b"qemu-system" in line for line in processes(machine).values()))


@pytest.mark.slow
def test_a_full_table_on_two_cpus_outlasts_a_move_to_ram_above_4_gib(
    before: Before, tmp_path: Path
) -> None:
    machine = with_tpm_of(before, tmp_path)
    machine.kind = replace(MEASURED, cpus=2)
    labels = [bytes([number]) * DIGEST for number in range(100, 200)]
    with booted(machine), messenger_in(machine) as runtime:
        key = runtime.key()
        statuses = [runtime.attempt(TPM.COUNTER_CLAIM, TPM.SHARED, each)[0] for each in labels]
        assert set(statuses) == {TPM.OK, TPM.FULL}
        claimed = labels[: statuses.index(TPM.FULL)]
        for label in claimed:
            runtime.advance(label, label[: len(TAG)])
        counters = [runtime.counter(label) for label in claimed]
    with booted(machine, "--memory", "3G"), messenger_in(machine) as runtime:
        assert runtime.key() == key
        assert [runtime.counter(label) for label in claimed] == counters


@pytest.mark.slow
def test_whoever_resets_counters_loses_the_secret(before: Before, tmp_path: Path) -> None:
    """The owner puts an unwritten twin in the place of one index."""
    machine = with_tpm_of(before, tmp_path)
    index = before.first_index + 1
    with tpm_owner.owner_of(machine.home / "tpm/state") as owner:
        policy = owner.policy_of(index)
        owner.undefine(index)
        assert owner.define(index, tpm_owner.BY_POLICY, policy) == 0
    with booted(machine), messenger_in(machine) as runtime:
        assert runtime.key() != before.key


@pytest.mark.slow
@pytest.mark.parametrize("weakness", ["attributes", "policy"])
def test_an_index_with_a_known_content_is_refused(
    before: Before, tmp_path: Path, weakness: str
) -> None:
    machine = with_tpm_of(before, tmp_path)
    index = before.first_index
    with tpm_owner.owner_of(machine.home / "tpm/state") as owner:
        policy = owner.policy_of(index)
        owner.undefine(index)
        if weakness == "attributes":
            assert owner.define(index, tpm_owner.BY_POLICY | tpm_owner.OWNER_WRITES, policy) == 0
            assert owner.write(index, tpm_owner.OWNER, tpm_owner.PASSWORD) == 0
        else:
            owner.define_own(index)
    result = machine.os("--tpm", "true")
    assert result.returncode == 125
    assert f"something else has defined the TPM's index {index:#x}" in result.stderr.decode()


@pytest.mark.slow
def test_a_full_tpm_is_refused_and_keeps_its_secrets(before: Before, tmp_path: Path) -> None:
    machine = with_tpm_of(before, tmp_path)
    with tpm_owner.owner_of(machine.home / "tpm/state") as owner:
        indices = range(0x1400000, 0x1400400)
        codes = (owner.define(index, tpm_owner.BY_POLICY, bytes(DIGEST)) for index in indices)
        assert tpm_owner.NO_SPACE in codes
    machine.variables = {"AMPHIBOX_KERNEL_ARGUMENTS": '["changed"]'}
    result = machine.os("--tpm", "true")
    assert (result.returncode, b"the TPM is full" in result.stderr) == (125, True)
    assert tpm_owner.shares(machine.home / "tpm/state", before.first_index) == before.shares
