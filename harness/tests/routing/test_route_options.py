"""The launcher's options for routes, on the host: what it explains, and what it refuses."""

from pathlib import Path

import pytest

from support import BUILD, BUSYBOX, Result, execute

FIELD_COUNT = 5


def launcher(folder: Path, *options: str) -> Result:
    runtime = BUILD / "runtime.bin"
    return execute(BUILD / "amphibox-launcher", "--runtime", runtime, *options, cwd=folder)


def route(resource: str, target: str, *file: str) -> list[str]:
    return [f"--route={resource}", f"--to={target}", *(f"--to-file={name}" for name in file)]


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    (tmp_path / "data/code").mkdir(parents=True)
    (tmp_path / "data/code/module").touch()
    (tmp_path / "data/code/hidden").touch()
    (tmp_path / "alias").symlink_to("data")
    return tmp_path


def test_each_flag_is_a_rule_of_one_table(folder):
    options = ["--rw=data", "--trust=data/code", "--listen=80", "--connect=127.0.0.1:81"]
    options += route("path:alias/a: b", "private") + route("path:data/code/hidden", "deny")
    options += route("path:/srv/app", "secure:data/vault") + route("tcp:82", "deny")
    options += route("stream:stdout", "secure:data/vault", "log") + route("stream:stderr", "linux")
    expected = {
        "path:data/a: bc": ("linux", f"{folder}/data", "rw", ""),
        "path:alias/x/../a: b/key": ("private", f"{folder}/data/a: b", "route", "private"),
        "path:data/code/module": ("trusted", f"{folder}/data/code", "trust", ""),
        "path:data/code/hidden": ("deny", f"{folder}/data/code/hidden", "route", "deny"),
        "path:/srv/app/x": ("secure", "/srv/app", "route", f"secure:{folder}/data/vault"),
        "path:data/vault/blocks": ("deny", f"{folder}/data/vault", "secure", ""),
        "path:/dev/shm/x": ("private", "/dev/shm", "built-in", ""),
        "path:/srv": ("none", "", "", ""),
        "stream:stdin": ("private", "stdin", "built-in", ""),
        "stream:stdout": ("secure", "stdout", "route", "secure-link:/srv/app/log"),
        "stream:stderr": ("linux", "stderr", "route", "linux"),
    }
    endpoints = {"tcp:80": "linux", "tcp:127.0.0.1:81": "linux", "tcp:81": "none", "tcp:82": "deny"}
    result = launcher(folder, *options, *(f"--explain={name}" for name in [*expected, *endpoints]))
    assert result.returncode == 0, result.stderr
    fields = result.stdout.decode().split("\0")
    answers = [
        tuple(fields[start + 1 : start + FIELD_COUNT])
        for start in range(0, len(fields) - 1, FIELD_COUNT)
    ]
    assert answers[: len(expected)] == list(expected.values())
    assert [answer[0] for answer in answers[len(expected) :]] == list(endpoints.values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--route=path:/a"], "lacks a --to"),
        (["--to=deny"], "after a --route"),
        (route("file:/a", "deny"), "expected path:PATH"),
        (route("path:/a", "privat"), "there is no target privat"),
        (route("path:/a", "linux"), "--ro, --rw"),
        (route("path:/a", "private", "name"), "only a secure folder"),
        (route("tcp:0", "deny"), "expected a port"),
        (route("tcp:80", "secure:vault"), "cannot go to"),
        (route("stream:stdout", "secure:vault"), "needs the name of a file"),
        (route("stream:stdout", "secure:vault", "../x"), "plain relative path"),
        (route("path:/dev/stdout", "private-file"), "route the stream"),
        (route("path:/etc/passwd", "private"), "every sandbox has a file"),
        (route("path:/dev/attestation/x", "private"), "only a denial"),
        (route("path:/etc", "private-file"), "it hides /etc"),
        (route("path:/a", "deny") + route("path:/a/", "private"), "another rule names it"),
        (["--ro=data", *route("path:alias", "private")], "another rule names it"),
        (["--listen=80", *route("tcp:80", "deny")], "another rule names it"),
        (["--ro=data/code", *route("path:data", "secure:vault")], "it hides"),
        (["--secure=vault", *route("path:vault/a", "private")], "lies in the secure folder"),
        (route("path:/a", "deny") * 257, "more than 256 routes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_means_nothing_is_refused(folder, options, cause):
    result = launcher(folder, *options, "--explain=path:/", "--", BUSYBOX)
    assert (result.returncode, result.stdout) == (125, b"")
    assert cause in result.stderr.decode()


def test_routes_are_measured(folder):
    measurements = set()
    variants = [[], route("path:/a", "deny"), route("path:/b", "deny"), route("path:/a", "private")]
    for options in [*variants, variants[-1]]:
        result = launcher(folder, *options, "--check", "--save-measurement=digest", "--", BUSYBOX)
        assert result.returncode == 0, result.stderr
        measurements.add((folder / "digest").read_bytes())
    assert len(measurements) == len(variants)
