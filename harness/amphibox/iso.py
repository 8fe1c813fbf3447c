"""Makes a disc image from which GRUB starts the hypervisor: by BIOS or UEFI, as a CD or a stick.

The same files and entries give the same bytes, as long as Debian's GRUB and xorriso stay the same.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from amphibox import progress
from amphibox.errors import AmphiboxError

INSTALL_ADVICE = "apt-get install --no-install-recommends " + " ".join(
    ["grub-pc-bin", "grub-efi-amd64-bin", "xorriso", "mtools"]
)
GRUB = Path("/usr/lib/grub")
HYBRID_BOOT_SECTOR = GRUB / "i386-pc/boot_hybrid.img"
PROGRAMS = ("grub-mkimage", "xorriso", "mformat", "mmd", "mcopy")

# Every module is built in, so GRUB reads nothing but its configuration and an entry's files.
MODULES = ("normal", "iso9660", "multiboot2", "serial", "terminal", "test")
BIOS_MODULES = ("biosdisk",)
UEFI_MODULES = ("efi_gop",)
# An empty device is the whole drive that the firmware started GRUB from. No other is searched.
PREFIX = "()/boot/grub"
# UEFI firmware has its own console on a serial port, if it has one.
SERIAL_MENU = (
    "if [ $grub_platform = pc ] ; then",
    "    if serial --unit=0 --speed=115200 ; then",
    "        terminal_input --append serial",
    "        terminal_output --append serial",
    "    fi",
    "fi",
)
# Loading the hypervisor asks GRUB for pixels. VGA text is the surer way where there is a choice.
TEXT_AFTER_BIOS = "if [ $grub_platform = pc ] ; then set gfxpayload=text ; fi"
MEASURED_OPTION = "tpm"
MEASURING_MODULES = ("tpm", "minicmd", "reboot")
# Built into a loader that measures, and so pinned with it. A measured entry stops the measuring
# once it has loaded the hypervisor, as Linux is not trusted. So nobody may edit an entry or type a
# command, and with no prefix GRUB reads no file before grub.cfg.
LOCKED_START = ("set superusers=nobody", "unset prefix", "normal /boot/grub/grub.cfg", "reboot")
# Choosing this is measured, so no measured boot can follow it.
UNLOCKING_ENTRY = (
    "menuentry 'Allow editing and the command line (rules out the TPM)' --unrestricted {",
    "    unset superusers",
    "}",
)
BIOS_LOADER = "boot/grub/bios.img"
UEFI_PARTITION = "boot/grub/uefi.img"
UEFI_PARTITION_KIBIBYTES = 1440
# The first day that a FAT file system can record.
EPOCH = 315532800


@dataclass(frozen=True)
class Entry:
    """A line of GRUB's menu. Each argument is one word of its command line."""

    title: str
    image: Path
    kernel: Path
    initramfs: Path | None
    hypervisor_arguments: Sequence[str] = ()
    kernel_arguments: Sequence[str] = ()

    def measured(self) -> "Entry":
        return replace(self, hypervisor_arguments=(MEASURED_OPTION, *self.hypervisor_arguments))

    @property
    def is_measured(self) -> bool:
        return MEASURED_OPTION in self.hypervisor_arguments


def check_tools() -> None:
    missing = [program for program in PROGRAMS if shutil.which(program) is None]
    missing += [
        str(path) for path in (HYBRID_BOOT_SECTOR, GRUB / "x86_64-efi") if not path.exists()
    ]
    if missing:
        raise AmphiboxError(f"{missing[0]} is not installed; as root, run: {INSTALL_ADVICE}")


def make(destination: Path, entries: Sequence[Entry], menu_seconds: int = 0) -> None:
    """The first entry boots after `menu_seconds`. With none, no menu is shown."""
    check_tools()
    names = _names_on_disc(entries)
    text = configuration(entries, menu_seconds)
    with (
        progress.step("making a disc"),
        tempfile.TemporaryDirectory(prefix=".iso-", dir=destination.parent) as name,
    ):
        folder = Path(name)
        disc = folder / "disc"
        (disc / "boot/grub").mkdir(parents=True)
        (disc / "boot/grub/grub.cfg").write_text(text, encoding="utf-8")
        for path, name_on_disc in names.items():
            if not path.is_file():
                raise AmphiboxError(f"cannot put {path} on a disc: it is not a file")
            (disc / name_on_disc).symlink_to(path.absolute())
        _make_loaders(folder, measuring=any(entry.is_measured for entry in entries))
        _run(
            folder,
            *("xorriso", "-no_rc", "-as", "mkisofs", "-quiet", "-o", "disc.iso", "-V", "AMPHIBOX"),
            *("-r", "-follow-links", "-file-mode", "0444", "-dir-mode", "0555"),
            *("--set_all_file_dates", f"={EPOCH}"),
            *("-b", BIOS_LOADER, "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"),
            *("--grub2-boot-info", "--grub2-mbr", str(HYBRID_BOOT_SECTOR)),
            *("--efi-boot", UEFI_PARTITION, "-efi-boot-part", "--efi-boot-image"),
            *("--protective-msdos-label", "disc"),
        )
        (folder / "disc.iso").replace(destination)


def configuration(entries: Sequence[Entry], menu_seconds: int) -> str:
    """The text of grub.cfg."""
    names = _names_on_disc(entries)
    lines = [f"set timeout={menu_seconds}"]
    if menu_seconds:
        lines += SERIAL_MENU
    is_locked = any(entry.is_measured for entry in entries)
    for entry in entries:
        commands = [["multiboot2", f"/{names[entry.image]}", *entry.hypervisor_arguments]]
        if entry.is_measured:
            commands.append(["rmmod", "tpm"])
        commands.append(["module2", f"/{names[entry.kernel]}", *entry.kernel_arguments])
        if entry.initramfs is not None:
            commands.append(["module2", f"/{names[entry.initramfs]}"])
        lines.append(f"menuentry {_quoted(entry.title)}{' --unrestricted' if is_locked else ''} {{")
        lines += ["    " + " ".join(map(_quoted, command)) for command in commands]
        lines.append(f"    {TEXT_AFTER_BIOS}")
        # A boot that fails must not return to the menu, with the PCRs that open the secret.
        lines += ["    boot", "    reboot", "}"] if entry.is_measured else ["}"]
    if is_locked and menu_seconds:
        lines += UNLOCKING_ENTRY
    return "".join(f"{line}\n" for line in lines)


def _names_on_disc(entries: Sequence[Entry]) -> dict[Path, str]:
    """Names by role and order, so that no path of this host gets into the image."""
    names: dict[Path, str] = {}
    for number, entry in enumerate(entries, start=1):
        names.setdefault(entry.image, f"boot/amphibox-{number}")
        names.setdefault(entry.kernel, f"boot/linux-{number}")
        if entry.initramfs is not None:
            names.setdefault(entry.initramfs, f"boot/initramfs-{number}")
    return names


def _quoted(word: str) -> str:
    # GRUB would put a backslash before a quote or a backslash, which Linux does not remove.
    if not word or not word.isprintable() or re.search(r"""['"\\]""", word):
        raise AmphiboxError(
            f"GRUB cannot pass on {word!r}: a word must be printable, with no quote or backslash"
        )
    return word if re.fullmatch(r"[\w/.,=:+-]+", word, re.ASCII) else f"'{word}'"


def _make_loaders(folder: Path, *, measuring: bool) -> None:
    (folder / "start.cfg").write_text("".join(f"{line}\n" for line in LOCKED_START))
    locking = ("-c", "start.cfg", *MEASURING_MODULES) if measuring else ()
    for platform, output, rest in (
        ("i386-pc-eltorito", f"disc/{BIOS_LOADER}", BIOS_MODULES),
        ("x86_64-efi", "BOOTX64.EFI", (*UEFI_MODULES, *locking)),
    ):
        _run(folder, "grub-mkimage", "-O", platform, "-p", PREFIX, "-o", output, *MODULES, *rest)
    partition = ("-i", f"disc/{UEFI_PARTITION}")
    _run(folder, "mformat", *partition, "-C", "-f", str(UEFI_PARTITION_KIBIBYTES), "-N", "0", "::")
    _run(folder, "mmd", *partition, "::EFI", "::EFI/BOOT")
    _run(folder, "mcopy", *partition, "BOOTX64.EFI", "::EFI/BOOT")


def _run(folder: Path, *command: str) -> None:
    environment = {"PATH": os.environ.get("PATH", os.defpath), "TZ": "UTC"}
    environment["SOURCE_DATE_EPOCH"] = str(EPOCH)
    result = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        raise AmphiboxError(f"{command[0]} could not make a disc image: {result.stderr.strip()}")
