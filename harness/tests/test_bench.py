"""`amphibox bench`. No test here depends on how long anything takes."""

import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from amphibox import commands, host, programs, qemu, shares
from amphibox.bench import catalogue, figures, plot, samples, sites, table
from amphibox.bench.catalogue import KVM_EXIT, Boot, Place, Trial
from amphibox.bench.results import Results
from amphibox.bench.rounds import Rounds
from amphibox.bench.samples import Job, Sample, Switches
from amphibox.errors import AmphiboxError
from support import DISC_TIME_LIMIT, REPOSITORY, Machine, execute

SVG = "{http://www.w3.org/2000/svg}"
ROWS = {row.name: row for row in catalogue.ROWS}


def outcome(*lines: str) -> sites.Outcome:
    """Its lines arrive a microsecond apart."""
    output = "".join(f"{line}\n" for line in lines).encode()
    return sites.Outcome(0, output, [1000 * number for number in range(len(lines))], b"")


def mapping(*sandboxed: float, is_counting: bool = True) -> Results:
    """The row `mmap`, where native work costs 1000."""
    row = ROWS["mmap"]
    measured = {
        row.references[0]: [Sample(1000, 50)],
        row.subject: [Sample(ticks, 100, exits=0.5, interrupt_exits=0) for ticks in sandboxed],
    }
    return Results("amd", is_counting, samples=measured)


def cells(text: str) -> list[dict[str, str]]:
    lines = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("|")]
    titles, _, *rows = ([cell.strip() for cell in line] for line in lines)
    return [dict(zip(titles, row, strict=True)) for row in rows]


def test_a_sample_is_for_one_operation_and_leaves_out_idle_time():
    said = outcome("Linux talks", "@ready\r", "", "@done 5000 70\r", "@busy 4000", "@checked\r")
    assert samples.parse(said, [Job("fork", 10)], is_counting=True) == [Sample(400, 200, 100)]
    assert samples.parse(said, [Job("fork", 10)], is_counting=False)[0].nanoseconds == 7


def test_what_passed_outside_the_work_is_not_added():
    said = outcome("@ready", "@done 5000 70", "@busy 9000", "@checked")
    assert samples.parse(said, [Job("fork", 10)], is_counting=True) == [Sample(500, 100, 0)]


def test_work_that_was_not_checked_gives_no_sample():
    said = outcome("@ready", "@done 5000 70", "@busy 9000")
    assert samples.parse(said, [Job("fork", 10)], is_counting=True) == []


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["@ready", "@checked"], "out of order"),
        (["@ready", "@done 5 5", "@busy 9000", "@checked"] * 2, "out of order"),
        (["@ready", "@done 5 5", "@busy 0", "@checked"], "idle for all"),
    ],
)
def test_impossible_output_is_an_error(lines, cause):
    with pytest.raises(AmphiboxError, match=cause):
        samples.parse(outcome(*lines), [Job("fork", 1)], is_counting=True)


def test_the_exits_of_an_empty_run_are_taken_off():
    run = Switches.parse(b'{"exits": {"total": 145, "interrupt": 25}}')
    sample = samples.with_exits(Sample(1, 1), run, Switches(40, 20), 100)
    assert (sample.exits, sample.interrupt_exits) == pytest.approx((2.1, 0.1))
    with pytest.raises(AmphiboxError, match="no count of exits"):
        Switches.parse(b'{"status": 125}')


@pytest.mark.parametrize(("middle", "is_met"), [(800, True), (801, False)])
def test_the_median_is_judged(middle, is_met):
    figure = figures.figure(ROWS["mmap"], mapping(9000, middle, 1))
    assert (figure.ratio, figure.time_ratio, figure.is_met) == (middle / 1000, 2, is_met)
    assert figure.spread == 8999 / middle


def test_cycles_are_named_and_not_judged():
    results = mapping(1, is_counting=False)
    figure = figures.figure(ROWS["mmap"], results)
    assert figure.is_met is None
    assert table.render([figure], results, 1).startswith("Cycles")


@pytest.mark.parametrize(("exits", "is_met"), [(2.03, True), (4.03, False), (0.03, False)])
def test_a_forwarded_call_is_set_against_a_sum_and_must_take_two_exits(exits, is_met):
    row = ROWS["forwarded-call"]
    measured = {
        KVM_EXIT: [Sample(3000, 1)],
        row.references[1]: [Sample(1000, 1)],
        row.subject: [Sample(2000, 1, exits=exits, interrupt_exits=0.03)],
    }
    figure = figures.figure(row, Results("amd", is_counting=True, samples=measured))
    assert (figure.ratio, figure.is_met) == (0.5, is_met)


@pytest.mark.parametrize(
    ("exits", "has_x2apic", "is_met"), [(0, True, True), (1, True, False), (40, False, None)]
)
def test_an_interrupt_is_judged_by_its_exits_alone(exits, has_x2apic, is_met):
    row = ROWS["linux-interrupt"]
    said = outcome("@ready", "@done 5000 70", "@busy 9000", f"@exits {exits}", "@checked")
    measured = {row.subject: samples.parse(said, [Job("interrupt", 20)], is_counting=False)}
    figure = figures.figure(row, Results("intel", False, has_x2apic, measured))
    assert (figure.subject.exits, figure.is_met) == (exits / 20, is_met)


def test_the_table_has_the_figures_and_says_what_is_absent_or_idle():
    results = mapping(1250)
    on_ptrace, on_kvm = ROWS["mmap"].rivals
    results.samples[on_ptrace] = [Sample(30000, 1, idle=10000)]
    results.absent = {on_kvm: "it crashed", KVM_EXIT: "there is no KVM"}
    summary = [figures.figure(ROWS[name], results) for name in ("mmap", "component-call")]
    text = table.render(summary, results, 1)
    first, second = cells(text)
    assert list(first.values())[3:] == [
        *("1,000", "1,250", "1.250", "0.80", "**missed**", "0.50", "2.00", "30", "absent")
    ]
    assert (second["Reference"], second["Ratio"], second["Verdict"]) == ("absent", "", "")
    assert "- `mmap`: gVisor on kvm is absent: it crashed." in text
    assert "- `mmap`: gVisor on ptrace was idle for 25.0%" in text
    assert "- `component-call`: bare/native/kvm-exit is absent: there is no KVM." in text


def test_a_bar_reaches_from_one_to_its_ratio():
    summary = [figures.figure(ROWS["mmap"], mapping(ticks)) for ticks in (100, 10000)]
    summary.append(figures.figure(ROWS["fork"], mapping(1)))
    picture = ElementTree.fromstring(plot.render(summary, "a <caption> & more"))
    boxes = picture.findall(f"{SVG}rect[@fill='{plot.COLOURS['Amphibox']}']")
    _legend, tenth, tenfold = (
        (float(box.attrib["x"]), float(box.attrib["width"])) for box in boxes
    )
    half = (plot.WIDTH - plot.LEFT - plot.RIGHT) / 2
    assert (tenth, tenfold) == ((plot.LEFT, half), (plot.LEFT + half, half))
    assert {"0.100", "absent", "fork / native"} <= {text.text for text in picture}


def test_a_later_run_takes_only_the_bare_samples_of_a_file(tmp_path):
    earlier = mapping(1)
    earlier.samples[KVM_EXIT] = [Sample(3000, 7)]
    path = tmp_path / "earlier.json"
    path.write_text(json.dumps(earlier.encode()))
    later = Results("amd", is_counting=True)
    later.adopt_bare(str(path))
    assert later.samples == {KVM_EXIT: [Sample(3000, 7)]}
    with pytest.raises(AmphiboxError, match="does not have cycles on host"):
        Results("host", is_counting=False).adopt_bare(str(path))
    for damaged in ("", "[]", path.read_text().replace("3000", "0")):
        path.write_text(damaged)
        with pytest.raises(AmphiboxError, match="is not a file of"):
            later.adopt_bare(str(path))


def test_the_workloads_run_and_check_themselves_on_this_computer(build, tmp_path, monkeypatch):
    monkeypatch.setenv("AMPHIBOX_BUILD", str(build))
    names = set(catalogue.COUNTS) - {"kvm-exit", "component-call", "interrupt"}
    trials = [Trial(Boot.HYPERVISOR, Place.NATIVE, name) for name in sorted(names)]
    results = Results("host", is_counting=False)
    with sites.Here(str(tmp_path)).occupied() as site:
        Rounds(site, trials, results, scale=0.3).run(1)
        with pytest.MonkeyPatch.context() as patch, pytest.raises(AmphiboxError, match="finding"):
            patch.setitem(catalogue.COUNTS, "unknown", 1)
            Rounds(site, [trials[0]._replace(workload="unknown")], results, scale=1).run(1)
    assert list(results.samples) == trials
    assert list(tmp_path.iterdir()) == []


def test_a_workload_with_a_wrong_result_fails(build, tmp_path):
    (tmp_path / "records").symlink_to("/dev/null")
    program = (build / "bench/workloads", tmp_path, "small-writes", 100)
    result = execute(build / "bench/observer", "timing", *program)
    assert (result.returncode, b"@checked" in result.stdout) == (1, False)
    assert b"finding every record" in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("bench nonesuch", "no benchmark is named 'nonesuch'"),
        ("bench --rounds 0", "from 1 to 99"),
        ("bench --scale nan", "above 0"),
        ("bench --bare", "--bare needs --json"),
        ("bench --bare --json a --reference b", "choose one"),
        ("bench --machine amd --reference absent", "'absent': No such file"),
        ("bench --machine amd --plot absent/plot", "'absent/plot': No such file"),
        ("bench --machine intel --icount", "--icount needs --machine amd"),
        ("up --machine intel --icount", "--icount needs --machine amd"),
        ("os --machine intel --icount -- true", "--icount needs --machine amd"),
    ],
)
def test_refusals_cost_no_boot(cold: Machine, words, cause):
    unbootable = replace(cold, variables={"PATH": "/none"}, process_options={"cwd": cold.folder})
    result = unbootable.amphibox(*words.split())
    assert (result.returncode, result.stdout) == (125, b"")
    assert cause in result.stderr.decode()


@pytest.mark.parametrize("words", ["bench --icount", "run --icount /bin/true", "os --icount true"])
def test_real_hardware_cannot_count_instructions(words, monkeypatch):
    monkeypatch.setattr(host, "is_available", lambda: True)
    command, options = commands.parse(words.split())
    with pytest.raises(AmphiboxError, match="real hardware counts only cycles"):
        command.perform(options)


def test_a_counting_machine_has_no_fast_strings(build, monkeypatch):
    monkeypatch.setenv("AMPHIBOX_BUILD", str(build))
    _, options = commands.parse(["up", "--icount"])
    line = " ".join(qemu.command_line(programs.configure(options, shares.view_of([])), [], 3, 4))
    assert "thread=single -icount shift=0,sleep=off -cpu max,erms=off,fsrm=off " in line


def test_the_page_has_every_row():
    page = (REPOSITORY / "docs/performance.md").read_text()
    assert set(re.findall(r"^\| `([\w-]+)` +\|.*\d \|", page, re.MULTILINE)) >= set(ROWS)


@pytest.mark.slow
def test_the_command_measures_every_row(cold: Machine, tmp_path: Path):
    files = ("--json", tmp_path / "figures.json", "--plot", tmp_path / "figures.svg")
    small = ("--machine", "amd", "--icount", "--rounds", 1, "--scale", "0.1")
    result = cold.amphibox("bench", *small, *files, *ROWS, timeout=2 * DISC_TIME_LIMIT)
    assert result.returncode == 0, result.stderr.decode()
    rows = {row["name"]: row for row in json.loads(files[1].read_text())["rows"]}
    assert list(rows) == [row["Name"].strip("`") for row in cells(result.stdout.decode())]
    assert [name for name, row in rows.items() if row["ratio"]] == list(ROWS)
    assert round(rows["forwarded-call"]["subject"]["exits"]) == 2
    assert round(rows["inside-call"]["subject"]["exits"]) == 0
    assert ElementTree.parse(files[3]).getroot().tag == f"{SVG}svg"


@pytest.mark.slow
@pytest.mark.parametrize(("options", "is_met"), [(["x2apic"], True), ([], False)])
def test_with_an_x2apic_an_interrupt_causes_no_exit(cold: Machine, tmp_path: Path, options, is_met):
    variables = {**cold.variables, "AMPHIBOX_HYPERVISOR_ARGUMENTS": json.dumps(options)}
    words = ("--machine", "intel", "--rounds", 1, "--json", tmp_path / "figures.json")
    result = replace(cold, variables=variables).amphibox(
        "bench", *words, "linux-interrupt", timeout=DISC_TIME_LIMIT
    )
    assert result.returncode == 0, result.stderr.decode()
    [row] = json.loads(words[-1].read_text())["rows"]
    assert (row["met"], row["subject"]["exits"] >= 1) == (is_met, not is_met)
