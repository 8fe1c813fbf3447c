"""What the command says without booting. Here it has no emulator to boot, so a boot would show."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amphibox import commands, emulator, grammar, protocol
from amphibox.command import PROGRAM_SIZE_LIMIT
from amphibox.machine import DEFAULT_MEMORY, Configuration
from amphibox.shares import SHARE_LIMIT, Grant
from support import BUSYBOX, REPOSITORY, Machine, Result, variant_build


@pytest.fixture
def unbootable(cold: Machine) -> Machine:
    return replace(cold, variables={"PATH": "/nonexistent"}, process_options={"cwd": cold.folder})


def assert_refused(result: Result, status: int, cause: str) -> None:
    assert (result.returncode, result.stdout) == (status, b""), result.stderr
    assert re.fullmatch(rb"amphibox: [^\n]+\n", result.stderr), result.stderr
    assert cause.encode() in result.stderr


@pytest.mark.parametrize("name", list(grammar.names(commands.AMPHIBOX)), ids=" ".join)
def test_help_has_an_example(unbootable, name):
    result = unbootable.amphibox(*name, "--help")
    assert (result.returncode, result.stderr) == (0, b"")
    example = shlex.split(result.stdout.decode().partition("example:\n")[2].replace("\\\n", ""))
    assert example[: 1 + len(name)] == ["amphibox", *name]
    _, options = commands.parse(example[1:])
    assert options.action.split()[: len(name)] == name


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "COMMAND"),
        (["fly"], "fly"),
        (["run"], "a program is needed"),
        (["run", "--ro"], "--ro"),
        (["run", "--ro", "", BUSYBOX], "--ro needs a value"),
        (["run", "--unheard-of", ".", BUSYBOX], "unknown option '--unheard-of'"),
        (["run", "--time", "1", BUSYBOX], "unknown option '--time'"),
        (["run", "--user", BUSYBOX], "unknown option '--user'"),
        (["run", "--env", "NAME", BUSYBOX], "NAME=VALUE"),
        (["run", "--env", "=value", BUSYBOX], "NAME=VALUE"),
        (["run", "--memory", "lots", BUSYBOX], "'lots' is not a size"),
        (["run", "--memory", "0", BUSYBOX], "between 1M and 64G"),
        (["run", "--timeout", "-1", BUSYBOX], "'-1' is not a number of seconds"),
        (["run", "--timeout", "nan", BUSYBOX], "'nan' is not a number of seconds"),
        (["run", "--machine", "vax", BUSYBOX], "vax"),
        (["run", "--ro", "absent", BUSYBOX], "--ro 'absent': No such file or directory"),
        (["run", "--rw", b"a\n\xff", BUSYBOX], r"--rw 'a\n\xff': No such file or directory"),
        (["run", "--ro", "/dev/null", BUSYBOX], "only files and folders"),
        (["run", "--ro", "/proc", BUSYBOX], "has its own"),
        (["run", "--machine", "host", BUSYBOX], "/dev/amphibox"),
        (["run", "--cpus", "0", BUSYBOX], "'0' is not a number from 1 to 64"),
        (["os", "--cpus", "65", "true"], "'65' is not a number from 1 to 64"),
        (["up", "--firmware", "coreboot"], "coreboot"),
        (["up", "--machine", "intel", "--firmware", "uefi"], "only by --firmware bios"),
        (["os", "--machine", "intel", "--memory", "2G", "true"], "at most --memory 1536M"),
        (["run", "--machine", "intel", "--cpus", "64", BUSYBOX], "at most --cpus"),
        (["run", "--machine", "intel", BUSYBOX], "apt-get install --no-install-recommends bochs"),
        (["up", "--timeout", "1"], "unknown option '--timeout'"),
        (["up", "now"], "unexpected argument 'now'"),
        (["up", "--ro", "absent"], "--ro 'absent': No such file or directory"),
    ],
)
def test_bad_usage(unbootable, words, cause):
    assert_refused(unbootable.amphibox(*words), 125, cause)


@pytest.mark.parametrize("words", [["run", BUSYBOX, "true"], ["os", "true"], ["up"]])
def test_good_usage_asks_for_the_emulator(unbootable, words):
    assert_refused(unbootable.amphibox(*words), 125, "apt-get install")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AMPHIBOX_EMULATOR_OPTIONS", "-device edu", "is not a JSON list of strings"),
        ("AMPHIBOX_KERNEL_ARGUMENTS", "[1]", "is not a JSON list of strings"),
        ("AMPHIBOX_KERNEL_ARGUMENTS", '["\\u0000"]', "cannot be printed"),
        ("AMPHIBOX_BOCHS_CPU", "ryzen, count=9", "is not a name"),
        ("AMPHIBOX_ON_RESET", "halt", "is none of exit, reboot"),
    ],
)
def test_bad_variable(cold, name, value, cause):
    assert_refused(replace(cold, variables={name: value}).os("true"), 125, cause)


@pytest.mark.parametrize(
    ("iommu", "cpus", "warning"),
    [("auto", 1, ""), ("auto", 2, ""), ("intel", 2, "take a CPU out"), ("none", 1, "a device")],
)
def test_a_weaker_machine_says_so(monkeypatch, capfd, iommu, cpus, warning):
    monkeypatch.setenv("AMPHIBOX_IOMMU", iommu)
    emulator.review(Configuration("amd", DEFAULT_MEMORY, [], [], cpus, "bios"))
    said = capfd.readouterr().err
    assert warning in said
    assert bool(said) == bool(warning)


ELF_CLASS_OFFSET = 4
ELF_CLASS_32 = b"\1"
GOOD_PROGRAM = Path(BUSYBOX).read_bytes()
BAD_PROGRAMS = {
    "empty": b"",
    "text": b"These words are no program, however many of them there may be in a file.\n" * 9,
    "header": GOOD_PROGRAM[:40],
    "half": GOOD_PROGRAM[: len(GOOD_PROGRAM) // 2],
    "narrow": GOOD_PROGRAM[:ELF_CLASS_OFFSET] + ELF_CLASS_32 + GOOD_PROGRAM[ELF_CLASS_OFFSET + 1 :],
}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("empty", "ELF"),
        ("text", "ELF"),
        ("header", "truncated"),
        ("half", "truncated"),
        ("narrow", "32-bit"),
    ],
)
def test_bad_program(unbootable, name, cause):
    program = unbootable.folder / name
    program.write_bytes(BAD_PROGRAMS[name])
    program.chmod(0o755)
    result = unbootable.run(f"./{name}")
    assert_refused(result, 126, cause)
    assert f"./{name}".encode() in result.stderr


@pytest.mark.parametrize(
    ("program", "status"), [("./absent", 127), ("absent", 127), ("", 127), ("/usr", 126)]
)
def test_no_program(unbootable, program, status):
    assert_refused(unbootable.run("--", program), status, program)


def test_program_too_large_to_bring(unbootable):
    program = unbootable.folder / "large"
    program.touch(0o755)
    os.truncate(program, PROGRAM_SIZE_LIMIT + 1)
    assert_refused(unbootable.os(program), 125, "256 MiB")


def test_too_many_grants(unbootable):
    grants = []
    for number in range(SHARE_LIMIT + 1):
        (unbootable.folder / str(number)).mkdir()
        grants += ["--ro", number]
    assert_refused(unbootable.os(*grants, "true"), 125, f"at most {SHARE_LIMIT}")


def test_home_that_is_a_file(unbootable):
    unbootable.home.touch()
    assert_refused(unbootable.amphibox("up"), 125, str(unbootable.home))
    assert b"PROBLEM  state" in unbootable.amphibox("doctor").stdout


def test_doctor(cold, unbootable):
    healthy = cold.amphibox("doctor")
    assert healthy.returncode == 0
    assert b"QEMU emulator version" in healthy.stdout
    assert b"PROBLEM" not in healthy.stdout
    assert b"absent" not in healthy.stdout

    partial = variant_build(cold.folder / "build", None, {})
    (partial / "vmlinux").unlink()
    ill = replace(unbootable, build=partial).amphibox("doctor")
    assert ill.returncode == 125
    assert re.search(rb"PROBLEM  build: .*vmlinux.* `make`", ill.stdout)
    assert re.search(rb"PROBLEM  emulator: .*apt-get install", ill.stdout)
    assert re.search(rb"absent   bochs: .*apt-get install", ill.stdout)
    command = ill.stdout.splitlines()[-1].split()
    assert command[:2] == [b"apt-get", b"install"]
    assert {b"qemu-system-x86", b"bochs", b"xorriso"} <= set(command)


@pytest.mark.parametrize(
    ("text", "amount"),
    [("1048576", 1 << 20), ("2048k", 2 << 20), ("64M", 64 << 20), ("2GiB", 2 << 30)],
)
def test_sizes(text, amount):
    assert commands.parse(["up", "--memory", text])[1].memory == amount


WORDS = st.one_of(st.sampled_from(["--", "-h", "--ro", "--rw=x", "-"]), st.text("-=a, \n'\udcff"))


@given(st.lists(WORDS.filter(lambda word: word not in ("", "--"))), st.lists(WORDS, min_size=1))
def test_paths_and_arguments_stay_text(paths, command):
    grants = [word for path in paths for word in ("--ro", path)]
    parsed = commands.parse(["run", *grants, "--", *command])[1]
    assert parsed.grants == [Grant(path, writable=False) for path in paths]
    assert parsed.command == command
    assert commands.parse(["os", "program", *command])[1].command == ["program", *command]


def test_both_sides_of_the_protocol_agree():
    header = (REPOSITORY / "harness/guest/protocol.h").read_text()
    in_c = {name: int(value) for name, value in re.findall(r"^ +(\w+) = (\d+),", header, re.M)}
    in_python = {f"FRAME_{kind.name}": kind.value for kind in protocol.Kind}
    in_python |= {name: value for name, value in vars(protocol).items() if type(value) is int}
    assert in_c == in_python
