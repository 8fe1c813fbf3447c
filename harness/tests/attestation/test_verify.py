"""`amphibox verify` with no machine: the stored samples, and what Linux could make of them."""

import functools
from collections.abc import Callable
from pathlib import Path

import fuzz_evidence
import pytest
from attestation_support import check_with_tpm2_tools, extended, rejection, succeed, verify
from stored_evidence import (
    FLAGS,
    MEASUREMENT,
    QUOTED_DATA,
    REGISTERS,
    SAMPLES,
    SPEAKER,
    Sections,
    expectation,
    joined,
    overwritten,
    sample,
    sections_of,
    with_claim,
    with_report,
)

from amphibox import evidence, evidence_format, inputs, owner_tool, tpm_quote
from amphibox.errors import AmphiboxError
from amphibox.evidence import Expectation, RejectedError
from amphibox.evidence_format import REPORT, RUNTIME_SPEAKER, SIZE_LIMIT, Section
from support import Argument, Machine

NONCE_OFFSET, PUBLIC_KEY_OFFSET, COUNTER_OFFSET = 8, 72, 176
PCR_9_OFFSET = REPORT.size + 4 * 32


@pytest.fixture(autouse=True)
def owner_tool_of_the_build(build: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("AMPHIBOX_BUILD", str(build))
    monkeypatch.setattr(owner_tool, "is_signed", functools.cache(owner_tool.is_signed))


def platform() -> tuple[Argument, ...]:
    key = SAMPLES / "platform-key.pem"
    return ("--platform-key", key, "--hypervisor", sample("hypervisor").hex())


def written(path: Path, content: bytes) -> Path:
    path.write_bytes(content)
    return path


def reason(content: bytes, expected: Expectation) -> str:
    with pytest.raises(RejectedError) as caught:
        evidence.verify(content, expected)
    return str(caught.value)


def test_the_stored_evidence_passes(cold: Machine, tmp_path: Path) -> None:
    file = written(tmp_path / "evidence", sample("evidence"))
    flags = (*platform(), "--free-value", "cat", "--export", tmp_path / "tpm")
    shown = succeed(verify(cold, file, sample("measurement").hex(), *flags))
    assert shown.decode() == (SAMPLES / "verified.txt").read_text()
    assert f"register 0: {extended(b'cat')}" in shown.decode()
    succeed(check_with_tpm2_tools(tmp_path / "tpm"))


def test_the_stored_quote_passes(cold: Machine, tmp_path: Path) -> None:
    result = cold.amphibox(
        *("verify", written(tmp_path / "quote", sample("quote")), *platform()),
        *("--data", written(tmp_path / "data", QUOTED_DATA)),
        *("--measurement", evidence_format.parse(sample("quote")).measurement.hex()),
        "--boot-description",
        written(tmp_path / "grub.cfg", sections_of("evidence")[Section.BOOT]),
    )
    assert succeed(result).startswith(b"verified: a program's quote\n")


def test_the_stored_manifest_opens_and_explains(cold: Machine, tmp_path: Path) -> None:
    text = (SAMPLES / "manifest").read_text()
    stored = inputs.read(str(SAMPLES / "manifest"))
    assert stored.encode().decode() == text
    assert stored.arguments == ["/bin/busybox", "sh", "-c", None]

    wanted = written(tmp_path / "manifest", text.replace('"sh"', '"ash"').encode())
    file = written(tmp_path / "evidence", sample("evidence"))
    result = verify(cold, file, "00" * 32, *platform(), "--manifest", wanted)
    assert rejection(result).splitlines()[1:] == ['  argument 1: "sh" in place of "ash"']


def test_with_no_platform_key_there_is_no_verdict(cold: Machine, tmp_path: Path) -> None:
    file = written(tmp_path / "evidence", sample("evidence"))
    result = verify(cold, file, sample("measurement").hex())
    assert (result.returncode, result.stdout) == (125, b"")
    assert b"give --platform-key FILE" in result.stderr


def test_a_damaged_installation_gives_no_verdict(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("AMPHIBOX_BUILD", str(tmp_path))
    with pytest.raises(AmphiboxError, match="is missing") as caught:
        evidence.verify(sample("evidence"), expectation())
    assert caught.value.status == 125


def test_a_huge_list_of_inputs_is_left_unread() -> None:
    sections = sections_of("evidence")
    sections[Section.INPUTS] += b"gdb\n" * (SIZE_LIMIT // 5)
    other = expectation()._replace(measurement=bytes(32))
    assert reason(joined(sections), other).endswith("too long to compare")


def test_an_endless_file_is_refused(cold: Machine) -> None:
    result = verify(cold, Path("/dev/zero"), sample("measurement").hex(), *platform())
    assert rejection(result) == f"it has more than {SIZE_LIMIT >> 20} MiB\n"


def in_claim(offset: int, new: bytes) -> Callable[[Sections], Sections]:
    return lambda old: with_claim(old, overwritten(old[Section.CLAIM], offset, new))


def in_report(offset: int, new: bytes) -> Callable[[Sections], Sections]:
    return lambda old: with_report(old, offset, new)


def in_boot(text: bytes, new: bytes) -> Callable[[Sections], Sections]:
    return lambda old: {**old, Section.BOOT: old[Section.BOOT].replace(text, new, 1)}


def with_another_tpm_quote(old: Sections) -> Sections:
    return with_report(old, REPORT.size, sections_of("quote")[Section.QUOTE][REPORT.size :])


def as_the_runtimes(_old: Sections) -> Sections:
    """A program's genuine quote, with the runtime's name and claim put in."""
    claimed = with_claim(sections_of("quote"), sections_of("evidence")[Section.CLAIM])
    return with_report(claimed, SPEAKER, RUNTIME_SPEAKER)


UNSIGNED = "the TPM's quote is not of this report"
FORGERIES: dict[str, tuple[Callable[[Sections], Sections], str]] = {
    "nonce": (in_claim(NONCE_OFFSET, b"fresh"), UNSIGNED),
    "public key": (in_claim(PUBLIC_KEY_OFFSET, b"\4Linux's"), UNSIGNED),
    "folder's counter": (in_claim(COUNTER_OFFSET, b"\x63"), UNSIGNED),
    "claim alone": (lambda old: {**old, Section.CLAIM: b"other"}, "of another claim"),
    "measurement": (in_report(MEASUREMENT, bytes(32)), UNSIGNED),
    "register": (in_report(REGISTERS, bytes(32)), UNSIGNED),
    "debug flag": (in_report(FLAGS, b"\1"), UNSIGNED),
    "later flag": (in_report(FLAGS, b"\4"), "an unknown flag"),
    "spliced": (with_another_tpm_quote, UNSIGNED),
    "program's": (lambda _old: sections_of("quote"), "a program's own quote, and not"),
    "renamed": (as_the_runtimes, UNSIGNED),
    "PCR": (in_report(PCR_9_OFFSET, bytes(32)), "not those that it signed"),
    "no IOMMU": (in_boot(b" tpm\n", b" tpm allow-no-iommu\n"), "booted with allow-no-iommu"),
    "command line": (in_boot(b" tpm\n", b" tpm other\n"), "command line is not `tpm`"),
    "other boot": (in_boot(b"quiet", b"loud"), "ran other commands"),
    "hidden command": (in_boot(b"    boot\n", b"    cat /a\n    boot\n"), "no known kind of entry"),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_rejected(name: str) -> None:
    forge, cause = FORGERIES[name]
    genuine = sections_of("evidence")
    assert evidence.verify(joined(genuine), expectation()).evidence.folders
    assert cause in reason(joined(forge(genuine)), expectation())


def test_another_platform_is_rejected() -> None:
    expected = expectation()
    assert expected.key is not None
    for number, subject in tpm_quote.REFERENCE_SUBJECTS.items():
        key = expected.key._replace(references={**expected.key.references, number: bytes(32)})
        assert f"{subject} is not the one" in reason(sample("evidence"), expected._replace(key=key))
    key = expected.key._replace(point=evidence_format.parse(sample("evidence")).public_key)
    assert "not signed by the platform" in reason(sample("evidence"), expected._replace(key=key))


def test_a_later_version_is_named() -> None:
    later = overwritten(sample("evidence"), len(evidence_format.MAGIC), b"\2")
    assert "of version 2, and this release reads 1" in reason(later, expectation())


def test_every_byte_before_the_list_of_inputs_counts() -> None:
    sections = sections_of("evidence")
    del sections[Section.INPUTS]
    content, expected = joined(sections), expectation()._replace(boot_description=b"absent")
    evidence.verify(content, expected)
    for position, byte in enumerate(content):
        assert reason(overwritten(content, position, bytes([byte ^ 1])), expected)
        assert reason(content[:position], expected)


def test_control_the_fuzzer_finds_a_missing_check(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tpm_quote, "check", lambda *_arguments: None)
    with pytest.raises(fuzz_evidence.FindingError, match="a forgery passes"):
        fuzz_evidence.fuzz(seed=1, runs=1000)
