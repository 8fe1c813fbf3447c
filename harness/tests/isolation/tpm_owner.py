"""The TPM as its owner has it: a system that the machine booted in place of the hypervisor."""

import re
import socket
import struct
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from amphibox import swtpm, tpm_quote
from support import TIME_LIMIT, Argument, wait_until

PART_COUNT = 4
PART_SIZE = 504
SHARE_SIZE = 16

# TPM 2.0 Library, part 2.
UNDEFINE, DEFINE, WRITE, READ, READ_PUBLIC = 0x122, 0x12A, 0x137, 0x14E, 0x169
START_SESSION, POLICY_PCR, GET_POLICY = 0x176, 0x17F, 0x189
OWNER, NO_HANDLE, PASSWORD = 0x40000001, 0x40000007, 0x40000009
SHA256, NO_ALGORITHM = 0xB, 0x10
BY_POLICY = 0x02080008
OWNER_WRITES = 0x2
POLICY_FAILED, NOT_AUTHORISED, NO_PASSWORD_ALLOWED, NO_SPACE = 0x99D, 0x149, 0x12F, 0x14B
HEADER = struct.Struct(">HII")
RESPONSE_LIMIT = 4096


def sized(content: bytes) -> bytes:
    return struct.pack(">H", len(content)) + content


def first_index(console: str) -> int:
    return int(re.search(r"four indices from (\w+)", console)[1], 16)


def shares(state: Path, first: int) -> list[bytes]:
    """As the emulator's host finds them in swtpm's file."""
    content = (state / swtpm.STATE_FILE).read_bytes()
    found = []
    for index in range(first, first + PART_COUNT):
        public = content.index(struct.pack(">IH", index, SHA256))
        start = content.index(struct.pack(">I", PART_SIZE), public + 46) + 4
        found.append(content[start : start + SHARE_SIZE])
    return found


@dataclass
class Owner:
    transmit: Callable[[bytes], bytes]

    def send(
        self, code: int, handles: list[int], rest: bytes = b"", session: int | None = None
    ) -> tuple[int, bytes]:
        body = struct.pack(f">{len(handles)}I", *handles)
        if session is not None:
            body += struct.pack(">IIHBH", 9, session, 0, 0, 0)
        tag = 0x8001 if session is None else 0x8002
        response = self.transmit(
            HEADER.pack(tag, HEADER.size + len(body + rest), code) + body + rest
        )
        return HEADER.unpack_from(response)[2], response[HEADER.size :]

    def policy_session(self) -> int:
        """For the boot's PCRs as they are now."""
        kind = struct.pack(">HBHH", 0, 1, NO_ALGORITHM, SHA256)
        _, response = self.send(START_SESSION, [NO_HANDLE, NO_HANDLE], sized(bytes(16)) + kind)
        session = int.from_bytes(response[:4])
        assert self.send(POLICY_PCR, [session], sized(b"") + tpm_quote.SELECTION)[0] == 0
        return session

    def policy_of(self, index: int) -> bytes:
        code, public = self.send(READ_PUBLIC, [index])
        assert code == 0
        return public[14:46]

    def define(self, index: int, attributes: int, policy: bytes) -> int:
        public = struct.pack(">IHI", index, SHA256, attributes) + sized(policy)
        public += struct.pack(">H", PART_SIZE)
        return self.send(DEFINE, [OWNER], sized(b"") + sized(public), PASSWORD)[0]

    def define_own(self, index: int) -> None:
        """Like the hypervisor's, but written under the present PCRs."""
        session = self.policy_session()
        assert self.define(index, BY_POLICY, self.send(GET_POLICY, [session])[1][2:]) == 0
        assert self.write(index, index, session) == 0

    def undefine(self, index: int) -> None:
        assert self.send(UNDEFINE, [OWNER, index], session=PASSWORD)[0] == 0

    def read(self, index: int, authority: int, session: int) -> int:
        return self.send(READ, [authority, index], struct.pack(">HH", SHARE_SIZE, 0), session)[0]

    def write(self, index: int, authority: int, session: int) -> int:
        return self.send(WRITE, [authority, index], sized(bytes(SHARE_SIZE)) + bytes(2), session)[0]


def assert_locked_out(owner: Owner, index: int) -> None:
    """The control is an index of the owner's own, which the same commands open."""
    session = owner.policy_session()
    for access in (owner.read, owner.write):
        assert access(index, index, session) == POLICY_FAILED
        assert access(index, OWNER, PASSWORD) == NOT_AUTHORISED
        assert access(index, index, PASSWORD) == NO_PASSWORD_ALLOWED
    own = index ^ PART_COUNT
    owner.define_own(own)
    assert owner.read(own, own, session) == 0


@contextmanager
def _swtpm(state: Path, *options: str) -> Iterator[None]:
    """Its socket is `socket`, beside the state's file."""
    (state / "socket").unlink(missing_ok=True)
    words = [swtpm.PROGRAM, "socket", "--tpm2", "--tpmstate", "dir=.", *options]
    with subprocess.Popen(words, cwd=state, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until((state / "socket").exists)
            yield
        finally:
            process.kill()


@contextmanager
def owner_of(state: Path) -> Iterator[Owner]:
    """The TPM after a reset, with no machine around it."""
    options = ("--server", "type=unixio,path=socket", "--flags", "not-need-init,startup-clear")
    with _swtpm(state, *options), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIME_LIMIT)
        wait_until(lambda: connection.connect_ex(str(state / "socket")) == 0)

        def transmit(command: bytes) -> bytes:
            connection.sendall(command)
            return connection.recv(RESPONSE_LIMIT)

        yield Owner(transmit)


@contextmanager
def plugged_in(state: Path) -> Iterator[list[Argument]]:
    """The options that give a PC of computer.py this TPM."""
    with _swtpm(state, "--ctrl", "type=unixio,path=socket"):
        with socket.socket(socket.AF_UNIX) as probe:
            wait_until(lambda: probe.connect_ex(str(state / "socket")) == 0)
        yield [
            *("-chardev", f"socket,id=tpm,path={state / 'socket'}"),
            *("-tpmdev", "emulator,id=tpm,chardev=tpm", "-device", "tpm-tis,tpmdev=tpm"),
        ]
