"""The files of /dev/attestation, from a shell, Python and C."""

import errno
import tempfile
from collections.abc import Callable
from pathlib import Path

import pytest
from attestation_support import PROGRAMS, SHELL, ask, extended, measure, shell, succeed
from stored_evidence import sample

from support import BUSYBOX, MEASURED, PYTHON_LIBRARY, Machine, execute

SECRET = b"a secret \0\xff of the sandbox"
ADVANCE = "exec 3<>/dev/attestation/counter; echo advance >&3 && cat <&3"
READ_COUNTER = "cat /dev/attestation/counter"

IN_PYTHON = """\
def ask(name, request):
    with open("/dev/attestation/" + name, "r+b") as file:
        file.write(request)
        return file.read()

assert ask("unseal", ask("seal", b"secret" * 5000)) == b"secret" * 5000
with open("/dev/attestation/registers/1", "r+") as file:
    before = file.read()
    file.write("ab" * 32)
    assert file.read() != before
assert len(open("/dev/attestation/random", "rb").read(10000)) == 10000
print(open("/dev/attestation/measurement").read(), end="")
"""


@pytest.mark.parametrize("scenario", ["sealing", "sealing_to_a_register", "refusals", "crowd"])
def test_the_c_interface(tpm_machine: Machine, scenario: str) -> None:
    assert tpm_machine.run(PROGRAMS / "interface", scenario).stdout == b"passed\n"


@pytest.mark.parametrize("language", [("c", "-std=c99"), ("c++", "-std=c++11")])
def test_the_header_stands_alone(build: Path, language: tuple[str, str]) -> None:
    flags = ("-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", "-I", build / "include")
    source = b"#include <amphibox/attestation.h>\n"
    succeed(execute("clang", *flags, "-x", *language, "-", input=source))


def test_a_run_has_the_measurement_that_was_printed(tpm_machine: Machine) -> None:
    folder = Path(tempfile.mkdtemp(dir=tpm_machine.rw))
    (folder / "link").symlink_to(tpm_machine.ro)
    job = (
        *("--ro", "link", "--connect", "localhost:9", "--listen", "./socket", "--memory", "99M"),
        *("--trace", "--stats", "stats", PROGRAMS / "interface", "measurement"),
    )
    output = succeed(tpm_machine.run(*job, cwd=folder))
    assert output.decode() == f"{measure(tpm_machine, *job, cwd=folder)}\npassed\n"


def test_python_uses_plain_files(tpm_machine: Machine) -> None:
    job = ("--trust", PYTHON_LIBRARY, "/usr/bin/python3", "-I", "-S", "-c", IN_PYTHON)
    assert succeed(tpm_machine.run(*job)).decode().strip() == measure(tpm_machine, *job)


def test_only_the_same_measurement_unseals(tpm_machine: Machine) -> None:
    sealed = succeed(shell(tpm_machine, ask("seal"), input=SECRET))
    assert SECRET not in sealed
    assert succeed(shell(tpm_machine, ask("unseal"), input=sealed)) == SECRET
    for change in (("--env", "A=b"), ("--trace",)):
        result = shell(tpm_machine, ask("unseal"), *change, input=sealed)
        assert (result.returncode, result.stdout) == (1, b"")
        assert b"Bad message" in result.stderr


def test_registers_and_claims_are_each_sandboxs_own(tpm_machine: Machine) -> None:
    show = "cat /dev/attestation/registers/1"
    extend = "printf x | sha256sum | cut -c-64 > /dev/attestation/registers/1"
    script = f"{extend}; {extend}; {ADVANCE}; read line; {show}"
    with tpm_machine.start("run", *SHELL, script) as first:
        assert first.stdout is not None
        advanced = first.stdout.readline().decode()
        beside = shell(tpm_machine, f"{show}; {READ_COUNTER}; {ADVANCE}")
        assert beside.stdout.decode() == f"{extended()}\n{advanced}"
        assert b"busy" in beside.stderr
        assert first.communicate(b"\n")[0].decode() == f"{extended(b'x', b'x')}\n"
    after = shell(tpm_machine, f"{show}; {ADVANCE}; echo forget >&3")
    assert succeed(after).decode() == f"{extended()}\n{int(advanced) + 1}\n"


def test_free_arguments_reach_the_program_and_register_0(tpm_machine: Machine) -> None:
    script = 'cat /dev/attestation/registers/0; printf "%s|" "$0" "$@"'
    values = ("-a b", "fixed", "", "x" * 65536)
    flags = [word for position in (7, 4, 6) for word in ("--free-argument", position)]
    output = succeed(tpm_machine.run(*flags, BUSYBOX, "sh", "-c", script, *values))
    register = extended(b"-a b", b"", b"x" * 65536)
    assert output.decode() == f"{register}\n{'|'.join(values)}|"


def test_without_a_tpm_the_cause_is_named(machine: Machine) -> None:
    if machine.kind.tpm:
        pytest.skip("this machine has one")
    result = shell(machine, "cat /dev/attestation/platform /dev/attestation/measurement")
    assert result.returncode == 1 and result.stdout.startswith(b"dma: ")
    assert b"No such device" in result.stderr
    assert b"/dev/attestation/measurement: the hypervisor has no TPM" in result.stderr


def test_the_stored_sealed_data_opens_and_any_change_is_seen(build: Path) -> None:
    sealed = sample("sealed")
    assert succeed(execute(PROGRAMS / "sealer", "unseal", input=sealed)) == b"version 1\n"
    for position in range(len(sealed)):
        changed = sealed[:position] + bytes([sealed[position] ^ 8]) + sealed[position + 1 :]
        for content in (changed, sealed[:position]):
            result = execute(PROGRAMS / "sealer", "unseal", input=content)
            assert result.returncode in (errno.EINVAL, errno.EBADMSG) and result.stdout == b""


@pytest.mark.slow
def test_a_counter_and_sealed_data_survive_a_reboot(
    boot: Callable[..., Machine], tpm_machine: Machine
) -> None:
    rebooted = boot(kind=MEASURED)
    sealed = succeed(shell(rebooted, ask("seal"), input=SECRET))
    assert succeed(shell(rebooted, f"{ADVANCE}; {ADVANCE}")).split() == [b"1", b"2"]
    rebooted.down()
    rebooted.up()
    assert succeed(shell(rebooted, f"{READ_COUNTER}; {ADVANCE}")).split() == [b"2", b"3"]
    assert succeed(shell(rebooted, READ_COUNTER, "--env", "A=b")) == b"0\n"
    assert succeed(shell(rebooted, ask("unseal"), input=sealed)) == SECRET

    assert measure(rebooted, *SHELL, "") == measure(tpm_machine, *SHELL, "")
    assert b"Bad message" in shell(tpm_machine, ask("unseal"), input=sealed).stderr
