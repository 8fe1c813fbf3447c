"""`amphibox attest` and `amphibox verify`, on a measured boot."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import pytest
from attestation_support import (
    SHELL,
    ask,
    attest,
    check_with_tpm2_tools,
    extended,
    measure,
    rejection,
    shell,
    succeed,
    verify,
)
from stored_evidence import FLAGS, overwritten

from amphibox import evidence_format, platform_key, tpm_quote
from amphibox.errors import AmphiboxError
from support import BUILD, BUSYBOX, MEASURED, NO_IOMMU, Argument, Machine

ECHO = ("--", BUSYBOX, "echo", "a")


@pytest.fixture
def folder(tpm_machine: Machine) -> Path:
    return Path(tempfile.mkdtemp(dir=tpm_machine.rw))


def fields(output: bytes) -> dict[str, str]:
    return dict(line.split(": ") for line in output.decode().splitlines())


def test_evidence_passes_and_the_program_does_not_run(tpm_machine: Machine, folder: Path) -> None:
    job = ("--rw", folder, "--", BUSYBOX, "touch", folder / "ran")
    reader, writer = os.pipe()
    os.write(writer, b"unread")
    os.close(writer)
    with open(reader, "rb") as stream:
        evidence = attest(tpm_machine, folder / "evidence", *job, stdin=stream)
        assert stream.read() == b"unread"
    assert not (folder / "ran").exists()

    expected = measure(tpm_machine, *job)
    shown = fields(succeed(verify(tpm_machine, evidence, expected, "--export", folder / "tpm")))
    assert (shown["measurement"], shown["debug"]) == (expected, "no")

    succeed(check_with_tpm2_tools(folder / "tpm"))
    assert check_with_tpm2_tools(folder / "tpm", "00" * 32).returncode != 0

    assert "another nonce" in rejection(verify(tpm_machine, evidence, expected, "--nonce", "00"))
    other = verify(tpm_machine, evidence, expected, "--hypervisor", "00" * 32)
    assert "the hypervisor is not the one" in rejection(other)


def test_each_change_has_its_reason(tpm_machine: Machine, folder: Path) -> None:
    program = Path(shutil.copy(BUILD / "tests/runtime/linked", folder))
    library = Path(shutil.copy(BUILD / "tests/runtime/libplugin.so", folder))
    expected = measure(tpm_machine, program, "a")

    def reasons(*arguments: Argument) -> list[str]:
        evidence = attest(tpm_machine, folder / "evidence", *arguments)
        first, *rest = rejection(verify(tpm_machine, evidence, expected)).splitlines()
        assert "another measurement" in first
        return [line.strip() for line in rest]

    assert reasons("--env", "A=b", "--ro", tpm_machine.ro, program, "b") == [
        'argument 1: "b" in place of "a"',
        f'policy: read-only "{tpm_machine.ro}" is added',
        'environment: environment "A=b" is added',
    ]
    library.write_bytes(library.read_bytes() + b"\0")
    changed = f'library: trusted-file "{library}" has other content'
    assert reasons(program, "a") == [changed]
    program.write_bytes(program.read_bytes() + b"\0")
    assert reasons(program, "a") == ["program: its file has other content", changed]


def test_a_debug_sandbox_fails_and_has_another_key(tpm_machine: Machine, folder: Path) -> None:
    def key(flags: tuple[str, ...], value: str) -> str:
        evidence = attest(tpm_machine, folder / "evidence", *flags, *SHELL, value)
        expected = measure(tpm_machine, *flags, *SHELL, "")
        allowed = verify(tpm_machine, evidence, expected, "--allow-debug", "--free-value", value)
        return fields(succeed(allowed))["public key"]

    assert key((), "one") == key((), "another") != key(("--trace",), "one")
    expected = measure(tpm_machine, "--trace", *SHELL, "")
    assert "debug flag" in rejection(verify(tpm_machine, folder / "evidence", expected))


def test_a_programs_quote_passes_only_as_that(tpm_machine: Machine, folder: Path) -> None:
    expected = measure(tpm_machine, *SHELL, "")
    evidence = attest(tpm_machine, folder / "evidence", *SHELL, "")
    # The program quotes the very bytes that the runtime has claimed.
    claim = evidence.read_bytes()[20:][:144]
    (folder / "data").write_bytes(claim)
    script = f"printf x | sha256sum | cut -c-64 > /dev/attestation/registers/5; {ask('quote')}"
    quote = folder / "quote"
    quote.write_bytes(succeed(shell(tpm_machine, script, input=claim)))

    def as_quote(file: Path, data: Path, *flags: Argument) -> tuple[Argument, ...]:
        return ("verify", file, "--data", data, "--measurement", expected, *flags)

    honest = as_quote(quote, folder / "data")
    registers = ("--register", f"5={extended(b'x')}", "--free-value", script)
    assert b"a program's quote" in succeed(tpm_machine.amphibox(*honest, *registers))
    assert "program's own quote, and not" in rejection(verify(tpm_machine, quote, expected))
    for words, reason in (
        (as_quote(evidence, folder / "data"), "evidence of `attest`, and not"),
        (as_quote(quote, evidence), "other data"),
        ((*honest, "--register", f"5={extended(b'y')}"), "register 5 is"),
        ((*honest, "--free-value", "true"), "the free arguments have other values"),
    ):
        assert reason in rejection(tpm_machine.amphibox(*words))


def test_a_run_from_a_manifest_has_the_owners_measurement(
    tpm_machine: Machine, folder: Path, tmp_path: Path
) -> None:
    """The operator has neither the owner's folder nor the owner's script, but for the bundle."""
    owner = tmp_path / "owner"
    owner.mkdir()
    (owner / "job.sh").write_text(f'cat /dev/attestation/measurement {folder}/data; echo "$1" $A\n')
    (folder / "data").write_text("granted\n")
    manifest, bundle = tmp_path / "manifest", tmp_path / "bundle"
    expected = measure(
        Machine(tmp_path),
        *("--manifest", manifest, "--save-bundle", bundle, "--trust", "job.sh", "--ro", folder),
        *("--env", "A=b", "--free-argument", 3, BUSYBOX, "sh", "job.sh", ""),
        cwd=owner,
    )
    shutil.rmtree(owner)

    job = ("--from-manifest", manifest, bundle / "program", "free")
    assert b"--bundle" in tpm_machine.run(*job).stderr
    output = succeed(tpm_machine.run("--bundle", bundle, *job))
    assert output.decode() == f"{expected}\ngranted\nfree b\n"
    succeed(verify(tpm_machine, attest(tpm_machine, folder / "evidence", *job), expected))

    (bundle / "0").write_text("echo forged\n".ljust(200))
    forged = tpm_machine.run("--bundle", bundle, *job)
    assert (forged.returncode, forged.stdout) == (125, b"")


def test_without_a_tpm_it_refuses(machine: Machine, scratch: Path) -> None:
    if machine.kind.tpm:
        pytest.skip("this machine has one")
    result = machine.amphibox("attest", "--nonce", "00", "--output", scratch / "evidence", *ECHO)
    assert result.returncode == 125 and b"--tpm" in result.stderr
    assert not (scratch / "evidence").exists()

    launch = ("amphibox-launcher", "--runtime", "/amphibox/runtime.bin", "--nonce", "00")
    result = machine.os(*launch, "--evidence", "/dev/stdout", "/amphibox/bin/busybox", "echo", "a")
    assert (result.returncode, result.stdout) == (125, b"")
    assert b"cannot attest: the hypervisor has no TPM" in result.stderr


@pytest.mark.slow
def test_attest_boots_measured_by_itself(cold: Machine, tmp_path: Path) -> None:
    evidence = attest(cold, tmp_path / "evidence", *ECHO, timeout=MEASURED.time_limit)
    succeed(verify(cold, evidence, measure(cold, *ECHO)))


@pytest.mark.slow
def test_a_changed_hypervisor_fails(boot: Callable[..., Machine], tmp_path: Path) -> None:
    image = tmp_path / "changed.elf"
    image.write_bytes((BUILD / "amphibox.elf").read_bytes() + b"\0")
    changed = boot(image=image, kind=MEASURED)
    evidence = attest(changed, tmp_path / "evidence", *ECHO)
    expected = measure(changed, *ECHO)
    succeed(verify(changed, evidence, expected))
    verifier = Machine(changed.folder, BUILD)
    assert "the hypervisor is not the one" in rejection(verify(verifier, evidence, expected))


@pytest.mark.slow
def test_a_machine_without_an_iommu_fails(
    boot: Callable[..., Machine], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("AMPHIBOX_BUILD", str(BUILD))
    exposed = boot(variables=NO_IOMMU, kind=MEASURED)
    evidence = attest(exposed, tmp_path / "evidence", *ECHO)
    expected = measure(exposed, *ECHO)
    assert "the machine has no IOMMU in use" in rejection(verify(exposed, evidence, expected))

    # Linux hides the flag.
    content = evidence.read_bytes()
    content = overwritten(content, content.index(evidence_format.REPORT_MAGIC) + FLAGS, b"\0")
    evidence.write_bytes(content)
    assert "not of this report" in rejection(verify(exposed, evidence, expected))

    # Had it rewritten the hypervisor to sign such a report, the boot's PCRs would still tell.
    genuine = evidence_format.parse(attest(exposed, evidence, *ECHO).read_bytes())
    key = platform_key.load(str(next(exposed.home.rglob(platform_key.LOCAL_NAME))))
    assert genuine.boot_description is not None
    for description, cause in (
        (genuine.boot_description, "booted with allow-no-iommu"),
        (genuine.boot_description.replace(b" allow-no-iommu", b""), "ran other commands"),
    ):
        with pytest.raises(AmphiboxError, match=cause):
            tpm_quote.check(genuine.quote, description, genuine.qualifying_data, key, bytes(32))
