"""The phrase on the trusted console, through four measured boots."""

import struct
from collections.abc import Iterator
from pathlib import Path

import pytest

from console_support import FREE, QUESTION, RENEW, screen_of, serial_of, starting
from support import BUSYBOX, MEASURED, Machine, wait_until

OPTIONS = ("--tpm", "--console", "serial", "--console", "screen")
PHRASE, NEW_PHRASE = "Marmalade at 7", "quince, not figs"
RECORD_START = struct.pack(">I", 72) + struct.pack("<Q", 1)
NONCE = ("--nonce", "5f3a9c1e7b20d486")


@pytest.fixture
def measured(tmp_path: Path) -> Iterator[Machine]:
    machine = Machine(tmp_path, kind=MEASURED)
    yield machine
    machine.down()


def phrase_after_reboot(machine: Machine) -> str:
    machine.down()
    with starting(machine, *OPTIONS), serial_of(machine) as console:
        console.wait_for(FREE, in_status=True)
        return console.rows()[0].removeprefix(" Amphibox").removesuffix("free").strip()


def verified(machine: Machine) -> str:
    evidence, program = machine.folder / "evidence", ("--", BUSYBOX, "true")
    measurement = machine.amphibox("measure", *program).stdout.strip()
    assert machine.amphibox("attest", *NONCE, "--output", evidence, *program).returncode == 0
    result = machine.amphibox("verify", evidence, *NONCE, "--measurement", measurement)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


@pytest.mark.slow
def test_the_phrase_is_typed_once_and_kept_sealed(measured: Machine) -> None:
    with starting(measured, *OPTIONS) as process:
        assert b"the console waits for a new phrase" in process.stderr.readline()
        with screen_of(measured) as screen:
            screen.wait_for(QUESTION, in_status=True)
        # Enter is ignored after too few characters.
        keys = f"{PHRASE[:2]}\r{PHRASE[2:]}x\x7f\r"
        assert measured.amphibox("console", "--type", keys).returncode == 0
    assert verified(measured).endswith("console: serial\nconsole: screen\n")
    assert phrase_after_reboot(measured) == PHRASE

    # swtpm keeps its indices in the clear, so the record's version is found, behind its size.
    stored = b"".join(path.read_bytes() for path in (measured.home / "tpm/state").iterdir())
    assert RECORD_START in stored
    assert PHRASE.encode() not in stored
    assert PHRASE not in measured.console()

    measured.down()
    with starting(measured, *OPTIONS), serial_of(measured) as console:
        wait_until(lambda: "Booting" in measured.console())
        wait_until(lambda: QUESTION in console.status() or console.type(RENEW))
        assert PHRASE not in console.status()
        console.type(f"{NEW_PHRASE}\r")
        console.wait_for(FREE, in_status=True)
    assert phrase_after_reboot(measured) == NEW_PHRASE
