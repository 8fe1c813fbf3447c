"""The amphibox-model command."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import BUILD, REPOSITORY, Result, execute, outcome

MODEL = BUILD / "bin/amphibox-model"
SAMPLE = REPOSITORY / "examples/life-cycle.trace"
REGION = "region base=0 length=0x10000000 type=usable_ram\n"
BOOT = "boot table_base=0x2000000 hypervisor_first=16 hypervisor_end=20"
BOOTED = f"{REGION}{BOOT}\n"


def replay(trace: str, *options: str) -> Result:
    return execute(MODEL, *options, "-", input=trace.encode())


def answers(trace: str) -> list[str]:
    result = replay(trace, "--porcelain")
    assert result.returncode == 0, result.stderr
    return [line.partition("=")[2].strip() for line in result.stdout.decode().splitlines()]


def test_sample_is_refused_exactly_where_its_comments_say() -> None:
    result = execute(MODEL, SAMPLE)
    output = result.stdout.decode()
    lines = enumerate(SAMPLE.read_text().splitlines(), start=1)
    announced = [str(number) for number, line in lines if "# refused" in line]
    assert result.returncode == 0
    assert re.findall(r"^(\d+): .*\n  refused", output, re.MULTILINE) == announced != []
    assert "  copy destination=0xa000000 source=0x8020000 length=24\n" in output
    assert "  |   slot 0: awaits at most 100 bytes at 0x20000\n" in output
    assert output.endswith("  | no domain\n")


def test_brief_prints_the_state_only_on_request() -> None:
    trace = f"{BOOTED}create domain=7 kind=kind_jail debug=1\n"
    assert b"|" not in replay(trace, "--brief").stdout
    assert b"| domain 7: building jail, debug=1" in replay(f"{trace}show state", "--brief").stdout


def test_interface_is_that_of_the_c_header() -> None:
    header = (REPOSITORY / "extracted/c/hypercalls.h").read_text().lower()
    listing = execute(MODEL, "--interface").stdout.decode()
    calls = re.findall(r"^hypercall (\w+) (\d+)", listing, re.MULTILINE)
    assert calls == re.findall(r"amphibox_call_(\w+) amphibox_word\((\d+)\)", header) != []


@pytest.mark.parametrize(("nested", "dma"), [("npt", "amd_vi"), ("ept", "vt_d")])
def test_walk_follows_a_frame_into_a_sandbox(nested: str, dma: str) -> None:
    frame, sink = 40 << 21, 20 << 21
    walks = f"walk space=space_os address={frame + 5}\nwalk space=space_dma address={frame + 5}\n"
    walks += "walk space=2 address=5\n"
    found = answers(
        f"{REGION}{BOOT} nested_format=format_{nested} dma_format=format_{dma}\n{walks}"
        f"create domain=0 kind=0 debug=0\nload domain=0 page=0 frame=40\n{walks}"
    )
    assert found[2:5] == [str(frame + 5), str(frame + 5), ""]
    assert found[7:] == [str(sink + 5), str(sink + 5), str(frame + 5)]


def test_long_trace_does_not_slow_down() -> None:
    """Each destroy looks at every page. Through a chain of closures, this would take an hour."""
    cycle = "lend domain=0 page=1 frame=40\nreclaim domain=0 page=1\n" * 50
    life = f"create domain=0 kind=kind_jail debug=0\n{cycle}stop domain=0\ndestroy domain=0\n"
    found = answers(BOOTED + life * 1000)[1:]
    assert len(found) == 103001
    assert {answer.split()[0] for answer in found} == {"0"}


@pytest.mark.parametrize(
    ("trace", "complaint"),
    [
        ("stop domain=0", "1: the monitor has not booted"),
        (f"{BOOT}\nstop domain=0", "2: the monitor has not booted"),
        (BOOTED + BOOT, "3: the monitor has booted already"),
        (f"{BOOTED}\n# note\nhalt", '5: "halt" is neither a hypercall nor a command'),
        (f"{BOOTED}stop", "3: stop needs domain="),
        (f"{BOOTED}stop 0", '3: "0" is not of the form NAME=VALUE'),
        (f"{BOOTED}stop domain=0 page=1", '3: stop has no field "page"; it has domain, cpu'),
        (f"{BOOTED}stop domain=0 domain=1", "3: domain is given twice"),
        (f"{BOOTED}stop domain=-1", '3: "-1" is neither a number nor a constant'),
        (f"{BOOTED}stop domain=0x", '3: "0x" is neither a number nor a constant'),
        (f"{BOOTED}stop domain={1 << 64}", f"3: {1 << 64} does not fit in 64 bits"),
        (f"{BOOTED}stop domain=0 cpu=64", "3: cpu must be below 64"),
        (f"{BOOTED}walk space=130 address=0", "3: space must be below 130"),
        (f"{BOOTED}show all", "3: show takes one of"),
    ],
    ids=lambda text: text[-24:],
)
def test_bad_trace_names_line_and_cause(trace: str, complaint: str) -> None:
    result = replay(trace)
    assert result.returncode == 1
    assert result.stderr.decode().startswith(f"amphibox-model: standard input:{complaint}")


def test_bad_files_and_options(tmp_path: Path) -> None:
    for path, cause in [
        (tmp_path / "absent", ": No such file or directory"),
        (tmp_path, ": Is a directory"),
        (Path("/dev/zero"), ":1: the line is longer than 4096 bytes"),
    ]:
        assert outcome(execute(MODEL, path)) == (
            1,
            b"",
            f"amphibox-model: {path}{cause}\n".encode(),
        )
    assert execute(MODEL, "--unknown").returncode == 2
    (tmp_path / "-a b").write_text(BOOTED)
    assert b"  ok\n" in execute(MODEL, "--", "-a b", cwd=tmp_path).stdout


WORDS = [word.encode() for word in re.findall(r"[\w#]+|.|\n", SAMPLE.read_text())]


@settings(max_examples=60)
@given(st.integers(0, len(WORDS) - 1), st.sampled_from(WORDS) | st.binary(max_size=8))
def test_damaged_trace_is_replayed_or_refused(position: int, word: bytes) -> None:
    trace = b"".join([*WORDS[:position], word, *WORDS[position + 1 :]])
    result = execute(MODEL, "--brief", "-", input=trace)
    refused = re.fullmatch(rb"amphibox-model: standard input:\d+: .+\n", result.stderr)
    assert (result.returncode, result.stderr) == (0, b"") or (result.returncode == 1 and refused)
