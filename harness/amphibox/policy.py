"""`--policy FILE`: the options of `run`, and routing rules, in TOML.

The keys are not listed here. They are those of the parser that `run` itself uses, and each value
goes through that option's own checks.
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from amphibox import endpoints, policy_rules, policy_values, settings, toml_file
from amphibox.endpoints import Request
from amphibox.errors import AmphiboxError, describe, quoted
from amphibox.host_processes import HostProcess
from amphibox.options import Options, add_sandbox_options
from amphibox.policy_values import Value
from amphibox.routes import Route
from amphibox.shares import is_within
from amphibox.toml_file import Place, shown

RULE_LIMIT = 1024
FILE_LIMIT = 16

SHIPPED = os.path.realpath(os.path.join(settings.PACKAGE, "policies"))
TABLES = ("route", "host-process")
PATH_METAVARS = ("PATH", "FILE", "DIR")
# Words that people try, which no likeness of spelling leads from.
SYNONYMS = {
    "read": "ro",
    "read-only": "ro",
    "readonly": "ro",
    "write": "rw",
    "read-write": "rw",
    "readwrite": "rw",
    "environment": "env",
    "include": "policy",
    "jit": "allow-jit",
    "rule": "route",
    "rules": "route",
}


class Setting(NamedTuple):
    """One use of an option. `text` is what would follow it on a command line."""

    key: str
    text: str | None
    place: Place


@dataclass
class Policy:
    settings: list[Setting] = field(default_factory=list)
    routes: list[tuple[Route, Place]] = field(default_factory=list)
    host_processes: list[tuple[HostProcess, Place]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # canonical

    def rules(self) -> list[tuple[Route, Place]]:
        """The routes, and the options that are rules too."""
        spelled = (
            (policy_rules.route_of_option(key, text), place) for key, text, place in self.settings
        )
        return [(route, place) for route, place in spelled if route is not None] + self.routes

    def warnings(self) -> Iterator[str]:
        if not (self.settings or self.routes or self.host_processes):
            yield "the policy is empty, so it grants nothing and routes nothing"
        paths = [rule for rule in self.rules() if rule[0].kind == "path"]
        ruled = {os.path.realpath(route.resource): (route, place) for route, place in paths}
        for file in self.files:
            around = [path for path in ruled if is_within(file, path)]
            if around and (rule := ruled[max(around, key=len)])[0].writes:
                yield (
                    f"{rule[1]}: the program may change {quoted(file)}, and so its next run's "
                    "rights; move the policy elsewhere, or list it under ro"
                )

    def options(self, parser: argparse.ArgumentParser, given: Options) -> Options:
        """What the flags then add to. A command ignores the keys for which it has no option."""
        options = Options(action=given.action, flags=given.flags)
        options.places = {setting.key: str(setting.place) for setting in self.settings}
        named = [(route.resource, place) for route, place in self.rules()]
        named += [(process.path, place) for process, place in self.host_processes]
        options.rule_places = {name: str(place) for name, place in named}
        options.routes = [route for route, _ in self.routes]
        options.host_processes = [process for process, _ in self.host_processes]
        actions = actions_of(parser)
        for key, text, place in self.settings:
            # A machine is spared only the copies of folders, and each file would cost it a share.
            is_idle = given.action == "up" and key == "trust" and not os.path.isdir(text or "")
            if key in actions and not is_idle:
                value = [] if text is None else _convert(actions[key], text)
                if isinstance(value, Request):
                    value = value._replace(option=f"{place}: {key}")
                actions[key](parser, options, value)
        return options


def actions_of(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    named = parser._option_string_actions.items()
    return {name[2:]: action for name, action in named if name not in ("-h", "--help")}


def is_list(action: argparse.Action) -> bool:
    return isinstance(action, argparse._AppendAction)


def names_a_path(action: argparse.Action, text: str) -> bool:
    return action.metavar in PATH_METAVARS or (action.dest == "sockets" and "/" in text)


def sandbox_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    add_sandbox_options(parser)
    return parser


def shipped_names() -> list[str]:
    return sorted(name.removesuffix(".toml") for name in os.listdir(SHIPPED))


def load(names: list[str]) -> Policy:
    reader = _Reader()
    for name in names:
        try:
            reader.include(name, "")
        except OSError as error:
            raise AmphiboxError(_explain_absence(name, error)) from None
    return reader.finish()


def _explain_absence(name: str, error: OSError) -> str:
    listing = (
        "" if "/" in name else f"; those that come with Amphibox are {', '.join(shipped_names())}"
    )
    return f"cannot read the policy {describe(error)}{listing}"


def _convert(action: argparse.Action, text: str) -> Any:
    return action.type(text) if callable(action.type) else text


class _Reader:
    def __init__(self) -> None:
        self._actions = actions_of(sandbox_parser())
        self._policy = Policy()
        self._room = RULE_LIMIT

    def include(self, name: str, folder: str) -> None:
        """A file counts once, however many lead to it."""
        is_shipped = name in shipped_names()
        path = os.path.join(SHIPPED, f"{name}.toml") if is_shipped else os.path.join(folder, name)
        if os.path.realpath(path) in self._policy.files:
            return
        if len(self._policy.files) == FILE_LIMIT:
            raise AmphiboxError(f"{quoted(path)}: more than {FILE_LIMIT} files make up the policy")
        self._policy.files.append(os.path.realpath(path))
        document = toml_file.read(path)
        # A pipe lies in no folder.
        folder = os.path.dirname(os.path.realpath(path)) if os.path.isfile(path) else os.getcwd()
        entries = Value(document, (), document.content, folder).members()
        self._count_rules(entries)
        # What is included comes first, so that this file overrides it.
        for key in sorted(entries, key=lambda key: key != "policy"):
            self._read_entry(key, entries[key])

    def finish(self) -> Policy:
        policy_rules.refuse_overlaps(self._policy.rules(), self._policy.host_processes)
        return self._policy

    def _count_rules(self, entries: dict[str, Value]) -> None:
        """Before any of them is looked for."""
        for value in entries.values():
            is_table = isinstance(value.content, dict)
            items = list(value.members().values()) if is_table else value.items()
            if len(items) > self._room:
                raise items[self._room].error(
                    f"a policy has at most {RULE_LIMIT} rules and other values; one rule for a "
                    "folder covers all that is in it"
                )
            self._room -= len(items)

    def _read_entry(self, key: str, value: Value) -> None:
        if key == "route":
            for table in value.tables():
                self._read_route(table)
        elif key == "host-process":
            for table in value.tables():
                process = policy_rules.read_host_process(table, self._actions)
                self._policy.host_processes.append((process, table.place))
        elif key == "policy":
            for item in value.items():
                try:
                    self.include(item.text(), item.folder)
                except OSError as error:
                    raise item.error(_explain_absence(item.text(), error)) from None
        elif key in self._actions:
            self._read_option(key, value)
        else:
            raise value.error(f"unknown key {shown(key)}; {self._suggest(key, value)}")

    def _suggest(self, key: str, value: Value) -> str:
        known = [*self._actions, *TABLES]
        plain = key.lower().replace("_", "-").lstrip("-")
        if (meant := SYNONYMS.get(plain) or toml_file.nearest(plain, known)) is not None:
            return f"did you mean {meant!r}?"
        if key in policy_rules.ROUTE_KEYS:
            return "it belongs under a line [[route]]"
        return f"the keys are {', '.join(sorted(known))}"

    def _read_route(self, table: Value) -> None:
        route = policy_rules.read_route(table, self._actions)
        if (option := policy_rules.option_of_route(route)) is None:
            self._policy.routes.append((route, table.place))
        else:
            self._add(option, route.resource, table.members()[route.kind], table.place)

    def _read_option(self, key: str, value: Value) -> None:
        action = self._actions[key]
        if action.nargs == 0:
            others = [setting for setting in self._policy.settings if setting.key != key]
            self._policy.settings = others + [Setting(key, None, value.place)] * value.truth()
        elif action.metavar == "NAME=VALUE" and isinstance(value.content, dict):
            for name, member in value.members().items():
                self._add(key, policy_values.variable(name, member, self._actions), member)
        elif is_list(action):
            for item in value.items():
                self._add(key, _text_for(action, item), item)
        else:
            self._add(key, _text_for(action, value), value)

    def _add(self, key: str, text: str, value: Value, place: Place | None = None) -> None:
        action = self._actions[key]
        try:
            converted = _convert(action, text)
            if isinstance(converted, Request):
                endpoints.check_spelling(converted._replace(option=key))
        except (argparse.ArgumentTypeError, AmphiboxError) as error:
            advice = policy_values.advise_size(text) if action.metavar == "SIZE" else ""
            label = "" if isinstance(error, AmphiboxError) else f"{key}: "
            raise value.error(f"{label}{error}{advice}") from None
        if action.choices is not None:
            value.choice(list(action.choices))
        if action.metavar == "PATH":
            value.require_present(text)
        if key == "memory":
            policy_values.require_sandbox_size(converted, value)
        self._policy.settings.append(Setting(key, text, place or value.place))


def _text_for(action: argparse.Action, value: Value) -> str:
    return value.path() if names_a_path(action, value.text()) else value.text()
