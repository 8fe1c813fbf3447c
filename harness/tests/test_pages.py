"""Every link, theorem and test that a page names must exist."""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pytest

from support import REPOSITORY

PAGES = sorted(
    page
    for pattern in ("*.md", "docs/**/*.md", "papers/*.md", "examples/**/*.md")
    for page in REPOSITORY.glob(pattern)
)
# A table in compatibility.md names CPython's own tests.
FOREIGN_TESTS = re.compile(r"^\| Cases \| Where \|.*?\n\n", re.MULTILINE | re.DOTALL)
THEOREM_TABLE = re.compile(r"^\| (?:Theorem|Evidence) \|.*\n((?:\|.*\n)+)", re.MULTILINE)
THEOREMS_IN_PROSE = re.compile(r"\b[Tt]heorems?\s+((?:`\w+`(?:,\s+|\s+and\s+)?)+)")


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def defined(pattern: str, files: Iterable[Path]) -> set[str]:
    return {name for file in files for name in re.findall(pattern, file.read_text(), re.MULTILINE)}


@functools.cache
def theorems() -> set[str]:
    return defined(r"^(?:Theorem|Lemma|Corollary|Example) (\w+)", REPOSITORY.glob("proofs/**/*.v"))


@functools.cache
def known_tests() -> set[str]:
    files = list(REPOSITORY.glob("harness/tests/**/test_*.py"))
    return {file.name for file in files} | defined(r"^def (test_\w+)", files)


def anchors(page: Path) -> set[str]:
    """As GitHub derives them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def absent_names(page: Path) -> Iterator[str]:
    text = prose(page)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", text)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link
    lists = THEOREMS_IN_PROSE.findall(text)
    for rows in THEOREM_TABLE.findall(text):
        lists += [row.split("|")[1] for row in rows.splitlines()]
    yield from sorted(set(re.findall(r"`(\w+)`", " ".join(lists))) - theorems())
    tests = re.findall(r"(?<=[`/:])test_\w+(?:\.py)?(?=`|::)", FOREIGN_TESTS.sub("", text))
    yield from sorted(set(tests) - known_tests())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_what_a_page_names_exists(page):
    assert list(absent_names(page)) == []


def test_control_each_kind_of_absent_name_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `heading`\n[good](page.md#a-heading) [file](gone.md) [heading](#gone)\n"
        "Theorems `memory_isolation` and `unproved`. Tests `test_pages.py`, `test_gone.py` and "
        "`test_gone`.\n\n| Theorem | Says |\n|---|---|\n| `unlisted` | `a_word` |\n"
    )
    expected = ["gone.md", "#gone", "unlisted", "unproved", "test_gone", "test_gone.py"]
    assert list(absent_names(page)) == expected
