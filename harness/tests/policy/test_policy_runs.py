"""Sandboxes under a policy: one that was learnt, and those that come with Amphibox."""

import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from amphibox import uses
from support import BUILD, BUSYBOX, Machine, native, outcome

LEARN = ("policy", "learn", "--output", "learnt.toml")
COPY = (BUSYBOX, "sh", "-c", "read a < é; read b < link/b; mkdir -p out; echo $a $b > out/c")

PYTHON = """
import decimal, hashlib, json, sqlite3, ssl, subprocess, sys
print(hashlib.sha256(b"a").hexdigest(), json.dumps([1]), decimal.Decimal(2).sqrt())
print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchall(), ssl.PROTOCOL_TLS_CLIENT)
print(subprocess.check_output([sys.executable, "-S", "-c", "print(1)"]))
"""
BASH = """
cd "$(mktemp -d)"
seq 30 | grep 1 | sed s/1/x/ | sort -r > list
tar -cz list | tar -xzO | sha256sum
find . -type f | xargs wc -l
rm -r "$PWD"
"""


@pytest.fixture
def work(scratch: Path) -> Path:
    for name in ("far", "out"):
        (scratch / name).mkdir()
    for name in ("é", "far/b", "far/unused", "unused"):
        (scratch / name).write_text(f"{name}\n")
    (scratch / "link").symlink_to("far")
    return scratch


def learnt(folder: Path) -> dict[str, object]:
    return tomllib.loads((folder / "learnt.toml").read_text())


def test_a_learnt_policy_is_enough_and_no_more(machine, work):
    user = replace(machine, process_options={"cwd": work})
    result = user.amphibox(*LEARN, "--only-granted", "--rw", ".", "--env", "A=b", *COPY)
    assert result.returncode == 0, result.stderr
    assert b"debug sandbox" in result.stderr
    assert b"  change: '.'\n  listen or connect: nowhere\n" in result.stderr
    assert learnt(work) == {"env": ["A=b"], "ro": ["./link/b", "./é"], "rw": ["./out"]}

    (work / "out/c").unlink()
    assert outcome(user.run("--policy", "learnt.toml", *COPY)) == (0, b"", b"")
    assert (work / "out/c").read_text() == "é far/b\n"
    refused = user.run("--policy", "learnt.toml", BUSYBOX, "cat", "unused", "far/unused")
    assert (refused.returncode, refused.stdout) == (1, b"")


def test_a_run_that_was_denied_says_what_it_lacks_and_writes_nothing(machine, work):
    result = machine.amphibox(*LEARN, "--only-granted", "--ro", ".", *COPY, cwd=work)
    assert result.returncode == 1
    assert f"(allow it with --rw '{work}/out')".encode() in result.stderr
    assert not list(work.glob("learnt*"))


def test_learn_replaces_no_file_unasked(cold, tmp_path):
    (tmp_path / "learnt.toml").write_text("mine")
    result = cold.amphibox(*LEARN, BUSYBOX, "touch", "ran", cwd=tmp_path)
    assert outcome(result) == (
        125,
        b"",
        b"amphibox: --output 'learnt.toml' exists; --force replaces it\n",
    )
    assert (tmp_path / "learnt.toml").read_text() == "mine"
    assert not (tmp_path / "ran").exists()


def derived(folder: Path, records: dict[str, list[str]]) -> tuple[dict[str, str], bool]:
    spelled = (f"{letter}{folder}/{name}\0" for letter, names in records.items() for name in names)
    used = uses.Uses.decode("".join(spelled).encode(errors="surrogateescape"))
    deriver = uses.Deriver(used, lambda path: path.startswith(str(folder)), [], {})
    rules = deriver.derive(set, "/")
    keys = {path.removeprefix(f"{folder}/"): rule.key for path, rule in rules.items()}
    return keys, deriver.needs_jit


def test_rules_from_uses(tmp_path):
    many = [f"many/{number}" for number in range(uses.GRANT_BUDGET + 1)]
    for name in ("tool", "job.py", "log", "shown/a", "odd/\udcff", "out/new/program", *many):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    records = {
        "r": ["job.py", "log", "shown/a", "odd/\udcff", "gone", *many],
        "d": ["shown"],
        "w": ["log"],
        "c": ["out/new", "out/new/program", "__pycache__"],
        "x": ["tool"],
    }
    expected = {"tool": "trust", "job.py": "trust", "log": "rw", "out": "rw"}
    expected |= {"shown": "ro", "odd": "ro", "many": "ro"}
    assert derived(tmp_path, records) == (expected, False)
    assert derived(tmp_path, records | {"x": ["tool", "out/new/program"]}) == (expected, True)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--connect", "localhost:1")], ids=["plain", "named"])
def test_learning_from_cold_needs_no_grant(cold, tmp_path, flags):
    """Nothing connects. With a name, /etc/hosts must stay the sandbox's own."""
    (tmp_path / "words").write_text("b\na\n")
    (tmp_path / "job.sh").write_text(
        "sort words | awk '{ print NR, $0 }' | tee sorted\n: < /etc/hosts"
    )
    (tmp_path / "learnt.toml").touch()
    result = cold.amphibox(*LEARN, "--force", *flags, "sh", "job.sh", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, b"1 a\n2 b\n"), result.stderr
    assert b"every file that you can read" in result.stderr
    assert {"./job.sh", "/usr/bin/awk", "/usr/bin/sort"} <= set(learnt(tmp_path)["trust"])
    assert "allow-jit" not in learnt(tmp_path)
    assert ("/etc/hosts" in learnt(tmp_path)["trust"]) != ("connect" in learnt(tmp_path))
    (tmp_path / "sorted").unlink()
    again = cold.run("--policy", "learnt.toml", "sh", "job.sh", cwd=tmp_path)
    assert outcome(again) == (0, result.stdout, b"")


@pytest.mark.slow
def test_learning_on_a_machine_that_booted_under_amphibox(cold, tmp_path):
    """The emulated machine's own Linux is one."""
    (folder := tmp_path / "work").mkdir()
    (folder / "words").write_text("a\n")
    system = [word for path in ("/usr", "/lib", "/lib64", BUILD) for word in ("--ro", path)]
    amphibox = ("/usr/bin/python3", BUILD / "bin/amphibox")
    command = (*LEARN, "--machine", "host", "/amphibox/bin/busybox", "cat", "words")
    result = cold.os(*system, "--rw", ".", *amphibox, *command, cwd=folder)
    assert (result.returncode, result.stdout) == (0, b"a\n"), result.stderr
    assert learnt(folder) == {"ro": ["./words"]}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        pytest.param("python3", ("/usr/bin/python3", "-c", PYTHON), marks=pytest.mark.slow),
        ("python3", ("/usr/bin/python3", "-c", "import json; print(json.dumps([1]))")),
        ("bash", ("/bin/bash", "-c", BASH)),
        ("openssl", ("/usr/bin/openssl", "dgst", "-provider", "legacy", "-md4", "/dev/null")),
    ],
    ids=["python3-modules", "python3", "bash", "openssl"],
)
def test_a_shipped_policy(machine, scratch, name, command):
    expected = native(*command, cwd=scratch)
    assert (expected.returncode, bool(expected.stdout)) == (0, True), expected.stderr
    assert outcome(machine.run("--policy", name, *command, cwd=scratch)) == outcome(expected)


@pytest.mark.slow
def test_control_each_program_needs_its_policy(machine: Machine) -> None:
    for command in (
        ("/usr/bin/python3", "-c", "import json"),
        ("/bin/bash", "-c", "seq 1"),
        ("/usr/bin/openssl", "dgst", "-provider", "legacy", "-md4", "/dev/null"),
    ):
        assert machine.run(*command).returncode not in (0, 125)
