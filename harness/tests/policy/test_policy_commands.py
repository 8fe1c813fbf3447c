"""`policy check`, `policy explain` and `measure --policy`. None of them boots."""

from dataclasses import replace
from pathlib import Path

import pytest

from support import BUSYBOX, Argument, Machine

RULES = """\
trust = ["tools"]
rw = ["data"]
ro = ["data/inputs"]
listen = [8080]
memory = "64M"

[[route]]
path = "data/keys"
to = "deny"

[[route]]
path = "/var/cache/app"
to = "private"

[[route]]
tcp = "127.0.0.1:25"
to = "deny"

[[route]]
stream = "stdin"
to = "deny"

[[host-process]]
path = "/bin/outside"
command = ["/bin/true"]
"""


@pytest.fixture
def user(cold: Machine, tmp_path: Path) -> Machine:
    for name in ("tools", "data/inputs", "data/keys"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "tools/job.sh").write_text("true\n")
    (tmp_path / "p.toml").write_text(RULES)
    return replace(cold, process_options={"cwd": tmp_path})


def output(user: Machine, *words: Argument) -> str:
    result = user.amphibox(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode().replace(f"{user.folder}/", "")


def measure(user: Machine, text: str, *flags: Argument) -> str:
    (user.folder / "measured.toml").write_text(text)
    return output(user, "measure", "--policy", "measured.toml", *flags, BUSYBOX, "true")


def test_check_explains_each_line(user):
    assert output(user, "policy", "check", "p.toml").splitlines()[:-2] == [
        "p.toml:1: tools is trusted: read-only, measured, and may be executed",
        "p.toml:2: data goes to Linux, read-write",
        "p.toml:3: data/inputs goes to Linux, read-only",
        "p.toml:4: tcp:8080 goes to Linux, for clients to reach",
        "p.toml:5: as --memory 64M",
        "p.toml:7: data/keys is denied",
        "p.toml:11: /var/cache/app is private: in the sandbox's memory, and gone when it ends",
        "p.toml:15: tcp:127.0.0.1:25 is denied",
        "p.toml:19: stdin is denied",
        "p.toml:23: executing /bin/outside starts, outside the sandbox: '/bin/true'",
    ]


def test_check_refuses_and_warns(user):
    (user.folder / "p.toml").write_text('\nmemroy = "1G"')
    result = user.amphibox("policy", "check", "p.toml")
    assert (result.returncode, result.stdout) == (125, b"")
    assert result.stderr == b"amphibox: p.toml:2: unknown key 'memroy'; did you mean 'memory'?\n"
    (user.folder / "p.toml").write_text('\n[[route]]\npath = "/etc"\nto = "console"')
    by_launcher = user.amphibox("policy", "check", "p.toml").stderr
    assert by_launcher.startswith(b"amphibox: p.toml:2: the route of path:/etc: ")
    (user.folder / "p.toml").write_text('rw = ["."]')
    assert b"p.toml:1: the program may change" in user.amphibox("policy", "check", "p.toml").stderr


@pytest.mark.parametrize(
    ("subject", "verdict", "reason"),
    [
        ("data/new", "data/new goes to Linux, read-write", "data at p.toml:2"),
        ("data/inputs/a", "data/inputs/a goes to Linux, read-only", "p.toml:3"),
        ("data/inputs/..//keys/a", "data/keys/a is denied", "p.toml:7"),
        ("data/keys2", "data/keys2 goes to Linux, read-write", "p.toml:2"),
        ("tools/job.sh", "tools/job.sh is trusted", "tools at p.toml:1"),
        ("/tmp/x", "/tmp/x is private", "built-in rule for /tmp"),
        ("/etc/shadow", "/etc/shadow is absent", "no rule"),
        ("tcp:127.0.0.1:25", "tcp:127.0.0.1:25 is denied", "p.toml:15"),
        ("tcp:8080", "tcp:8080 goes to Linux", "p.toml:4"),
        ("stream:stdin", "stdin is denied", "p.toml:19"),
    ],
)
def test_explain(user, subject, verdict, reason):
    first, second = output(user, "policy", "explain", "p.toml", subject).splitlines()
    assert first.startswith(verdict)
    assert reason in second


def test_a_policy_and_its_flags_have_one_measurement(user):
    flags = ("--rw", "data", "--connect", "127.0.0.1:1", "--ro", "tools", "--listen", 80)
    expected = output(user, "measure", *flags, "--env", "A=b", "--cpus", 2, BUSYBOX, "true")
    keys = 'listen = 80\nro = "tools"\nrw = "data"\nconnect = "127.0.0.1:1"\n'
    routes = """route = [
        { path = "data", to = "linux", write = true }, { path = "tools", to = "linux" },
        { tcp = "127.0.0.1:1", to = "linux" }, { tcp = 80, to = "linux" }]\n"""
    assert measure(user, f'{keys}cpus = 2\n[env]\nA = "b"') == expected
    assert measure(user, f'{routes}env = ["A=b"]', "--cpus", 2) == expected


def test_a_changed_rule_changes_the_measurement(user):
    changes = [
        ("", ""),
        ('"private"', '"deny"'),
        ("cache/app", "cache/other"),
        (":25", ":26"),
        ('"stdin"', '"stdout"'),
        ('"/bin/true"', '"/bin/true", "-x"'),
    ]
    found = [measure(user, RULES.replace(old, new)) for old, new in changes]
    assert len(set(found)) == len(changes)
    assert measure(user, f"\ufeff# A remark\r\n{RULES}") == found[0]


def test_a_manifest_has_the_routes(user):
    expected = measure(user, RULES, "--manifest", "manifest")
    text = (user.folder / "manifest").read_text()
    assert 'route "path:/var/cache/app", "private"\n' in text
    assert 'route "server:127.0.0.1:25", "deny"\n' in text
    again = ("measure", "--from-manifest", "manifest", BUSYBOX)
    assert output(user, *again) == expected
    (user.folder / "manifest").write_text(text.replace('"private"', '"deny"'))
    assert output(user, *again) != expected
