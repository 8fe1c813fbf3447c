"""The driver of `make frama-c` refuses each way in which a unit could pass and prove nothing."""

import re
import subprocess
from pathlib import Path
from typing import Any

import pytest

from frama_c.checks import check_unit
from frama_c.summary import summarise
from frama_c.units import Canary, ProofError, Unit, read_units

SOURCE = """
int table[4];
//@ assigns \\nothing;
void outside(void);
int look_up(unsigned index) { %s return table[index]; }
void unreached(void) {}
volatile unsigned any;
int main(void) { return look_up(any); }
"""
GUARD = "if (index > 3) return 0;"
DEFINITION = re.compile(r"(?P<name>\w+)\([^(){};]*\)\n\{(?P<body>.*?)\n\}", re.DOTALL)


@pytest.fixture(autouse=True)
def at_the_top(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(Path(__file__).parents[2])


def check(folder: Path, statements: str, planted: str = "", **fields: Any) -> dict[str, Any]:
    source = folder / "unit.c"
    source.write_text(SOURCE % statements)
    canaries = [Canary(str(source), GUARD, planted, "look_up")] if planted else []
    fields = {"method": "eva", "sources": [str(source)], "canaries": canaries, **fields}
    if fields["method"] == "wp":
        subprocess.run(["why3", f"--config={folder}/why3.conf", "config", "detect"], check=True)
    return check_unit(Unit("unit", folder / "units.toml", **fields), folder)


def test_a_sound_unit_passes_and_says_what_it_left_out(tmp_path: Path) -> None:
    entry = check(tmp_path, GUARD, planted="if (index > 4) return 0;")
    assert (entry["goals"], entry["proved"], entry["canaries"]) == (1, 1, 1)
    assert (entry["functions"], entry["others"]) == (["look_up", "main"], ["unreached"])


@pytest.mark.parametrize(
    ("statements", "fields", "reason"),
    [
        ("", {}, "unproved"),
        ("", {"method": "wp"}, "unproved"),
        ("/*@ admit index < 4; */", {"method": "wp"}, "admitted"),
        (GUARD + " outside();", {}, r"must list exactly \['outside'\]"),
        (GUARD, {"functions": ["unreached"]}, "not analysed: unreached"),
        (GUARD, {"planted": "if (index > 2) return 0;"}, "went unnoticed"),
    ],
)
def test_a_hollow_unit_fails(
    tmp_path: Path, statements: str, fields: dict[str, Any], reason: str
) -> None:
    with pytest.raises(ProofError, match=reason):
        check(tmp_path, statements, **fields)


def test_an_axiom_in_a_header_fails(tmp_path: Path) -> None:
    header = tmp_path / "faith.h"
    header.write_text("/*@ axiomatic faith { axiom anything: \\false; } */\n")
    with pytest.raises(ProofError, match="axiom anything"):
        check(tmp_path, GUARD, flags=[f"-include{header}"])


def test_generated_code_cannot_be_left_out() -> None:
    sources = [str(path) for path in Path("extracted/c").glob("*.c")]
    with pytest.raises(ProofError, match="no unit has extracted/c/"):
        summarise([])
    with pytest.raises(ProofError, match=r"routes\.c: table_bind"):
        summarise([{"sources": sources, "others": ["table_bind"]}])


def test_each_reader_of_the_firmwares_tables_is_covered() -> None:
    covered = {name for unit in read_units().values() for name in unit.functions or []}
    readers = {
        function["name"]
        for source in Path("hypervisor-glue").rglob("*.c")
        for function in DEFINITION.finditer(source.read_text())
        if re.search(r"\b(span_read|span_write_byte|SPAN_FIELD)\(", function["body"])
    }
    assert "acpi_next" in readers
    assert readers <= covered
