"""`amphibox policy check` and `explain`. The launcher's matcher answers, and this only words it."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amphibox import endpoints, policy, programs, routes
from amphibox.errors import AmphiboxError, quoted
from amphibox.options import Options, review_sandbox_options
from amphibox.policy import Policy
from amphibox.policy_rules import route_of_option
from amphibox.routes import KINDS, Route
from amphibox.shares import is_within
from amphibox.toml_file import Place

MEANINGS = {
    "linux": "goes to Linux",
    "trusted": "is trusted: read-only, measured, and may be executed",
    "private": "is private: in the sandbox's memory, and gone when it ends",
    "own": "is the sandbox's own, and Linux does not see its use",
    "secure": "goes to a secure folder: Linux stores it, encrypted and authenticated",
    "console": "goes to the trusted console, past Linux",
    "handler": "goes to a handler, which is trusted code in the sandbox",
    "deny": "is denied",
}
UNRULED = {
    "path": "is absent, or a folder that shows only the way to others",
    "unix": "reaches nothing outside the sandbox",
    "tcp": "reaches nothing outside the sandbox",
    "stream": "goes to Linux",
}


class Answer(NamedTuple):
    """The fields of the launcher's --explain."""

    name: str
    target: str
    rule: str
    origin: str
    detail: str


def _safe(text: str) -> str:
    return text if text.isprintable() and text.strip() == text else quoted(text)


def _options(given: Policy) -> Options:
    parser = policy.sandbox_parser()
    options = parser.parse_args([], given.options(parser, Options(action="policy", flags=[])))
    # A manifest takes the place of the rules, and needs the program.
    options.from_manifest = options.bundle = None
    review_sandbox_options(parser, options)
    return options


def _ask(options: Options, names: Sequence[str]) -> list[Answer]:
    fields = os.fsdecode(programs.explain(options, names)).split("\0")
    size = len(Answer._fields)
    return [Answer(*fields[start : start + size]) for start in range(0, len(fields) - 1, size)]


def _meaning(route: Route) -> str:
    meaning = MEANINGS[route.target]
    if route.target == "linux" and route.kind == "path":
        meaning += ", read-write" if route.writes else ", read-only"
    elif route.target == "linux" and route.kind != "stream":
        meaning += ", for clients to reach" if route.listens else ", as a server to connect to"
    place = route.library or route.folder
    if place is not None:
        meaning += f" ({_safe(place if route.file is None else f'{place}/{route.file}')})"
    return meaning


def _label(kind: str, resource: str) -> str:
    return _safe(resource) if kind in ("path", "stream") else f"{kind}:{_safe(resource)}"


def check(given: Policy) -> Iterator[str]:
    options = _options(given)
    _ask(options, ["path:/"])
    lines = [
        (place, f"{_label(route.kind, route.resource)} {_meaning(route)}")
        for route, place in given.rules()
    ]
    for process, place in given.host_processes:
        words = " ".join(map(quoted, process.command))
        lines.append(
            (place, f"executing {_safe(process.path)} starts, outside the sandbox: {words}")
        )
    for key, text, place in given.settings:
        if route_of_option(key, text) is None:
            lines.append((place, f"as --{key}" + ("" if text is None else f" {_safe(text)}")))
    for place, line in sorted(lines, key=lambda line: line[0]):
        yield f"{place}: {line}"
    yield "The longest path wins. The program and its libraries are trusted, and /tmp is private."
    yield "No other path exists, but for the sandbox's own, and no other address can be reached."
    if options.secure and not options.open_streams:
        yield "With a secure folder, a standard stream that has no route is closed."


def explain(given: Policy, subject: str) -> Iterator[str]:
    kind, has_kind, resource = subject.partition(":")
    if kind not in KINDS or not has_kind:
        kind, resource = "path", subject
    if not resource:
        raise AmphiboxError("PATH is empty")
    if kind == "tcp":
        endpoints.check_spelling(endpoints.Request(resource.isdigit(), resource, "tcp"))
    names = [name for name, _ in routes.launcher_names(kind, resource)]
    # The launcher spells each rule's resource as it spells the winner's, which gives the line.
    rules = [
        (name, route, place)
        for route, place in given.rules()
        for name, _ in routes.launcher_names(route.kind, route.resource)
    ]
    answers = _ask(_options(given), [*names, *(name for name, _, _ in rules)])
    spelled = [
        (answer.name, route, place)
        for answer, (_, route, place) in zip(answers[len(names) :], rules, strict=True)
    ]
    for name, answer in zip(names, answers, strict=False):
        label = _label(kind, name.partition(":")[2] if kind == "tcp" else answer.name)
        if (winner := _winner(answer, spelled)) is not None:
            route, place = winner
            yield f"{label} {_meaning(route)}"
            yield f"  by the rule for {_label(route.kind, route.resource)} at {place}"
        elif answer.target == "none":
            yield f"{label} {UNRULED[kind]}"
            yield "  as no rule covers it"
        else:
            yield f"{label} {MEANINGS[answer.target]}"
            origin = "built-in" if answer.origin == "built-in" else "implied"
            yield f"  by the {origin} rule for {_safe(answer.rule)}"
        for process, place in given.host_processes:
            if kind == "path" and os.path.normpath(process.path) == answer.name:
                yield f"  but executing it starts a program outside the sandbox, by {place}"


def _winner(
    answer: Answer, rules: Sequence[tuple[str, Route, Place]]
) -> tuple[Route, Place] | None:
    """Each name in a trusted folder is a rule of the matcher's, and is put down to that folder."""
    if answer.origin in ("", "built-in"):
        return None
    candidates = [
        (name, route, place)
        for name, route, place in rules
        if route.target == answer.target
        and (name == answer.rule or (route.target == "trusted" and is_within(answer.rule, name)))
    ]
    return max(candidates, key=lambda rule: len(rule[0]))[1:] if candidates else None
