"""Boots an emulated machine that cannot outlive this process."""

import ctypes
import functools
import os
import re
import resource
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from amphibox import bochs, platform_key, progress, qemu, settings, swtpm, uefi
from amphibox.command import GUEST_FOLDER, Command
from amphibox.console import announce_question
from amphibox.errors import STDOUT, AmphiboxError, MachineError, tell
from amphibox.fileserver import FileServer
from amphibox.launch import Launch, Process, keep_beside_tpm
from amphibox.machine import Configuration, Machine, console_tail, showing_console
from amphibox.protocol import AMOUNT, WINDOW_SIZE, Channel, Frame, Kind
from amphibox.shares import SHARE_LIMIT, Waypoint, folders_down_to, waypoints_to_create
from amphibox.threads import spawn
from amphibox.variation import Variation

# Each takes over the sockets for the guest's two ports, and writes the console to the given file.
LAUNCHES = {"amd": qemu.launch, "intel": bochs.launch}

PR_SET_PDEATHSIG = 1
HYPERVISOR_STOPPED = re.compile(rb"amphibox: (machine stopped|cannot boot):")
WATCH_SECONDS = 0.5
BOOTING = "booting the emulated machine"


def review(configuration: Configuration) -> None:
    """Before a boot: refuses a machine that cannot be had, and says what the others lack."""
    if len(configuration.shares) > SHARE_LIMIT:
        raise AmphiboxError(
            f"an emulated machine takes at most {SHARE_LIMIT} separate grants, not "
            f"{len(configuration.shares)}; grant a folder that holds them"
        )
    if configuration.icount and configuration.kind != "amd":
        raise AmphiboxError("--icount needs --machine amd, as it is a mode of QEMU")
    if configuration.tpm:
        _review_tpm(configuration)
        swtpm.warn_if_cpus_differ(configuration)
    if configuration.consoles:
        _review_console(configuration)
    swtpm.warn_if_granted(configuration)
    if configuration.backend == "kvm":
        if (configuration.kind, configuration.firmware) != ("amd", "bios"):
            raise AmphiboxError("an emulated --backend kvm needs --machine amd and --firmware bios")
        return
    if configuration.kind == "intel":
        bochs.check(configuration)
        tell("the intel machine has no IOMMU, so its Linux could reach a sandbox through a device")
        return
    if configuration.firmware == "uefi":
        uefi.check()
    iommu = Variation.from_environment().iommu
    if iommu == "none":
        tell("with AMPHIBOX_IOMMU=none, the machine's Linux could reach a sandbox through a device")
    elif iommu == "intel":
        tell("with AMPHIBOX_IOMMU=intel, QEMU lets a device take a CPU out of the hypervisor")


def _review_tpm(configuration: Configuration) -> None:
    if configuration.kind == "intel":
        raise AmphiboxError("--machine intel has no TPM; --machine amd has one")
    if configuration.firmware != "uefi":
        raise AmphiboxError("a TPM needs --firmware uefi, as GRUB measures nothing after a BIOS")
    swtpm.check()


def _review_console(configuration: Configuration) -> None:
    if configuration.kind == "intel":
        raise AmphiboxError("--machine intel has no trusted console; --machine amd has one")
    if "screen" in configuration.consoles and configuration.firmware != "uefi":
        raise AmphiboxError("--console screen needs --firmware uefi, which leaves a framebuffer")


@contextmanager
def boot(configuration: Configuration, console: int, held: Sequence[int] = ()) -> Iterator[Machine]:
    """The console goes to the file `console`. The emulator keeps the descriptors `held` open."""
    with ExitStack() as stack:
        stack.enter_context(showing_console(console))
        agent, agent_port = socket.socketpair()
        files, files_port = socket.socketpair()
        ports = [agent_port, files_port]
        if configuration.tpm:
            held = [*held, stack.enter_context(swtpm.claimed())]
            control, control_port = socket.socketpair()
            stack.enter_context(_running(swtpm.launch(control, console), held))
            ports.append(control_port)
        launch = LAUNCHES[configuration.kind](configuration, ports, console)
        process = stack.enter_context(_running(launch, held))

        if launch.attendant is not None:
            spawn(launch.attendant, process)
        _allow_all_descriptors()
        spawn(FileServer(configuration.shares).serve, files)
        spawn(_watch_console, console, process)
        if configuration.consoles:
            spawn(announce_question, console)
        machine = Machine(configuration, Channel(agent))
        try:
            with progress.step(BOOTING):
                _await_agent(machine)
                _mount_shares(machine)
        except MachineError as error:
            raise MachineError(f"boot failed: {error}") from None
        if configuration.tpm:
            key = platform_key.from_console(os.pread(console, platform_key.CAPTURE_SIZE_LIMIT, 0))
            keep_beside_tpm(platform_key.LOCAL_NAME, key.encode())
            keep_beside_tpm(swtpm.CPU_COUNT, str(configuration.cpus).encode())
        yield machine


def signal_on_death(parent: int, number: int) -> None:
    """Has Linux send this process a signal when its parent ends, even by SIGKILL. 0 cancels."""
    if ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(number)) != 0:
        raise AmphiboxError("cannot tie the emulator's life to this command's")
    if os.getppid() != parent:
        os.kill(os.getpid(), number)


@contextmanager
def _running(launch: Launch, held: Sequence[int]) -> Iterator[Process]:
    """The guest caches no writes and swtpm replaces its file whole, so nothing is shut down."""
    process = _start(launch, held)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _start(launch: Launch, held: Sequence[int]) -> Process:
    die_with_parent = functools.partial(signal_on_death, os.getpid(), signal.SIGKILL)
    try:
        # In a session of its own, the terminal's signals reach the program and not its machine.
        return subprocess.Popen(
            launch.arguments,
            cwd=launch.folder or settings.build_folder(),
            env=launch.environment,
            stdin=subprocess.DEVNULL,
            stdout=launch.output,
            stderr=launch.errors,
            pass_fds=(*launch.descriptors, *held),
            start_new_session=True,
            preexec_fn=die_with_parent,  # noqa: PLW1509 - no thread has been started yet
        )
    finally:
        for descriptor in launch.descriptors:
            os.close(descriptor)


def _allow_all_descriptors() -> None:
    """The file server needs two for each file that the guest has open."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def _watch_console(console: int, process: Process) -> None:
    """The hypervisor may halt after a fatal error, and after a refusal that a screen shows."""
    while not HYPERVISOR_STOPPED.search(console_tail(console)):
        time.sleep(WATCH_SECONDS)
    time.sleep(WATCH_SECONDS)  # for the cause, which follows
    process.kill()


def _await_agent(machine: Machine) -> None:
    patience = settings.boot_timeout(machine.configuration.slowness)
    frame = machine.channel.receive_within(patience, "the emulated machine was not ready")
    if frame.kind != Kind.READY:
        raise MachineError(f"the emulated machine began with a {frame.kind.name} frame")


def _mount_shares(machine: Machine) -> None:
    shares = machine.configuration.shares
    if not shares:
        return
    arguments = [f"{GUEST_FOLDER}/mount-shares"]
    mount_points: list[Waypoint] = []
    for share in shares:
        arguments += ["folder" if share.is_folder else "file", "rw" if share.writable else "ro"]
        arguments.append(share.path)
        mount_points += folders_down_to(
            share.path if share.is_folder else os.path.dirname(share.path)
        )
    command = Command(arguments, waypoints=waypoints_to_create(mount_points, []))
    for frame in command.frames(merge_outputs=True):
        machine.channel.send(frame)
    machine.channel.send(Frame(Kind.CREDIT, STDOUT, AMOUNT.pack(WINDOW_SIZE)))

    patience = settings.boot_timeout(machine.configuration.slowness)
    output = b""
    while True:
        frame = machine.channel.receive_within(patience, "no grant was mounted")
        if frame.kind in (Kind.DATA, Kind.FAILED):
            output += frame.payload
        if frame.kind == Kind.EXIT and frame.value == 0:
            return
        if frame.kind in (Kind.EXIT, Kind.FAILED):
            raise MachineError(f"cannot mount a grant: {output.decode(errors='replace').strip()}")
