"""Multiboot2 information that is cut short is refused, and never read past its end."""

import struct
import subprocess
from pathlib import Path

import pytest

COMMAND_LINE, MODULE, MEMORY_MAP, SCREEN, UEFI_64, UEFI_MAP = 1, 3, 6, 8, 12, 17
PIXELS = 1

WHOLE = {
    COMMAND_LINE: b"allow-no-iommu\0",
    MODULE: struct.pack("<II", 1 << 20, 2 << 20) + b"quiet\0",
    MEMORY_MAP: struct.pack("<IIQQII", 24, 0, 0, 1 << 30, 1, 0),
    SCREEN: struct.pack("<QIIIBBH6x", 1 << 31, 2560, 640, 480, 32, PIXELS, 0),
    UEFI_64: struct.pack("<Q", 1 << 29),
    UEFI_MAP: struct.pack("<II", 48, 1),
}


def read(build: Path, contents: dict[int, bytes]) -> tuple[int, list[str]]:
    tags = b"".join(
        struct.pack("<II", kind, 8 + len(content)) + content + bytes(-len(content) % 8)
        for kind, content in contents.items()
    )
    result = subprocess.run(
        [build / "tests/boot/read_information"],
        input=struct.pack("<II", 8 + len(tags), 0) + tags,
        capture_output=True,
        timeout=60,
        check=False,
    )
    return result.returncode, result.stdout.decode().splitlines()


def test_whole_tags_are_read(build: Path) -> None:
    assert read(build, WHOLE) == (0, ["a screen 640 wide", "quiet"])


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        (COMMAND_LINE, -1),
        (MODULE, -1),
        (MODULE, 4),
        (MEMORY_MAP, 4),
        (SCREEN, -1),
        (SCREEN, 8),
        (UEFI_64, 4),
        (UEFI_MAP, 4),
    ],
)
def test_a_short_tag_is_refused(build: Path, kind: int, size: int) -> None:
    status, lines = read(build, {**WHOLE, kind: WHOLE[kind][:size]})
    assert (status, lines[-1]) == (1, "a tag of the boot information is too short")
