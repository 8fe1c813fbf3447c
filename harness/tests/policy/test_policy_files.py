"""Reading policy files, in this process: keys, spellings, errors and limits."""

import codecs
import os
import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amphibox import commands, policy, toml_file
from amphibox.errors import AmphiboxError
from amphibox.host_processes import HostProcess
from amphibox.routes import ROUTE_LIMIT, Route
from amphibox.shares import Grant

# For each option of `run`: a value in a policy, and the flags that say the same. Paths are
# relative to {here}.
SAMPLES = {
    "policy": ('["other.toml"]', ["--allow-jit"]),
    "ro": ('["données", "./job.sh"]', ["--ro={here}/données", "--ro={here}/job.sh"]),
    "rw": ('"données"', ["--rw={here}/données"]),
    "trust": ('["job.sh"]', ["--trust={here}/job.sh"]),
    "secure": ('["vault"]', ["--secure={here}/vault"]),
    "open-streams": ('true\nsecure = "/vault"', ["--open-streams", "--secure=/vault"]),
    "memory": ('"64M"', ["--memory=64M"]),
    "machine": ('"intel"', ["--machine=intel"]),
    "cpus": ("2", ["--cpus=2"]),
    "firmware": ('"uefi"', ["--firmware=uefi"]),
    "tpm": ("true", ["--tpm"]),
    "icount": ("true", ["--icount"]),
    "listen": ('[80, "./socket"]', ["--listen=80", "--listen={here}/socket"]),
    "connect": ('["[::1]:80"]', ["--connect=[::1]:80"]),
    "env": ('{ A = "é", EMPTY = "", N = 3 }', ["--env=A=é", "--env=EMPTY=", "--env=N=3"]),
    "timeout": ("1.5", ["--timeout=1.5"]),
    "trace": ("true", ["--trace"]),
    "gdb": ("1234", ["--gdb=1234"]),
    "stats": ('"stats.json"', ["--stats={here}/stats.json"]),
    "count-calls": ('true\nstats = "/s"', ["--count-calls", "--stats=/s"]),
    "allow-jit": ("true", ["--allow-jit"]),
    "free-argument": ("[1, 2]", ["--free-argument=1", "--free-argument=2"]),
}

WHOLE = """\
# Une règle
memory = "64M"
ro = [
    "données",  # a comment
]

[env]
GREETING = '''
two
lines'''

[[route]]
path = "/var/lib/café"
to = "secure"
folder = "coffre"

[[route]]
stream = "stdout"
to = "handler"
library = "job.sh"

[[route]]
unix = "socket"
to = "linux"
listen = true

[[host-process]]
path = "/bin/outside"
command = ["./job.sh", "", "-i"]
"""


@pytest.fixture
def here(tmp_path: Path) -> Path:
    (tmp_path / "données").mkdir()
    (tmp_path / "job.sh").touch()
    (tmp_path / "alias").symlink_to("données")
    (tmp_path / "other.toml").write_text('allow-jit = true\npolicy = "p.toml"\n')
    return tmp_path


def parsed(*words: str | Path, command: str = "run") -> dict[str, object]:
    """Without what only says where an option came from."""
    _, options = commands.parse([command, *map(str, words), *["true"] * (command == "run")])
    options.sockets = [request._replace(option="") for request in options.sockets]
    options.routes, options.host_processes = list(options.routes), list(options.host_processes)
    origins = ("flags", "policies", "places", "rule_places")
    return {name: value for name, value in vars(options).items() if name not in origins}


def read(here: Path, content: str | bytes, *flags: str, command: str = "run") -> dict[str, object]:
    (here / "p.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return parsed("--policy", here / "p.toml", *flags, command=command)


def refusal(here: Path, content: str | bytes) -> str:
    with pytest.raises(AmphiboxError) as caught:
        read(here, content)
    assert str(caught.value).isprintable()
    return str(caught.value).replace(f"{here}/", "")


@pytest.mark.parametrize("key", policy.actions_of(policy.sandbox_parser()))
def test_each_option_of_run_is_a_key(here, key):
    action = policy.actions_of(policy.sandbox_parser())[key]
    if key in ("from-manifest", "bundle"):
        (here / "p.toml").write_text(f'{key} = "name"')
        assert policy.load([f"{here}/p.toml"]).settings[0][:2] == (key, f"{here}/name")
        return
    choice = next(iter(action.choices or ()), None)
    value, flags = SAMPLES.get(key) or (f'"{choice}"', [f"--{key}={choice}"])
    expected = parsed(*(flag.format(here=here) for flag in flags))
    assert read(here, f"{key} = {value}") == expected != parsed()


def test_flags_add_to_lists_and_override_the_rest(here):
    text = 'ro = ["job.sh"]\nmemory = "64M"\nmachine = "intel"\ncpus = 2'
    options = read(here, text, "--ro", "more", "--memory", "32M", "--machine", "auto")
    assert options["grants"] == [Grant(f"{here}/job.sh", False), Grant("more", False)]
    assert (options["memory"], options["machine"], options["cpus"]) == (32 << 20, "auto", 2)
    assert not read(here, 'allow-jit = false\npolicy = "other.toml"')["allow_jit"]


def test_up_takes_what_a_machine_must_see(here):
    options = read(here, f'trust = ["job.sh", "/usr"]\ntimeout = 1\n{WHOLE}', command="up")
    assert options["grants"] == [Grant("/usr", False), Grant(f"{here}/données", False)]
    assert "timeout" not in options


def test_routes_and_host_processes(here):
    options = read(here, WHOLE)
    assert options["routes"] == [
        Route("path", "/var/lib/café", "secure", folder=f"{here}/coffre"),
        Route("stream", "stdout", "handler", library=f"{here}/job.sh"),
    ]
    assert (options["secure"], options["tpm"]) == ([f"{here}/coffre"], True)
    assert [request[:2] for request in options["sockets"]] == [(True, f"{here}/socket")]
    assert options["host_processes"] == [HostProcess("/bin/outside", (f"{here}/job.sh", "", "-i"))]
    assert options["variables"] == ["GREETING=two\nlines"]


@pytest.mark.parametrize(
    "content",
    [
        WHOLE.replace("\n", "\r\n").encode(),
        WHOLE.replace("\n", "\r").encode(),
        codecs.BOM_UTF8 + WHOLE.encode(),
        WHOLE.replace("\n", "\r\n").encode("utf-16"),
        WHOLE.replace("é", "\\u00e9").encode(),
        WHOLE.rstrip().encode(),
    ],
    ids=["CRLF", "CR", "BOM", "UTF-16", "escapes", "no last newline"],
)
def test_other_ways_to_save_it_read_the_same(here, content):
    assert read(here, content) == read(here, WHOLE)


ROUTE = '[[route]]\npath = "/x"\n'


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ('\nmemroy = "64M"', 2, "did you mean 'memory'?"),
        ("allow_jit = true", 1, "did you mean 'allow-jit'?"),
        ('read-only = ["job.sh"]', 1, "did you mean 'ro'?"),
        ('\n[[routes]]\npath = "/x"', 2, "did you mean 'route'?"),
        ('"\\u001b[2J" = 1', 1, "the keys are"),
        ('memory = "64 MB"', 1, 'did you mean "64M"?'),
        ("memory = 64", 1, 'did you mean "64M"?'),
        ('memory = "1.5G"', 1, 'did you mean "1536M"?'),
        ('memory = "lots"', 1, 'such as "256M"'),
        ('memory = "16G"', 1, '"8G"'),
        ("\r\n\r\nmemory = 64M", 3, 'write memory = "64M"'),
        ("tpm = True", 1, "write tpm = true"),
        ('tpm = "yes"', 1, "without quotes"),
        ('machine = "intle"', 1, "did you mean 'intel'?"),
        ("cpus = [1, 2]", 1, "one text"),
        ("listen = [\n80,\n\n99999]", 4, "from 1 to 65535"),
        ('connect = "example.invalid"', 1, "HOST:PORT"),
        ('ro = [\n"job.sh",\n"donnees/.",\n]', 3, "did you mean 'données'?"),
        ('ro = ["~/x"]', 1, "nothing expands"),
        ('ro = ["*.sh"]', 1, "no wildcards"),
        ('ro = [""]', 1, "cannot be empty"),
        ('ro = ["a\\u0000b"]', 1, "zero"),
        ('ro = ["job.sh"]\nro = ["données"]', 2, "give a key once"),
        ("ro = [\u201cjob.sh\u201d]", 1, "plain quotes"),
        ('ro = ["job.sh"\n"données"]', 2, "a comma"),
        (b'\n\nro = ["donn\xe9es"]', 3, "save the file as UTF-8"),
        ('policy = ["pyhton3"]', 1, "bash, openssl, python3"),
        ("\ncount-calls = true", 2, "needs stats"),
        ('[env]\nA = "1"\nmemory = "64M"', 3, "goes above"),
        ("[env]\nVERSION = 3.10", 2, "in quotes"),
        (f'{ROUTE}to = "deny"\nro = ["job.sh"]', 4, "goes above"),
        (f'{ROUTE}to = "deny"\n{ROUTE}too = "deny"', 6, "did you mean 'to'?"),
        (f'{ROUTE}to = "privat"', 3, "did you mean 'private'?"),
        (f'{ROUTE}tcp = 80\nto = "deny"', 3, "exactly one"),
        (ROUTE, 1, "needs `to`"),
        (f'{ROUTE}to = "private"\nwrite = true', 4, 'to = "linux"'),
        (f'{ROUTE}to = "handler"', 1, "needs `library`"),
        (f'{ROUTE}to = "handler"\nlibrary = "job.so"', 4, "did you mean 'job.sh'?"),
        ('[route]\npath = "/x"', 1, "[[route]]"),
        ('route = [\n{ tcp = 80, to = "deny" },\n{ tcp = 81, to = "secure" }]', 3, "holds files"),
        ('[[route]]\nstream = "stdout"\nto = "secure"', 1, "`file`"),
        ('[[host-process]]\npath = "/x"\ncommand = ["sh"]', 3, "PATH"),
        ('[[host-process]]\npath = "/x"\ncommand = "/bin/sh -i"', 3, "list of words"),
        ('ro = ["données"]\nrw = ["alias/"]', 2, "overlaps 'données' at p.toml:1"),
        ('ro = ["job.sh",\n"./job.sh"]', 2, "at p.toml:1"),
        (f'{ROUTE}to = "deny"\n[[route]]\npath = "/y/../x"\nto = "private"', 4, "keep one"),
        ('listen = 80\n[[route]]\ntcp = "080"\nto = "deny"', 2, "at p.toml:1"),
        ('secure = "."\nro = "job.sh"', 2, "overlaps the secure folder"),
    ],
)
def test_an_error_has_file_line_and_advice(here, text, line, advice):
    message = refusal(here, text)
    assert message.startswith(f"p.toml:{line}: "), message
    assert advice in message


def test_rules_that_agree_or_nest_are_no_overlap(here):
    text = f'ro = ["données", "alias"]\ntrust = "données"\nrw = "."\n{ROUTE}to = "deny"'
    assert len(read(here, text)["grants"]) == 3


def denials(count: int) -> str:
    return "".join(f'[[route]]\npath = "/{number}"\nto = "deny"\n' for number in range(count))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (toml_file.SIZE_LIMIT + 1), "limit of 256 KiB"),
        ("ro = [\n" + '"absent",\n' * (policy.RULE_LIMIT + 1) + "]", "p.toml:1026: a policy has"),
        (denials(ROUTE_LIMIT + 1), f"p.toml:{3 * ROUTE_LIMIT + 1}: a policy has at most 256"),
        ("a." * 100_000 + "a = 1", "nested"),
        ("a = " + "[" * 100_000, "nested"),
        ("cpus = " + "9" * 100_000, "longer than"),
        ('a = "' + '\\"' * 100_000, "not TOML"),
    ],
    ids=["size", "rules", "routes", "keys", "lists", "number", "string"],
)
def test_past_a_limit_it_is_refused_at_once(here, text, cause):
    start = time.process_time()
    assert cause in refusal(here, text)
    assert time.process_time() - start < 1


def test_the_limits_themselves_are_allowed_and_an_endless_file_is_not(here):
    assert (
        len(read(here, denials(ROUTE_LIMIT).ljust(toml_file.SIZE_LIMIT))["routes"]) == ROUTE_LIMIT
    )
    with pytest.raises(AmphiboxError, match="256 KiB"):
        policy.load(["/dev/zero"])


TEXTS = st.text("a\"'\\#[]{}=,. \n\t\0\x7f\u00e9\u2028\U0001f600", max_size=9)


@given(st.lists(st.tuples(TEXTS, TEXTS, st.integers(0, 2)), max_size=6))
def test_any_text_is_spelt_and_found_on_its_line(tmp_path_factory, entries):
    lines, expected = ["list = ["], []
    for key, value, gap in entries:
        lines += ['# ] = "'] * gap
        lines.append(f"{{ {toml_file.spell(key)} = {toml_file.spell(value)} }},")
        expected.append((key, value, len(lines)))
    path = tmp_path_factory.getbasetemp() / "spelt.toml"
    path.write_text("\n".join([*lines, "]"]), "utf-8")
    document = toml_file.read(str(path))
    for index, (key, value, line) in enumerate(expected):
        assert document.content["list"][index] == {key: value}
        assert document.place("list", index, key).line == line


PIECES = ["[", "]", "{", "}", "=", ",", ".", "\n", '"', "'", '"""', "\\", "#", " ", "1", "true"]


@given(st.lists(st.sampled_from([*PIECES, "env", "ro", "route", "to", "[[route]]\n", '"deny"'])))
def test_no_text_gives_anything_but_a_policy_or_an_error_with_a_line(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "random.toml"
    path.write_text("".join(pieces))
    try:
        policy.load([os.fspath(path)])
    except AmphiboxError as error:
        assert str(error).startswith(f"{path}:")
    else:
        assert set(tomllib.loads("".join(pieces))) <= {"env", "ro", "route"}
