"""From what a run used to the fewest rules that let it run again."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from amphibox import shares
from amphibox.differences import LIBRARY
from amphibox.shares import is_within

SYSTEM_FOLDERS = ("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/boot")
SCRIPT_NAME = re.compile(r"\.(py|pyc|sh|bash|pl|pm|lua|rb|js|awk|jq|tcl|php)$")

# Within what an emulated machine can be shown or brought, and a policy and a manifest can hold.
GRANT_BUDGET = shares.SHARE_LIMIT
TRUST_BUDGET = 800
FOLDER_NAME_BUDGET = 8000
FOLDER_SIZE_BUDGET = 192 << 20


class Uses(NamedTuple):
    """Canonical paths, in the order of LETTERS, which are those of launcher/debug/learn.c."""

    looked: set[str]
    links: set[str]
    listed: set[str]
    changed: set[str]
    created: set[str]
    removed: set[str]
    executed: set[str]
    own_code: set[str]  # not empty if it executed what no file of Linux's holds
    denied_reading: set[str]
    denied_writing: set[str]
    denied_other: set[str]  # the launcher's advice
    overflow: set[str]

    @classmethod
    def decode(cls, records: bytes) -> "Uses":
        sets: dict[str, set[str]] = {letter: set() for letter in "rldwcmxjRWDO"}
        for record in os.fsdecode(records).split("\0")[:-1]:
            sets.get(record[:1], set()).add(record[1:])
        return cls(*sets.values())


class Rule(NamedTuple):
    key: str  # ro, rw or trust
    reason: str


# By path.
Rules = dict[str, Rule]


def is_of_the_system(path: str) -> bool:
    return any(is_within(path, folder) for folder in SYSTEM_FOLDERS)


def is_python_cache(path: str) -> bool:
    """Python does without it, and would need a whole folder writable to keep it."""
    return "__pycache__" in path.split("/") and not (
        is_of_the_system(path) and os.path.exists(path)
    )


def is_spellable(text: str) -> bool:
    """TOML has no way to write bytes that are not UTF-8."""
    return os.fsencode(text).decode(errors="ignore").encode() == os.fsencode(text)


def ancestors(path: str) -> Iterator[str]:
    """From the nearest to the root."""
    while path != "/":
        path = os.path.dirname(path)
        yield path


def _is_code(path: str) -> bool:
    if SCRIPT_NAME.search(path):
        return True
    with suppress(OSError), open(path, "rb") as file:
        return file.read(2) == b"#!"
    return False


def _can_be_trusted(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _weight(folder: str) -> tuple[int, int] | None:
    """Its names and bytes. None if it is beyond a budget, or holds what cannot be measured."""
    names = size = 0
    pending = [folder]
    try:
        while pending:
            for entry in list(os.scandir(pending.pop())):
                names += 1
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif not entry.is_symlink():
                    size += entry.stat().st_size
                    if not _can_be_trusted(entry.path):
                        return None
                if names > FOLDER_NAME_BUDGET or size > FOLDER_SIZE_BUDGET:
                    return None
    except OSError:
        return None
    return names, size


class Deriver:
    """`is_wanted` says of a path whether the run could have had it from Linux, and no route
    takes it. `trusted` are the paths of --trust. `kept` are the rules of included policies.
    """

    def __init__(
        self, uses: Uses, is_wanted: Callable[[str], bool], trusted: Collection[str], kept: Rules
    ) -> None:
        self._uses = uses
        self._is_in_reach = is_wanted
        self._trusted = trusted
        self._kept = kept
        self._made = set(filter(self._is_wanted, uses.created | uses.removed))
        self._rules: Rules = {}
        self._room = (FOLDER_NAME_BUDGET, FOLDER_SIZE_BUDGET)

    @property
    def needs_jit(self) -> bool:
        return bool(self._uses.own_code) or any(map(self._is_altered, self._uses.executed))

    def derive(self, implied_by: Callable[[list[str]], set[str]], start: str) -> Rules:
        """`implied_by` gives all that the launcher trusts if it is told to trust some paths."""
        uses = self._uses
        executed = self._lasting(uses.executed - implied_by([]))
        programs = [path for path in executed if not LIBRARY.search(path)]
        for path in sorted(self._made):
            if not any(folder in self._made for folder in ancestors(path)):
                self._add(os.path.dirname(path), "rw", "files were made or removed here")
        for path in sorted(filter(self._is_wanted, uses.changed)):
            if os.path.exists(path):
                self._add(path, "rw", "written")
        for path in self._lasting(uses.listed):
            self._add_listed(path)
        folders = [path for path, rule in self._rules.items() if rule.key == "trust"]
        implied = implied_by([*folders, *programs])
        for path in executed:
            if path in programs or path not in implied:
                self._add(path, "trust", "executed")
        for path in self._lasting(uses.looked):
            if path not in implied and not os.path.isdir(path) and not os.path.islink(path):
                self._add(path, "trust" if self._deserves_trust(path) else "ro", "")
        reached = (*self._rules, *self._kept, *implied, start)
        shown = {start, *implied, *(folder for path in reached for folder in ancestors(path))}
        for path in reversed(self._lasting(uses.looked)):
            if os.path.isdir(path) and not os.path.islink(path) and path not in shown:
                self._add(path, "ro", "only asked about")
                shown.update(ancestors(path))
        self._fit(("trust",), TRUST_BUDGET)
        self._fit(("ro", "rw"), GRANT_BUDGET)
        return self._through_links(implied)

    def _is_wanted(self, path: str) -> bool:
        return self._is_in_reach(path) and not is_python_cache(path)

    def _is_altered(self, path: str) -> bool:
        return path in self._uses.changed or not self._made.isdisjoint([path, *ancestors(path)])

    def _lasting(self, paths: Iterable[str]) -> list[str]:
        wanted = filter(self._is_wanted, paths)
        return sorted(
            path for path in wanted if os.path.lexists(path) and not self._is_altered(path)
        )

    def _is_meant_trusted(self, path: str) -> bool:
        return is_of_the_system(path) or any(is_within(path, given) for given in self._trusted)

    def _deserves_trust(self, path: str) -> bool:
        return _can_be_trusted(path) and (self._is_meant_trusted(path) or _is_code(path))

    def _cover(self, path: str) -> str | None:
        """The key of the rule that now decides a path."""
        around = (
            self._rules.get(place) or self._kept.get(place) for place in (path, *ancestors(path))
        )
        return next((rule.key for rule in around if rule is not None), None)

    def _add(self, path: str, key: str, reason: str) -> None:
        while not is_spellable(path):
            path, reason = os.path.dirname(path), "holds a name that is not UTF-8"
        cover = self._cover(path)
        overlaps = path in self._kept and self._kept[path].key != "ro"
        if cover != key and (cover is None or key != "ro") and not overlaps:
            self._rules[path] = Rule(key, reason)

    def _add_listed(self, folder: str) -> None:
        """What was listed must look the same again, so all of it is needed."""
        if self._cover(folder) in ("trust", "rw"):
            return
        weight = _weight(folder) if self._is_meant_trusted(folder) else None
        if weight is None or weight[0] > self._room[0] or weight[1] > self._room[1]:
            self._add(folder, "ro", "listed")
        else:
            self._room = (self._room[0] - weight[0], self._room[1] - weight[1])
            self._add(folder, "trust", "listed")

    def _fit(self, keys: tuple[str, ...], budget: int) -> None:
        """Too many rules give way to the deepest folder that holds several of them."""
        while sum(rule.key in keys for rule in self._rules.values()) > budget:
            held: dict[tuple[str, str], list[str]] = {}
            for path, rule in self._rules.items():
                if rule.key in keys and rule.reason != "executed":
                    for folder in ancestors(path):
                        held.setdefault((folder, rule.key), []).append(path)
            shared = [
                (folder, key)
                for (folder, key), paths in held.items()
                if len(paths) > 1 and self._is_wanted(folder) and folder not in self._rules
            ]
            if not shared:
                return
            folder, key = max(shared, key=lambda pair: (pair[0].count("/"), len(held[pair])))
            for path in held[folder, key]:
                del self._rules[path]
            key = "ro" if key == "trust" and _weight(folder) is None else key
            self._rules[folder] = Rule(key, "too many of its files to list")

    def _through_links(self, implied: Collection[str]) -> Rules:
        """A link exists inside only in a folder that is shown, or on the way of a rule's path."""
        spelled = dict(self._rules)
        passed = set(implied)
        needed = [*self._rules, *sorted(implied)]
        links = self._lasting(self._uses.links | set(filter(os.path.islink, self._uses.looked)))
        ways = {link: shares.resolve(link) for link in links if os.path.exists(link)}
        # The longest chains come first, as they pass through other links.
        for link in sorted(ways, key=lambda link: -sum(bool(way[1]) for way in ways[link][1])):
            end, waypoints = ways[link]
            if link in passed or self._cover(link) is not None or not is_spellable(link):
                continue
            reached = end
            if os.path.isdir(end) and self._cover(end) is None:
                inside = (path for path in needed if is_within(path, end))
                reached = next((path for path in inside if not os.path.islink(path)), "")
            if reached and self._is_wanted(reached):
                key = "trust" if reached in implied else self._cover(reached) or "ro"
                spelled.pop(reached, None)
                spelled[link + reached[len(end) :]] = self._rules.get(reached, Rule(key, "a link"))
                passed.update(waypoint.path for waypoint in waypoints)
        return spelled
