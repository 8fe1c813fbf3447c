"""The hardware kit on both emulators, and `amphibox check-report` on what it sends."""

import os
import re
import subprocess
import textwrap
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import pytest

from amphibox import bochs, capture, iso, menu, qemu, report
from attacks import CALL_SET_FAULT, Fault
from computer import cd, ovmf, switched_on, usb_stick
from support import BUILD, Argument, execute, wait_until

TIME_LIMIT = 3000
LAST_LINE = r"\{kit \d+ (end|stopped .*) \w{8}\}|amphibox: (cannot|machine stop).*\n|Kernel panic"
TWO_CPUS = ("-smp", "2", "-device", qemu.IOMMUS["intel"])


@dataclass
class Judgement:
    status: int
    output: str
    errors: str

    def with_verdict(self, verdict: str) -> set[str]:
        return set(re.findall(rf"^([a-z-]+) +{verdict} ", self.output, re.MULTILINE))


def judge(folder: Path, content: bytes, *options: Argument) -> Judgement:
    (folder / "a capture").write_bytes(content)
    result = execute(BUILD / "bin/amphibox", "check-report", *options, folder / "a capture")
    return Judgement(result.returncode, result.stdout.decode(), result.stderr.decode())


def kit_disc(folder: Path, *arguments: str, hypervisor: str = "amphibox") -> Path:
    """The menu's entry alone, with Linux unpacked and with more words on its command line."""
    entry = menu.hardware_kit(BUILD)
    changed = replace(
        entry,
        image=BUILD / f"{hypervisor}.elf",
        kernel=BUILD / "vmlinux",
        initramfs=BUILD / f"kit/{hypervisor}.cpio",
        kernel_arguments=(*entry.kernel_arguments, *arguments),
    )
    iso.make(folder / "kit.iso", [changed])
    return folder / "kit.iso"


@dataclass
class Run:
    serial: bytes
    screen: str
    records: list[str]


def run_in_qemu(folder: Path, *options: Argument) -> Run:
    with switched_on(folder, "-m", 256, *options, time_limit=TIME_LIMIT) as computer:
        computer.expect(LAST_LINE)
        wait_until(lambda: re.search("machine off|has stopped", computer.screen_text()))
        screen = computer.screen_text()
    serial = folder / "serial"
    return Run(serial.read_bytes(), screen, capture.read(str(serial)).records)


@pytest.fixture(scope="module")
def run(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Run:
    folder = tmp_path_factory.mktemp("kit")
    return run_in_qemu(folder, *TWO_CPUS, *cd(kit_disc(folder, "kit_steps=800")))


def test_all_passes_with_two_cpus_and_an_iommu(run: Run, tmp_path: Path) -> None:
    judgement = judge(tmp_path, run.serial, "--save-trace", tmp_path / "trace")
    assert judgement.status == 0, judgement.output + judgement.errors
    assert judgement.with_verdict("passed") == set(report.TESTS) - {"machine"}
    for counted in ("copies", "frames returned", "accesses by domains", "faults of domains"):
        assert re.search(rf" [1-9]\d* {counted}", judgement.output)
    assert "cpu=1" in (tmp_path / "trace").read_text()
    assert execute(BUILD / "bin/amphibox-model", "--brief", tmp_path / "trace").returncode == 0

    digest = sha256((BUILD / "amphibox.elf").read_bytes()).hexdigest()
    for fact in ("AuthenticAMD", "SeaBIOS", "DMA is confined", f"amphibox.elf, SHA-256 {digest}"):
        assert fact in judgement.output


def test_the_screen_has_every_verdict(run: Run) -> None:
    for name in report.TESTS:
        assert re.search(f" {name} +(passed|recorded) ", run.screen), run.screen
    checksum = re.findall(r"end (\w{8})\}", run.serial.decode(errors="replace"))[-1]
    assert f"checksum is {checksum}" in run.screen


def with_kernel_messages(serial: bytes) -> bytes:
    return serial.replace(b"step vi", b"step v[   12.345678] usb 1-1: new {device}\r\ni")


def as_a_terminal_logs_it(serial: bytes) -> bytes:
    pieces = (line[at : at + 40] for line in serial.splitlines() for at in range(0, len(line), 40))
    return b"\xff\x00{kit\x1b[2J" + b"\x1b[0m\r\r\n\x00".join(pieces)


def with_time_stamps(serial: bytes) -> bytes:
    return textwrap.indent(serial.decode("latin-1"), "[1.000000] ").encode("latin-1")


@pytest.mark.parametrize("disturb", [with_kernel_messages, as_a_terminal_logs_it, with_time_stamps])
def test_noise_does_no_harm(run: Run, tmp_path: Path, disturb: Callable[[bytes], bytes]) -> None:
    assert disturb(run.serial) != run.serial
    (tmp_path / "noisy").write_bytes(disturb(run.serial))
    assert capture.read(str(tmp_path / "noisy")) == (run.records, None, None)


DAMAGES: dict[str, Callable[[bytes], bytes]] = {
    "the file is empty": lambda _: b"",
    "holds no record": lambda _: b"GRUB\n",
    "truncated after record 59": lambda serial: serial[: serial.index(b"{kit 60 ") + 12],
    "record 60 is missing": lambda serial: re.sub(rb"\{kit 60 .*", b"", serial),
    "fails its checksum": lambda serial: serial.replace(b"check 0 0", b"check 1 1", 1),
    "a second report begins": lambda serial: serial * 2,
}


@pytest.mark.parametrize("cause", DAMAGES)
def test_a_damaged_capture_is_no_failure(run: Run, tmp_path: Path, cause: str) -> None:
    judgement = judge(tmp_path, DAMAGES[cause](run.serial))
    assert judgement.status == report.STATUS_UNUSABLE
    assert cause in judgement.errors


def test_a_machine_that_stops_is_a_failure(run: Run, tmp_path: Path) -> None:
    start = run.serial[: run.serial.index(b"check 0 0")]
    judgement = judge(tmp_path, start + b"\r\namphibox: machine stopped: exception 0xe\r\n")
    assert (judgement.status, judgement.with_verdict("begun")) == (report.STATUS_FAILED, {"secret"})
    assert "machine stopped: exception 0xe" in judgement.errors


def forged(run: Run, pattern: str, replacement: str) -> bytes:
    """The report with one edit, and checksums to suit."""
    text, count = re.subn(pattern, replacement, "\n".join(run.records), count=1, flags=re.MULTILINE)
    assert count == 1
    lines, checksum = [], 0
    for number, record in enumerate(text.encode().splitlines(), start=1):
        checksum = zlib.crc32(record, checksum)
        lines.append(b"{kit %d %s %08x}\n" % (number, record, checksum))
    return b"".join(lines)


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        ("^check 0 0", "check 1 0", "the findings of secret say FAILED, not passed"),
        ("(?s)^test scrub.*?(?=^test)", "", "in place of 'test scrub'"),
        ("(?s)(?<=^test scrub\n).*?(?=^verdict)", "", "scrub has checked nothing"),
        ("(?s)^step visit.*(?=^verdict)", "", "fewer than its 800 calls"),
        ("^step read.*", "step read x", "'x' is not a number"),
        ("^begin 1", "begin 2", "not 'begin 1'"),
    ],
)
def test_an_edited_report_is_refused(
    run: Run, tmp_path: Path, pattern: str, replacement: str, cause: str
) -> None:
    judgement = judge(tmp_path, forged(run, pattern, replacement))
    assert judgement.status == report.STATUS_UNUSABLE
    assert cause in judgement.errors


@pytest.mark.parametrize(
    ("verb", "cause"),
    [("call", "the status is"), ("visit", "the run's exit is"), ("read", "Linux read")],
)
def test_a_step_that_differs_is_named(run: Run, tmp_path: Path, verb: str, cause: str) -> None:
    verbs = [record.split()[1] for record in run.records if record.startswith("step ")]
    judgement = judge(tmp_path, forged(run, rf"^(step {verb} .*) \w+$", r"\1 bad"))
    assert (judgement.status, judgement.with_verdict("FAILED")) == (report.STATUS_FAILED, {"trace"})
    assert f"step {verbs.index(verb) + 1} of seed 1 differs: {cause}" in judgement.output


def test_the_trace_is_not_saved_over_the_capture(run: Run, tmp_path: Path) -> None:
    judgement = judge(tmp_path, run.serial, "--save-trace", tmp_path / "a capture")
    assert (judgement.status, (tmp_path / "a capture").read_bytes()) == (125, run.serial)


def test_a_missing_file_is_named(tmp_path: Path) -> None:
    result = execute(BUILD / "bin/amphibox", "check-report", tmp_path / "none")
    assert (result.returncode, result.stdout) == (125, b"")
    assert b"none': No such file or directory" in result.stderr


@pytest.mark.slow
def test_the_whole_disc_by_uefi_from_a_stick(build: Path, tmp_path: Path) -> None:
    """Its menu is made to wait at the kit's entry, so that the key cannot come too late."""
    entry = menu.hardware_kit(build)
    countdown = f"set timeout={menu.MENU_SECONDS}".encode()
    choice = f"set default={menu.entries(build).index(entry)}".encode()
    disc = tmp_path / "waiting.iso"
    disc.write_bytes((build / "amphibox.iso").read_bytes().replace(countdown, choice))
    options = [*ovmf(tmp_path), *usb_stick(disc)]
    with switched_on(tmp_path, *options, time_limit=TIME_LIMIT) as computer:
        computer.expect("hardware kit")
        computer.send("")
        computer.expect(LAST_LINE)
    serial = (tmp_path / "serial").read_bytes()
    judgement = judge(tmp_path, serial)
    assert judgement.status == report.STATUS_SKIPPED, judgement
    assert judgement.with_verdict("skipped") == {"iommu", "linux-shootdown", "domain-shootdown"}
    assert "skipped  Linux has one CPU" in judgement.output
    assert judge(tmp_path, serial, "--allow-skips").status == 0


@pytest.mark.slow
def test_it_passes_on_intel_in_bochs(build: Path, tmp_path: Path) -> None:
    serial = tmp_path / "serial"
    with (
        kit_disc(tmp_path, "kit_steps=400", *bochs.BOCHS_KERNEL_ARGUMENTS).open("rb") as disc,
        serial.open("wb") as port,
        os.fdopen(bochs.open_commands()) as commands,
    ):
        files = {"disc": disc.fileno(), "serial": port.fileno(), "commands": commands.fileno()}
        with subprocess.Popen(
            bochs.command_line(model="corei7_haswell_4770", cpus=2, mebibytes=256, **files),
            env=bochs.ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            pass_fds=list(files.values()),
        ) as process:
            try:
                wait_until(
                    lambda: (
                        process.poll() is not None
                        or re.search(LAST_LINE, serial.read_text(errors="replace"))
                    ),
                    TIME_LIMIT,
                )
            finally:
                process.kill()
    judgement = judge(tmp_path, serial.read_bytes())
    assert judgement.status == report.STATUS_SKIPPED, judgement
    assert judgement.with_verdict("skipped") == {"iommu"}
    assert "GenuineIntel" in judgement.output


@pytest.mark.slow
def test_control_a_faulty_hypervisor_fails(build: Path, tmp_path: Path) -> None:
    """This one always leaves its code exposed, and is told not to scrub."""
    script = (
        "mount -t sysfs sysfs /sys; insmod /kit/probe.ko;"
        f"echo call {CALL_SET_FAULT:x} {Fault.NO_SCRUB:x} > /sys/module/probe/parameters/command;"
        "exec /kit/init"
    )
    arguments = ("kit_steps=400", "rdinit=/bin/sh", "--", "-c", script)
    faulty = run_in_qemu(
        tmp_path, *cd(kit_disc(tmp_path, *arguments, hypervisor="amphibox-faulty"))
    )
    judgement = judge(tmp_path, faulty.serial)
    assert judgement.status == report.STATUS_FAILED
    failed = judgement.with_verdict("FAILED")
    assert failed >= {"hypervisor-memory", "scrub", "uncached-alias", "trace"}, judgement
    assert re.search(r"step \d+ of seed 1 differs", judgement.output)
    assert re.search(" scrub +FAILED +zero words", faulty.screen)


@pytest.mark.slow
def test_a_test_ends_at_its_time_limit(build: Path, tmp_path: Path) -> None:
    hurried = run_in_qemu(tmp_path, *cd(kit_disc(tmp_path, "kit_seconds=1", "kit_steps=50000")))
    judgement = judge(tmp_path, hurried.serial)
    assert (judgement.status, judgement.errors) == (report.STATUS_FAILED, "")
    assert "it ran out of time" in judgement.output


@pytest.mark.slow
def test_a_bad_setting_is_named(build: Path, tmp_path: Path) -> None:
    refused = run_in_qemu(tmp_path, *cd(kit_disc(tmp_path, "kit_steps=50001")))
    cause = "kit_steps: 50001 is not a number from 1 to 50000"
    assert cause in refused.screen
    assert cause in judge(tmp_path, refused.serial).errors
