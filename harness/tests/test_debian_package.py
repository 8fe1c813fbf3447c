"""amphibox.deb, in a Debian that is installed on an emulated PC's disk and then thrown away."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from amphibox import iso
from computer import IOMMU, cd, disk, ovmf, switched_on
from support import REPOSITORY, Argument, execute

SCRIPTS = REPOSITORY / "harness/tests/programs/boot"
PACKAGES = (
    "linux-image-amd64,linux-headers-amd64,dkms,python3,adduser,systemd-sysv,udev,"
    "grub2-common,grub-efi-amd64-bin,efibootmgr"
)
ROOT_UUID = "11111111-2222-4333-8444-555555555555"
MEBIBYTE = 1 << 20
PARTITIONS = b"label: gpt\nstart=1MiB,size=31MiB,type=uefi\nstart=32MiB,size=2048MiB\n"
LINUX_ARGUMENTS = ("console=ttyS0", "quiet", "panic=-1", "no_timer_check", "cryptomgr.notests")
STEP_SECONDS = 1800


def must(*arguments: Argument, **options: object) -> str:
    result = execute(*arguments, timeout=STEP_SECONDS, **options)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")[-4000:]
    return result.stdout.decode()


@pytest.fixture
def unpacked(build: Path, tmp_path: Path) -> Path:
    must("dpkg-deb", "--extract", build / "amphibox.deb", tmp_path / "package")
    return tmp_path / "package"


@pytest.mark.skipif(os.path.exists("/dev/amphibox"), reason="this machine is under Amphibox")
@pytest.mark.parametrize(
    ("machine", "cause"),
    [("auto", b"did not boot under Amphibox"), ("amd", b"no emulated machine")],
)
def test_the_packages_command_runs_nothing_without_the_hypervisor(
    unpacked: Path, machine: str, cause: bytes
) -> None:
    command = (unpacked / "usr/bin/amphibox", "run", "--machine", machine, "/bin/echo", "ran")
    result = execute(*command, env={"AMPHIBOX_HOME": str(unpacked / "home")})
    assert (result.returncode, result.stdout) == (125, b"")
    assert cause in result.stderr


@pytest.mark.skipif(os.path.exists("/dev/amphibox"), reason="this machine is under Amphibox")
def test_the_package_serves_hosts_of_components_in_c_and_python(unpacked: Path) -> None:
    found = {**os.environ, "PKG_CONFIG_PATH": str(unpacked / "usr/lib/pkgconfig")}
    flags = must("pkg-config", "--cflags", "--libs", "amphibox", env=found).split()
    must("gcc", REPOSITORY / "examples/components/gunzip.c", *flags, "-o", unpacked / "gunzip")
    assert b"/dev/amphibox: No such file" in execute(unpacked / "gunzip", input=b"").stderr

    script = "from amphibox.component import Component; Component('libz.so.1')"
    modules = {"PYTHONPATH": str(unpacked / "usr/lib/python3/dist-packages")}
    result = execute("/usr/bin/python3", "-c", script, env=modules)
    assert b"/dev/amphibox: No such file" in result.stderr


@pytest.fixture
def folder(tmp_path: Path) -> Iterator[Path]:
    """Too large for pytest to keep."""
    yield tmp_path
    shutil.rmtree(tmp_path / "root", ignore_errors=True)
    (tmp_path / "disk").unlink(missing_ok=True)


def install_debian(build: Path, folder: Path) -> None:
    """Makes folder/root, with the package installed, and folder/disk from it."""
    shutil.copy(build / "amphibox.deb", folder)
    shutil.copytree(SCRIPTS / "debian", folder / "added")
    (folder / "apt.conf").write_text(must("apt-config", "dump", "--no-empty", "Acquire"))
    must(
        *("mmdebstrap", "--mode=root", "--variant=apt", f"--include={PACKAGES}"),
        *("--aptopt=./apt.conf", "--dpkgopt=force-unsafe-io"),
        '--setup-hook=cp -R added/. amphibox.deb "$1"',
        '--customize-hook=chroot "$1" dpkg --install /amphibox.deb',
        '--customize-hook=chroot "$1" systemctl enable use-amphibox.service',
        *("bookworm", "root"),
        cwd=folder,
    )
    must("truncate", "--size=2082M", "disk", cwd=folder)
    must("/sbin/sfdisk", "disk", input=PARTITIONS, cwd=folder)
    must("mformat", "-i", f"disk@@{MEBIBYTE}", "-T", 31 * MEBIBYTE // 512, "::", cwd=folder)
    layout = ("-U", ROOT_UUID, "-E", f"offset={32 * MEBIBYTE}")
    must("/sbin/mkfs.ext4", *layout, "-d", "root", "disk", "2G", cwd=folder)


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a root file system")
def test_an_installed_debian_boots_its_entry_and_runs_a_sandbox(build: Path, folder: Path) -> None:
    install_debian(build, folder)
    root = folder / "root"
    [kernel] = root.glob("boot/vmlinuz-*")
    [initramfs] = root.glob("boot/initrd.img-*")
    release = kernel.name.removeprefix("vmlinuz-")
    assert (root / f"lib/modules/{release}/updates/dkms/amphibox.ko").exists()
    pc = [*IOMMU, "-m", "1024", *ovmf(folder), *disk(folder / "disk")]

    # GRUB is installed from under the hypervisor, so UEFI's variables must work there.
    arguments = (*LINUX_ARGUMENTS, f"root=UUID={ROOT_UUID}", "rw", "init=/install-grub")
    entry = iso.Entry("Install", root / "boot/amphibox.elf", kernel, initramfs, (), arguments)
    iso.make(folder / "disc", [entry])
    with switched_on(folder, *pc, *cd(folder / "disc"), time_limit=STEP_SECONDS) as computer:
        output = computer.expect("GRUB is installed")
        assert computer.process.wait(STEP_SECONDS) == 0
    assert re.search(r"Boot\d+\* debian", output)
    [plain, *_] = re.findall(r"\tlinux\t(.*)", output)
    assert "amphibox" not in plain

    with switched_on(folder, *pc, time_limit=STEP_SECONDS) as computer:
        output = computer.expect("the checks have ended")
    line = f"root=UUID={ROOT_UUID} ro {' '.join(LINUX_ARGUMENTS)} modules_load=amphibox"
    for expected in (
        "amphibox: starting Linux",
        f"command line: {line}",
        "ok       host: booted under Amphibox",
        "doctor: 0",
        "a member: 42",
        "a stranger: 125",
    ):
        assert expected in output, output[-4000:]

    # The script outlasts the package, and must then add no entry.
    must("/sbin/chroot", root, "dpkg", "--remove", "amphibox")
    assert must("/sbin/chroot", root, "/etc/grub.d/42_amphibox") == ""
