"""What GRUB measures on its way to the hypervisor, recomputed from an untrusted grub.cfg.

Only the shapes that iso.py writes are understood, so nothing in the text can hide a command.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from amphibox import iso
from amphibox.errors import AmphiboxError

SIZE_LIMIT = 16384

WORD = r"(?:[\w/.,=:+-]+|'[ !#-&(-\[\]-~]+')"
WORDS = rf"(?: {WORD})*"
PATH = r"/[\w/-]+"
TEXT_AFTER_BIOS = rf"    {re.escape(iso.TEXT_AFTER_BIOS)}\n"
SERIAL_MENU = re.escape("".join(f"{line}\n" for line in iso.SERIAL_MENU))
MODULES = rf"(?:    module2 {PATH}{WORDS}\n){{1,2}}"

PRELUDE = re.compile(rf"(set timeout=[0-9]+)\n({SERIAL_MENU})?", re.ASCII)
ENTRY = re.compile(rf"menuentry ({WORD}) --unrestricted (\{{\n((?:    .*\n)+)\}})\n", re.ASCII)
MEASURED_BODY = re.compile(
    rf"    multiboot2 ({PATH})({WORDS})\n    rmmod tpm\n{MODULES}{TEXT_AFTER_BIOS}"
    r"    boot\n    reboot\n",
    re.ASCII,
)
OTHER_BODY = re.compile(
    rf"    multiboot2 {PATH}{WORDS}\n{MODULES}{TEXT_AFTER_BIOS}|    unset superusers\n", re.ASCII
)


class MeasuredBoot(NamedTuple):
    configuration: bytes
    commands: list[str]
    hypervisor_arguments: list[str]

    @property
    def commands_pcr(self) -> bytes:
        return _extended(hashlib.sha256(command.encode()).digest() for command in self.commands)

    def files_pcr(self, hypervisor_digest: bytes) -> bytes:
        return _extended([hashlib.sha256(self.configuration).digest(), hypervisor_digest])


def _extended(digests: Iterable[bytes]) -> bytes:
    value = bytes(hashlib.sha256().digest_size)
    for digest in digests:
        value = hashlib.sha256(value + digest).digest()
    return value


def _refusal(cause: str) -> AmphiboxError:
    return AmphiboxError(f"the boot's grub.cfg is not one of Amphibox's: {cause}")


def parse(configuration: bytes) -> MeasuredBoot:
    """Follows GRUB through the menu and into the one entry that is measured."""
    if len(configuration) > SIZE_LIMIT or not configuration.isascii():
        raise _refusal(f"it is not ASCII text of at most {SIZE_LIMIT} bytes")
    text = configuration.decode()
    prelude = PRELUDE.match(text)
    if prelude is None:
        raise _refusal("it does not start by setting the timeout")
    commands = [prelude[1], *(["[ efi = pc ]"] if prelude[2] else [])]
    measured = []
    position = prelude.end()
    while position < len(text):
        entry = ENTRY.match(text, position)
        body = entry and MEASURED_BODY.fullmatch(entry[3])
        if entry is None or not (body or OTHER_BODY.fullmatch(entry[3])):
            number = text.count("\n", 0, position) + 1
            raise _refusal(f"what starts in line {number} is no known kind of entry")
        title = entry[1].strip("'")
        commands.append(f"menuentry {title} --unrestricted {entry[2]}")
        if body:
            measured.append((title, body[1], body[2].lstrip(" ")))
        position = entry.end()
    if len(measured) != 1:
        raise _refusal(f"it has {len(measured)} measured entries, not one")
    title, image, line = measured[0]
    commands += [f"setparams {title}", f"multiboot2 {image} {line}", line, "rmmod tpm"]
    return MeasuredBoot(configuration, commands, line.split(" "))
