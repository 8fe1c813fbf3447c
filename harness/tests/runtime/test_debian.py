"""Debian's own dynamic programs give the same results in a sandbox as natively."""

import random
from pathlib import Path

import pytest

from support import native, outcome

PYTHON = ("/usr/bin/python3", "-B")
PYTHON_LIBRARY = ("--trust", "/usr/lib/python3.11")

LUA = """
local counts = {}
for line in io.lines("words") do counts[#line] = (counts[#line] or 0) + 1 end
for length = 1, 12 do print(length, counts[length], string.format("%.6f", math.sin(length))) end
"""

SQL = """
create table numbers(value integer primary key, square);
with recursive counter(n) as (select 1 union all select n + 1 from counter where n < 2000)
insert into numbers select n, n * n from counter;
delete from numbers where value % 3 = 0;
select count(*), sum(square) from numbers;
"""

MODULES = """
import ctypes, decimal, hashlib, json, lzma, sqlite3
words = open("words", "rb").read()
print(hashlib.sha512(lzma.compress(words, preset=1)).hexdigest())
print(json.load(open("data.json")), decimal.Decimal(2).sqrt())
print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchall())
print(ctypes.CDLL("libc.so.6").strlen(b"four"))
"""

MACHINE_CODE = """
import ctypes, mmap
page = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(bytes.fromhex("b82a000000c3"))  # mov $42, %eax; ret
print(ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))())
print(ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 7)())
"""


@pytest.fixture
def data(scratch: Path) -> Path:
    chance = random.Random(1)
    words = ("".join(chance.choices("abcdéß", k=chance.randint(1, 6))) for _ in range(20_000))
    (scratch / "words").write_text("\n".join(words) + "\n")
    (scratch / "data.json").write_text('[{"name": "één", "size": 3}, {"name": "b", "size": 4.5}]')
    (scratch / "café").symlink_to("words")
    return scratch


@pytest.mark.parametrize(
    "command",
    [
        ("ls", "-l", "--time-style=+%s", "-b", "café", "data.json", "words"),
        ("sort", "words"),
        ("sha256sum", "words", "data.json"),
        ("wc", "-m", "words"),
        ("xz", "-T1", "-c", "words"),
        ("jq", "-c", 'map(select(.name | test("^é"))), (map(.size) | add)', "data.json"),
        ("lua5.4", "-e", LUA),
    ],
    ids=lambda command: command[0],
)
def test_program(machine, data, command):
    expected = native(*command, cwd=data)
    assert (expected.returncode, bool(expected.stdout)) == (0, True)
    assert outcome(machine.run("--ro", ".", *command, cwd=data)) == outcome(expected)


def test_sqlite_on_a_file(machine, scratch, tmp_path):
    expected = native("sqlite3", "numbers.db", SQL, cwd=tmp_path)
    assert expected.returncode == 0
    result = machine.run("--rw", ".", "sqlite3", "numbers.db", SQL, cwd=scratch)
    assert outcome(result) == outcome(expected)
    assert (scratch / "numbers.db").read_bytes() == (tmp_path / "numbers.db").read_bytes()


def test_a_failure_lists_none_of_the_loaders_own_searches(machine):
    result = machine.run("cat", "/absent")
    hint = b"amphibox: denied /absent (allow it with --ro /absent)\n"
    assert outcome(result) == (1, b"", native("cat", "/absent").stderr + hint)


def test_python(machine, data):
    expected = native(*PYTHON, "-c", MODULES, cwd=data)
    assert expected.returncode == 0
    result = machine.run(*PYTHON_LIBRARY, "--ro", ".", *PYTHON, "-c", MODULES, cwd=data)
    assert outcome(result) == outcome(expected)


@pytest.mark.slow
def test_python_makes_code_only_with_allow_jit(boot):
    machine = boot(options=PYTHON_LIBRARY)
    command = (*PYTHON_LIBRARY, *PYTHON, "-c", MACHINE_CODE)
    assert outcome(machine.run("--allow-jit", *command)) == (0, b"42\n7\n", b"")
    result = machine.run(*command)
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"PermissionError" in result.stderr
    assert b"--allow-jit" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("grants", [(), ("--ro", "/usr", "--ro", "/etc", "--ro", "/lib")])
def test_from_cold_whether_or_not_the_libraries_are_also_granted(cold, data, grants):
    expected = native("sha256sum", "words", cwd=data)
    result = cold.run(*grants, "--ro", ".", "sha256sum", "words", cwd=data)
    assert outcome(result) == outcome(expected)
