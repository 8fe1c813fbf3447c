"""Runs hosts of components in a machine's Linux, as an ordinary user."""

from typing import Any

from support import BUILD, DEBIAN, Argument, Machine, Result

PROGRAMS = BUILD / "tests/components"
EXAMPLES = BUILD / "examples/components"


def as_user(machine: Machine, *command: Argument, **options: Any) -> Result:
    return machine.os("--user", *DEBIAN, *command, **options)


def play(machine: Machine, *scenes: str) -> None:
    """The scenes of host.c. Without streams, a component adds nothing to the host's."""
    result = as_user(machine, PROGRAMS / "host", PROGRAMS, *scenes, input=b"unread\n")
    assert (result.returncode, result.stderr) == (0, b""), result.stderr.decode()
    assert result.stdout.decode().split() == list(scenes)
