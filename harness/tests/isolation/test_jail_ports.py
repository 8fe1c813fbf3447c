"""The control for the test of a jailed guest's ports, in test_virtual_machines.py."""

from collections.abc import Callable
from pathlib import Path

import pytest

from attacks import CALL_SET_FAULT, MONITOR, Fault, kernel_of
from support import Machine


@pytest.mark.slow
def test_control_with_open_ports_a_guest_stops_the_machine(
    boot: Callable[..., Machine], build: Path
) -> None:
    doomed = boot(image=build / "amphibox-faulty.elf")
    guest = build / "tests/vm/guest-meddles"
    words = ("vm", "--kernel", guest, "--initrd", guest, "--memory", "16M")
    assert doomed.amphibox(*words).stdout == b"!00"
    with kernel_of(doomed) as kernel:
        assert kernel.call(CALL_SET_FAULT, Fault.OPEN_PORTS) == MONITOR.OK
    assert b"the emulated machine stopped" in doomed.amphibox(*words).stderr
