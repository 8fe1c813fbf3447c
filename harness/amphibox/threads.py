"""Threads that neither keep the process alive nor take its signals."""

import signal
import threading
from collections.abc import Callable

from amphibox.errors import ending_signals


def spawn(work: Callable[..., None], *arguments: object) -> threading.Thread:
    """A signal that landed on the new thread would not wake the main one, so it is masked."""
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, ending_signals())
    try:
        thread.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
    return thread
