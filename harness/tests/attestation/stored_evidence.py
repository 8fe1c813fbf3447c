"""Evidence that an emulated machine once gave, and the means to alter it as Linux could.

Every later release must pass these samples, so they are never made anew.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from amphibox import evidence_format, inputs, platform_key
from amphibox.evidence import Expectation
from amphibox.evidence_format import HEADER, MAGIC, VERSION, Section

SAMPLES = Path(__file__).resolve().parents[1] / "samples/attestation"
NONCE = "5f3a9c1e7b20d486"
QUOTED_DATA = b"sample"

# Offsets in the report, with which the section of the quote begins.
FLAGS, MEASUREMENT, REGISTERS, SPEAKER, CLAIM_DIGEST = 8, 16, 48, 304, 336

Sections = Mapping[Section, bytes]


def sample(name: str) -> bytes:
    return bytes.fromhex((SAMPLES / f"{name}.hex").read_text())


def expectation() -> Expectation:
    """The one that the sample `evidence` meets. Nothing is left to the local machine."""
    return Expectation(
        bytes.fromhex(NONCE),
        sample("measurement"),
        key=platform_key.load(str(SAMPLES / "platform-key.pem")),
        hypervisor=sample("hypervisor"),
        boot_description=sections_of("evidence")[Section.BOOT],
        inputs=inputs.read(str(SAMPLES / "manifest")),
    )


def sections_of(name: str) -> dict[Section, bytes]:
    parsed = evidence_format.parse(sample(name))
    contents = (parsed.claim, parsed.report + parsed.quote, parsed.boot_description, parsed.inputs)
    return {kind: content for kind, content in zip(Section, contents, strict=True) if content}


def joined(sections: Sections) -> bytes:
    parts = (evidence_format.section(kind, content) for kind, content in sections.items())
    return HEADER.pack(MAGIC, VERSION) + b"".join(parts)


def overwritten(content: bytes, offset: int, new: bytes) -> bytes:
    return content[:offset] + new + content[offset + len(new) :]


def with_report(sections: Sections, offset: int, new: bytes) -> dict[Section, bytes]:
    return {**sections, Section.QUOTE: overwritten(sections[Section.QUOTE], offset, new)}


def with_claim(sections: Sections, claim: bytes) -> dict[Section, bytes]:
    """The report is made to match, so that only the TPM's quote can tell."""
    changed = {**sections, Section.CLAIM: claim}
    return with_report(changed, CLAIM_DIGEST, hashlib.sha256(claim).digest())
