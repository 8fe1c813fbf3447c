"""What the hypervisor boots, and what it says when it will not."""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pytest

from amphibox import bochs, iso
from computer import switched_on
from support import Argument, execute, wait_until

QEMU = ("qemu-system-x86_64", "-M", "q35", "-accel", "tcg", "-nodefaults", "-no-reboot")
LINUX_OPTIONS = "console=ttyS0 quiet panic=-1"
KERNEL_PARAGRAPHS = 0x1F4


def console_of(
    build: Path, kernel: Path | None, options: Sequence[Argument] = (), line: str = LINUX_OPTIONS
) -> str:
    """Boots with no initramfs. QEMU ends at the reset that follows a refusal or Linux's panic."""
    defaults = ("-cpu", "max", "-m", 512, "-display", "none", "-serial", "stdio")
    defaults += ("-device", "amd-iommu")
    modules = ("-initrd", f"{kernel.name} {line}") if kernel else ()
    image = ("-kernel", build / "amphibox.elf")
    result = execute(*QEMU, *defaults, *options, *image, *modules, cwd=kernel and kernel.parent)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode(errors="replace")


def assert_refused(console: str, cause: str) -> None:
    [line] = console.splitlines()
    assert line.startswith("amphibox: cannot boot: ")
    assert cause in line


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("-cpu", "max,svm=off"), "lacks AMD SVM"),
        (("-cpu", "max,npt=off"), "lacks nested paging"),
        (("-cpu", "max,xsave=off"), "lacks XSAVE"),
        (("-cpu", "max,rdtscp=off"), "lacks RDTSCP"),
        (("-cpu", "max,nx=off"), "lacks no-execute pages"),
        (("-cpu", "max,pat=off"), "lacks the page attribute table"),
        (("-cpu", "max,clflush=off"), "lacks CLFLUSH"),
        (("-cpu", "qemu32"), "lacks long mode"),
        (("-m", 160), "too little memory"),
    ],
)
def test_an_unfit_machine_is_refused(build: Path, options: Sequence[Argument], cause: str) -> None:
    assert_refused(console_of(build, build / "vmlinux", options), cause)


def test_a_cpu_without_an_apic_is_refused(build: Path, tmp_path: Path) -> None:
    """QEMU can give it no IOMMU."""
    files = ("-kernel", build / "amphibox.elf", "-initrd", "/bin/busybox")
    with switched_on(tmp_path, "-cpu", "max,apic=off", *files) as computer:
        computer.expect("amphibox: cannot boot: the CPU lacks a local APIC")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("corei5_lynnfield_750", "lacks VMX's unrestricted guest"),
        pytest.param("p4_prescott_celeron_336", "lacks Intel VMX", marks=pytest.mark.slow),
        pytest.param("core2_penryn_t9600", "lacks EPT", marks=pytest.mark.slow),
        pytest.param("corei5_arrandale_m520", "lacks XSAVE", marks=pytest.mark.slow),
    ],
)
def test_an_unfit_intel_cpu_is_refused(build: Path, tmp_path: Path, model: str, cause: str) -> None:
    """The refusal comes before the kernel is looked at, so a small file stands in for that."""
    image = build / "amphibox.elf"
    iso.make(tmp_path / "disc", [iso.Entry("unfit", image, image, None)])
    with ExitStack() as stack:
        disc = stack.enter_context((tmp_path / "disc").open("rb")).fileno()
        commands = stack.enter_context(os.fdopen(bochs.open_commands())).fileno()
        serial = stack.enter_context((tmp_path / "serial").open("wb")).fileno()
        files = {"disc": disc, "serial": serial, "commands": commands}
        emulator = subprocess.Popen(
            bochs.command_line(model=model, cpus=1, mebibytes=128, **files),
            env=bochs.ENVIRONMENT,
            pass_fds=list(files.values()),
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),
        )
        stack.enter_context(emulator)
        stack.callback(emulator.kill)
        wait_until(lambda: b"\n" in (tmp_path / "serial").read_bytes())
    assert_refused((tmp_path / "serial").read_text().splitlines()[0], cause)


def test_a_missing_kernel_is_refused(build: Path) -> None:
    assert_refused(console_of(build, None), "no Linux kernel")


@pytest.mark.parametrize("word", ["allow-no-iommus", "allow-no", "quiet"])
def test_an_unknown_option_is_refused(build: Path, word: str) -> None:
    console = console_of(build, None, ("-append", f"allow-no-iommu  {word}"))
    assert console.splitlines() == [
        f"amphibox: options: allow-no-iommu  {word}",
        "amphibox: cannot boot: the hypervisor's command line has an unknown word",
    ]


def test_a_long_command_line_is_refused(build: Path) -> None:
    assert_refused(console_of(build, build / "vmlinux", line="x" * 2048), "longer than 2047")


@pytest.mark.parametrize(
    ("source", "size", "cause"),
    [
        ("vmlinux", 1 << 20, "truncated"),
        ("vmlinux", 100, "truncated"),
        ("kernel/vmlinuz", 1 << 20, "truncated"),
        ("kernel/vmlinuz", 100, "neither a bzImage nor an ELF"),
        ("amphibox.ko", 1 << 20, "not an x86-64 executable"),
    ],
)
def test_a_bad_kernel_is_refused(
    build: Path, tmp_path: Path, source: str, size: int, cause: str
) -> None:
    kernel = tmp_path / "kernel"
    with (build / source).open("rb") as whole:
        kernel.write_bytes(whole.read(size))
    assert_refused(console_of(build, kernel), cause)


def test_a_bzimage_that_ends_before_its_entry_is_refused(build: Path, tmp_path: Path) -> None:
    content = bytearray((build / "kernel/vmlinuz").read_bytes()[: 1 << 20])
    content[KERNEL_PARAGRAPHS : KERNEL_PARAGRAPHS + 4] = (1).to_bytes(4, "little")
    kernel = tmp_path / "kernel"
    kernel.write_bytes(content)
    assert_refused(console_of(build, kernel), "entry point is outside")


@pytest.mark.slow
def test_debians_bzimage_boots_with_ram_above_4_gib(build: Path) -> None:
    console = console_of(build, build / "kernel/vmlinuz", ("-m", "3G"))
    assert "amphibox: devices confined by AMD-Vi" in console
    assert "Unable to mount root fs" in console


def test_only_bearssl_uses_a_guests_vector_registers_or_segments(build: Path) -> None:
    """They are live while the hypervisor runs. library.c sets them aside for that library."""
    listing = execute("objdump", "--disassemble", "--no-show-raw-insn", build / "amphibox.elf")
    functions = re.findall(r"<(\S+)>:\n((?:.+\n)+)", listing.stdout.decode())
    users = {name for name, code in functions if re.search(r"%([xyz]?mm\d|st\b|[fg]s:)", code)}
    assert "br_sha256_init" in users
    library = ("br_sha2", "sha2small_", "br_hmac_", "process_key")
    others = {name for name in users if not name.startswith(library)}
    assert others == {"vmx_enter", "vmx_wait_for_nmi", "vmx_count_nmi"}, "VMX switches GS"
