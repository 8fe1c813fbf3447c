"""Types on the emulated PS/2 keyboard and looks at the screen, by VNC's protocol (RFC 6143)."""

import socket
import struct
import time
from collections.abc import Sequence
from typing import NamedTuple

from amphibox.errors import AmphiboxError, quoted

VERSION = b"RFB 003.003\n"
SHARED = b"\1"
GREETING = struct.Struct(">HH16xI")
KEY_EVENT = struct.Struct(">BBxxI")
REQUEST = struct.Struct(">BBHHHH")
UPDATE = struct.Struct(">BxH")
RECTANGLE = struct.Struct(">HHHHi")
SET_FORMAT, REQUEST_UPDATE, KEY = 0, 3, 4
# Four bytes a pixel: red, green, blue and nothing.
PIXEL_FORMAT = struct.pack(">B3xBBBBHHHBBB3x", SET_FORMAT, 32, 24, 0, 1, 255, 255, 255, 0, 8, 16)
PIXEL_SIZE = 4

SHIFT, CONTROL = 0xFFE1, 0xFFE3
NAMED_KEYS = {"\r": 0xFF0D, "\n": 0xFF0D, "\t": 0xFF09, "\x1b": 0xFF1B, "\x7f": 0xFF08}
SHIFTED = '~!@#$%^&*()_+{}|:"<>?'
# The keyboard holds only 16 codes, and drops the rest without a word.
SECONDS_PER_KEY = 0.1


class Picture(NamedTuple):
    width: int
    height: int
    pixels: bytes  # red, green and blue

    def as_ppm(self) -> bytes:
        return b"P6 %d %d 255\n" % (self.width, self.height) + self.pixels


def chord_of(character: str) -> list[int]:
    """The keys to hold down, as X's key symbols."""
    if character in NAMED_KEYS:
        return [NAMED_KEYS[character]]
    if "\x01" <= character <= "\x1a":
        return [CONTROL, ord(character) - 1 + ord("a")]
    if not " " <= character <= "~":
        raise AmphiboxError(f"the console's keyboard has no key for {quoted(character)}")
    return [SHIFT] * (character.isupper() or character in SHIFTED) + [ord(character)]


class Viewer:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._receive(len(VERSION))
        connection.sendall(VERSION)
        self._receive(4)  # that no password is needed
        connection.sendall(SHARED)
        self._width, self._height, name_size = GREETING.unpack(self._receive(GREETING.size))
        self._receive(name_size)
        connection.sendall(PIXEL_FORMAT)

    def _receive(self, size: int) -> bytes:
        received = bytearray()
        while len(received) < size:
            if not (more := self._connection.recv(size - len(received))):
                raise AmphiboxError("the machine has closed its screen")
            received += more
        return bytes(received)

    def press(self, chord: Sequence[int]) -> None:
        events = [(1, key) for key in chord] + [(0, key) for key in reversed(chord)]
        self._connection.sendall(b"".join(KEY_EVENT.pack(KEY, *event) for event in events))
        time.sleep(SECONDS_PER_KEY)

    def type(self, text: str) -> None:
        """All of it, or nothing if a key is missing."""
        for chord in list(map(chord_of, text)):
            self.press(chord)

    def look(self) -> Picture:
        pixels = bytearray(self._width * self._height * PIXEL_SIZE)
        self._connection.sendall(REQUEST.pack(REQUEST_UPDATE, 0, 0, 0, self._width, self._height))
        _, count = UPDATE.unpack(self._receive(UPDATE.size))
        for _ in range(count):
            left, top, width, height, _ = RECTANGLE.unpack(self._receive(RECTANGLE.size))
            for line in range(top, top + height):
                start = (line * self._width + left) * PIXEL_SIZE
                pixels[start : start + width * PIXEL_SIZE] = self._receive(width * PIXEL_SIZE)
        del pixels[PIXEL_SIZE - 1 :: PIXEL_SIZE]
        return Picture(self._width, self._height, bytes(pixels))
