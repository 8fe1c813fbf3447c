"""The `amd` machine: QEMU's emulation of SVM with nested paging. It has no network device."""

import os
import shutil
import socket
from collections.abc import Sequence

from amphibox import settings, swtpm, uefi
from amphibox.console import boot_options, qemu_options
from amphibox.errors import AmphiboxError
from amphibox.launch import KERNEL_ARGUMENTS, Launch, open_boot_disc
from amphibox.machine import Configuration
from amphibox.nodes import path_to
from amphibox.variation import Variation

PROGRAM = "qemu-system-x86_64"
INSTALL_ADVICE = "apt-get install --no-install-recommends qemu-system-x86"

# An XRSTOR on any of QEMU's CPUs rewrites a word of the first one's state without a lock. That word
# has SVM's global interrupt flag and whether paging is nested, so the CPUs must take turns.
TAKING_TURNS = "tcg,thread=single"

# QEMU counts each repetition of a string instruction, so Linux must not copy byte by byte.
COUNTING = [("-icount", "shift=0,sleep=off"), ("-cpu", "max,erms=off,fsrm=off")]

IOMMUS = {"amd": "amd-iommu,intremap=on", "intel": "intel-iommu,intremap=on"}

# Otherwise QEMU lets a virtio device bypass the IOMMU.
BEHIND_IOMMU = "disable-legacy=on,iommu_platform=on"

FIRST_SHARE_SLOT = 3
FUNCTIONS_PER_SLOT = 8


def locate() -> str:
    path = shutil.which(PROGRAM)
    if path is None:
        raise AmphiboxError(f"{PROGRAM} is not installed; as root, run: {INSTALL_ADVICE}")
    return path


def iommu_options(name: str) -> list[tuple[str, str]]:
    return [] if name == "none" else [("-device", IOMMUS["amd" if name == "auto" else name])]


def launch(configuration: Configuration, ports: Sequence[socket.socket], console: int) -> Launch:
    """With a TPM, a third socket leads to that."""
    variation = Variation.from_environment()
    kernel_arguments = [*KERNEL_ARGUMENTS, *variation.kernel_arguments]
    arguments = [*boot_options(configuration.consoles), *variation.hypervisor_arguments]
    devices, held = qemu_options(configuration.consoles)
    if configuration.backend == "kvm":
        discs = [_open_root_with_kvm()]
        booting = [("-kernel", settings.KERNEL), ("-initrd", path_to(discs[0]))]
        booting.append(("-append", " ".join(kernel_arguments)))
    elif configuration.firmware == "uefi":
        discs = [open_boot_disc(arguments, kernel_arguments, measured=configuration.tpm)]
        booting = uefi.firmware_options(measured=configuration.tpm)
        booting += uefi.disc_options(discs[0], BEHIND_IOMMU)
    else:
        discs = []
        booting = _direct_boot(arguments, kernel_arguments)
    agent, files, *tpm = (port.detach() for port in ports)
    if configuration.tpm:
        booting += swtpm.options(tpm[0], variation.tpm_interface)
    output = os.dup(console)
    arguments = command_line(configuration, [*booting, *devices], agent, files)
    return Launch(arguments, (agent, files, output, *discs, *tpm, *held), output, output)


def _open_root_with_kvm() -> int:
    """Linux unpacks archives that follow each other."""
    root = os.memfd_create("initramfs")
    with open(root, "wb", closefd=False) as joined:
        for name in (settings.INITRAMFS, settings.KVM_ARCHIVE):
            with open(settings.product(name), "rb") as archive:
                shutil.copyfileobj(archive, joined)
    return root


def _direct_boot(
    hypervisor_arguments: Sequence[str], kernel_arguments: Sequence[str]
) -> list[tuple[str, str]]:
    """The names are those in the build folder, as a multiboot module's path cannot hold a space."""
    line = " ".join(kernel_arguments).replace(",", ",,")
    return [
        ("-kernel", settings.IMAGE),
        ("-append", " ".join(hypervisor_arguments)),
        ("-initrd", f"{settings.KERNEL} {line},{settings.INITRAMFS}"),
    ]


def command_line(
    configuration: Configuration,
    booting: Sequence[tuple[str, str]],
    agent_socket: int,
    files_socket: int,
) -> list[str]:
    """To be run in the build folder."""
    variation = Variation.from_environment()
    # Told through the CMOS that a reset is a waking, OVMF would run unmeasured code from RAM.
    reboots = variation.reboots and not configuration.tpm
    takes_turns = configuration.cpus > 1 or configuration.icount
    options = [
        ("-machine", "q35,sata=off,smbus=off,vmport=off"),
        ("-accel", TAKING_TURNS if takes_turns else "tcg,thread=multi"),
        *(COUNTING if configuration.icount else [("-cpu", "max")]),
        ("-smp", str(configuration.cpus)),
        ("-action", f"reboot={'reset' if reboots else 'shutdown'}"),
        ("-m", f"{configuration.total_mebibytes}M"),
        ("-display", "none"),
        ("-nic", "none"),
        ("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny"),
        ("-serial", "stdio"),
        *iommu_options(variation.iommu),
        *booting,
        # As the first virtio device, it gives the guest /dev/vport0p1 and /dev/vport0p2.
        ("-device", f"virtio-serial-pci,addr=2,max_ports=3,{BEHIND_IOMMU}"),
        ("-chardev", f"socket,id=agent,fd={agent_socket}"),
        ("-device", "virtserialport,chardev=agent,nr=1"),
        ("-chardev", f"socket,id=files,fd={files_socket}"),
        ("-device", "virtserialport,chardev=files,nr=2"),
    ]
    folders = [
        (f"share{number}", share)
        for number, share in enumerate(configuration.shares)
        if share.is_folder
    ]
    for position, (tag, share) in enumerate(folders):
        slot, function = divmod(position, FUNCTIONS_PER_SLOT)
        address = f"addr={FIRST_SHARE_SLOT + slot:x}.{function},multifunction=on"
        rights = f"security_model=none,readonly={'off' if share.writable else 'on'}"
        path = share.path.replace(",", ",,")
        options += [
            ("-fsdev", f"local,id={tag},{rights},multidevs=remap,path={path}"),
            ("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag},{address},{BEHIND_IOMMU}"),
        ]
    words = [word for option in options for word in option]
    return [locate(), "-nodefaults", "-no-user-config", *words, *variation.emulator_options]
