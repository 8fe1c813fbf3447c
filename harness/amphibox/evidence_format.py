"""The file of evidence, as docs/attestation.md lays it out. Nothing here vouches for it."""

import hashlib
import struct
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

MAGIC = b"AmphEvid"
VERSION = 1
SIZE_LIMIT = 32 << 20
NONCE_SIZE_LIMIT = 64
CLAIM_SIZE_LIMIT = 4096
DIGEST_SIZE = 32
REGISTER_COUNT = 8

HEADER = struct.Struct("<8sI")
SECTION_HEADER = struct.Struct("<II")

# As spec/MicroTpm/Commands.v has it, with the two halves that the runtime gives its data.
REPORT = struct.Struct("<8sQ32s256s32s32s")
REPORT_MAGIC = b"AmphRep1"
FLAG_DEBUG = 1
FLAG_NO_IOMMU = 2

# As runtime/sandbox/attestation has them.
RUNTIME_SPEAKER = b"amphibox runtime evidence 1".ljust(DIGEST_SIZE, b"\0")
PROGRAM_SPEAKER = b"amphibox program quote 1".ljust(DIGEST_SIZE, b"\0")
RUNTIME_CLAIM = struct.Struct("<Q64s65s7x")
FOLDER_CLAIM = struct.Struct("<32sQ16s")


class Section(IntEnum):
    CLAIM = 1
    QUOTE = 2
    BOOT = 3
    INPUTS = 4


class Counter(NamedTuple):
    value: int
    tag: bytes


class Evidence(NamedTuple):
    report: bytes
    quote: bytes  # the TPM's, of the report
    flags: int
    measurement: bytes
    registers: list[bytes]
    is_runtimes: bool  # if not, a program has asked for it
    claim: bytes
    boot_description: bytes | None
    inputs: bytes | None  # a manifest file, which nothing signs
    # From the claim, if it is the runtime's.
    nonce: bytes = b""
    public_key: bytes = b""
    folders: Mapping[bytes, Counter] = {}

    @property
    def is_debug(self) -> bool:
        return bool(self.flags & FLAG_DEBUG)

    @property
    def qualifying_data(self) -> bytes:
        return hashlib.sha256(self.report).digest()


def section(kind: Section, content: bytes) -> bytes:
    return SECTION_HEADER.pack(kind, len(content)) + content


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _sections(content: bytes) -> dict[int, bytes]:
    _require(len(content) <= SIZE_LIMIT, f"it has more than {SIZE_LIMIT >> 20} MiB")
    _require(len(content) >= HEADER.size and content.startswith(MAGIC), "it is not evidence")
    _, version = HEADER.unpack_from(content)
    _require(version == VERSION, f"it is of version {version}, and this release reads {VERSION}")
    sections: dict[int, bytes] = {}
    start = HEADER.size
    while start < len(content):
        _require(start + SECTION_HEADER.size <= len(content), "it is cut short")
        kind, size = SECTION_HEADER.unpack_from(content, start)
        start += SECTION_HEADER.size
        _require(max(sections, default=0) < kind <= max(Section), "it has a stray section")
        _require(start + size <= len(content), "it is cut short")
        sections[kind] = content[start : start + size]
        start += size
    _require(Section.CLAIM in sections and Section.QUOTE in sections, "it is cut short")
    return sections


def parse(content: bytes) -> Evidence:
    """Raises ValueError with the fault. What it takes from the claim is bound to the report."""
    sections = _sections(content)
    claim, quote = sections[Section.CLAIM], sections[Section.QUOTE]
    _require(len(quote) >= REPORT.size and quote.startswith(REPORT_MAGIC), "it has no report")
    _, flags, measurement, registers, speaker, claim_digest = REPORT.unpack_from(quote)
    _require(flags & ~(FLAG_DEBUG | FLAG_NO_IOMMU) == 0, "its report has an unknown flag")
    _require(speaker in (RUNTIME_SPEAKER, PROGRAM_SPEAKER), "its report has an unknown speaker")
    _require(hashlib.sha256(claim).digest() == claim_digest, "its report is of another claim")
    evidence = Evidence(
        report=quote[: REPORT.size],
        quote=quote[REPORT.size :],
        flags=flags,
        measurement=measurement,
        registers=[registers[n * DIGEST_SIZE :][:DIGEST_SIZE] for n in range(REGISTER_COUNT)],
        is_runtimes=speaker == RUNTIME_SPEAKER,
        claim=claim,
        boot_description=sections.get(Section.BOOT),
        inputs=sections.get(Section.INPUTS),
    )
    return _with_runtimes_claim(evidence) if evidence.is_runtimes else evidence


def _with_runtimes_claim(evidence: Evidence) -> Evidence:
    claim, rest = evidence.claim, evidence.claim[RUNTIME_CLAIM.size :]
    is_whole = len(claim) >= RUNTIME_CLAIM.size and len(rest) % FOLDER_CLAIM.size == 0
    _require(is_whole, "its claim has an impossible size")
    nonce_size, nonce, public_key = RUNTIME_CLAIM.unpack_from(claim)
    _require(1 <= nonce_size <= NONCE_SIZE_LIMIT, "its nonce has an impossible size")
    folders = {identity: Counter(*counter) for identity, *counter in FOLDER_CLAIM.iter_unpack(rest)}
    return evidence._replace(nonce=nonce[:nonce_size], public_key=public_key, folders=folders)
