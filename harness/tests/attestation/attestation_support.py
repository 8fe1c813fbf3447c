"""Shared by the tests of attestation."""

import hashlib
from pathlib import Path
from typing import Any

from stored_evidence import NONCE

from support import BUILD, BUSYBOX, Argument, Machine, Result, execute

PROGRAMS = BUILD / "tests/attestation"

# The script is free, so that one measurement can be made to do many things.
SHELL = ("--free-argument", 3, "--", BUSYBOX, "sh", "-c")


def succeed(result: Result) -> bytes:
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return result.stdout


def measure(machine: Machine, *arguments: Argument, **options: Any) -> str:
    return succeed(machine.amphibox("measure", *arguments, **options)).decode().strip()


def attest(machine: Machine, output: Path, *arguments: Argument, **options: Any) -> Path:
    words = ("attest", "--nonce", NONCE, "--output", output, *arguments)
    assert succeed(machine.amphibox(*words, **options)) == b""
    return output


def verify(machine: Machine, evidence: Path, measurement: str, *arguments: Argument) -> Result:
    words = ("verify", evidence, "--nonce", NONCE, "--measurement", measurement, *arguments)
    return machine.amphibox(*words)


def rejection(result: Result) -> str:
    assert (result.returncode, result.stdout) == (1, b""), result.stderr
    return result.stderr.decode().removeprefix("amphibox: the evidence is rejected: ")


def check_with_tpm2_tools(exported: Path, qualification: str = "qualification") -> Result:
    files = ("-u", "key.pem", "-m", "message", "-s", "signature")
    return execute("tpm2_checkquote", *files, "-g", "sha256", "-q", qualification, cwd=exported)


def shell(machine: Machine, script: str, *flags: Argument, **options: Any) -> Result:
    return machine.run(*flags, *SHELL, script, **options)


def ask(name: str) -> str:
    """A script that gives standard input to a file of /dev/attestation, and prints the answer."""
    return f"exec 3<>/dev/attestation/{name}; cat >&3; cat <&3"


def extended(*events: bytes) -> str:
    value = bytes(32)
    for event in events:
        value = hashlib.sha256(value + hashlib.sha256(event).digest()).digest()
    return value.hex()
