"""Lets any number of commands share the one channel to a machine's agent."""

import itertools
import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import NoReturn

from amphibox.errors import MachineError
from amphibox.machine import Machine
from amphibox.protocol import PAYLOAD_LIMIT, Channel, Frame, Kind
from amphibox.threads import spawn

ACCEPT_RETRY_SECONDS = 0.1


class Relay:
    """Each connection is one command. Credit bounds the queues, from end to end."""

    def __init__(self, machine: Machine, listener: socket.socket) -> None:
        self._machine = machine
        self._listener = listener
        self._sending = threading.Lock()
        self._queues: dict[int, SimpleQueue[Frame | None]] = {}

    def serve(self) -> NoReturn:
        """Ends with a MachineError when the machine does."""
        spawn(self._accept)
        while True:
            frame = self._machine.channel.receive()
            if (queue := self._queues.get(frame.command)) is not None:
                queue.put(frame)

    def _accept(self) -> None:
        # Number 0 was the command that mounted the shares.
        for number in itertools.count(1):
            try:
                connection, _address = self._listener.accept()
            except OSError:  # out of descriptors, until a command ends
                time.sleep(ACCEPT_RETRY_SECONDS)
            else:
                spawn(self._serve_client, number, Channel(connection))

    def _serve_client(self, number: int, client: Channel) -> None:
        queue = self._queues[number] = SimpleQueue()
        # A client first learns what the machine has.
        text = self._machine.configuration.encode()
        for start in range(0, len(text), PAYLOAD_LIMIT):
            queue.put(Frame(Kind.CONTENT, payload=text[start : start + PAYLOAD_LIMIT]))
        queue.put(Frame(Kind.READY))
        writer = spawn(_deliver, queue, client)
        with client.connection:
            with suppress(MachineError):
                while True:
                    self._send(client.receive()._replace(command=number))
            with suppress(MachineError):
                self._send(Frame(Kind.DROP, command=number))
            del self._queues[number]
            queue.put(None)
            writer.join()

    def _send(self, frame: Frame) -> None:
        with self._sending:
            self._machine.channel.send(frame)


def _deliver(queue: SimpleQueue[Frame | None], client: Channel) -> None:
    with suppress(MachineError):
        while (frame := queue.get()) is not None:
            client.send(frame)
