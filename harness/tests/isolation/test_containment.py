"""A sandbox that crashes, spins or loses its launcher harms nothing else."""

import signal
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from attacks import (
    CALL_SET_FAULT,
    HOLD_SECRET,
    LAUNCHER,
    MISBEHAVE,
    MONITOR,
    PROGRAMS,
    RUNTIME,
    Fault,
    Holder,
    Kernel,
    holding_secret,
    kernel_of,
    launch_intruder,
    skip_on_ryzen,
)
from support import BUSYBOX, Machine, wait_until

TIMED_OUT = 124
MARK = 0x0123456789ABCDEF


@pytest.fixture
def bystander(machine: Machine) -> Iterator[Holder]:
    with holding_secret(machine, "run", 2001) as holder:
        yield holder


@pytest.mark.parametrize(
    ("deed", "ending"),
    [
        ("store_wildly", signal.SIGSEGV),
        ("store_to_kernel", signal.SIGSEGV),
        ("halt", signal.SIGSEGV),
        ("reset_machine", signal.SIGSEGV),
        ("call_hypervisor", signal.SIGILL),
        ("read_vmcs", signal.SIGILL),
        ("read_debug_register", signal.SIGSEGV),
    ],
)
def test_a_fault_ends_only_that_sandbox(
    machine: Machine, bystander: Holder, deed: str, ending: int
) -> None:
    result = machine.run("--", MISBEHAVE, deed)
    assert (result.returncode, result.stdout) == (128 + ending, b"starting\n")
    assert bystander.is_intact()


def test_control_the_program_survives_good_behaviour(machine: Machine) -> None:
    result = machine.run("--", MISBEHAVE, "behave")
    assert (result.returncode, result.stdout) == (0, b"starting\nsurvived\n")


def test_an_endless_loop_is_preempted(machine: Machine, bystander: Holder) -> None:
    with machine.start("run", "--", MISBEHAVE, "loop") as spinner:
        assert spinner.stdout.readline() == b"starting\n"
        assert machine.os("--", "echo", "Linux").stdout == b"Linux\n"
        assert machine.run("--", BUSYBOX, "echo", "sandbox").stdout == b"sandbox\n"
        assert bystander.is_intact()
        assert spinner.poll() is None


def test_ring_0_is_preempted_with_its_interrupts_off(machine: Machine) -> None:
    skip_on_ryzen(machine, "gives no interrupt exit to a guest that is entered with IF clear")
    limit = 1 if machine.kind.name == "amd" else 5  # on Bochs the launch alone takes over a second
    assert launch_intruder(machine, "spin", options=("--timeout", limit)).returncode == TIMED_OUT


def test_control_without_preemption_a_loop_stops_linux(
    boot: Callable[..., Machine], build: Path
) -> None:
    """This hangs its machine for good, so it has one to itself."""
    doomed = boot(image=build / "amphibox-faulty.elf")
    with kernel_of(doomed) as kernel:
        assert kernel.call(CALL_SET_FAULT, Fault.NO_PREEMPTION) == MONITOR.OK
    with pytest.raises(subprocess.TimeoutExpired):
        # On a busy host a short limit may end the launch, before there is any loop.
        for limit in (1, 4, 16, 64):
            doomed.run("--timeout", limit, "--", MISBEHAVE, "loop", timeout=limit + 4)


def test_a_domain_takes_its_own_trap_and_its_timer_once_each(machine: Machine) -> None:
    skip_on_ryzen(machine, "holds a virtual interrupt back until IF changes")
    runtime = PROGRAMS / "event_runtime.bin"
    result = machine.os("--", *LAUNCHER, runtime, "--", MISBEHAVE, "behave")
    assert result.returncode == 12, result.stderr


def test_a_process_of_linux_cannot_call_the_hypervisor(machine: Machine) -> None:
    result = machine.os("--", MISBEHAVE, "call_hypervisor")
    assert (result.returncode, result.stdout) == (128 + signal.SIGILL, b"starting\n")


def dirty_frames_after_kill(kernel: Kernel) -> list[int]:
    """Kills a launcher, checks that Linux has all its frames back, and lists those not zero.

    The probe holds the frames meanwhile. Otherwise Linux could allocate them again, and its own
    zeroing would pass for the hypervisor's.
    """
    others = kernel.private_frames()
    script = ("sh", "-c", 'echo $$; exec "$@"', "sh", *LAUNCHER, RUNTIME, "--", HOLD_SECRET, 2002)
    with kernel.machine.start("os", "--", *script) as process:
        launcher = int(process.stdout.readline())
        assert process.stdout.readline() == b"intact\n"
        frames = [frame for frame in kernel.private_frames() if frame not in others]
        assert len(frames) >= 2
        for frame in frames:
            kernel("hold", frame)
            assert kernel("count_holders", frame) == [2]
        assert kernel.machine.shell('kill -9 "$1"', launcher).returncode == 0
        assert process.wait() == 128 + signal.SIGKILL

    wait_until(lambda: all(kernel("count_holders", frame) == [1] for frame in frames))
    assert not set(frames) & set(kernel.private_frames())
    dirty = [frame for frame in frames if not kernel.is_filled(frame, 0)]
    for frame in frames:
        kernel.fill(frame, MARK + frame)
    for frame in frames:
        assert kernel.is_filled(frame, MARK + frame)
        kernel("drop", frame)
    return dirty


def test_a_killed_launchers_frames_come_back_zeroed(kernel: Kernel) -> None:
    assert dirty_frames_after_kill(kernel) == []


def test_control_without_the_scrub_they_come_back_dirty(faulty_kernel: Kernel) -> None:
    with faulty_kernel.fault(Fault.NO_SCRUB):
        assert dirty_frames_after_kill(faulty_kernel)
