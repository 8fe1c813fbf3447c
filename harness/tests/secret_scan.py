"""Looks for secrets in all that the untrusted Linux holds: its memory, and the folders it sees."""

from collections.abc import Mapping
from pathlib import Path

from support import BUILD, Machine

SCANNER = BUILD / "tests/isolation/scan_memory"
SHORTEST, LONGEST = 12, 256


def in_memory(machine: Machine, secrets: Mapping[str, bytes]) -> set[str]:
    """The names of those in the RAM of a machine that is up, its root file system included.

    Linux is told only the complement of each. One that spans two pages which are not neighbours
    is missed, so give a short part of a long secret, and show with a control that it can be found.
    """
    assert all(SHORTEST <= len(secret) <= LONGEST for secret in secrets.values())
    names = {
        "not:" + bytes(~byte & 0xFF for byte in secret).hex(): name
        for name, secret in secrets.items()
    }
    scan = machine.os("--", SCANNER, *names)
    assert scan.returncode == 0, scan.stderr
    *finds, (_, scanned) = (line.split() for line in scan.stdout.decode().splitlines())
    assert int(scanned) > 256 << 20
    return {names[word] for _, word, _ in finds}


def on_disk(machine: Machine, secrets: Mapping[str, bytes]) -> set[str]:
    """The same for the machine's shared folders, which are its only disk, and its console's log."""
    paths: list[Path] = [*machine.rw.rglob("*"), *machine.ro.rglob("*")]
    contents = [bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in paths]
    contents.append((machine.home / "machine/console.log").read_bytes())
    return {name for name, secret in secrets.items() if any(secret in one for one in contents)}
