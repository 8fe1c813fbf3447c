"""Why two measurements differ, in terms of their inputs."""

import itertools
import re
from collections.abc import Iterator

from amphibox.inputs import Inputs, Line, spell

LONGEST_TEXT = 200
LIBRARY = re.compile(r"\.so(\.[0-9.]*)?$")

TOPICS = {
    "environment": "environment",
    "folder": "starting folder",
    "program-path": "program",
    "interpreter": "library",
    "trusted-folder": "trusted file",
    "trusted-link": "trusted file",
    "trusted-file": "trusted file",
    "gdb": "debug flag",
    "trace": "debug flag",
}


def between(expected: Inputs, found: Inputs) -> list[str]:
    """Each begins with what has changed. They are safe for a terminal, whatever `found` holds."""
    differences = [*_of_head(expected, found), *_of_arguments(expected, found)]
    differences += _of_lines(expected, found)
    if not differences and expected != found:
        return ["order: the same inputs are given in another order"]
    return differences


def _shown(line: Line) -> str:
    text = spell(line)
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}..."


def _of_head(expected: Inputs, found: Inputs) -> Iterator[str]:
    if found.runtime != expected.runtime:
        yield "runtime: it is of another release of Amphibox"
    if found.program != expected.program:
        yield "program: its file has other content"
    if found.debug != expected.debug:
        yield f"debug flag: it is {'set' if found.debug else 'not set'}"
    if found.cpus != expected.cpus:
        yield f"policy: --cpus {found.cpus} in place of {expected.cpus}"
    if found.memory != expected.memory:
        yield f"policy: --memory {found.memory} in place of {expected.memory}"


def _of_arguments(expected: Inputs, found: Inputs) -> Iterator[str]:
    def spelled(inputs: Inputs) -> list[str]:
        return [
            "a free one" if text is None else _shown(("", text))[1:] for text in inputs.arguments
        ]

    values = itertools.zip_longest(expected.arguments, found.arguments, fillvalue=0)
    texts = itertools.zip_longest(spelled(expected), spelled(found), fillvalue="none")
    for position, ((old, new), (wanted, given)) in enumerate(zip(values, texts, strict=True)):
        if old != new:
            yield f"argument {position}: {given} in place of {wanted}"


def _topic(line: Line) -> str:
    topic = TOPICS.get(line[0], "policy")
    return "library" if topic == "trusted file" and LIBRARY.search(line[1]) else topic


def _by_subject(inputs: Inputs) -> dict[Line, Line]:
    return {line[:2]: line for line in inputs.lines if line[0] not in ("argument", "free-argument")}


def _of_lines(expected: Inputs, found: Inputs) -> Iterator[str]:
    wanted, given = _by_subject(expected), _by_subject(found)
    for subject in wanted | given:
        old, new = wanted.get(subject), given.get(subject)
        if old == new:
            continue
        if old is None or new is None:
            change = "is added" if old is None else "is missing"
        elif subject[0] != "trusted-file":
            change = "stands for something else"
        elif old[2] != new[2]:
            change = "has other content"
        else:
            change = "has the same content, but another modification time, mode or size"
        yield f"{_topic(subject)}: {_shown(subject)} {change}"
