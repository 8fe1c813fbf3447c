"""The values of a policy file, each of which knows its line, and advice on those that are wrong."""

import math
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from amphibox.errors import AmphiboxError, quoted
from amphibox.options import UNITS
from amphibox.toml_file import Document, Place, Trail, nearest, shown

TEXT_LIMIT = 4095
NEIGHBOUR_LIMIT = 2000
LARGEST_SANDBOX = 8 * UNITS["G"]

LOOSE_SIZE = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]{1,9})?)\s*([KMG]?)[a-z]*\s*", re.I | re.ASCII)
MISPLACED = "a key of the whole policy goes above the first line in [brackets]"


class Value(NamedTuple):
    document: Document
    trail: Trail
    content: Any
    folder: str  # of the file

    @property
    def place(self) -> Place:
        return self.document.place(*self.trail)

    @property
    def key(self) -> str:
        return next(step for step in reversed(self.trail) if isinstance(step, str))

    def error(self, message: str) -> AmphiboxError:
        return self.place.error(message)

    def _part(self, step: str | int) -> "Value":
        return self._replace(trail=(*self.trail, step), content=self.content[step])

    def members(self) -> dict[str, "Value"]:
        return {key: self._part(key) for key in self.content}

    def items(self) -> list["Value"]:
        """One value stands for the list of it."""
        if isinstance(self.content, list):
            return [self._part(index) for index in range(len(self.content))]
        return [self]

    def tables(self) -> list["Value"]:
        for item in self.items():
            if item is self or not isinstance(item.content, dict):
                raise item.error(f"begin each {self.key} with a line [[{self.key}]]")
        return self.items()

    def known_members(self, known: Sequence[str], outer: Collection[str]) -> dict[str, "Value"]:
        """`outer` has the keys of the whole policy."""
        members = self.members()
        for key, member in members.items():
            if key in known:
                continue
            if key in outer:
                advice = MISPLACED
            elif (meant := nearest(key, known)) is not None:
                advice = f"did you mean {meant!r}?"
            else:
                advice = f"its keys are {', '.join(known)}"
            raise member.error(f"unknown key {shown(key)} in a {self.key}; {advice}")
        return members

    def truth(self) -> bool:
        if not isinstance(self.content, bool):
            raise self.error(f"write {self.key} = true or {self.key} = false, without quotes")
        return self.content

    def word(self) -> str:
        """Text that may be empty. A number stands for its digits."""
        if type(self.content) not in (str, int, float):
            raise self.error(f"{shown(self.key)} needs one text in quotes here")
        # Python spells the names of files in the locale's encoding, and a policy in UTF-8.
        encoded = str(self.content).encode()
        if b"\0" in encoded or len(encoded) > TEXT_LIMIT:
            raise self.error(f"a text has at most {TEXT_LIMIT} bytes, and none of them is zero")
        return os.fsdecode(encoded)

    def text(self) -> str:
        if not (text := self.word()):
            raise self.error(f"{self.key} cannot be empty")
        return text

    def choice(self, known: Sequence[str]) -> str:
        if (text := self.text()) in known:
            return text
        meant = nearest(text, known)
        advice = "" if meant is None else f"; did you mean {meant!r}?"
        raise self.error(f"{self.key}: {shown(text)} is none of {', '.join(known)}{advice}")

    def path(self) -> str:
        """Absolute. `..` stays, as a link may come before it."""
        text = self.text()
        if re.match(r"~(/|$)|\$[{A-Za-z_]", text):
            raise self.error(
                f"{self.key}: {quoted(text)}: nothing expands ~ or $NAME in a policy; write the "
                "path out, or begin it with ./ if that is its name"
            )
        names = os.path.join(self.folder, text).split("/")
        return "/" + "/".join(name for name in names if name not in ("", "."))

    def require_present(self, path: str) -> None:
        try:
            os.stat(path)
        except OSError as error:
            advice = _advise_path(path, is_relative=not os.path.isabs(self.text()))
            raise self.error(f"{self.key}: {quoted(path)}: {error.strerror}{advice}") from None


def _advise_path(path: str, *, is_relative: bool) -> str:
    if re.search(r"[*?]", path):
        return "; a policy has no wildcards, and a folder covers all that is in it"
    missing = path
    while not os.path.lexists(os.path.dirname(missing)):
        missing = os.path.dirname(missing)
    folder, name = os.path.split(missing)
    with suppress(OSError), os.scandir(folder) as entries:
        meant = nearest(name, (entry.name for entry in islice(entries, NEIGHBOUR_LIMIT)))
        if meant is not None and meant != name:
            return f"; did you mean {quoted(os.path.join(folder, meant) + path[len(missing) :])}?"
    return "; a relative path starts at the policy's folder" if is_relative else ""


def variable(name: str, value: Value, outer: Collection[str]) -> str:
    """An entry of [env]. An option that follows that line would silently become one."""
    if name in outer and not isinstance(value.content, list):
        raise value.error(
            f'{name} would be a variable; {MISPLACED}, and env = ["{name}=..."] sets that variable'
        )
    if name in outer:
        raise value.error(f"{name} is under [env]; {MISPLACED}")
    if not name or "=" in name or "\0" in name:
        raise value.error(f"{shown(name)} cannot be the name of a variable")
    if isinstance(value.content, float):
        raise value.error(f"put the value of {shown(name)} in quotes, which keeps its digits")
    return f"{os.fsdecode(name.encode())}={value.word()}"


def advise_size(text: str) -> str:
    """A small number without a unit will have been meant as mebibytes."""
    if match := LOOSE_SIZE.fullmatch(text):
        mebibytes = math.ceil(float(match[1]) * UNITS[match[2].upper() or "M"] / UNITS["M"])
        if 1 < mebibytes <= LARGEST_SANDBOX // UNITS["M"]:
            return f'; did you mean "{mebibytes}M"?'
    return '; write a whole number and K, M or G, such as "256M"'


def require_sandbox_size(amount: int, value: Value) -> None:
    if amount > LARGEST_SANDBOX:
        raise value.error(
            f'{value.key}: {shown(value.text())} is more than a sandbox\'s most, "8G"'
        )
