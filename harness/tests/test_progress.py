"""A long step shows on a terminal, and nowhere else. No step here ends before the test lets it."""

import os
import select
import subprocess
import sys
from dataclasses import replace

import pytest

from support import BUILD, BUSYBOX, TIME_LIMIT, execute

HELD_PROGRAM = """
from amphibox import progress
progress.run("waiting", ["/bin/sh", "-c", "echo said >&2; read line"])
"""
SLOW_STEP = """
import time
from amphibox import progress
with progress.step("waiting"):
    time.sleep(3 * progress.REDRAW_SECONDS)
"""
PYTHON = (sys.executable, "-B", "-c")


@pytest.fixture
def terminal():
    """The side that a user sees, and the side that a program writes to."""
    sides = os.openpty()
    yield sides
    for side in sides:
        os.close(side)


def read_until(screen: int, text: bytes) -> bytes:
    shown = b""
    while text not in shown:
        assert select.select([screen], [], [], TIME_LIMIT)[0], shown
        shown += os.read(screen, 1)
    return shown


@pytest.mark.parametrize("words", [["run", BUSYBOX, "true"], ["up"]], ids=["run", "up"])
def test_a_boot_shows_on_a_terminal_and_is_wiped(cold, terminal, words):
    screen, device = terminal
    paused = replace(cold, variables={"AMPHIBOX_EMULATOR_OPTIONS": '["-S"]'})
    with paused.start(*words, stderr=device) as process:
        line = read_until(screen, b"amphibox: booting the emulated machine (").split(b"\r")[-1]
        process.terminate()
        read_until(screen, b"\r" + b" " * len(line))
        assert process.stdout.read() == b""


def test_a_programs_message_gets_a_clean_line(terminal):
    screen, device = terminal
    with subprocess.Popen(
        [*PYTHON, HELD_PROGRAM], cwd=BUILD / "lib", stdin=subprocess.PIPE, stderr=device
    ) as process:
        assert b"said" not in read_until(screen, b"amphibox: waiting (")
        process.stdin.close()
        assert read_until(screen, b"said").endswith(b"  \rsaid")


def test_nothing_shows_in_a_pipe():
    result = execute(*PYTHON, SLOW_STEP, cwd=BUILD / "lib")
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_message_during_a_step_has_a_line_of_its_own(terminal):
    screen, device = terminal
    program = f'{SLOW_STEP}    progress.interrupt("news")\n'
    assert execute(*PYTHON, program, cwd=BUILD / "lib", stderr=device).returncode == 0
    assert read_until(screen, b"news\r\n").endswith(b" s)\r\namphibox: news\r\n")
