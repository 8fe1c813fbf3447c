"""`amphibox vm`: from options to the monitor of a virtual machine, on some machine."""

import fcntl
import os
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from amphibox import endpoints, host, programs, settings, shares
from amphibox.command import BroughtFile, Command, caller, new_guest_folder
from amphibox.errors import STDIN, AmphiboxError, LauncherError, quoted
from amphibox.network import Network
from amphibox.options import Options


def run(options: Options) -> int:
    monitor = settings.product(settings.VM_MONITOR)
    is_here = host.is_chosen(options.machine, options.backend)
    # Here a bad file costs no boot, and is named as the user named it.
    if status := host.wait_for([monitor, "--check", *_arguments(options)]):
        raise LauncherError(status)
    named = []
    if options.channel is not None:
        path = options.channel if "/" in options.channel else f"./{options.channel}"
        named = endpoints.resolve([endpoints.Request(False, path, "--channel")])
        options.channel = str(named[0].address)
    with ExitStack() as stack:
        if options.disk is not None:
            stack.enter_context(_held(options.disk))
        flags = ["--escape"] if stack.enter_context(_keys_passed_on()) else []
        if not is_here:
            return _run_emulated(options, monitor, flags, named)
        programs.review_host(options)
        return host.wait_for([monitor, *flags, *_arguments(options)])


def _run_emulated(
    options: Options, monitor: str, flags: list[str], named: list[endpoints.Endpoint]
) -> int:
    disks = [] if options.disk is None else [options.disk]
    view = shares.view_of(shares.Grant(path, os.access(path, os.W_OK)) for path in disks)
    program, kernel, initrd = (
        BroughtFile.open(path, stands_in=False)
        for path in (monitor, options.kernel, options.initrd)
    )
    options.kernel, options.initrd = kernel.guest_path, initrd.guest_path
    command = Command(
        [program.guest_path, *flags, *_arguments(options)],
        identity=caller(),
        brought=program,
        files=[kernel, initrd],
        network=Network(named, new_guest_folder(), sandboxed=False) if named else None,
    )
    return programs.execute(command, options, view)


def _arguments(options: Options) -> list[str]:
    values = {
        "--kernel": options.kernel,
        "--initrd": options.initrd,
        "--append": options.append,
        "--disk": options.disk,
        "--channel": options.channel,
        "--memory": options.memory,
        "--timeout": options.timeout,
        "--backend": options.backend,
    }
    return [word for flag, value in values.items() if value for word in (flag, str(value))]


@contextmanager
def _held(disk: str) -> Iterator[None]:
    """Two guests that wrote one file system would ruin it."""
    with open(disk, "rb") as file:
        kind = fcntl.LOCK_EX if os.access(disk, os.W_OK) else fcntl.LOCK_SH
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AmphiboxError(f"--disk {quoted(disk)}: it is in use") from None
        yield


@contextmanager
def _keys_passed_on() -> Iterator[bool]:
    """On a terminal, every key is the guest's, Ctrl-C too. Says whether there is one."""
    if not os.isatty(STDIN):
        yield False
        return
    former = termios.tcgetattr(STDIN)
    try:
        tty.setraw(STDIN, termios.TCSANOW)
        modes = termios.tcgetattr(STDIN)
        modes[tty.OFLAG] = former[tty.OFLAG]
        termios.tcsetattr(STDIN, termios.TCSANOW, modes)
        yield True
    finally:
        termios.tcsetattr(STDIN, termios.TCSANOW, former)
