"""Fuzzes the verifier, for `make fuzz-evidence`: fuzz_evidence.py SEED RUNS FILE_FOR_A_FINDING.

Each input is a stored sample with a few changes. The verifier must either reject it in printable
text, or pass it with nothing changed that a verifier relies on. The changes know the format, and
mend the sizes and digests that would otherwise stop nearly all of them at the first check.
"""

import functools
import hashlib
import re
import sys
from collections import Counter
from pathlib import Path
from random import Random
from unittest import mock

from stored_evidence import (
    CLAIM_DIGEST,
    QUOTED_DATA,
    expectation,
    joined,
    overwritten,
    sample,
    sections_of,
    with_claim,
)

from amphibox import evidence, evidence_format, owner_tool, tpm_quote
from amphibox.evidence import Expectation, RejectedError
from amphibox.evidence_format import REPORT, Evidence, Section

SAMPLE_NAMES = ("evidence", "quote")
LENGTHS = (0, 1, 1, 2, 4, 8, 32, 56, 300)
PIECES = (
    *(b"", b"\0", b"\1", b"\2", b"\x40", b"\x41", b"\xff", b"\0" * 8, b"\xff" * 4, b"\xff" * 8),
    *(b"\n", b" ", b"'", b'"', b", ", b"[" * 2000, b"{}", b"9" * 5000, b"\\u0000", b"\\u001b"),
    *(b"\x1b[2J", b"\\ud800", b" allow-no-iommu", b"}\n", b"\ntrace\n", b'\nlisten "[::1]:1"\n'),
    b'\ntrusted-file "/a.so", "' + b"00" * 32 + b'", 1, 2, "755"\n',
    evidence_format.RUNTIME_SPEAKER,
    evidence_format.PROGRAM_SPEAKER,
)

Seeds = list[dict[Section, bytes]]


class FindingError(Exception):
    def __init__(self, fault: str, content: bytes) -> None:
        super().__init__(fault)
        self.content = content


def _changed(generator: Random, content: bytes, donor: bytes) -> bytes:
    start, length = generator.randrange(len(content) + 1), generator.choice(LENGTHS)
    lines = content.splitlines(keepends=True) or [b""]
    piece = generator.choice(
        (
            generator.choice(PIECES),
            generator.randbytes(length),
            donor[start : start + length],
            donor[generator.randrange(len(donor) + 1) :][:length],
        )
    )
    match generator.randrange(8):
        case 0:
            return content[:start]
        case 1:
            lines[generator.randrange(len(lines))] = generator.choice([b"", 2 * lines[-1], *lines])
            return b"".join(lines)
        case 2 | 3:
            return content[:start] + piece + content[start + length :]
        case _:
            return overwritten(content, start, piece)


def _with_qualifying_data(quote: bytes, genuine: bytes) -> bytes:
    """Puts the digest of the changed report in the TPM's message, which spoils its signature."""
    old, new = (hashlib.sha256(content[: REPORT.size]).digest() for content in (genuine, quote))
    return quote.replace(old, new)


def _mutant(generator: Random, genuine: dict[Section, bytes], seeds: Seeds) -> bytes:
    sections = dict(genuine)
    for _ in range(generator.choice((1, 1, 1, 2, 4))):
        kind = generator.choice(list(sections))
        sections[kind] = _changed(generator, sections[kind], generator.choice(seeds).get(kind, b""))
    if generator.random() < 0.8 and len(sections[Section.QUOTE]) > CLAIM_DIGEST:
        sections = with_claim(sections, sections[Section.CLAIM])
    if generator.random() < 0.5:
        quote = _with_qualifying_data(sections[Section.QUOTE], genuine[Section.QUOTE])
        sections[Section.QUOTE] = quote
    content = joined(sections)
    return _changed(generator, content, content) if generator.random() < 0.15 else content


def _relied_on(found: Evidence) -> object:
    quote = tpm_quote.split(found.quote)
    return found.report, found.claim, quote.pcrs, quote.message


def _verdict(content: bytes, expected: Expectation, genuine: Evidence | None) -> str:
    """With no genuine evidence to compare with, anything may pass."""
    try:
        passed = evidence.verify(content, expected).evidence
    except RejectedError as rejection:
        if not re.fullmatch("[ -~\n]{1,8000}", str(rejection)):
            raise FindingError(
                f"the reason is unfit for a terminal: {rejection!r}", content
            ) from None
        return re.sub("[0-9a-f]*[0-9][0-9a-f]*", "", str(rejection).partition("\n")[0])
    except Exception as error:
        raise FindingError(f"the verifier fails with {error!r}", content) from error
    if genuine is not None and _relied_on(passed) != _relied_on(genuine):
        raise FindingError("a forgery passes", content)
    if passed.boot_description not in (None, expected.boot_description):
        raise FindingError("a forgery passes, with another boot", content)
    return "passed"


def fuzz(seed: int, runs: int) -> Counter[str]:
    """Counts the verdicts. Half the runs take any signature, to reach what lies behind it."""
    generator = Random(seed)
    seeds = [sections_of(name) for name in SAMPLE_NAMES]
    genuine = [evidence_format.parse(sample(name)) for name in SAMPLE_NAMES]
    usual = expectation()
    quoted = usual._replace(
        nonce=QUOTED_DATA, measurement=genuine[1].measurement, is_runtimes=False
    )
    # Only another measurement has the verifier read the list of inputs.
    cases = [(0, usual), (0, usual._replace(measurement=bytes(32))), (1, quoted)]
    is_signed = functools.lru_cache(owner_tool.is_signed)
    verdicts: Counter[str] = Counter()
    for checks_signatures in (True, False):
        check = is_signed if checks_signatures else lambda *_arguments: True
        with mock.patch.object(owner_tool, "is_signed", check):
            for _ in range(runs // 2):
                number, expected = generator.choice(cases)
                content = _mutant(generator, seeds[number], seeds)
                reference = genuine[number] if checks_signatures else None
                verdicts[_verdict(content, expected, reference)] += 1
    return verdicts


def main(seed: str, runs: str, finding_file: str) -> None:
    try:
        verdicts = fuzz(int(seed), int(runs))
    except FindingError as finding:
        Path(finding_file).write_bytes(finding.content)
        finding.add_note(f"The input is in {finding_file}.")
        raise
    print(f"fuzz evidence: {verdicts.total()} inputs, {len(verdicts)} different verdicts")


if __name__ == "__main__":
    main(*sys.argv[1:])
