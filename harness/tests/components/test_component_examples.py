"""examples/components, against the same libraries outside a sandbox."""

import bz2
import gzip
import random
import struct
import zlib

import pytest
from component_support import EXAMPLES, PROGRAMS, as_user

from support import BUILD, execute, outcome

WORDS = (b"alpha ", b"beta ", b"gamma\n", b"\0\xff")
TEXT = b"".join(random.Random(1).choices(WORDS, k=60_000)) + random.Random(2).randbytes(80_000)
WIDTH, HEIGHT = 33, 17
RGB = random.Random(3).randbytes(WIDTH * HEIGHT * 3)
slow = pytest.mark.slow


def chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def png(width: int = WIDTH, row_filter: bytes = b"\0") -> bytes:
    rows = (RGB[start : start + 3 * WIDTH] for start in range(0, len(RGB), 3 * WIDTH))
    header = chunk(b"IHDR", struct.pack(">2I5B", width, HEIGHT, 8, 2, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(b"".join(row_filter + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + body + chunk(b"IEND", b"")


def flipped(content: bytes, place: int) -> bytes:
    return content[:place] + bytes([content[place] ^ 0x10]) + content[place + 1 :]


def test_libz_inflates_a_stream(debian_machine):
    result = as_user(debian_machine, EXAMPLES / "gunzip", input=gzip.compress(TEXT))
    assert outcome(result) == (0, TEXT, b"")


@slow
@pytest.mark.parametrize("fault", ["truncated", "corrupt"])
def test_libz_refuses_what_it_refuses_natively(debian_machine, fault):
    packed = gzip.compress(TEXT)
    damaged = packed[:-5000] if fault == "truncated" else flipped(packed, len(packed) - 6)
    with pytest.raises(zlib.error):
        zlib.decompress(damaged, wbits=47)
    result = as_user(debian_machine, EXAMPLES / "gunzip", input=damaged)
    assert (result.returncode, result.stderr) == (1, f"gunzip: the input is {fault}\n".encode())
    assert TEXT.startswith(result.stdout)


def test_libbz2_compresses_as_it_does_natively(debian_machine):
    result = as_user(debian_machine, EXAMPLES / "bzip2", input=TEXT)
    assert outcome(result) == (0, bz2.compress(TEXT), b"")


@slow
def test_libbz2_decompresses_and_refuses_damage(debian_machine):
    packed = bz2.compress(TEXT)
    assert outcome(as_user(debian_machine, EXAMPLES / "bzip2", "-d", input=packed)) == (
        0,
        TEXT,
        b"",
    )
    result = as_user(debian_machine, EXAMPLES / "bzip2", "-d", input=flipped(packed, 5000))
    assert outcome(result) == (1, b"", b"bzip2: libbz2 gives error -4\n")


@pytest.mark.parametrize(
    ("picture", "complaint"),
    [
        pytest.param(png(), b"", id="good"),
        pytest.param(flipped(png(), 20), b"IHDR: CRC error", id="checksum"),
        pytest.param(png()[:900], b"truncated", id="truncated", marks=slow),
        pytest.param(png(row_filter=b"\7"), b"bad adaptive filter", id="filter", marks=slow),
        pytest.param(png(width=1 << 30), b"Invalid IHDR", id="huge", marks=slow),
        pytest.param(b"GIF89a" * 9, b"Not a PNG", id="other", marks=slow),
    ],
)
def test_libpng_gives_what_it_gives_natively(debian_machine, picture, complaint):
    expected = execute(PROGRAMS / "native-png", input=picture)
    assert complaint in expected.stderr
    if not complaint:
        pixels = (RGB[start : start + 3] + b"\xff" for start in range(0, len(RGB), 3))
        assert expected.stdout.endswith(b"ENDHDR\n" + b"".join(pixels))
    command = (EXAMPLES / "png-to-pam", EXAMPLES / "png-shim.so")
    assert outcome(as_user(debian_machine, *command, input=picture)) == outcome(expected)


CARELESS = """
import sys
from amphibox.component import Component, ComponentError, Out

text = sys.stdin.buffer.read()
with Component(sys.argv[1]) as library:
    for stray in (1 << 40, 20):
        packed, size = bytearray(len(text)), bytearray(len(text).to_bytes(4, "little"))
        try:
            library.call("compress_carelessly", Out(packed), size, text, len(text), stray)
            sys.stdout.buffer.write(packed[: int.from_bytes(size, "little")])
        except ComponentError as error:
            print(error.status.name, file=sys.stderr)
            library.reset()
"""


@slow
def test_a_careless_bzip2_runs_until_it_does_harm(debian_machine):
    python = ("--env", f"PYTHONPATH={BUILD}/lib", "/usr/bin/python3", "-c", CARELESS)
    result = as_user(debian_machine, *python, PROGRAMS / "careless.so", input=TEXT)
    assert outcome(result) == (0, bz2.compress(TEXT), b"CRASHED\n")
