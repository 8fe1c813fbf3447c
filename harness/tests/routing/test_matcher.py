"""The matcher's C, as gcc compiles it, against the specification, as Coq computes it."""

import ctypes
import random
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from support import BUILD, REPOSITORY, execute

PATH, BACKING, KINDS = 0, 1, 8
NOTHING, REFUSAL, TARGET_LIMIT = 0, 10, 16
NAME_SIZE_LIMIT, RULE_LIMIT, TEXT_LIMIT = 4096, 4096, 262144
TABLES, QUESTIONS = 12, 40

# Few, so that names often share a start, a whole component or all of it.
COMPONENTS = (b"a", b"a", b"ab", b"b", b"...", b".a", b"\xff")
SPOILERS = (b"/", b"/.", b"/..", b"\0", b"/../a", b"//a", b"x")
SPECIFICATION = ("spec/Base.v", "spec/Syscalls/Bytes.v", "spec/Routing/Rules.v")

Rule = tuple[int, bytes, int]
Question = tuple[int, bytes, bytes]


class Matcher:
    def __init__(self) -> None:
        self.library = ctypes.CDLL(str(BUILD / "tests/routing/matcher.so"))
        self.rooms = {
            "rule_rows": ctypes.create_string_buffer(RULE_LIMIT * 3 * 8),
            "rule_text": ctypes.create_string_buffer(TEXT_LIMIT + NAME_SIZE_LIMIT),
        }
        for name, room in self.rooms.items():
            ctypes.c_void_p.in_dll(self.library, name).value = ctypes.addressof(room)
        self.call("rules_clear", [])

    def call(self, function: str, names: Sequence[bytes], *words: int) -> int:
        rows = ctypes.addressof(ctypes.c_char.in_dll(self.library, "asked_names"))
        for row, name in enumerate(names):
            ctypes.memmove(rows + row * NAME_SIZE_LIMIT, name, min(len(name), NAME_SIZE_LIMIT))
        return int(getattr(self.library, function)(*map(ctypes.c_uint64, words)))

    def add(self, kind: int, name: bytes, route: int) -> bool:
        return self.call("rules_add", [name], kind, len(name), route) == 1

    def answer(self, kind: int, name: bytes, other: bytes) -> list[int]:
        return [
            self.call("rules_match", [name], kind, 0, len(name)),
            self.call("rules_admit", [name], len(name)),
            self.call("rules_judge_move", [name, other], len(name), len(other)),
        ]


def draw_name(chance: random.Random) -> bytes:
    path = b"".join(b"/" + chance.choice(COMPONENTS) for _ in range(chance.randrange(4))) or b"/"
    if chance.random() < 0.2:
        return chance.choice((path + chance.choice(SPOILERS), path[1:]))
    return path


def draw_kind(chance: random.Random) -> int:
    return chance.choice((PATH,) * 5 + (BACKING, chance.randrange(KINDS + 1)))


def as_list(name: bytes) -> str:
    return f"[{'; '.join(map(str, name))}]"


def specified(cases: Sequence[tuple[list[Rule], list[Question]]], folder: Path) -> list[int]:
    """`rules` are those that were offered, oldest first."""
    lines = [
        "From Amphibox.Spec Require Import Routing.Rules.",
        "Definition accepted rules :=",
        "  rev (filter (fun r => is_acceptable (rule_kind r) (rule_name r)) rules).",
        "Definition answers rules '(kind, name, other) :=",
        "  [route_by rules kind name; Z.b2z (may_forward rules name);",
        "   move_verdict rules name other].",
        "Set Printing Depth 1000.",
    ]
    for rules, questions in cases:
        table = "; ".join(f"Build_rule {k} {as_list(name)} {route}" for k, name, route in rules)
        asked = "; ".join(f"({k}, {as_list(one)}, {as_list(two)})" for k, one, two in questions)
        lines.append(f"Compute flat_map (answers (accepted [{table}])) [{asked}].")
    (folder / "Cases.v").write_text("\n".join(lines))
    for source in SPECIFICATION:
        (folder / source).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / source, folder / source)
    for source in (*SPECIFICATION, "Cases.v"):
        result = execute("coqc", "-q", "-Q", "spec", "Amphibox.Spec", source, cwd=folder)
        assert result.returncode == 0, result.stderr
    return [int(number) for number in re.findall(rb"\d+", result.stdout)]


def test_it_agrees_with_the_specification(tmp_path):
    chance = random.Random(8)
    cases = []
    answers = []
    for _ in range(TABLES):
        rules = [
            (draw_kind(chance), draw_name(chance), number * TARGET_LIMIT + target)
            for number, target in enumerate(chance.choices((1, 1, 2, 5, 9), k=chance.randrange(16)))
        ]
        questions = [
            (draw_kind(chance), draw_name(chance), draw_name(chance)) for _ in range(QUESTIONS)
        ]
        matcher = Matcher()
        for rule in rules:
            matcher.add(*rule)
        answers += [number for question in questions for number in matcher.answer(*question)]
        cases.append((rules, questions))
    assert answers == specified(cases, tmp_path)
    assert {route % TARGET_LIMIT for route in answers[::3]} == {NOTHING, 1, 2, 5, 9, REFUSAL}
    assert (set(answers[1::3]), set(answers[2::3])) == ({0, 1}, {0, 1, 2})


def test_its_limits():
    matcher = Matcher()
    longest = b"/" + b"a" * (NAME_SIZE_LIMIT - 2)
    assert (matcher.add(PATH, longest, 1), matcher.add(PATH, longest + b"a", 1)) == (True, False)
    assert [matcher.answer(PATH, name, b"/")[0] for name in (longest, longest * 2)] == [1, REFUSAL]
    assert sum(matcher.add(PATH, longest, 2) for _ in range(100)) == TEXT_LIMIT // len(longest) - 1
    matcher = Matcher()
    assert sum(matcher.add(PATH, b"/", 1) for _ in range(RULE_LIMIT + 1)) == RULE_LIMIT
