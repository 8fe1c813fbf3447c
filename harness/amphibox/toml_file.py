"""A TOML file that a person wrote: its values, by tomllib, and the line of each."""

import codecs
import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from amphibox.errors import AmphiboxError, quoted

SIZE_LIMIT = 256 << 10
# tomllib's time grows with the square of a key's depth and of a number's length.
DEPTH_LIMIT = 8
WORD_LIMIT = 256
LONGEST_SHOWN = 60

# A string that is never closed is a token too, so that no text is scanned twice.
TOKEN = re.compile(
    r"""
      [ \t]+ | \#[^\n]*
    | (?P<token>
          \"\"\" (?:[^\\]|\\.?)*? (?:\"{3,5}|\Z) | ''' .*? (?:'{3,5}|\Z)
        | " (?:[^"\\\n]|\\.)* "? | ' [^'\n]* '?
        | [^\s"'\#\[\]{}=,.]+
        | .
      )
    """,
    re.VERBOSE | re.DOTALL,
)
POSITION = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
UNQUOTED = re.compile(r"""\s*([\w-]+)\s*=\s*([^\s"'\[{#][^#]*?)\s*(?:#.*)?""")
COLON = re.compile(r"\s*([\w-]+)\s*:")
ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}

# The keys and indices that lead to a value.
Trail = tuple[str | int, ...]


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file if self.file.isprintable() else quoted(self.file)}:{self.line}"

    def error(self, message: str) -> AmphiboxError:
        return AmphiboxError(f"{self}: {message}")


class Document(NamedTuple):
    file: str
    content: dict[str, Any]
    lines: dict[Trail, int]

    def place(self, *trail: str | int) -> Place:
        while trail and trail not in self.lines:
            trail = trail[:-1]
        return Place(self.file, self.lines.get(trail, 1))


def spell(text: str) -> str:
    """As a TOML string, on one line and safe for a terminal."""
    escaped = (
        ESCAPES.get(letter, letter if letter.isprintable() else f"\\U{ord(letter):08X}")
        for letter in text
    )
    return f'"{"".join(escaped)}"'


def shown(text: str) -> str:
    """A key or a short value, for a message."""
    return quoted(text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}...")


def nearest(word: str, known: Iterable[str]) -> str | None:
    folded = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower()[:WORD_LIMIT], folded, n=1)
    return folded[matches[0]] if matches else None


def read(path: str) -> Document:
    with open(path, "rb") as file:
        content = file.read(SIZE_LIMIT + 1)
    if len(content) > SIZE_LIMIT:
        raise AmphiboxError(f"{quoted(path)} is longer than the limit of {SIZE_LIMIT >> 10} KiB")
    text = _decode(path, content)
    lines = _Scanner(path, text).scan()
    try:
        return Document(path, tomllib.loads(text), lines)
    except tomllib.TOMLDecodeError as error:
        raise _explain(path, text, error) from None


def _decode(path: str, content: bytes) -> str:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return re.sub(r"\r\n?", "\n", content.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        place = Place(path, error.object.count(b"\n", 0, error.start) + 1)
        raise place.error("this is not UTF-8; save the file as UTF-8") from None


def _explain(path: str, text: str, error: tomllib.TOMLDecodeError) -> AmphiboxError:
    lines = text.rstrip("\n").split("\n")
    match = POSITION.fullmatch(str(error))
    cause = match[1] if match else str(error)
    number = min(int(match[2]), len(lines)) if match and match[2] else len(lines)
    line = lines[number - 1][: 16 * WORD_LIMIT]
    if cause.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        advice = "give a key once, with a list, and begin each of several tables with [[...]]"
    elif line.startswith("```"):
        advice = "remove the lines of Markdown's fence"
    elif "\0" in line:
        advice = "save the file as UTF-8"
    elif re.search("[\u2018\u2019\u201c\u201d]", line):
        advice = 'use plain quotes, "'
    elif re.search(r"[^\S \t]", line):
        advice = "use plain spaces"
    elif unquoted := UNQUOTED.fullmatch(line):
        key, value = unquoted.groups()
        is_truth = value.lower() in ("true", "false")
        advice = f"write {key} = {value.lower() if is_truth else spell(value[:WORD_LIMIT])}"
    elif colon := COLON.match(line):
        advice = f"write {colon[1]} = ..."
    elif "\\" in line:
        advice = "write a backslash twice"
    elif cause.startswith("Unclosed array"):
        advice = "a comma or a ] is missing, here or just before"
    else:
        advice = 'a line is key = "text" or key = ["a", "list"], or a comment after #'
    cause = "".join(filter(str.isprintable, cause[:WORD_LIMIT]))
    return Place(path, number).error(f"not TOML: {cause[0].lower()}{cause[1:]}; {advice}")


class _MalformedError(Exception):
    """tomllib will say why."""


class _Scanner:
    """tomllib keeps no positions. This follows only the structure, and reads no value."""

    def __init__(self, path: str, text: str) -> None:
        self._place = Place(path, 1)
        self._tokens = (match["token"] for match in TOKEN.finditer(text) if match["token"])
        self._token = ""
        self._lines: dict[Trail, int] = {}
        self._counts: dict[Trail, int] = {}

    def scan(self) -> dict[Trail, int]:
        table: Trail = ()
        self._take()
        try:
            while self._skip("\n"):
                if self._token == "[":
                    table = self._header()
                else:
                    self._pair(table)
        except _MalformedError:
            pass
        return self._lines

    def _take(self) -> str:
        taken, self._token = self._token, next(self._tokens, "")
        self._place = self._place._replace(line=self._place.line + taken.count("\n"))
        if len(self._token) > WORD_LIMIT and self._token[0] not in "\"'":
            raise self._place.error(f"a word is longer than {WORD_LIMIT} characters")
        return taken

    def _expect(self, token: str) -> None:
        if self._take() != token:
            raise _MalformedError

    def _skip(self, *tokens: str) -> bool:
        """False at the end of the text."""
        while self._token in tokens:
            self._take()
        return self._token != ""

    def _enter(self, trail: Trail, step: str | int) -> Trail:
        if len(trail) == DEPTH_LIMIT:
            raise self._place.error(f"keys and lists are nested more than {DEPTH_LIMIT} deep")
        self._lines.setdefault((*trail, step), self._place.line)
        return (*trail, step)

    def _names(self) -> Iterator[str]:
        while True:
            try:
                (name,) = tomllib.loads(f"{self._take()} = 0")
            except ValueError:
                raise _MalformedError from None
            yield name
            if self._token != ".":
                return
            self._take()

    def _key(self, trail: Trail) -> Trail:
        """A name that has been a list of tables leads into the latest of them."""
        for name in self._names():
            if trail in self._counts:
                trail = (*trail, self._counts[trail] - 1)
            trail = self._enter(trail, name)
        return trail

    def _header(self) -> Trail:
        self._expect("[")
        is_list = self._token == "["
        if is_list:
            self._take()
        trail = self._key(())
        self._expect("]")
        if not is_list:
            return trail
        self._expect("]")
        self._counts[trail] = self._counts.get(trail, 0) + 1
        return self._enter(trail, self._counts[trail] - 1)

    def _pair(self, table: Trail) -> None:
        trail = self._key(table)
        self._expect("=")
        self._value(trail)

    def _value(self, trail: Trail) -> None:
        opening = self._take()
        if opening not in ("[", "{"):
            while self._token not in ("", "\n", ",", "]", "}"):
                self._take()
            return
        index = 0
        while self._skip("\n", ",") and self._token not in ("]", "}"):
            if opening == "[":
                self._value(self._enter(trail, index))
            else:
                self._pair(trail)
            index += 1
        self._take()
