"""`--firmware uefi`: OVMF starts GRUB from a disc, and GRUB starts the hypervisor."""

import os

from amphibox.errors import AmphiboxError
from amphibox.nodes import path_to

CODE = "/usr/share/OVMF/OVMF_CODE_4M.fd"
VARIABLES = "/usr/share/OVMF/OVMF_VARS_4M.fd"
# Debian's smaller build starts seconds sooner.
MEASURED_CODE = "/usr/share/OVMF/OVMF_CODE.fd"
MEASURED_VARIABLES = "/usr/share/OVMF/OVMF_VARS.fd"
INSTALL_ADVICE = "apt-get install --no-install-recommends ovmf"

# Debian's OVMF measures its own variables into PCR 0. These options keep the size of RAM out of
# them: no area to wake from, and the same places for both PCI windows. The count of CPUs stays in.
STEADY_LAYOUT = (
    ("-global", "ICH9-LPC.disable_s3=1"),
    ("-machine", "max-ram-below-4g=2G"),
    ("-m", "maxmem=80G"),
)

# Past the slots of the grants.
DISC_SLOT = 0x1D


def check() -> None:
    for path in (CODE, VARIABLES, MEASURED_CODE, MEASURED_VARIABLES):
        if not os.path.exists(path):
            raise AmphiboxError(f"{path} is not installed; as root, run: {INSTALL_ADVICE}")


def firmware_options(*, measured: bool) -> list[tuple[str, str]]:
    """Changes to the variables end with QEMU. OVMF keeps them in RAM if it cannot write them."""
    code = MEASURED_CODE if measured else CODE
    variables = (
        f"readonly=on,file={MEASURED_VARIABLES}" if measured else f"snapshot=on,file={VARIABLES}"
    )
    return [
        ("-drive", f"if=pflash,format=raw,readonly=on,file={code}"),
        ("-drive", f"if=pflash,format=raw,{variables}"),
        *(STEADY_LAYOUT if measured else ()),
    ]


def disc_options(disc: int, device_properties: str) -> list[tuple[str, str]]:
    """For QEMU, which inherits `disc`."""
    device = f"virtio-blk-pci,drive=boot-disc,bootindex=0,addr={DISC_SLOT:x}"
    return [
        ("-drive", f"if=none,id=boot-disc,format=raw,readonly=on,file={path_to(disc)}"),
        ("-device", f"{device},{device_properties}"),
    ]
