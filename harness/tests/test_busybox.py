"""Debian's busybox, unmodified, gives its native outputs and status through the hypervisor."""

import gzip
import hashlib
import random
import tempfile
from pathlib import Path

import pytest

from support import BUSYBOX, native, outcome

GENERATOR = random.Random(2)
BINARY = GENERATOR.randbytes(5_000_001)
TEXT = b"".join(
    b"%s %d caf\xc3\xa9 \xff\n"
    % (GENERATOR.choice([b"ant", b"bee", b"cat"]), GENERATOR.getrandbits(20))
    for _ in range(20_000)
)


@pytest.fixture(scope="module")
def folder(machine) -> Path:
    root = Path(tempfile.mkdtemp(dir=machine.rw))
    (root / "data/inner folder").mkdir(parents=True)
    (root / "data/big.bin").write_bytes(BINARY)
    (root / "data/text").write_bytes(TEXT)
    (root / "data/inner folder/empty").touch(0o600)
    (root / "data/link").symlink_to("text")
    (root / "data/many").mkdir()
    for number in range(300):
        (root / f"data/many/a file with a long name, number {number}").touch()
    return root


@pytest.mark.parametrize(
    ("words", "given", "status"),
    [
        (["sha256sum", "data/big.bin", "data/link", "-"], TEXT, 0),
        (["sha256sum", "data/absent"], b"", 1),
        (["gzip", "-c"], TEXT + BINARY[:500_000], 0),
        (["gzip", "-dc"], gzip.compress(TEXT, mtime=0), 0),
        (["gzip", "-dc"], b"not compressed", 1),
        (["sort", "data/text"], b"", 0),
        (["sort", "-k2,2n", "-r"], TEXT[:50_000], 0),
        (["sort", "-c", "data/text"], b"", 1),
        (["awk", "{ sum[$1] += $2 / 7 } END { for (k in sum) print k, sum[k] }"], TEXT, 0),
        (["awk", 'NR == 3 { print $2 > "/dev/stderr"; exit 42 }', "data/text"], b"", 42),
        (["sed", "-E", r"s/([a-z]+) ([0-9]+)/\2 \1/; 3000q", "data/text"], b"", 0),
        (["sed", "s/unterminated"], b"", 1),
        (["ls", "-R", "data"], b"", 0),
        (["ls", "-ln", "data"], b"", 0),
        (["ls", "data/absent"], b"", 1),
        (["cp", "data/absent", "data/copy"], b"", 1),
    ],
    ids=lambda value: " ".join(value)[:30] if isinstance(value, list) else "",
)
def test_same_as_native(machine, folder, words, given, status):
    # A sandbox does not see /etc/localtime.
    environment = {"LANG": "C.UTF-8", "TZ": "UTC"}
    expected = native(BUSYBOX, *words, input=given, cwd=folder, env=environment)
    assert expected.returncode == status
    assert expected.stdout or expected.stderr
    result = machine.run("--ro", "data", "--", BUSYBOX, *words, input=given, cwd=folder)
    # A failed run ends with advice on the paths that it was denied, such as busybox's settings.
    errors = result.stderr.partition(b"amphibox: denied ")[0] if status else result.stderr
    assert (result.returncode, result.stdout, errors) == outcome(expected)


def describe_tree(root: Path) -> dict[Path, tuple[int, bytes | Path | None]]:
    def content(path: Path) -> bytes | Path | None:
        if path.is_symlink():
            return path.readlink()
        return None if path.is_dir() else path.read_bytes()

    return {
        path.relative_to(root): (path.lstat().st_mode, content(path)) for path in root.rglob("*")
    }


def test_cp_into_a_writable_folder(machine, folder, scratch):
    sources = ("data/big.bin", "data/link", "data/inner folder")
    for name in ("native", "sandbox"):
        (scratch / name).mkdir()
    assert native(BUSYBOX, "cp", "-r", *sources, scratch / "native", cwd=folder).returncode == 0
    grants = ("--ro", "data", "--rw", scratch / "sandbox")
    result = machine.run(*grants, BUSYBOX, "cp", "-r", *sources, scratch / "sandbox", cwd=folder)
    assert outcome(result) == (0, b"", b"")
    assert describe_tree(scratch / "sandbox") == describe_tree(scratch / "native")
    assert (scratch / "sandbox/big.bin").read_bytes() == BINARY


def test_redirected_files(machine, folder, scratch):
    with open(folder / "data/text", "rb") as source, open(scratch / "out.gz", "wb") as target:
        result = machine.run("--", BUSYBOX, "gzip", "-c", stdin=source, stdout=target)
    assert (result.returncode, result.stderr) == (0, b"")
    assert (scratch / "out.gz").read_bytes() == native(BUSYBOX, "gzip", "-c", input=TEXT).stdout


def test_from_cold(cold, folder):
    result = cold.run("--ro", "data", "--", BUSYBOX, "sha256sum", "data/big.bin", cwd=folder)
    expected = f"{hashlib.sha256(BINARY).hexdigest()}  data/big.bin\n".encode()
    assert outcome(result) == (0, expected, b"")
