"""The `intel` machine: Bochs's emulation of VMX with EPT. It has no IOMMU and no network device.

Bochs's configuration cannot quote every path, so it names files only by their descriptors.
"""

import fcntl
import mmap
import os
import select
import shutil
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from amphibox.errors import AmphiboxError
from amphibox.launch import KERNEL_ARGUMENTS, Launch, Process, open_boot_disc
from amphibox.machine import MEBIBYTE, SYSTEM_MEMORY, Configuration
from amphibox.mailbox import Mailbox
from amphibox.nodes import path_to
from amphibox.session import write_all
from amphibox.variation import Variation

PROGRAM = "bochs-bin"
INSTALL_ADVICE = "apt-get install --no-install-recommends bochs bochs-term bochsbios vgabios"
BIOS = "/usr/share/bochs/BIOS-bochs-latest"
VIDEO_BIOS = "/usr/share/bochs/VGABIOS-lgpl-latest"
DISPLAY = "/usr/lib/x86_64-linux-gnu/bochs/plugins/libbx_term_gui.so"
# The display draws on a terminal of its own making, which nobody reads. It has no graphics mode.
ENVIRONMENT = {"TERM": "dumb"}

MEMORY_LIMIT = 2048 * MEBIBYTE - SYSTEM_MEMORY
CPU_LIMIT = 8  # Bochs takes more, but runs them in turn, so that a boot would never seem to end
# By the guest's clock. Bochs steps through idle time far more slowly once it has a second CPU.
INSTRUCTIONS_PER_SECOND_ALONE = 50_000_000
INSTRUCTIONS_PER_SECOND_SHARED = 25_000_000

# Linux would spend two thirds of its boot on checking its own page tables, and on these, which
# serve tracing and BPF. It ignores a name that it lacks.
SKIPPED_STEPS = (
    *("ftrace_check_for_weak_functions", "trace_eval_init", "tracer_init_tracefs"),
    *("bpf_rstat_kfunc_init", "kfunc_init", "bpf_key_sig_kfuncs_init", "bpf_prog_test_run_init"),
    *("bpf_tcp_ca_kfunc_init", "cubictcp_register", "slab_sysfs_init"),
)
BOCHS_KERNEL_ARGUMENTS = (
    "amphibox_channel=mailbox",
    "mitigations=off",
    "rodata=off",
    # Bochs's MWAIT can miss another CPU's store, and then sleeps until the next timer.
    "idle=halt",
    f"initcall_blacklist={','.join(SKIPPED_STEPS)}",
)
# Bochs gets these wrong. With XSAVE's compacted form, programs lose their vector registers.
RYZEN_KERNEL_ARGUMENTS = ("clearcpuid=mwaitx,xsavec,xsaves",)

RING = b"\1"
RESET_MESSAGE = b"bx_pc_system_c::Reset("
POWER_ON_MESSAGE = RESET_MESSAGE + b"HARDWARE) called\n"


def locate() -> str:
    path = shutil.which(PROGRAM)
    missing = [file for file in (BIOS, VIDEO_BIOS, DISPLAY) if not os.path.exists(file)]
    if path is None or missing:
        name = PROGRAM if path is None else missing[0]
        raise AmphiboxError(f"{name} is not installed; as root, run: {INSTALL_ADVICE}")
    return path


def check(configuration: Configuration) -> None:
    if configuration.firmware != "bios":
        raise AmphiboxError("--machine intel boots only by --firmware bios; --machine amd has both")
    if configuration.memory > MEMORY_LIMIT:
        raise AmphiboxError(f"--machine intel takes at most --memory {MEMORY_LIMIT // MEBIBYTE}M")
    if configuration.cpus > CPU_LIMIT:
        raise AmphiboxError(f"--machine intel takes at most --cpus {CPU_LIMIT}")
    locate()


def open_commands(lines: Sequence[str] = ()) -> int:
    """Debian's Bochs starts in its debugger. This file tells that to continue, or what `lines` say,
    and then to quit."""
    commands = os.memfd_create("commands")
    os.write(commands, "\n".join([*(lines or ["continue"]), "quit\n"]).encode())
    return commands


def command_line(
    *, model: str, cpus: int, mebibytes: int, disc: int, serial: int, commands: int
) -> list[str]:
    """Each file is a descriptor that Bochs inherits. Further words are configuration lines."""
    speed = INSTRUCTIONS_PER_SECOND_ALONE if cpus == 1 else INSTRUCTIONS_PER_SECOND_SHARED
    return [
        *(locate(), "-q", "-f", os.devnull, "-rc", path_to(commands)),
        f"romimage: file={BIOS}, options=fastboot",
        f"vgaromimage: file={VIDEO_BIOS}",
        f"cpu: model={model}, count={cpus}, ips={speed}",
        f"memory: guest={mebibytes}, host={mebibytes}",
        "clock: sync=none, time0=utc",
        "display_library: term",
        "vga: extension=none, update_freq=1",
        "sound: driver=dummy",
        "speaker: enabled=0",
        f"com1: enabled=1, mode=file, dev={path_to(serial)}",
        f"ata0-master: type=cdrom, status=inserted, path={path_to(disc)}",
        "boot: cdrom",
        "panic: action=fatal",
        "error: action=ignore",
        "info: action=ignore",
    ]


def launch(configuration: Configuration, ports: Sequence[socket.socket], console: int) -> Launch:
    variation = Variation.from_environment()
    quirks = RYZEN_KERNEL_ARGUMENTS if variation.bochs_cpu == "ryzen" else ()
    disc = open_boot_disc(
        ["allow-no-iommu", *variation.hypervisor_arguments],
        [*KERNEL_ARGUMENTS, *BOCHS_KERNEL_ARGUMENTS, *quirks, *variation.kernel_arguments],
    )
    mailbox = Mailbox(ports)
    disk = os.dup(mailbox.disk)
    commands = open_commands(variation.bochs_commands)
    messages, serial = os.pipe()
    # With room for one packet, the pipe blocks Bochs whenever it is two writes ahead of its reader.
    bell, ringer = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
    fcntl.fcntl(bell, fcntl.F_SETPIPE_SZ, mmap.PAGESIZE)

    arguments = command_line(
        model=variation.bochs_cpu,
        cpus=configuration.cpus,
        mebibytes=configuration.total_mebibytes,
        disc=disc,
        serial=serial,
        commands=commands,
    )
    arguments += [
        f"ata1-master: type=disk, mode=flat, path={path_to(disk)}",
        "port_e9_hack: enabled=1",
        "info: pc_system=report",
    ]
    attendant = Attendant(mailbox, bell, messages, console, variation.reboots)
    return Launch(
        [*arguments, *variation.emulator_options],
        descriptors=(disc, disk, commands, serial, ringer),
        output=ringer,
        errors=serial,
        environment={**os.environ, **ENVIRONMENT},
        attendant=attendant.serve,
    )


@dataclass
class Attendant:
    """Answers the bell, and copies the serial port and Bochs's own messages to the console."""

    mailbox: Mailbox
    bell: int
    messages: int
    console: int
    reboots: bool
    _recent: bytes = b""

    def serve(self, process: Process) -> None:
        try:
            with suppress(ConnectionError):
                self._skip_introduction()
                while self._serve_once():
                    pass
        finally:
            process.kill()
            self.mailbox.close()

    def _skip_introduction(self) -> None:
        """What Bochs says before the power-on matters only if it gets no further."""
        text = b""
        while not text.endswith(POWER_ON_MESSAGE):
            if not (more := os.read(self.messages, 1)):
                write_all(self.console, text)
                return
            text += more

    def _serve_once(self) -> bool:
        """False at the machine's end. Bochs cannot be told to exit at a reset, but it logs each."""
        if self.messages not in select.select([self.messages, self.bell], [], [])[0]:
            if os.read(self.bell, mmap.PAGESIZE) == RING:
                self.mailbox.answer()
            return True
        text = os.read(self.messages, mmap.PAGESIZE)
        write_all(self.console, text)
        self._recent = self._recent[-len(RESET_MESSAGE) :] + text
        return bool(text) and (self.reboots or RESET_MESSAGE not in self._recent)
