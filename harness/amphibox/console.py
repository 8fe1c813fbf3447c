"""The trusted console of the emulated machine, whose devices end in sockets in $AMPHIBOX_HOME."""

import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress

from amphibox import progress, settings
from amphibox.errors import AmphiboxError, quoted
from amphibox.machine import CONSOLES, console_tail
from amphibox.state import StateFolder

FOLDER = "console"
SCREEN_SLOT = 0x1E
PHRASE_WANTED = b"amphibox: the console waits for a phrase"
LINUX_STARTS = b"amphibox: starting Linux"
WATCH_SECONDS = 0.2


def boot_options(consoles: Sequence[str]) -> list[str]:
    """The words of the hypervisor's command line."""
    return [f"console-{name}" for name in consoles]


def named_by(words: Sequence[str]) -> list[str]:
    return [name for name in CONSOLES if f"console-{name}" in words]


def qemu_options(consoles: Sequence[str]) -> tuple[list[tuple[str, str]], list[int]]:
    """Also gives the descriptors that QEMU must inherit. One of them holds the folder's lock."""
    if not consoles:
        return [], []
    state = StateFolder(FOLDER)
    state.create()
    lock = state.try_lock()
    if lock is None:
        raise AmphiboxError(
            f"another machine has the console of {quoted(settings.home_folder())}; wait for it, "
            "or share one that `amphibox up --console` has started"
        )
    for name in CONSOLES:
        with suppress(FileNotFoundError):
            os.unlink(state.address_of(name))
    options = []
    if "serial" in consoles:
        options += [
            ("-chardev", f"socket,id=console,path={state.address_of('serial')},server=on,wait=off"),
            ("-device", "isa-serial,chardev=console,index=1"),
        ]
    if "screen" in consoles:
        options += [
            ("-device", f"VGA,addr={SCREEN_SLOT:x},romfile=,xres=1024,yres=768"),
            ("-vnc", f"unix:{state.address_of('screen')},share=ignore"),
        ]
    return options, [lock, state.handle]


def dial(name: str) -> socket.socket:
    state = StateFolder(FOLDER)
    connection = state.dial(name) if os.path.isdir(state.path) else None
    if connection is None:
        raise AmphiboxError(
            f"no machine is running with --console {name} in {quoted(settings.home_folder())}"
        )
    return connection


def announce_question(log: int) -> None:
    """Follows a boot's messages. One that waits for the user would otherwise seem to hang."""
    while LINUX_STARTS not in (text := console_tail(log)):
        if PHRASE_WANTED in text:
            progress.interrupt("the console waits for a new phrase; `amphibox console` reaches it")
            return
        time.sleep(WATCH_SECONDS)
