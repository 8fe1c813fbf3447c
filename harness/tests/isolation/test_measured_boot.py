"""What GRUB measures, what a verifier makes of a grub.cfg, and the boots that are refused."""

import fcntl
import hashlib
import re
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tpm_owner
from amphibox import iso, measured_boot, menu, platform_key, uefi
from amphibox.errors import AmphiboxError
from computer import IOMMU, Computer, cd, switched_on
from support import BUILD, REPOSITORY, Argument, Machine, wait_until

SAMPLE_KEY = REPOSITORY / "harness/tests/samples/platform-key.pem"
MENU = iso.configuration(menu.entries(Path()), menu.MENU_SECONDS)
FIRMWARE = [word for option in uefi.firmware_options(measured=True) for word in option]
IMAGE = BUILD / "amphibox.elf"
# It is refused as a kernel, but only after GRUB is done.
WITHOUT_LINUX = iso.Entry("measured", IMAGE, IMAGE, None).measured()
WITH_LINUX = iso.Entry("measured", IMAGE, BUILD / "vmlinux", None).measured()
DOWN = "\x0e"


def test_the_stored_platform_key_opens() -> None:
    key = platform_key.load(str(SAMPLE_KEY))
    assert key.point.hex().startswith("04f2fa3cefab3242ca")
    assert key.references[2].hex().startswith("3d458cfe55cc03ea")
    assert key.encode() == SAMPLE_KEY.read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("Amphibox", "Another", "is no platform key"),
        ("version 1", "version 2", "of version 2"),
        ("PCR 4", "PCR 5", "damaged"),
        ("MFkw", "MFkx", "damaged"),
        ("-----END PUBLIC KEY-----", "", "damaged"),
    ],
)
def test_a_bad_platform_key_is_refused(tmp_path: Path, old: str, new: str, reason: str) -> None:
    (tmp_path / "key").write_text(SAMPLE_KEY.read_text().replace(old, new))
    with pytest.raises(AmphiboxError, match=reason):
        platform_key.load(str(tmp_path / "key"))


def test_linux_cannot_announce_another_platform() -> None:
    first, second = (b"amphibox: platform" + word * 28 + b"\r\n" for word in (b" 0x1", b" 0x2"))
    assert platform_key.from_console(first + second) == platform_key.from_console(first)
    assert platform_key.from_console(first) != platform_key.from_console(second)
    with pytest.raises(AmphiboxError, match="shows no line"):
        platform_key.from_console(first[:-9])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("set timeout=5\n", "set timeout=5\nunset superusers\n"),
        ("set timeout=5\n", "set timeout=5\nfunction reboot { true ; }\n"),
        ("    rmmod tpm\n", "    rmmod tpm\n    multiboot2 /another\n"),
        ("    reboot\n", ""),
        ("    unset superusers\n", "    rmmod tpm\n"),
        ("amphibox_channel=none\n", "a ; unset superusers\n"),
        ("amphibox_channel=none\n", "'a\n"),
        ("amphibox_channel=none\n", "$root\n"),
        ("amphibox_channel=none\n", "a }\n"),
        ("menuentry Amphibox ", "submenu Amphibox "),
        ("Amphibox", "Amphibox\N{DEGREE SIGN}"),
        ("    rmmod tpm\n", ""),
    ],
)
def test_a_description_cannot_hide_a_command(old: str, new: str) -> None:
    assert measured_boot.parse(MENU.encode()).hypervisor_arguments == ["tpm"]
    with pytest.raises(AmphiboxError, match="not one of Amphibox's"):
        measured_boot.parse(MENU.replace(old, new, 1).encode())


def test_a_description_has_one_measured_entry() -> None:
    with pytest.raises(AmphiboxError, match="it has 2 measured entries"):
        measured_boot.parse(iso.configuration([WITH_LINUX] * 2, 0).encode())


@given(st.integers(0, len(MENU)), st.integers(0, 40), st.text("'\"\\$;{}#\n a/", max_size=6))
def test_a_changed_description_is_refused_or_measures_otherwise(
    start: int, length: int, text: str
) -> None:
    changed = (MENU[:start] + text + MENU[start + length :]).encode()
    try:
        boot = measured_boot.parse(changed)
    except AmphiboxError:
        return
    honest = measured_boot.parse(MENU.encode())
    assert (boot.files_pcr(b"") == honest.files_pcr(b"")) == (changed == MENU.encode())
    assert not re.search(r"[\"\\#]", re.sub(r"'[^'\n]*'", "", changed.decode()))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--machine", "intel"), "--machine intel has no TPM"),
        (("--firmware", "bios"), "GRUB measures nothing after a BIOS"),
    ],
)
def test_a_machine_that_cannot_measure_is_refused(
    cold: Machine, options: tuple[str, ...], reason: str
) -> None:
    result = cold.os("--tpm", *options, "true")
    assert (result.returncode, reason in result.stderr.decode()) == (125, True)


def test_a_tpm_in_use_or_without_its_file_is_refused(cold: Machine) -> None:
    (cold.home / "tpm/state").mkdir(parents=True)
    cold.variables = {"AMPHIBOX_BOOT_TIMEOUT": "0.1"}
    with (cold.home / "tpm/lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert b"another machine is using the TPM" in cold.os("--tpm", "true").stderr
    result = cold.os("--tpm", "--ro", cold.folder, "true")
    assert b"has lost its tpm2-00.permall" in result.stderr
    assert b"shows the machine's Linux the emulated TPM's secrets" in result.stderr


def test_another_number_of_cpus_draws_a_warning(tpm_machine: Machine, cold: Machine) -> None:
    """The TPM has lost its file, so nothing boots."""
    (cold.home / "tpm/state").mkdir(parents=True)
    shutil.copy(tpm_machine.home / "tpm/cpus", cold.home / "tpm")
    warning = b"the last measured boot had --cpus 1;"
    assert warning in cold.os("--tpm", "--cpus", "2", "true").stderr
    assert warning not in cold.os("--tpm", "true").stderr


def test_a_running_machine_holds_its_tpm(tpm_machine: Machine) -> None:
    with (tpm_machine.home / "tpm/lock").open() as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_the_hypervisor_refuses_the_option_after_a_bios(tmp_path: Path) -> None:
    files = ("-kernel", IMAGE, "-append", "tpm", "-initrd", "/bin/busybox")
    with switched_on(tmp_path, *IOMMU, *files) as computer:
        computer.expect("cannot boot: the option tpm needs UEFI")


@contextmanager
def with_tpm(machine: Machine, folder: Path, *options: Argument) -> Iterator[Computer]:
    """A PC with a copy of that machine's TPM."""
    state = shutil.copytree(machine.home / "tpm/state", folder / "state")
    with (
        tpm_owner.plugged_in(state) as tpm,
        switched_on(folder, *FIRMWARE, *IOMMU, *tpm, *options) as computer,
    ):
        yield computer


@pytest.mark.slow
def test_the_hypervisor_refuses_the_option_without_a_tpm(tmp_path: Path) -> None:
    iso.make(tmp_path / "disc", [WITHOUT_LINUX])
    with switched_on(tmp_path, *FIRMWARE, *IOMMU, *cd(tmp_path / "disc")) as computer:
        computer.expect("cannot boot: the option tpm needs a TPM 2.0")


@pytest.mark.slow
def test_a_loader_that_measures_nothing_is_refused(
    tpm_machine: Machine, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(iso, "MEASURING_MODULES", ("minicmd", "reboot"))
    iso.make(tmp_path / "disc", [WITH_LINUX])
    with with_tpm(tpm_machine, tmp_path, *cd(tmp_path / "disc")) as computer:
        assert "root secret" not in computer.expect("machine stopped: .* measured nothing")


@pytest.mark.slow
def test_a_boot_that_fails_in_grub_resets_the_machine(tpm_machine: Machine, tmp_path: Path) -> None:
    """Anything else would leave GRUB running, with the PCRs that open the secret."""
    (tmp_path / "no hypervisor").write_text("GRUB cannot load this")
    iso.make(
        tmp_path / "disc", [iso.Entry("a", tmp_path / "no hypervisor", IMAGE, None).measured()]
    )
    with with_tpm(tpm_machine, tmp_path, *cd(tmp_path / "disc")) as computer:
        computer.expect("you need to load the kernel first")
        assert computer.process.wait(computer.time_limit) == 0


def press(computer: Computer, keys: str) -> None:
    computer.process.stdin.write(keys.encode())
    computer.process.stdin.flush()


def announced_pcrs(serial: str) -> list[bytes]:
    words = re.search(r"amphibox: platform(.*)", serial)[1].split()
    return [
        struct.pack("<4Q", *(int(word, 16) for word in words[start : start + 4]))
        for start in range(8, len(words), 4)
    ]


@pytest.mark.slow
def test_the_discs_entry_is_measured_as_described(tpm_machine: Machine, tmp_path: Path) -> None:
    """Its menu is made to wait, so that no key can come too late. Nobody can edit an entry."""
    entries, seconds = menu.entries(BUILD), 3600
    iso.make(tmp_path / "disc", entries, seconds)
    with with_tpm(tpm_machine, tmp_path, *cd(tmp_path / "disc")) as computer:
        computer.expect("executed automatically")
        for attempt, key in enumerate("ec", start=1):
            shown = computer.serial().count("Allow editing")
            press(computer, key)
            wait_until(lambda: computer.serial().count("Enter username") == attempt)  # noqa: B023
            press(computer, "\x1b")
            wait_until(lambda: computer.serial().count("Allow editing") > shown)  # noqa: B023
        computer.send(DOWN * [entry.is_measured for entry in entries].index(True))
        serial = computer.expect("amphibox: starting Linux")
    firmware, _drivers, loader, commands, files = announced_pcrs(serial)
    described = measured_boot.parse(iso.configuration(entries, seconds).encode())
    assert commands == described.commands_pcr
    assert files == described.files_pcr(hashlib.sha256(IMAGE.read_bytes()).digest())
    emulated = announced_pcrs(tpm_machine.console())
    assert (firmware, loader) == (emulated[0], emulated[2])


@pytest.mark.slow
def test_unlocking_the_menu_gives_a_command_line(tpm_machine: Machine, tmp_path: Path) -> None:
    iso.make(tmp_path / "disc", [WITHOUT_LINUX], 3600)
    with with_tpm(tpm_machine, tmp_path, *cd(tmp_path / "disc")) as computer:
        computer.expect("executed automatically")
        computer.send(DOWN)
        computer.expect(r"(?s)Use the .* keys.*Use the .* keys")
        press(computer, "c")
        assert "Enter username" not in computer.expect("grub>")


@pytest.mark.slow
def test_linux_without_the_hypervisor_has_the_tpm_but_not_the_index(
    tpm_machine: Machine, tmp_path: Path
) -> None:
    line = "console=ttyS0 quiet no_timer_check cryptomgr.notests rdinit=/amphibox/bin/sh"
    linux = ("-kernel", BUILD / "kernel/vmlinuz", "-initrd", BUILD / "initramfs.cpio")
    with with_tpm(tpm_machine, tmp_path, *linux, "-append", line) as computer:
        computer.expect("# ")
        computer.send("PATH=/amphibox/bin; mount -t devtmpfs dev /dev; exec 3<> /dev/tpm0")

        def transmit(command: bytes) -> bytes:
            mark = len(computer.serial())
            # A command must be one write, and xxd flushes at each newline byte.
            computer.send(
                f"echo {command.hex()} | xxd -r -p > /command; "
                "dd bs=4096 if=/command >&3 2> /dev/null; "
                f"echo $(({mark}))=$(dd bs=4096 count=1 <&3 2> /dev/null | xxd -p)="
            )
            answer = rf"{mark}=([0-9a-f ]+)="
            return bytes.fromhex(re.search(answer, computer.expect(answer))[1])

        owner = tpm_owner.Owner(transmit)
        tpm_owner.assert_locked_out(owner, tpm_owner.first_index(tpm_machine.console()))
