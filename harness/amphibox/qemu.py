"""The `amd` machine: QEMU's emulation of SVM with nested paging. It has no network device."""

import shutil

from amphibox import settings
from amphibox.errors import AmphiboxError
from amphibox.machine import Configuration

PROGRAM = "qemu-system-x86_64"
INSTALL_ADVICE = "apt-get install --no-install-recommends qemu-system-x86"

# With -no-reboot, panic=-1 makes the emulator exit when Linux fails. The timer check takes a busy
# host for broken hardware.
KERNEL_ARGUMENTS = "console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests"

FIRST_SHARE_SLOT = 3
FUNCTIONS_PER_SLOT = 8


def locate() -> str:
    path = shutil.which(PROGRAM)
    if path is None:
        raise AmphiboxError(f"{PROGRAM} is not installed; as root, run: {INSTALL_ADVICE}")
    return path


def command_line(configuration: Configuration, agent_socket: int, files_socket: int) -> list[str]:
    """To be run in the build folder, as a multiboot module's path cannot hold a space."""
    options = [
        ("-machine", "q35,sata=off,smbus=off,vmport=off"),
        ("-accel", "tcg,thread=multi"),
        ("-cpu", "max"),
        ("-m", f"{configuration.total_mebibytes}M"),
        ("-display", "none"),
        ("-nic", "none"),
        ("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny"),
        ("-serial", "stdio"),
        ("-kernel", settings.IMAGE),
        ("-initrd", f"{settings.KERNEL} {KERNEL_ARGUMENTS},{settings.INITRAMFS}"),
        # As the first virtio device, it gives the guest /dev/vport0p1 and /dev/vport0p2.
        ("-device", "virtio-serial-pci,addr=2,max_ports=3"),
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
            ("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag},{address}"),
        ]
    words = [word for option in options for word in option]
    return [locate(), "-nodefaults", "-no-user-config", "-no-reboot", *words]
