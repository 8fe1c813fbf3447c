"""`amphibox measure` and manifest files, with no machine."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest
from attestation_support import measure, succeed

from amphibox import inputs
from support import BUSYBOX, REPOSITORY, Argument, Machine

ECHO = ("--", BUSYBOX, "echo", "a")
ODD_TEXT = b'two\nlines "\xff\x1b[0m \xc3\xa9'


def test_each_input_changes_the_measurement(cold: Machine, tmp_path: Path) -> None:
    changes: list[tuple[Argument, ...]] = [
        ECHO,
        (*ECHO, ""),
        ("--env", "A=b", *ECHO),
        ("--ro", tmp_path, *ECHO),
        ("--rw", tmp_path, *ECHO),
        ("--cpus", 2, *ECHO),
        ("--memory", "64M", *ECHO),
        ("--allow-jit", *ECHO),
        ("--listen", 8080, *ECHO),
        ("--trace", *ECHO),
        ("--free-argument", 2, *ECHO),
        ("--free-argument", 2, *ECHO, ""),
        ("--free-argument", 1, *ECHO),
    ]
    found = [measure(cold, *change) for change in changes]
    assert all(re.fullmatch("[0-9a-f]{64}", text) for text in found)
    assert len(set(found)) == len(changes)
    assert measure(cold, *ECHO, cwd=tmp_path) != found[0]
    assert measure(cold, "--timeout", 5, "--stats", tmp_path / "stats", *ECHO) == found[0]
    assert measure(cold, "--free-argument", 2, *ECHO[:-1], "b") == found[-3]
    assert not (cold.home / "machine").exists()


def test_it_warns_of_an_untrusted_file(cold: Machine, tmp_path: Path) -> None:
    (tmp_path / "job.sh").write_text("true\n")
    (tmp_path / "alias").symlink_to("job.sh")

    def warnings(*arguments: Argument) -> bytes:
        result = cold.amphibox("measure", *arguments, cwd=tmp_path)
        succeed(result)
        return result.stderr

    script = (BUSYBOX, "sh", "job.sh")
    assert b"argument 2 names the untrusted 'job.sh', whose" in warnings("--ro", ".", *script)
    assert b"'job.sh', which the sandbox cannot see" in warnings(*script)
    assert b"untrusted 'job.sh'" in warnings("--ro", ".", BUSYBOX, "--file=job.sh")
    assert warnings("--ro", ".", "--trust", "job.sh", *script) == b""
    assert b"untrusted 'alias'" in warnings("--ro", ".", "--trust", "job.sh", BUSYBOX, "alias")


def test_a_manifest_gives_the_same_value_elsewhere(cold: Machine, tmp_path: Path) -> None:
    """The other machine has another folder and other times, no grant, and no trusted file."""
    here, manifest = tmp_path / "here", tmp_path / "manifest"
    (here / "data").mkdir(parents=True)
    (here / "link").symlink_to("data")
    (here / "job.sh").write_text("true\n")
    expected = measure(
        cold,
        *("--manifest", manifest, "--rw", "link", "--trust", "job.sh", "--cpus", 3),
        *("--memory", "99M", "--env", b"ODD=" + ODD_TEXT, "--allow-jit", "--free-argument", 2),
        *("--connect", "localhost:80", "--connect", "[::1]:81", "--listen", 82, "--listen", "./s"),
        *("--", "/bin/dash", ODD_TEXT, "secret value", ""),
        cwd=here,
    )
    text = manifest.read_text("ascii")
    for line in ("cpus 3", f'read-write "{here}/data"', 'connect "[::1]:81"', "free-argument"):
        assert line in text.splitlines()
    assert "secret value" not in text

    shutil.rmtree(here)
    program = shutil.copy("/bin/dash", tmp_path / "program")
    again = tmp_path / "again"
    result = cold.amphibox("measure", "--from-manifest", manifest, "--manifest", again, program)
    assert succeed(result).decode().strip() == expected
    assert b"job.sh', which this machine does not have" in result.stderr
    assert again.read_text() == text

    manifest.write_text(text.replace("cpus 3", "cpus 2"))
    assert measure(cold, "--from-manifest", manifest, program) != expected


@pytest.fixture(scope="module")
def manifest_text(build: Path, tmp_path_factory: pytest.TempPathFactory) -> str:
    machine = Machine(tmp_path_factory.mktemp("manifest"), build)
    flags = ("--free-argument", 2, "--listen", 82, "--trust", "/etc/passwd")
    measure(machine, "--manifest", machine.folder / "manifest", *flags, *ECHO)
    return (machine.folder / "manifest").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("manifest 1", "manifest 2", "does not begin with `amphibox-manifest 1`"),
        ('"echo"', '"echo\\u0000w/etc"', "is malformed"),
        ("debug false", "debug true", "its debug flag"),
        ('runtime "', 'runtime "0', "another release"),
        ('program "', 'program "0', "is not the program that it describes"),
        ('folder "', 'folder "relative', "not one that a sandbox would accept"),
    ],
)
def test_a_bad_manifest_is_refused(
    cold: Machine, tmp_path: Path, manifest_text: str, old: str, new: str, cause: str
) -> None:
    (tmp_path / "manifest").write_text(manifest_text.replace(old, new))
    result = cold.amphibox("measure", "--from-manifest", tmp_path / "manifest", BUSYBOX)
    assert (result.returncode, result.stdout) == (125, b"")
    assert cause in result.stderr.decode()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("run", "--from-manifest", "manifest", BUSYBOX), "1 free arguments, and 0 values"),
        (("run", "--from-manifest", "manifest", "--env", "A=b", BUSYBOX), "--env cannot"),
        (("measure", "--free-argument", 0, *ECHO), "not an argument's position"),
        (("measure", "--free-argument", 3, *ECHO), "no such argument"),
        (("run", "--free-argument", 1, BUSYBOX, "x" * 65537), "more than 65536 bytes"),
        (("attest", "--nonce", "123", "--output", "out", *ECHO), "1 to 64 bytes"),
        (("attest", "--nonce", "12", "--output", "absent/out", *ECHO), "No such file"),
    ],
)
def test_bad_options_are_refused_before_a_boot(
    cold: Machine, tmp_path: Path, manifest_text: str, words: tuple[Argument, ...], cause: str
) -> None:
    (tmp_path / "manifest").write_text(manifest_text)
    result = cold.amphibox(*words, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (125, b"")
    assert cause in result.stderr.decode()
    assert os.listdir(tmp_path) == ["manifest"]


def test_every_kind_of_record_has_a_line() -> None:
    header = (REPOSITORY / "runtime/common/manifest.h").read_text()
    assert set(re.findall(r"RECORD_\w+ = '(.)'", header)) == set("".join(inputs.KINDS.values()))


def test_fuzzed_manifests_are_refused_or_mean_what_they_say(manifest_text: str) -> None:
    generator = random.Random(1)
    pieces = ['"', "\\u0000", "\\ud800", "\n", ", ", "[", "{}", "-", "9" * 30, "null", "/", ":", ""]
    pieces += manifest_text.split()
    accepted = 0
    for _ in range(3000):
        start = generator.randrange(len(manifest_text))
        end = start + generator.choice((0, 0, 1, 5, 40))
        content = (manifest_text[:start] + generator.choice(pieces) + manifest_text[end:]).encode()
        try:
            decoded = inputs.Inputs.decode(content)
        except ValueError:
            continue
        accepted += 1
        assert decoded.encode().rstrip(b"\n") == content.rstrip(b"\n")
        kinds = "".join(inputs.KINDS[line[0]] for line in decoded.lines)
        assert "".join(chr(record[0]) for record in decoded.records.split(b"\0")[:-1]) == kinds
    assert 100 < accepted < 2900
